//! The twins of the short kernels in `peers/kernels.cu`. The benchmark adds launch bounds to those
//! that are called `tight`, as Rust cannot.

use core::arch::asm;

use devclock::{
    KeepFirst, Lane, Mode, Name, Off, Recorder, SpanBuffer, Staged, Thread, stage_words,
};

const LOAD: Name = Name::new::<0>();
const REDUCE: Name = Name::new::<1>();
const STORE: Name = Name::new::<2>();
const THREADS: u32 = 256;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Quad([f32; 4]);

/// One instruction on floats.
macro_rules! float {
    ($instruction:literal, $($input:expr),+) => {{
        let result: f32;
        // SAFETY: arithmetic on registers.
        unsafe { asm!($instruction, out(reg32) result, $(in(reg32) $input,)+ options(pure, nomem, nostack)) };
        result
    }};
}

/// Combines one value from each thread of the block, through eight shared floats at `partial`.
#[inline(always)]
fn across_block(
    mut value: f32,
    local: u32,
    partial: u32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    for distance in [16, 8, 4, 2, 1] {
        let other: f32;
        // SAFETY: the whole warp is here.
        unsafe {
            asm!("shfl.sync.bfly.b32 {}, {}, {}, 31, -1;", out(reg32) other, in(reg32) value, in(reg32) distance, options(nostack));
        }
        value = combine(value, other);
    }
    let mut parts = [0.0_f32; 8];
    // SAFETY: each warp has one of the eight floats, and the whole block reaches the barrier.
    unsafe {
        if local.is_multiple_of(32) {
            asm!("st.shared.f32 [{}], {};", in(reg32) partial + local / 8, in(reg32) value, options(nostack));
        }
        asm!(
            "bar.sync 0;",
            "ld.shared.v4.f32 {{{}, {}, {}, {}}}, [{at}];",
            "ld.shared.v4.f32 {{{}, {}, {}, {}}}, [{at} + 16];",
            out(reg32) parts[0], out(reg32) parts[1], out(reg32) parts[2], out(reg32) parts[3],
            out(reg32) parts[4], out(reg32) parts[5], out(reg32) parts[6], out(reg32) parts[7],
            at = in(reg32) partial,
            options(nostack),
        );
    }
    parts[1..]
        .iter()
        .fold(parts[0], |all, &part| combine(all, part))
}

/// # Safety
///
/// Both buffers have a row of 4,096 floats for each block.
#[inline(always)]
unsafe fn softmax<M: Mode>(
    recorder: &mut Recorder<M>,
    thread: &Thread,
    input: *const Quad,
    out: *mut Quad,
) {
    let partial: u32;
    // SAFETY: declares shared memory, and takes its address.
    unsafe {
        asm!("{{ .shared .align 16 .b8 partial[64]; mov.u32 {}, partial; }}", out(reg32) partial, options(nomem, nostack));
    }
    let (local, max) = (thread.local[0], |a: f32, b: f32| {
        float!("max.f32 {}, {}, {};", a, b)
    });
    let at = |i: usize| (thread.block[0] * 4 * THREADS + local) as usize + i * THREADS as usize;

    recorder.lap(LOAD);
    // SAFETY: the caller's promise.
    let quads = [0, 1, 2, 3].map(|i| unsafe { input.add(at(i)).read().0 });
    let mut quads = recorder.wait_for(quads);

    recorder.lap(REDUCE);
    let most = quads
        .as_flattened()
        .iter()
        .fold(f32::NEG_INFINITY, |most, &x| max(most, x));
    let (most, mut sum) = (across_block(most, local, partial, max), 0.0);
    for x in quads.as_flattened_mut() {
        *x = float!(
            "ex2.approx.f32 {}, {};",
            (*x - most) * core::f32::consts::LOG2_E
        );
        sum += *x;
    }
    let scale = float!(
        "rcp.approx.f32 {}, {};",
        across_block(sum, local, partial + 32, |a, b| a + b)
    );

    recorder.lap(STORE);
    for (i, quad) in quads.into_iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { out.add(at(i)).write(Quad(quad.map(|x| x * scale))) };
    }
}

/// # Safety
///
/// Both buffers have an element for each thread.
#[inline(always)]
unsafe fn stream<M: Mode>(
    recorder: &mut Recorder<M>,
    thread: &Thread,
    input: *const Quad,
    out: *mut Quad,
) {
    recorder.lap(LOAD);
    let at = (thread.block[0] * THREADS + thread.local[0]) as usize;
    // SAFETY: the caller's promise.
    unsafe {
        out.add(at)
            .write(Quad(input.add(at).read().0.map(|x| 2.0 * x)))
    };
}

#[inline(always)]
fn staged() -> Staged<'static, 8, { stage_words(3) }> {
    Staged::declare()
}

macro_rules! kernels {
    ($($name:ident: $body:ident, $size:expr, $every:literal, $mode:expr;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $name(input: *const Quad, out: *mut Quad, spans: *mut u32, len: usize) {
            // SAFETY: the benchmark passes a span buffer, and the buffers that the body needs.
            unsafe {
                let (thread, spans) = (Thread::current(), SpanBuffer::from_raw_parts(spans, len));
                let lane = Lane::per_group(&thread, $size).one_block_in($every);
                $body(&mut Recorder::with_mode(spans, lane, $mode), &thread, input, out);
            }
        }
    )+};
}

kernels! {
    softmax_bare: softmax, 32, 1, Off;
    softmax_staged: softmax, 32, 1, staged();
    softmax_direct: softmax, 32, 1, KeepFirst;
    softmax_block: softmax, THREADS, 1, staged();
    softmax_sample: softmax, 32, 8, staged();
    tight_bare: softmax, 32, 1, Off;
    tight_staged: softmax, 32, 1, staged();
    tight_direct: softmax, 32, 1, KeepFirst;
    stream_bare: stream, 32, 1, Off;
    stream_staged: stream, 32, 1, staged();
    stream_direct: stream, 32, 1, KeepFirst;
}
