//! The wait at a barrier lands in the span around it, and not in the next one.

use devclock_host::backend::{Backend, Grid};
use devclock_host::capture::Layout;

use crate::conformance_spans::record;
use crate::support::{on_every_device, skipped};
use crate::traces::{lanes, named};

#[test]
fn a_read_after_a_barrier_comes_after_the_slowest_warps_arrival() {
    on_every_device(|device| {
        let (id, layout) = (device.info().id, Layout::new(4, 12).unwrap());
        let skip = |why| skipped(&format!("the wait at a barrier on {id}"), why);
        if !matches!(id.backend, Backend::Cuda | Backend::Vulkan) {
            return skip("the kernel is built only for PTX and Vulkan");
        }
        let grid = Grid::linear(2, 64);
        let (trace, _) = record(device, "spans_barrier", grid, layout, 0, &[100_000]);
        assert_eq!(trace.problems, []);
        let lanes: Vec<_> = lanes(&trace).collect();
        assert!(lanes.iter().map(|spans| spans.len()).eq([9, 6, 9, 6]));
        let clock = &trace.devices[0];
        let Some(error_ns) = clock.lane_error_ns.filter(|_| clock.aligned) else {
            return skip("its lanes share no clock");
        };
        let slack = 2 * error_ns + clock.resolution_ps.div_ceil(1000);
        for block in lanes.chunks(2) {
            let steps = named(&trace, block[0], "step");
            let [waits, inner] = ["wait", "inner"].map(|name| named(&trace, block[1], name));
            // The end of a span, the end of a lap, and the start of a span.
            let reads = [waits[0].end_ns, waits[1].end_ns, inner[2].start_ns];
            for (step, read) in steps.iter().zip(reads) {
                assert!(step.end_ns <= read + slack, "within {slack} ns: {block:#?}");
            }
            if steps.iter().any(|step| step.duration_ns() <= slack) {
                skip("the lanes' error is as long as the wait");
            }
        }
    });
}
