use super::*;
use crate::capture::{Problem, Trace};
use crate::report::testing::{Builder, written};

/// A launch of one span for each duration.
fn launches(kernel: &str, name: &str, durations: &[u64]) -> Trace {
    let add = |builder: Builder, &ns| builder.launch(kernel).lane(0, &[(name, 0, ns)]);
    durations.iter().fold(Builder::new(), add).build()
}

fn compare(before: &Trace, after: &Trace) -> Diff {
    Diff::new(&View::new(before), &View::new(after))
}

fn diff(before: &[u64], after: &[u64]) -> Diff {
    compare(&launches("k", "a", before), &launches("k", "a", after))
}

/// Whether the gate fails at 5%, and whether it has doubts.
fn gate(before: &[u64], after: &[u64]) -> (bool, bool) {
    let gate = diff(before, after).gate(5.0);
    (!gate.failures.is_empty(), !gate.doubts.is_empty())
}

#[test]
fn the_noise_is_welchs_interval() {
    // Each mean has a variance of 100² / 3, and there are four degrees of freedom.
    let change = diff(&[900, 1000, 1100], &[1900, 2000, 2100])
        .spans
        .remove(0);
    assert!((change.noise_ns.unwrap() - 226.7).abs() < 0.1, "{change:?}");
    assert_eq!(
        (change.change_percent, change.verdict),
        (Some(100.0), Verdict::Slower)
    );
    assert_eq!(
        diff(&[1900, 2000, 2100], &[900, 1000, 1100]).spans[0].verdict,
        Verdict::Faster
    );
    assert_eq!(
        diff(&[900, 1100], &[1000, 1300]).spans[0].verdict,
        Verdict::WithinNoise
    );
}

#[test]
fn one_launch_does_not_know_its_noise_however_many_spans_it_has() {
    let many = |ns| {
        (0..99)
            .fold(Builder::new(), |b, _| b.lane(0, &[("a", 0, ns)]))
            .build()
    };
    let diff = compare(&many(1000), &launches("k", "a", &[500, 501, 502]));
    assert_eq!(
        (diff.spans[0].noise_ns, diff.spans[0].verdict),
        (None, Verdict::NoiseUnknown)
    );
    let text = written(|out| diff.write_text(out));
    assert!(text.contains("noise unknown") && !text.contains(['±']) && !text.contains("faster"));
}

#[test]
fn equal_readings_of_a_coarse_clock_are_not_free_of_noise() {
    let mut sides = [1024, 2048].map(|ns| launches("k", "a", &[ns; 5]));
    sides
        .iter_mut()
        .for_each(|trace| trace.devices[0].resolution_ps = 1_024_000);
    assert_eq!(
        compare(&sides[0], &sides[1]).spans[0].verdict,
        Verdict::WithinNoise
    );
}

#[test]
fn the_gate_is_silent_only_when_it_is_sure() {
    let steady = [999, 1000, 1001];
    assert_eq!(gate(&steady, &[1019, 1020, 1021]), (false, false));
    assert_eq!(gate(&steady, &[499, 500, 501]), (false, false));
    assert_eq!(gate(&steady, &[1099, 1100, 1101]), (true, false));
    assert_eq!(gate(&steady, &[1050, 1060, 1070]), (true, true));
    assert_eq!(gate(&steady, &[800, 1100, 1400]), (false, true));
    assert_eq!(gate(&steady, &[700, 1000, 1300]), (false, true));
    assert_eq!(gate(&[1000], &[1000]), (false, true));
    assert_eq!(gate(&[1000], &[2000]), (true, true));
    assert!(gate(&steady, &[]).0);
}

#[test]
fn names_come_and_go_and_a_renamed_kernel_is_still_compared() {
    let diff = compare(
        &launches("slow", "a", &[200]),
        &launches("fast", "b", &[100]),
    );
    assert_eq!((&*diff.removed[0], &*diff.added[0]), ("a", "b"));
    assert!(diff.spans.is_empty());
    let kernel = &diff.kernels[0];
    assert_eq!(
        (&*kernel.name, kernel.change_percent),
        ("slow -> fast", Some(-50.0))
    );
}

#[test]
fn dropped_records_do_not_look_like_a_gain() {
    let whole = Builder::new().lane(0, &[("a", 0, 100), ("a", 100, 200)]);
    let mut cut = launches("k", "a", &[100]);
    cut.problems.push(Problem::default());
    let diff = compare(&whole.build(), &cut);
    assert_eq!(
        (diff.basis, diff.spans[0].change_percent),
        (Basis::MeanPerSpan, Some(0.0))
    );
}

#[test]
fn totals_compare_with_spans() {
    let totals = (Builder::new().lane(0, &[("x", 0, 900)])).totals("a", [3, 300, 90, 110]);
    let diff = compare(&totals.build(), &launches("k", "a", &[450]));
    assert_eq!(diff.spans[0].change_percent, Some(50.0));
}

#[test]
fn a_sample_is_not_taken_for_a_faster_kernel() {
    let lane = [("a", 0, 1000)];
    let whole = Builder::new()
        .launch("k")
        .lane(0, &lane)
        .lane(1, &lane)
        .build();
    let mut sample = launches("k", "a", &[1000]);
    sample.launches[0].sample = Some(crate::capture::Sample {
        one_block_in: 2,
        some_warps: false,
    });
    let diff = compare(&whole, &sample);
    assert_eq!(
        (diff.basis, diff.spans[0].change_percent),
        (Basis::MeanPerSpan, Some(0.0))
    );
    assert!(diff.notes[0].contains("different blocks or warps"));
    assert_eq!(compare(&sample, &sample).basis, Basis::TotalPerLaunch);
}
