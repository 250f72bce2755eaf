//! Each kind of Rust that the Level Zero retargeting admits. A device must agree with the CPU on it.

#[cfg(target_arch = "nvptx64")]
use core::f64::math;

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;
#[cfg(not(target_arch = "nvptx64"))]
#[allow(non_camel_case_types)]
type math = f64;

/// How many words [`all`] may write.
pub const RESULTS: usize = 160;

/// A struct to pass by value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Settings(pub [u32; 3]);

static PRIMES: [u16; 8] = [2, 3, 5, 7, 11, 13, 17, 65_521];

#[inline(never)]
fn not_inlined(words: &mut [u32], seed: u32) -> (u32, u64) {
    for (at, word) in words.iter_mut().enumerate() {
        *word = word.wrapping_add(seed).rotate_left(at as u32);
    }
    (words[seed as usize % words.len()], words.len() as u64)
}

/// Applies every operation to one pair of inputs.
pub fn all(input: &[u64; 2], output: &mut [u64; RESULTS], settings: Settings, flag: bool) {
    let [a, b] = *input;
    let mut next = 0;
    macro_rules! put {
        ($($value:expr),+) => { $(output[next] = $value as u64; next += 1;)+ };
    }
    macro_rules! integers {
        ($($unsigned:ty, $signed:ty);+) => {$(
            let (x, y, s, t) = (a as $unsigned, b as $unsigned, a as $signed, b as $signed);
            put!(x.wrapping_mul(y) ^ x.wrapping_sub(y), x.checked_div(y).unwrap_or(1), s.checked_rem(t).unwrap_or(1));
            put!(s.wrapping_shr(y as u32), x.min(y) ^ x.max(9), s.min(t) ^ s.max(9), s.wrapping_abs());
            put!(x.count_ones(), x.leading_zeros(), x.trailing_zeros(), x.swap_bytes(), x.reverse_bits());
            put!(x.rotate_left(y as u32), x.rotate_right(y as u32));
            put!(x.saturating_add(y), x.saturating_sub(y), s.saturating_add(t), s.saturating_sub(t));
            put!(x.checked_add(y).unwrap_or(1), x.checked_mul(y).unwrap_or(1), s.checked_add(t).unwrap_or(1));
            put!(s.checked_sub(t).unwrap_or(1), s.checked_mul(t).unwrap_or(1), s.cmp(&t) as i8, x.cmp(&y) as i8);
        )+};
    }
    integers!(u8, i8; u16, i16; u32, i32; u64, i64);

    // Every NaN counts as one, and so does either zero.
    let bits = |value: f32| {
        if value.is_nan() {
            1
        } else {
            (value + 0.0).to_bits()
        }
    };
    let (x, y) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
    let quiet = |value: f32| if value.is_nan() { f32::NAN } else { value };
    put!(
        bits(x * y + x),
        bits(-x.abs() - y),
        bits(x.copysign(y)),
        x < y
    );
    put!(bits(quiet(x).min(quiet(y))), bits(quiet(x).max(quiet(y))));
    put!(
        x as u32,
        x as i32,
        x as u8,
        x as i64,
        f64::from(y) as u64,
        bits(a as f32),
        bits(b as i32 as f32)
    );

    // Halves and squares, which every device rounds and roots exactly.
    let half = f64::from(a as i16) / 2.0;
    let exact = [
        math::floor(half),
        math::ceil(half),
        math::trunc(half),
        math::round(half),
        math::sqrt(half * half),
        math::mul_add(half, 4.0, 1.0),
    ];
    for value in exact {
        put!(value.to_bits());
    }

    let mut stack = [0_u32; 40];
    stack[a as usize % 40] = settings.0[b as usize % 3];
    let (word, length) = not_inlined(&mut stack[..1 + b as usize % 40], a as u32);
    let copy = stack;
    stack[b as usize % 40] = 5;
    put!(
        word,
        length,
        copy[(a >> 8) as usize % 40],
        stack[(b >> 8) as usize % 40]
    );
    put!(PRIMES[a as usize % 8], flag ^ (a > b));
    // One pointer, into the stack or into a buffer.
    let own = [b, !a];
    let either = if a & 1 == 0 { &own } else { input };
    put!(either[(b & 1) as usize]);
    output[next] = match a % 7 {
        0 => b / 3,
        1 | 4 => 17,
        2 => !b,
        _ => b << 2,
    };
}
