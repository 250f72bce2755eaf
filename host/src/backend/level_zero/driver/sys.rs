//! The few declarations of `ze_api.h` that the back end needs, under the header's own names.
#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_char, c_void};

/// Any of the API's handles, or an address that it allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

// SAFETY: no handle is bound to a thread. The calls that may not overlap on one handle, those of a
// command list and of a kernel's arguments, are made only through `&mut` of the owning device.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

/// A `ze_result_t`.
pub type Status = u32;

macro_rules! constants {
    ($($name:ident = $value:expr,)+) => {
        $(pub const $name: u32 = $value;)+
        #[cfg(test)]
        const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $name)),+];
    };
}

constants! {
    ZE_RESULT_SUCCESS = 0,
    ZE_RESULT_NOT_READY = 1,
    ZE_RESULT_ERROR_DEVICE_LOST = 0x7000_0001,
    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY = 0x7000_0002,
    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY = 0x7000_0003,
    ZE_RESULT_ERROR_MODULE_BUILD_FAILURE = 0x7000_0004,
    ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS = 0x7001_0000,
    ZE_RESULT_ERROR_UNINITIALIZED = 0x7800_0001,
    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE = 0x7800_0003,
    ZE_RESULT_ERROR_UNSUPPORTED_SIZE = 0x7800_0009,
    ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION = 0x7800_0013,
    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE = 0x7800_0016,
    ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES = 0x1,
    ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES = 0x3,
    ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES = 0x4,
    ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES = 0x6,
    ZE_STRUCTURE_TYPE_CONTEXT_DESC = 0xd,
    ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC = 0xe,
    ZE_STRUCTURE_TYPE_EVENT_POOL_DESC = 0x10,
    ZE_STRUCTURE_TYPE_EVENT_DESC = 0x11,
    ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC = 0x15,
    ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC = 0x16,
    ZE_STRUCTURE_TYPE_MODULE_DESC = 0x1b,
    ZE_STRUCTURE_TYPE_KERNEL_DESC = 0x1d,
    ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES = 0x1e,
    ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 = 0x0002_0006,
    ZE_INIT_FLAG_GPU_ONLY = 1,
    ZE_DEVICE_TYPE_GPU = 1,
    ZE_DEVICE_TYPE_CPU = 2,
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1,
    ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS = 2,
    ZE_EVENT_POOL_FLAG_HOST_VISIBLE = 1,
    ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP = 4,
    ZE_EVENT_SCOPE_FLAG_HOST = 4,
    ZE_MODULE_FORMAT_IL_SPIRV = 0,
}

/// Declares structs. One that is given a `stype` begins with that field and `pNext`.
macro_rules! structs {
    ($($name:ident $(= $stype:ident)? { $($field:ident: $type:ty),* })+) => {
        $(structs!(@one $name $($stype)? { $($field: $type),* });)+
        #[cfg(test)]
        fn layouts() -> Vec<(String, usize)> {
            [$($name::layout()),+].concat()
        }
    };
    (@one $name:ident $stype:ident { $($field:ident: $type:ty),* }) => {
        structs!(@one $name { stype: u32, pNext: *mut c_void, $($field: $type),* });
        impl $name {
            /// All zeros but for its type.
            pub fn new() -> Self {
                // SAFETY: every field is an integer or a raw pointer.
                Self { stype: $stype, ..unsafe { std::mem::zeroed() } }
            }
        }
    };
    (@one $name:ident { $($field:ident: $type:ty),* }) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }

        #[cfg(test)]
        impl $name {
            /// C expressions, and the values that they have here.
            fn layout() -> Vec<(String, usize)> {
                let name = stringify!($name);
                let mut facts = vec![(format!("sizeof({name})"), size_of::<Self>())];
                $(
                    let field = stringify!($field).trim_start_matches("r#");
                    facts.push((format!("offsetof({name}, {field})"), std::mem::offset_of!(Self, $field)));
                    facts.push((format!("sizeof((({name} *)0)->{field})"), size_of::<$type>()));
                )*
                facts
            }
        }
    };
}

structs! {
    ze_driver_properties_t = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES { uuid: [u8; 16], driverVersion: u32 }
    ze_device_properties_t = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 {
        r#type: u32, vendorId: u32, deviceId: u32, flags: u32, subdeviceId: u32, coreClockRate: u32,
        maxMemAllocSize: u64, maxHardwareContexts: u32, maxCommandQueuePriority: u32,
        numThreadsPerEU: u32, physicalEUSimdWidth: u32, numEUsPerSubslice: u32,
        numSubslicesPerSlice: u32, numSlices: u32, timerResolution: u64, timestampValidBits: u32,
        kernelTimestampValidBits: u32, uuid: [u8; 16], name: [u8; 256]
    }
    ze_device_compute_properties_t = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES {
        maxTotalGroupSize: u32, maxGroupSizeX: u32, maxGroupSizeY: u32, maxGroupSizeZ: u32,
        maxGroupCountX: u32, maxGroupCountY: u32, maxGroupCountZ: u32, maxSharedLocalMemory: u32,
        numSubGroupSizes: u32, subGroupSizes: [u32; 8]
    }
    ze_command_queue_group_properties_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES {
        flags: u32, maxMemoryFillPatternSize: usize, numQueues: u32
    }
    ze_context_desc_t = ZE_STRUCTURE_TYPE_CONTEXT_DESC { flags: u32 }
    ze_command_queue_desc_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC {
        ordinal: u32, index: u32, flags: u32, mode: u32, priority: u32
    }
    ze_event_pool_desc_t = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC { flags: u32, count: u32 }
    ze_event_desc_t = ZE_STRUCTURE_TYPE_EVENT_DESC { index: u32, signal: u32, wait: u32 }
    ze_device_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC { flags: u32, ordinal: u32 }
    ze_host_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC { flags: u32 }
    ze_module_desc_t = ZE_STRUCTURE_TYPE_MODULE_DESC {
        format: u32, inputSize: usize, pInputModule: *const u8, pBuildFlags: *const c_char,
        pConstants: *const c_void
    }
    ze_kernel_desc_t = ZE_STRUCTURE_TYPE_KERNEL_DESC { flags: u32, pKernelName: *const c_char }
    ze_kernel_properties_t = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES {
        numKernelArgs: u32, requiredGroupSizeX: u32, requiredGroupSizeY: u32, requiredGroupSizeZ: u32,
        requiredNumSubGroups: u32, requiredSubgroupSize: u32, maxSubgroupSize: u32,
        maxNumSubgroups: u32, localMemSize: u32, privateMemSize: u32, spillMemSize: u32, uuid: [u8; 32]
    }
    ze_group_count_t { groupCountX: u32, groupCountY: u32, groupCountZ: u32 }
    ze_kernel_timestamp_data_t { kernelStart: u64, kernelEnd: u64 }
    ze_kernel_timestamp_result_t { global: ze_kernel_timestamp_data_t, context: ze_kernel_timestamp_data_t }
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),+);)+) => {
        /// The loader's entry points.
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),+) -> Status,)+
            _library: libloading::Library,
        }

        impl Api {
            /// # Safety
            ///
            /// `library` is a Level Zero loader.
            pub unsafe fn find_in(library: libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the caller's promise, and the library lives as long as the pointer.
                    $($name: *unsafe { library.get(stringify!($name)) }.map_err(|_| stringify!($name))?,)+
                    _library: library,
                })
            }
        }
    };
}

functions! {
    zeInit(u32);
    zeDriverGet(*mut u32, *mut Handle);
    zeDriverGetProperties(Handle, *mut ze_driver_properties_t);
    zeDeviceGet(Handle, *mut u32, *mut Handle);
    zeDeviceGetProperties(Handle, *mut ze_device_properties_t);
    zeDeviceGetComputeProperties(Handle, *mut ze_device_compute_properties_t);
    zeDeviceGetCommandQueueGroupProperties(Handle, *mut u32, *mut ze_command_queue_group_properties_t);
    zeDeviceGetGlobalTimestamps(Handle, *mut u64, *mut u64);
    zeContextCreate(Handle, *const ze_context_desc_t, *mut Handle);
    zeContextDestroy(Handle);
    zeMemAllocDevice(Handle, *const ze_device_mem_alloc_desc_t, usize, usize, Handle, *mut Handle);
    zeMemAllocHost(Handle, *const ze_host_mem_alloc_desc_t, usize, usize, *mut Handle);
    zeMemFree(Handle, Handle);
    zeModuleCreate(Handle, Handle, *const ze_module_desc_t, *mut Handle, *mut Handle);
    zeModuleDestroy(Handle);
    zeModuleGetKernelNames(Handle, *mut u32, *mut *const c_char);
    zeModuleBuildLogGetString(Handle, *mut usize, *mut u8);
    zeModuleBuildLogDestroy(Handle);
    zeKernelCreate(Handle, *const ze_kernel_desc_t, *mut Handle);
    zeKernelDestroy(Handle);
    zeKernelGetProperties(Handle, *mut ze_kernel_properties_t);
    zeKernelSetGroupSize(Handle, u32, u32, u32);
    zeKernelSetArgumentValue(Handle, u32, usize, *const u8);
    zeEventPoolCreate(Handle, *const ze_event_pool_desc_t, u32, *mut Handle, *mut Handle);
    zeEventPoolDestroy(Handle);
    zeEventCreate(Handle, *const ze_event_desc_t, *mut Handle);
    zeEventDestroy(Handle);
    zeEventHostReset(Handle);
    zeEventHostSynchronize(Handle, u64);
    zeEventQueryKernelTimestamp(Handle, *mut ze_kernel_timestamp_result_t);
    zeCommandListCreateImmediate(Handle, Handle, *const ze_command_queue_desc_t, *mut Handle);
    zeCommandListDestroy(Handle);
    zeCommandListAppendBarrier(Handle, Handle, u32, *mut Handle);
    zeCommandListAppendMemoryCopy(Handle, Handle, Handle, usize, Handle, u32, *mut Handle);
    zeCommandListAppendLaunchKernel(Handle, Handle, *const ze_group_count_t, Handle, u32, *mut Handle);
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use super::*;

    /// What the C compiler has against these facts, with the real header included.
    fn objections(facts: &[(String, usize)]) -> Option<String> {
        let mut source = tempfile::Builder::new().suffix(".c").tempfile().ok()?;
        writeln!(
            source,
            "#include <stddef.h>\n#include <level_zero/ze_api.h>"
        )
        .ok()?;
        for (what, value) in facts {
            writeln!(source, "_Static_assert({what} == {value}, \"{what}\");").ok()?;
        }
        let compiled = Command::new("cc")
            .arg("-fsyntax-only")
            .arg(source.path())
            .output()
            .ok()?;
        Some(String::from_utf8_lossy(&compiled.stderr).into_owned())
    }

    #[test]
    fn sizes_offsets_and_constants_are_the_headers() {
        if objections(&[]).as_deref() != Some("") {
            let required = std::env::var("DEVCLOCK_REQUIRE").unwrap_or_default();
            assert!(
                !required.contains("level-zero-driver"),
                "cc or ze_api.h is missing"
            );
            return writeln!(std::io::stderr(), "skipped: ze_api.h: install libze-dev").unwrap();
        }
        let mut facts = layouts();
        facts.extend(
            CONSTANTS
                .iter()
                .map(|&(name, value)| (name.into(), value as usize)),
        );
        assert_eq!(objections(&facts).unwrap(), "");
        facts[0].1 += 1;
        assert!(objections(&facts).unwrap().contains(&facts[0].0));
    }
}
