//! Totals mode's arithmetic, in pairs of words because Vulkan may lack 64-bit integers.

use super::part::Part;

/// A 64-bit number, low word first.
type Wide = (u32, u32);

/// Adds the span from `start` to `end` to a name's totals. False if the lane has no slots for it.
#[inline(always)]
pub(super) fn add_span(part: &mut Part<'_>, name: u32, start: Wide, end: Wide) -> bool {
    let (sums, extremes) = (name << 1, name << 1 | 1);
    if extremes >= part.capacity() {
        return false;
    }
    let duration = truncate(subtract(end, start), part.cycle_bits());
    let (count_low, count_high, sum_low, sum_high) = part.record(sums);
    let (min_low, min_high, max_low, max_high) = part.record(extremes);
    let first = count_low | count_high == 0;
    let count = add((count_low, count_high), (1, 0));
    let sum = add((sum_low, sum_high), duration);
    let (min, max) = ((min_low, min_high), (max_low, max_high));
    let min = if first || less(duration, min) {
        duration
    } else {
        min
    };
    let max = if less(max, duration) { duration } else { max };
    part.set_record(sums, (count.0, count.1, sum.0, sum.1));
    part.set_record(extremes, (min.0, min.1, max.0, max.1));
    true
}

#[inline(always)]
fn add(a: Wide, b: Wide) -> Wide {
    let low = a.0.wrapping_add(b.0);
    (low, a.1.wrapping_add(b.1).wrapping_add((low < a.0) as u32))
}

#[inline(always)]
pub(super) fn subtract(a: Wide, b: Wide) -> Wide {
    (
        a.0.wrapping_sub(b.0),
        a.1.wrapping_sub(b.1).wrapping_sub((a.0 < b.0) as u32),
    )
}

#[inline(always)]
fn less(a: Wide, b: Wide) -> bool {
    a.1 < b.1 || (a.1 == b.1 && a.0 < b.0)
}

/// The low `bits` bits.
#[inline(always)]
pub(super) fn truncate(a: Wide, bits: u32) -> Wide {
    let mask = !(u32::MAX << (bits & 31));
    if bits < 32 {
        (a.0 & mask, 0)
    } else if bits < 64 {
        (a.0, a.1 & mask)
    } else {
        a
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_of_words_compute_as_u64_does() {
        let wide = |n: u64| (n as u32, (n >> 32) as u32);
        let edges = [
            0,
            1,
            0xFFFF_FFFF,
            1 << 32,
            0x1_0000_0001,
            0x1234_5678_9ABC_DEF0,
            u64::MAX,
        ];
        for a in edges {
            for b in edges {
                assert_eq!(add(wide(a), wide(b)), wide(a.wrapping_add(b)));
                assert_eq!(subtract(wide(a), wide(b)), wide(a.wrapping_sub(b)));
                assert_eq!(less(wide(a), wide(b)), a < b);
            }
            for bits in 1..=64 {
                assert_eq!(truncate(wide(a), bits), wide(a & u64::MAX >> (64 - bits)));
            }
        }
    }
}
