//! Any bytes give an error, or a trace that keeps its promises and survives saving.
#![no_main]

use devclock_host::capture::{Capture, SpanKind, Trace};

include!("../../host/src/capture/tests/promises.rs");
include!("../../host/src/capture/tests/reseal.rs");

fn check(file: &[u8]) {
    let Ok(capture) = Capture::from_bytes(file) else {
        return;
    };
    let mut trace = capture.decode();
    assert_promises(&trace);
    let mut saved = Vec::new();
    capture.write(&mut saved).unwrap();
    assert_eq!(Capture::from_bytes(&saved).unwrap().decode(), trace);
    trace.subtract_recorder_cost();
    assert_promises(&trace);
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    check(file);
    let mut resealed = file.to_vec();
    reseal(&mut resealed);
    if resealed != file {
        check(&resealed);
    }
});
