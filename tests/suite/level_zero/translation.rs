//! A user's crate, retargeted and run, against the same Rust on the CPU.

use std::fs;

use devclock_host::backend::{Arg, Grid, Module};
use devclock_test_kernels::operations::{self, RESULTS, Settings};

use super::rig::{open, under};
use crate::build_kernels::{build, can_compile, expect};

/// Pairs of the edges of each integer and of `f32`, and of arbitrary words.
fn inputs() -> Vec<[u64; 2]> {
    let mut words = vec![0, 1, 2, 33];
    for bits in [8, 16, 32, 64] {
        words.extend([
            u64::MAX >> (64 - bits),
            1 << (bits - 1),
            (1 << (bits - 1)) - 1,
        ]);
    }
    let floats = [
        0.5,
        -1.5,
        255.5,
        4_294_967_296.0,
        -3e9,
        1e19,
        f32::INFINITY,
        f32::NAN,
    ];
    words.extend(floats.map(|float| u64::from(float.to_bits())));
    words.extend((1..=8_u64).map(|n| n.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
    words
        .iter()
        .flat_map(|&a| words.iter().map(move |&b| [a, b]))
        .collect()
}

#[test]
fn admitted_rust_computes_what_the_cpu_does() {
    if !can_compile("level-zero") {
        return;
    }
    under(&["12-mhz"], |_| {
        let out = tempfile::tempdir().unwrap();
        expect(build(out.path(), &["--target=level-zero"]), 0, &[]);
        let read =
            |form| fs::read(out.path().join(format!("devclock_test_kernels.{form}.spv"))).unwrap();
        let (standard, intel) = (read("level-zero"), read("level-zero-intel"));
        let module = Module::new().level_zero(&standard, &intel);
        let mut device = open().unwrap();

        let (inputs, settings) = (inputs(), [3, 500, u32::MAX]);
        let kernel = device.load(&module, "operate").unwrap();
        let from = device.upload(&inputs).unwrap();
        let to = device.upload(&vec![0_u64; inputs.len() * RESULTS]).unwrap();
        let args = [
            Arg::buffer(&from),
            Arg::buffer(&to),
            Arg::value(&settings),
            Arg::value(&true),
        ];
        // SAFETY: these are the kernel's arguments, with an element for each thread.
        unsafe { device.launch(&kernel, Grid::linear(inputs.len() as u32 / 16, 16), &args) }
            .unwrap();
        let results = device.download::<u64>(&to).unwrap();
        let mut wrong = std::collections::BTreeMap::new();
        for (input, got) in inputs.iter().zip(results.chunks(RESULTS)) {
            let mut expected = [0; RESULTS];
            operations::all(input, &mut expected, Settings(settings), true);
            for at in (0..RESULTS).filter(|&at| got[at] != expected[at]) {
                wrong.insert(
                    at,
                    format!("{input:x?} gives {:x}, not {:x}", got[at], expected[at]),
                );
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");

        let kernel = device.load(&module, "tally").unwrap();
        let counters = device.upload(&[0_u32; 4]).unwrap();
        // SAFETY: this is the kernel's argument.
        unsafe { device.launch(&kernel, Grid::linear(64, 16), &[Arg::buffer(&counters)]) }.unwrap();
        assert_eq!(
            device.download::<u32>(&counters).unwrap(),
            [1023 * 512, 1023, u32::MAX, 7]
        );
    });
}
