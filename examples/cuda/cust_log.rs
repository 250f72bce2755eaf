//! Follows 1,000 launches that cust makes on two streams, with no wait between them. It writes run.dcap.

use std::time::Duration;

use cust::prelude::*;
use devclock_host::capture::{Layout, Log};

include!("kernel/src/names.rs");

const PTX: &str = include_str!("kernel/artifacts/collatz.ptx");
const BLOCKS: u32 = 64;
const THREADS: u32 = 128;

/// Records the launches.
pub fn main() -> anyhow::Result<()> {
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(PTX, &[])?;
    let kernel = module.get_function("collatz_logged")?;
    let work = || {
        let out = DeviceBuffer::<u32>::zeroed((BLOCKS * THREADS) as usize)?;
        anyhow::Ok((Stream::new(StreamFlags::DEFAULT, None)?, out))
    };
    let streams = [work()?, work()?];

    let mut log = Log::create("run.dcap")?;
    let handle = log.kernel("collatz", names::ALL, Layout::laps(1, 2)?)?;
    for (stream, out) in streams.iter().cycle().take(1_000) {
        // SAFETY: these are the kernel's arguments, and `out` has an element for each thread.
        unsafe { launch!(kernel<<<BLOCKS, THREADS, 0, stream>>>(out.as_device_ptr(), handle))? };
    }
    let totals = log.finish(Duration::from_secs(60))?;
    println!("{} lanes recorded, {} lost", totals.lanes, totals.lost);
    Ok(())
}
