//! 64-bit numbers, which Vulkan may lack.

/// Two words. Outside Vulkan they stay one value, or a loop would split and join them on each turn.
#[derive(Clone, Copy, Debug)]
#[cfg(target_arch = "spirv")]
pub struct Pair(u32, u32);

#[derive(Clone, Copy, Debug)]
#[cfg(not(target_arch = "spirv"))]
pub struct Pair(pub(super) u64);

#[cfg(target_arch = "spirv")]
impl Pair {
    #[inline(always)]
    pub const fn new(low: u32, high: u32) -> Self {
        Self(low, high)
    }

    #[inline(always)]
    pub fn low(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub fn high(self) -> u32 {
        self.1
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let low = self.0.wrapping_add(other.0);
        let carry = (low < self.0) as u32;
        Self(low, self.1.wrapping_add(other.1).wrapping_add(carry))
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        let borrow = (self.0 < other.0) as u32;
        let high = self.1.wrapping_sub(other.1).wrapping_sub(borrow);
        Self(self.0.wrapping_sub(other.0), high)
    }

    #[inline(always)]
    pub fn is_below(self, other: Self) -> bool {
        (self.1 < other.1) | (self.1 == other.1) & (self.0 < other.0)
    }
}

#[cfg(not(target_arch = "spirv"))]
impl Pair {
    #[inline(always)]
    pub const fn new(low: u32, high: u32) -> Self {
        Self((high as u64) << 32 | low as u64)
    }

    #[inline(always)]
    pub fn low(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub fn high(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }

    #[inline(always)]
    pub fn is_below(self, other: Self) -> bool {
        self.0 < other.0
    }
}

impl Pair {
    #[inline(always)]
    pub const fn zero() -> Self {
        Self::new(0, 0)
    }

    #[inline(always)]
    pub fn of(words: (u32, u32)) -> Self {
        Self::new(words.0, words.1)
    }

    /// The low `bits` bits.
    #[inline(always)]
    pub fn truncated(self, bits: u32) -> Self {
        let mask = !(u32::MAX << (bits & 31));
        if bits < 32 {
            Self::new(self.low() & mask, 0)
        } else if bits < 64 {
            Self::new(self.low(), self.high() & mask)
        } else {
            self
        }
    }

    /// The low 48 bits with a 16-bit tag. Some high bits have to stay: ptxas makes a read that loses
    /// them all eight times slower.
    #[inline(always)]
    pub fn stamped(self, tag: u32) -> Self {
        #[cfg(all(target_arch = "nvptx64", not(devclock_level_zero)))]
        {
            let cell: u64;
            // SAFETY: arithmetic on registers. This is one instruction, where LLVM would make two.
            unsafe {
                core::arch::asm!(
                    "{{ .reg .u32 low, high; mov.b64 {{low, high}}, {};",
                    "mad.lo.u32 high, high, 65536, {}; mov.b64 {}, {{low, high}}; }}",
                    in(reg64) self.0,
                    in(reg32) tag,
                    out(reg64) cell,
                    options(pure, nomem, nostack),
                );
            }
            Self(cell)
        }
        #[cfg(not(all(target_arch = "nvptx64", not(devclock_level_zero))))]
        Self::new(self.low(), self.high() << 16 | tag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_is_cut_to_any_width() {
        for number in [1, 0xFFFF_FFFF, 1 << 32, 0x1234_5678_9ABC_DEF0, u64::MAX] {
            for bits in 1..=64 {
                assert_eq!(
                    Pair(number).truncated(bits).0,
                    number & u64::MAX >> (64 - bits)
                );
            }
        }
    }
}
