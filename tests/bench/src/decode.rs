//! The decoder's speed and memory, on one core.

use anyhow::ensure;
use devclock_host::capture::Capture;

use crate::support::{at_least, at_most, median, seconds};
use crate::{memory, synthetic};

const RUNS: usize = 5;

/// The seconds that this thread has had a core, where the system tells. On a busy machine that is
/// less than the time that passed.
fn running_seconds() -> Option<f64> {
    let text = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(text.split(' ').next()?.parse::<f64>().ok()? / 1e9)
}

pub fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("spans.dcap");
    for per_lane in [40, 1_000, 1_000_000] {
        let mut ns_per_span = Vec::new();
        for spans in [1_000_000, 10_000_000] {
            synthetic::capture(spans, per_lane)?.save(&path)?;
            let size = path.metadata()?.len() as f64;
            let (trace, peak) =
                memory::peak(|| Capture::open(&path).map(|capture| capture.decode()));
            let trace = trace?;
            ensure!(
                trace.spans.len() == spans as usize,
                "spans were lost: {:?}",
                trace.problems
            );
            drop(trace);

            let capture = Capture::open(&path)?;
            let time = |work: &dyn Fn()| median((0..RUNS).map(|_| seconds(work)).collect());
            let opening = time(&|| drop(std::hint::black_box(Capture::open(&path))));
            let before = running_seconds();
            let decoding = time(&|| drop(std::hint::black_box(capture.decode())));
            let running = running_seconds()
                .zip(before)
                .map(|(after, before)| after - before);
            let (spans, millions) = (f64::from(spans), f64::from(spans) / 1e6);
            println!(
                "{millions} million spans, {per_lane} a lane: {:.1} bytes a span, opened in {:.0} ms, decoded in {:.0} ms",
                size / spans,
                opening * 1e3,
                decoding * 1e3
            );
            at_least("million spans a second", millions / decoding, 20.0);
            if let Some(running) = running {
                let rate = millions * RUNS as f64 / running;
                println!("  the same, over only the time on a core: {rate:.1}");
            }
            at_most("peak heap over the file's size", peak as f64 / size, 3.0);
            ns_per_span.push(decoding * 1e9 / spans);
        }
        println!(
            "  time a span, 10 million over 1 million: {:.2}",
            ns_per_span[1] / ns_per_span[0]
        );
    }
    Ok(())
}
