//! Kernels that exercise the recorder in each of its modes and shapes. Each warp is a lane.

use devclock::{
    Device, Eager, EagerKeepLast, KeepFirst, KeepLast, Lane, Mode, Off, Reading, Recorder, Thread,
    Totals, tie,
};

use crate::Global;
use crate::clocks::churn;

devclock::span_names! {
    /// The names that this module's kernels use.
    pub mod names {
        STEP = "step", OUTER = "outer", INNER = "inner", COPY = "copy", TICK = "tick", WAIT = "wait",
    }
}

/// Records `count` steps, each around `rounds` of [`churn`] and with its number as the payload.
/// Each thread writes the result of all its churning to its element of `out`.
#[inline(always)]
fn steps<M: Mode>(
    mode: M,
    thread: &Thread,
    spans: Global<u32>,
    mut out: Global<u32>,
    count: u32,
    rounds: u32,
) {
    let mut recorder = Recorder::with_mode(spans.into_spans(), Lane::per_warp(thread), mode);
    let (mut step, mut x): (u32, u32) = (0, 1);
    while step < count {
        x = recorder.span(names::STEP.with(step), |_| tie(churn(tie(x), rounds)));
        recorder.anchor();
        step += 1;
    }
    out.set(thread.global_index(), x);
}

macro_rules! in_each_mode {
    ($($name:ident: $mode:ident),+) => {$(
        #[doc = concat!("`count` steps of `rounds` each, in mode [`", stringify!($mode), "`].")]
        #[inline(always)]
        pub fn $name(thread: &Thread, spans: Global<u32>, out: Global<u32>, count: u32, rounds: u32) {
            steps($mode, thread, spans, out, count, rounds);
        }
    )+};
}

in_each_mode!(
    keep_first: KeepFirst, keep_last: KeepLast, eager: Eager, eager_keep_last: EagerKeepLast,
    totals: Totals, off: Off
);

/// Within `outer`: a `copy` begins, an `inner` (payload 0xDEAD_BEEF) begins, a `tick` (payload 7) is
/// marked, the copy ends, and the inner ends. Unless `early` makes it return there, a `step` follows.
#[inline(always)]
pub fn shapes(thread: &Thread, spans: Global<u32>, early: u32) {
    let mut recorder = Recorder::new(spans.into_spans(), Lane::per_warp(thread));
    let mut outer = recorder.scope(names::OUTER);
    let copy = outer.begin(names::COPY);
    let inner = outer.begin(names::INNER.with(0xDEAD_BEEF));
    outer.mark(names::TICK.with(7));
    outer.end(copy);
    outer.end(inner);
    if early != 0 {
        return;
    }
    outer.span(names::STEP, |_| ());
}

/// Finishes three steps, begins `inner`, and leaves without closing its lane: by a trap on PTX if
/// `trap` is set. The mode is [`Eager`] if `eager` is set, and [`KeepFirst`] if not.
#[inline(always)]
pub fn leave(thread: &Thread, spans: Global<u32>, eager: u32, trap: u32) {
    #[inline(always)]
    fn abandon<M: Mode>(mut recorder: Recorder<M>) {
        recorder.span(names::STEP.with(0), |_| ());
        recorder.span(names::STEP.with(1), |_| ());
        recorder.span(names::STEP.with(2), |_| ());
        let _never_ended = recorder.begin(names::INNER);
        core::mem::forget(recorder);
    }
    let lane = Lane::per_warp(thread);
    if eager != 0 {
        abandon(Recorder::with_mode(spans.into_spans(), lane, Eager));
    } else {
        abandon(Recorder::new(spans.into_spans(), lane));
    }
    if trap != 0 {
        #[cfg(all(target_arch = "nvptx64", not(devclock_level_zero)))]
        // SAFETY: ends the launch with an error, which is what was asked for.
        unsafe {
            core::arch::asm!("trap;", options(nostack));
        }
    }
}

/// A `wait` span around a loop that reads the device clock, at most `tries` times, until `ticks` have
/// passed. Writes that loop's first and last reading as two `u64`.
#[inline(always)]
pub fn wait(thread: &Thread, spans: Global<u32>, mut out: Global<u32>, ticks: u32, tries: u32) {
    let mut recorder = Recorder::new(spans.into_spans(), Lane::per_warp(thread));
    let span = recorder.begin(names::WAIT);
    let first = Reading::<Device>::now();
    let (mut last, mut tried): (_, u32) = (first, 0);
    while last.words()[0].wrapping_sub(first.words()[0]) < ticks && tried < tries {
        last = Reading::now();
        tried += 1;
    }
    recorder.end(span);
    out.set_reading(0, first);
    out.set_reading(1, last);
}

/// `count` steps with nothing in them: what the recorder itself adds to a duration.
#[inline(always)]
pub fn empty(thread: &Thread, spans: Global<u32>, count: u32) {
    let mut recorder = Recorder::new(spans.into_spans(), Lane::per_warp(thread));
    let mut step: u32 = 0;
    while step < count {
        recorder.span(names::STEP, |_| ());
        step += 1;
    }
}
