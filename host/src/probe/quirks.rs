//! The one table of what is known about devices and cannot be measured in a second.
//!
//! A row never overrules a measurement: its width applies only while every reading fits in it.

use crate::backend::{Backend, DeviceInfo, Scope};

pub(super) struct Quirk {
    applies: fn(&DeviceInfo, Scope) -> bool,
    pub bits: Option<u32>,
    /// The counter is one compute unit's, and follows the core clock.
    pub per_unit: bool,
    /// How many loop iterations a kernel may make in all.
    pub loop_limit: Option<u32>,
    pub source: &'static str,
}

const PLAIN: Quirk = Quirk {
    applies: |_, _| false,
    bits: None,
    per_unit: false,
    loop_limit: None,
    source: "",
};

const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10DE;

const QUIRKS: &[Quirk] = &[
    Quirk {
        applies: |info, _| vulkan_driver(info, "llvmpipe"),
        bits: Some(32),
        loop_limit: Some(65_535),
        source: "lavapipe gives the low 32 bits of CLOCK_MONOTONIC (seen on Mesa 22.3 and 26.2), \
                 and 22.3 ends a shader's loops after 65,535 iterations",
        ..PLAIN
    },
    Quirk {
        applies: |info, scope| vulkan_driver(info, "radv") && scope == Scope::Subgroup,
        bits: Some(20),
        per_unit: true,
        source: "RADV reads a 20-bit cycle counter on GFX10.3 and GFX11 \
                 (Mesa, aco_instruction_selection.cpp)",
        ..PLAIN
    },
    Quirk {
        applies: |info, _| vulkan_driver(info, "nvk"),
        per_unit: true,
        source: "NVK reads the SM's counter at either scope (Mesa, nak_nir.c)",
        ..PLAIN
    },
    Quirk {
        applies: |info, scope| info.vendor_id == Some(NVIDIA) && scope == Scope::Subgroup,
        per_unit: true,
        source: "NVIDIA's subgroup clock is the SM's cycle counter (PTX ISA, %clock64)",
        ..PLAIN
    },
    Quirk {
        applies: |info, _| {
            info.vendor_id == Some(INTEL) && info.id.backend != Backend::Cpu && !info.software
        },
        per_unit: true,
        source: "Intel GPUs read the subgroup's tm0 register \
                 (IGC, clock.cl; Mesa, anv_physical_device.c)",
        ..PLAIN
    },
];

fn vulkan_driver(info: &DeviceInfo, name: &str) -> bool {
    info.id.backend == Backend::Vulkan && info.driver.to_ascii_lowercase().starts_with(name)
}

/// The row for a clock of a device.
pub(super) fn find(info: &DeviceInfo, scope: Scope) -> Option<&'static Quirk> {
    QUIRKS.iter().find(|quirk| (quirk.applies)(info, scope))
}
