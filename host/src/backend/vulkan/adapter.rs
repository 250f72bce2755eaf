//! What an adapter offers beyond wgpu's view of it, and opening it with that enabled.

use ash::{ext, khr, nv, vk};
use wgpu::hal::{api::Vulkan, vulkan::CreateDeviceCallback};

use crate::backend::DeviceError;

#[derive(Clone, Copy, Debug)]
pub(super) struct Support {
    pub device_clock: bool,
    pub memory_model: bool,
    /// The number of SMs, where shaders can tell which one they run on.
    pub sm_count: Option<u32>,
    /// Zero without timestamp queries.
    pub timestamp_bits: u32,
    /// Whether the timestamp counter can be read together with `CLOCK_MONOTONIC_RAW`.
    pub calibrated: bool,
    pub uuid: [u8; 16],
}

fn not_vulkan(adapter: &wgpu::Adapter) -> DeviceError {
    let info = adapter.get_info();
    DeviceError::Unsupported(format!(
        "{} is open through {:?}, which has no shader clock; make the wgpu instance with \
         `Backends::VULKAN`",
        info.name, info.backend
    ))
}

impl Support {
    pub fn of(adapter: &wgpu::Adapter) -> Result<Self, DeviceError> {
        // SAFETY: the handles are only queried, and only while the guard lives.
        let hal = unsafe { adapter.as_hal::<Vulkan>() }.ok_or_else(|| not_vulkan(adapter))?;
        let (shared, gpu) = (hal.shared_instance(), hal.raw_physical_device());
        let instance = shared.raw_instance();
        let has = |name| hal.physical_device_capabilities().supports_extension(name);
        let version = hal.physical_device_capabilities().properties().api_version;
        let version = version.min(shared.instance_api_version());
        let no_clock = || {
            DeviceError::Unsupported(format!(
                "{} lacks Vulkan 1.1 or VK_KHR_shader_clock; update its driver",
                adapter.get_info().name
            ))
        };
        if version < vk::API_VERSION_1_1 || !has(khr::shader_clock::NAME) {
            return Err(no_clock());
        }

        let mut clock = vk::PhysicalDeviceShaderClockFeaturesKHR::default();
        let mut model = vk::PhysicalDeviceVulkanMemoryModelFeatures::default();
        let mut sm_ids = vk::PhysicalDeviceShaderSMBuiltinsFeaturesNV::default();
        let mut sms = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut clock);
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
        if version >= vk::API_VERSION_1_2 || has(khr::vulkan_memory_model::NAME) {
            features = features.push_next(&mut model);
        }
        if has(nv::shader_sm_builtins::NAME) {
            features = features.push_next(&mut sm_ids);
            properties = properties.push_next(&mut sms);
        }
        // SAFETY: these calls are part of Vulkan 1.1, and each chained struct's extension is there.
        let families = unsafe {
            instance.get_physical_device_features2(gpu, &mut features);
            instance.get_physical_device_properties2(gpu, &mut properties);
            instance.get_physical_device_queue_family_properties(gpu)
        };
        if clock.shader_subgroup_clock != vk::TRUE {
            return Err(no_clock());
        }
        let calibrated = has(ext::calibrated_timestamps::NAME) && {
            let calls = ext::calibrated_timestamps::Instance::new(shared.entry(), instance);
            // SAFETY: the device has the extension.
            let domains = unsafe { calls.get_physical_device_calibrateable_time_domains(gpu) };
            domains.is_ok_and(|domains| DOMAINS.iter().all(|domain| domains.contains(domain)))
        };
        Ok(Self {
            device_clock: clock.shader_device_clock == vk::TRUE,
            memory_model: model.vulkan_memory_model == vk::TRUE
                && model.vulkan_memory_model_device_scope == vk::TRUE,
            sm_count: (sm_ids.shader_sm_builtins == vk::TRUE).then_some(sms.shader_sm_count),
            // wgpu uses the first queue family.
            timestamp_bits: families
                .first()
                .map_or(0, |family| family.timestamp_valid_bits),
            calibrated,
            uuid: ids.device_uuid,
        })
    }

    /// Opens the adapter that this was read from.
    pub fn open(
        self,
        adapter: &wgpu::Adapter,
        descriptor: &wgpu::DeviceDescriptor<'_>,
    ) -> Result<(wgpu::Device, wgpu::Queue), DeviceError> {
        let failed = |cause: &dyn std::fmt::Display| {
            DeviceError::Driver(format!(
                "Vulkan could not open {}: {cause}",
                adapter.get_info().name
            ))
        };
        let features = descriptor.required_features;
        let mut clock = vk::PhysicalDeviceShaderClockFeaturesKHR::default()
            .shader_subgroup_clock(true)
            .shader_device_clock(self.device_clock);
        let mut sm_ids =
            vk::PhysicalDeviceShaderSMBuiltinsFeaturesNV::default().shader_sm_builtins(true);
        let (clock, sm_ids) = (&mut clock, &mut sm_ids);

        // SAFETY: the guard outlives every use of the handles.
        let guard = unsafe { adapter.as_hal::<Vulkan>() }.ok_or_else(|| not_vulkan(adapter))?;
        let hal = &*guard;
        let extend: Box<CreateDeviceCallback<'_>> = Box::new(move |args| {
            if self.memory_model {
                let model = khr::vulkan_memory_model::NAME;
                let listed = hal.physical_device_capabilities().supports_extension(model);
                if listed && !args.extensions.contains(&model) {
                    args.extensions.push(model);
                }
                // rust-gpu's modules need the memory model. wgpu has no feature for it, but turns it
                // on with this one, which does nothing else while its own extension is not listed.
                let with_model = features | wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX;
                *args.device_features = hal.physical_device_features(args.extensions, with_model);
            }
            args.extensions.push(khr::shader_clock::NAME);
            *args.create_info = args.create_info.push_next(clock);
            if self.sm_count.is_some() {
                args.extensions.push(nv::shader_sm_builtins::NAME);
                *args.create_info = args.create_info.push_next(sm_ids);
            }
            if self.calibrated {
                args.extensions.push(ext::calibrated_timestamps::NAME);
            }
        });
        let (limits, hints) = (&descriptor.required_limits, &descriptor.memory_hints);
        // SAFETY: the callback only adds what `of` found, and the caller checked the features.
        let opened = unsafe { hal.open_with_callback(features, limits, hints, Some(extend)) };
        let opened = opened.map_err(|error| failed(&error))?;
        drop(guard);
        // SAFETY: the device was opened from this adapter, with this descriptor's features.
        unsafe { adapter.create_device_from_hal(opened, descriptor) }
            .map_err(|error| failed(&error))
    }
}

/// The two clocks that a calibrated timestamp pairs.
pub(super) const DOMAINS: [vk::TimeDomainEXT; 2] = [
    vk::TimeDomainEXT::DEVICE,
    vk::TimeDomainEXT::CLOCK_MONOTONIC_RAW,
];
