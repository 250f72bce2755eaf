//! Multiplication by a ratio without a division for each value.

use super::TimeError;

/// `floor(x * numerator / denominator)`, as a whole part and a binary fraction.
///
/// A fraction of `n` bits, rounded up, overshoots the product by less than `x / 2^n`. The true
/// product is at least `1 / denominator` below the next integer, so the floor is exact while
/// `x * denominator <= 2^n`: always for 128 bits, and up to `short_limit` for 64.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    whole: u64,
    short: u64,
    long: u128,
    short_limit: u64,
    /// The largest value whose result fits.
    limit: u64,
}

impl Scale {
    /// Both terms are above zero.
    pub fn new(numerator: u64, denominator: u64) -> Self {
        let divisor = u128::from(denominator);
        let shifted = u128::from(numerator % denominator) << 64;
        let low = ((shifted % divisor) << 64).div_ceil(divisor);
        let limit = ((divisor << 64) - 1) / u128::from(numerator);
        let limit = u64::try_from(limit).unwrap_or(u64::MAX);
        Self {
            whole: numerator / denominator,
            short: shifted.div_ceil(divisor) as u64,
            long: ((shifted / divisor) << 64) + low,
            short_limit: (u64::MAX / denominator).min(limit),
            limit,
        }
    }

    #[inline(always)]
    pub fn apply(&self, x: u64) -> Result<u64, TimeError> {
        let wide = u128::from(x);
        let fraction = if x <= self.short_limit {
            wide * u128::from(self.short)
        } else if x <= self.limit {
            wide * (self.long >> 64) + ((wide * u128::from(self.long as u64)) >> 64)
        } else {
            return Err(TimeError::Overflow);
        };
        Ok(x * self.whole + (fraction >> 64) as u64)
    }

    pub fn apply_all(self, values: &[u64], results: &mut [u64]) -> Result<(), TimeError> {
        for (result, &value) in results.iter_mut().zip(values) {
            *result = self.apply(value)?;
        }
        Ok(())
    }
}
