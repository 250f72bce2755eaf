//! A line that says what is going on. It shows only on a terminal, and goes when it is dropped.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(doing: String) -> Self {
        let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let progress = Self(bar.with_message(doing));
        progress.show("{spinner} {wide_msg} {elapsed}");
        progress.0.enable_steady_tick(Duration::from_millis(100));
        progress
    }

    /// Also shows how much has gone through `out`.
    pub fn counting(&self, out: impl Write) -> impl Write {
        self.show("{spinner} {wide_msg} {bytes}, {elapsed}");
        self.0.wrap_write(out)
    }

    fn show(&self, template: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style);
        }
    }
}
