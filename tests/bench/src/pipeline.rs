//! What NVIDIA's Vulkan driver made of a sample, through `VK_KHR_pipeline_executable_properties`.

use std::ffi::CString;

use anyhow::Context;
use ash::{khr, vk};

const SAMPLES: &[u8] = include_bytes!("../../../host/artifacts/devclock_samples.vulkan.spv");

/// The registers and the bytes of local memory of a sample with four buffers, on the GPU called `gpu`.
pub fn usage(gpu: &str, entry: &str) -> anyhow::Result<(u32, u32)> {
    // SAFETY: loads the system's Vulkan loader, and the instance outlives all that is made from it.
    unsafe {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let loader = ash::Entry::load()?;
        let instance = loader.create_instance(
            &vk::InstanceCreateInfo::default().application_info(&application),
            None,
        )?;
        let usage = on_instance(&instance, gpu, entry);
        instance.destroy_instance(None);
        usage
    }
}

fn on_instance(instance: &ash::Instance, gpu: &str, entry: &str) -> anyhow::Result<(u32, u32)> {
    let mut clock = vk::PhysicalDeviceShaderClockFeaturesKHR::default()
        .shader_device_clock(true)
        .shader_subgroup_clock(true);
    let mut model =
        vk::PhysicalDeviceVulkanMemoryModelFeatures::default().vulkan_memory_model(true);
    let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
        .pipeline_executable_info(true);
    let extensions = [
        khr::shader_clock::NAME.as_ptr(),
        khr::pipeline_executable_properties::NAME.as_ptr(),
    ];
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    // wgpu turns this on, and it changes the code.
    let robust = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
    let wishes = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions)
        .enabled_features(&robust)
        .push_next(&mut clock)
        .push_next(&mut model)
        .push_next(&mut statistics);
    // SAFETY: the descriptions are complete, and the device outlives all that is made from it.
    unsafe {
        let is_wanted = |found: &vk::PhysicalDevice| {
            let properties = instance.get_physical_device_properties(*found);
            properties
                .device_name_as_c_str()
                .is_ok_and(|name| name.to_bytes() == gpu.as_bytes())
        };
        let found = instance
            .enumerate_physical_devices()?
            .into_iter()
            .find(is_wanted);
        let device = instance.create_device(found.context("the GPU is gone")?, &wishes, None)?;
        let usage = on_device(instance, &device, entry);
        device.destroy_device(None);
        usage
    }
}

fn on_device(
    instance: &ash::Instance,
    device: &ash::Device,
    entry: &str,
) -> anyhow::Result<(u32, u32)> {
    let compute = vk::ShaderStageFlags::COMPUTE;
    let bindings = [0, 1, 2, 3].map(|number| {
        vk::DescriptorSetLayoutBinding::default()
            .binding(number)
            .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
            .descriptor_count(1)
            .stage_flags(compute)
    });
    let values = [vk::PushConstantRange::default()
        .stage_flags(compute)
        .size(4)];
    let (code, entry): (Vec<u32>, _) =
        (bytemuck::pod_collect_to_vec(SAMPLES), CString::new(entry)?);
    // SAFETY: the builder validated the module, and the layout is that of the multiply.
    let statistics = unsafe {
        let set = [device.create_descriptor_set_layout(
            &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
            None,
        )?];
        let layout = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set)
            .push_constant_ranges(&values);
        let layout = device.create_pipeline_layout(&layout, None)?;
        let module = device
            .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
        let wish = vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
            .stage(
                vk::PipelineShaderStageCreateInfo::default()
                    .stage(compute)
                    .module(module)
                    .name(&entry),
            )
            .layout(layout);
        let pipeline = (device.create_compute_pipelines(vk::PipelineCache::null(), &[wish], None))
            .map_err(|failure| failure.1)?[0];
        let executables = khr::pipeline_executable_properties::Device::new(instance, device);
        let statistics = executables.get_pipeline_executable_statistics(
            &vk::PipelineExecutableInfoKHR::default().pipeline(pipeline),
        )?;
        let statistics: Vec<(CString, u32)> = (statistics.iter())
            .map(|found| Ok((found.name_as_c_str()?.into(), found.value.u64 as u32)))
            .collect::<anyhow::Result<_>>()?;
        device.destroy_pipeline(pipeline, None);
        device.destroy_shader_module(module, None);
        device.destroy_pipeline_layout(layout, None);
        device.destroy_descriptor_set_layout(set[0], None);
        statistics
    };
    let figure = |name: &str| {
        let found = statistics
            .iter()
            .find(|found| found.0.as_bytes() == name.as_bytes());
        found
            .map(|found| found.1)
            .with_context(|| format!("no {name} among {statistics:?}"))
    };
    Ok((figure("Register Count")?, figure("Local Memory Size")?))
}
