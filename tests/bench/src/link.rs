//! The bound on host time over a minute with a sync each second, held to reads that it never saw.
//!
//! All GPUs share the minute. `DEVCLOCK_BENCH_SECONDS` shortens it.

use std::time::{Duration, Instant};

use devclock_host::backend::{self, Arg, Backend, Buffer, Device, Grid, Kernel};
use devclock_host::probe::{self, Link, SyncMethod};
use devclock_host::samples;
use devclock_host::time::{Correlation, Estimate, SyncPoint, raw_monotonic_ns};

use crate::support::{at_most, median, on_gpus};

/// 10,020 in a minute.
const READS_PER_SECOND: u32 = 167;

struct Subject {
    device: Box<dyn Device>,
    link: Link,
    /// A second link, where that brackets a kernel's own read tighter than a launch does.
    witness: Option<Link>,
    kernel: Kernel,
    out: Buffer,
    /// Each read, and its time as known just then, with no later sync.
    reads: Vec<(SyncPoint, Estimate)>,
}

impl Subject {
    fn new(mut device: Box<dyn Device>) -> anyhow::Result<Option<Self>> {
        let clocks = probe::quick(device.as_mut())?;
        if !clocks.main().shared {
            println!("skipped: {} has no shared clock", device.info().id);
            return Ok(None);
        }
        let witness = Link::new(device.as_mut(), &clocks)?;
        Ok(Some(Self {
            witness: (witness.method() == SyncMethod::MappedMemory).then_some(witness),
            kernel: device.load(&samples::module(), "time_work")?,
            out: device.upload(&[0_u64; 5])?,
            link: Link::new(device.as_mut(), &clocks)?,
            reads: Vec::new(),
            device,
        }))
    }

    fn read(&mut self) -> anyhow::Result<()> {
        let device = self.device.as_mut();
        let read = match &mut self.witness {
            Some(witness) => witness.sync(device)?,
            None => {
                let args = [Arg::slice::<u32>(&self.out), Arg::value(&0_u32)];
                let before = raw_monotonic_ns();
                // SAFETY: these are `time_work`'s arguments.
                unsafe { device.launch(&self.kernel, Grid::linear(1, 1), &args)? };
                device.wait(Duration::from_secs(5))?;
                let after = raw_monotonic_ns();
                SyncPoint::new(device.download::<u64>(&self.out)?[0], before, after)
            }
        };
        self.reads
            .push((read, time_of(self.link.correlation(), read)?));
        Ok(())
    }

    fn report(&self) -> anyhow::Result<()> {
        let correlation = self.link.correlation();
        let times = |reads: &mut dyn Iterator<Item = SyncPoint>| -> anyhow::Result<Vec<_>> {
            reads
                .map(|read| Ok((read, time_of(correlation, read)?)))
                .collect()
        };
        let at_syncs = times(&mut correlation.syncs().iter().copied())?;
        let afterwards = times(&mut self.reads.iter().map(|read| read.0))?;
        let bounds = |reads: &[(SyncPoint, Estimate)]| {
            let bounds: Vec<f64> = reads
                .iter()
                .map(|read| read.1.error_ns as f64 / 1e3)
                .collect();
            (bounds.iter().copied().fold(0.0, f64::max), median(bounds))
        };
        let outside = |reads: &[(SyncPoint, Estimate)]| {
            let misses = |(read, time): &&(SyncPoint, Estimate)| {
                time.latest() < read.before_ns || time.earliest() > read.after_ns
            };
            reads.iter().filter(misses).count()
        };
        let (id, (drift, _)) = (
            self.device.info().id,
            correlation.drift_ppm().unwrap_or_default(),
        );
        let brackets = self
            .reads
            .iter()
            .map(|read| read.0.time().error_ns as f64 / 1e3);
        println!(
            "{id} by {}: {} syncs, drift {drift:+.2} ppm; {} reads bracketed to ±{:.2} µs at the median",
            self.link.method(),
            at_syncs.len(),
            self.reads.len(),
            median(brackets.collect()),
        );
        let (at_sync, overall) = if id.backend == Backend::Cuda {
            (1.0, 2.0)
        } else {
            (10.0, 10.0)
        };
        println!("  median bound at a sync: ±{:.3} µs", bounds(&at_syncs).1);
        at_most("largest bound at a sync, µs", bounds(&at_syncs).0, at_sync);
        at_most(
            "largest bound between syncs, µs",
            bounds(&afterwards).0,
            overall,
        );
        let (largest, usual) = bounds(&self.reads);
        println!("  before the next sync: median ±{usual:.3} µs, largest ±{largest:.3} µs");
        let misses = [outside(&afterwards), outside(&self.reads)];
        println!(
            "  reads outside the bound: {}; before the next sync: {}",
            misses[0], misses[1]
        );
        anyhow::ensure!(misses == [0, 0], "the bound of {id} did not hold");
        Ok(())
    }
}

fn time_of(correlation: &Correlation, read: SyncPoint) -> anyhow::Result<Estimate> {
    Ok(correlation.to_host(correlation.unwrap(read.ticks, read.time().ns)?)?)
}

pub fn run() -> anyhow::Result<()> {
    let seconds: u32 =
        std::env::var("DEVCLOCK_BENCH_SECONDS").map_or(Ok(60), |text| text.parse())?;
    let mut subjects = Vec::new();
    on_gpus(|device| {
        subjects.extend(Subject::new(backend::open(device.info().id)?)?);
        Ok(())
    })?;
    if subjects.is_empty() {
        return Ok(());
    }
    let began = Instant::now();
    for read in 1..=seconds.max(1) * READS_PER_SECOND {
        for subject in &mut subjects {
            subject.read()?;
            if read % READS_PER_SECOND == 0 {
                subject.link.sync(subject.device.as_mut())?;
            }
        }
        let next = Duration::from_secs(read.into()) / READS_PER_SECOND;
        std::thread::sleep(next.saturating_sub(began.elapsed()));
    }
    println!("over {:.1} s:", began.elapsed().as_secs_f64());
    let outcomes: Vec<_> = subjects.iter().map(Subject::report).collect();
    outcomes.into_iter().collect()
}
