//! What the processor says about itself and the counter that `devclock` reads on it.

use crate::backend::ReportedClock;
use crate::time::Rate;

#[cfg(target_arch = "x86_64")]
mod arch {
    //! Intel SDM volume 2A, "CPUID". Leaf 0x4000_0010 is a convention among hypervisors.

    use std::arch::x86_64::{__cpuid, CpuidResult};

    use super::Rate;

    pub const SPECIFIED: bool = false;

    #[allow(unused_unsafe)] // The call is safe in newer versions of Rust.
    fn leaf(number: u32) -> Option<CpuidResult> {
        // SAFETY: every x86-64 processor has `cpuid`. A range's first leaf gives its last.
        let (last, leaf) = unsafe { (__cpuid(number & 0xF000_0000).eax, __cpuid(number)) };
        (last >= number && last >> 28 == number >> 28).then_some(leaf)
    }

    pub fn processor() -> Option<String> {
        let leaves = (0x8000_0002..=0x8000_0004)
            .map(leaf)
            .collect::<Option<Vec<_>>>()?;
        let words = leaves
            .iter()
            .flat_map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx]);
        let bytes: Vec<u8> = words
            .flat_map(u32::to_le_bytes)
            .take_while(|&byte| byte != 0)
            .collect();
        Some(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    pub fn counter() -> &'static str {
        match leaf(0x8000_0007).is_some_and(|power| power.edx >> 8 & 1 == 1) {
            true => "invariant time-stamp counter",
            false => "time-stamp counter, not declared invariant",
        }
    }

    pub fn rate() -> Option<Rate> {
        let is_guest = leaf(1)?.ecx >> 31 == 1;
        let from_hypervisor =
            || Rate::from_khz(leaf(0x4000_0010).filter(|_| is_guest)?.eax.into()).ok();
        let from_crystal = || {
            let ratio = leaf(0x15)?;
            let ticks = u64::from(ratio.ecx) * u64::from(ratio.ebx);
            Rate::new(ticks, u64::from(ratio.eax) * 1_000_000_000).ok()
        };
        from_hypervisor().or_else(from_crystal)
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod arch {
    use super::Rate;

    pub const SPECIFIED: bool = !cfg!(target_arch = "aarch64");

    pub fn processor() -> Option<String> {
        None
    }

    pub fn counter() -> &'static str {
        if SPECIFIED {
            "monotonic clock"
        } else {
            "generic timer"
        }
    }

    #[cfg(target_arch = "aarch64")]
    pub fn rate() -> Option<Rate> {
        let hz: u64;
        // SAFETY: reads a register that is open to user code wherever the counter is.
        unsafe { std::arch::asm!("mrs {}, cntfrq_el0", out(reg) hz, options(nomem, nostack)) };
        Rate::from_hz(hz).ok()
    }

    #[cfg(not(target_arch = "aarch64"))]
    pub fn rate() -> Option<Rate> {
        Some(Rate::NANOSECOND)
    }
}

pub(super) use arch::counter as name;

pub(super) fn processor_name() -> String {
    let name = arch::processor().filter(|name| !name.is_empty());
    name.unwrap_or_else(|| format!("{} processor", std::env::consts::ARCH))
}

pub(super) fn reported() -> ReportedClock {
    ReportedClock {
        rate: arch::rate(),
        specified: arch::SPECIFIED,
        rounded: false,
        valid_bits: Some(64),
    }
}
