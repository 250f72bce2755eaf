//! A read of the device clock from Rust, beside hand-written CUDA's.

use devclock_host::backend::{Arg, Device, Grid, Module};

use crate::nvidia;
use crate::support::{at_most, median};

const READS: usize = 32;

fn cycles_a_read(device: &mut dyn Device, ptx: &str) -> anyhow::Result<f64> {
    let kernel = device.load(&Module::new().ptx(ptx), "reads")?;
    let out = device.upload(&[0_u64; 1 + READS])?;
    let once = |_| {
        // SAFETY: the kernel takes this one buffer.
        unsafe { device.launch(&kernel, Grid::linear(1, 1), &[Arg::buffer(&out)]) }?;
        let out = device.download::<u64>(&out)?;
        anyhow::ensure!(
            out[1] > 0 && out[1..].is_sorted(),
            "wrong readings: {out:?}"
        );
        Ok(out[0] as f64 / READS as f64)
    };
    Ok(median((0..21).map(once).collect::<Result<_, _>>()?))
}

pub fn run() -> anyhow::Result<()> {
    let Some(mut device) = nvidia::open() else {
        return Ok(());
    };
    let ours = cycles_a_read(device.as_mut(), nvidia::RUST_PTX)?;
    let theirs = cycles_a_read(device.as_mut(), &nvidia::cuda_ptx()?)?;
    println!("cycles a read: Rust {ours:.2}, CUDA {theirs:.2}");
    at_most("ratio", ours / theirs, 1.05);

    let sass = nvidia::sass(nvidia::RUST_PTX, "reads")?;
    let is_read = |line: &String| line.contains("SR_GLOBALTIMER");
    let reads = sass
        .iter()
        .position(is_read)
        .zip(sass.iter().rposition(is_read));
    let (first, last) = reads.ok_or_else(|| anyhow::anyhow!("the SASS has no read"))?;
    println!("the first read is `{}`", sass[first]);
    at_most(
        "SASS instructions a read",
        (last + 1 - first) as f64 / READS as f64,
        1.0,
    );
    Ok(())
}
