//! A new project's `main.rs`, which uses each library that it depends on.

use devclock::{Lane, Recorder, SpanBuffer};
use devclock_host::backend::{self, vulkan::Wgsl};
use devclock_host::capture::{Calibration, Capture, Layout};

devclock::span_names! { mod names { COMPILE = "compile" } }

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _builder = devclock_build::Builder::new("kernel");
    let mut capture = Capture::new(Calibration::measure(
        backend::open("cpu".parse()?)?.as_mut(),
    )?);
    let layout = Layout::new(1, 1)?;
    let mut words = layout.words();
    Recorder::new(SpanBuffer::new(&mut words), Lane::new(0, true)).span(names::COMPILE, |_| {
        Wgsl::compile("@compute @workgroup_size(1) fn main() { _ = get_device_clock(); }")
    })?;
    capture.add("main", names::ALL, layout, &words)?;
    assert!(capture.decode().spans[0].duration_ns() > 0);
    Ok(())
}
