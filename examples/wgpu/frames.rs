//! Spans from a wgpu program with three passes a frame. It writes frames.dcap as it runs.

#[allow(dead_code)] // This program has its own loop.
mod compute;

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use devclock_host::backend::vulkan::ClockDevice;
use devclock_host::capture::{Frames, Layout};

const SHADER: &str = include_str!("frames.wgsl");
const PASSES: [&str; 3] = ["advance", "attract", "shade"];
const FRAMES: u32 = 200;
const BLOCKS: u32 = 32;
/// The program runs so many frames ahead of the GPU, as it would with a swap chain.
const AHEAD: usize = 2;

/// Draws the frames, and prints the passes of a few.
pub fn main() -> anyhow::Result<()> {
    let gpu = ClockDevice::open(&compute::adapter()?, &Default::default())?;
    let (device, queue) = (gpu.device(), gpu.queue());
    // SAFETY: `storage_layout` has the two storage buffers that the shader declares.
    let (module, names) = unsafe { gpu.create_wgsl_module(SHADER) }?;
    let bindings = compute::storage_layout(device, 2);
    let pipelines = PASSES.map(|entry| compute::pipeline(device, &bindings, &module, entry));
    let particles = compute::upload(device, &[0; 4 * 64 * BLOCKS as usize]);
    let bind = |spans: &wgpu::Buffer| compute::bind(device, &bindings, &[&particles, spans]);
    #[allow(clippy::mutable_key_type)] // A buffer's hash is its identity, which never changes.
    let mut groups = HashMap::new();
    let mut submitted = VecDeque::new();

    let mut frames = Frames::new(&gpu)?;
    let mut file = frames.create_file("frames.dcap")?;
    for _ in 0..FRAMES {
        let mut encoder = device.create_command_encoder(&Default::default());
        for (label, pipeline) in PASSES.iter().zip(&pipelines) {
            let spans = frames.pass(&mut encoder, label, &names, Layout::laps(BLOCKS, 2)?)?;
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &*groups.entry(spans).or_insert_with_key(bind), &[]);
            pass.dispatch_workgroups(BLOCKS, 1, 1);
        }
        frames.resolve(&mut encoder);
        submitted.push_back(queue.submit([encoder.finish()]));
        frames.end_frame()?;
        frames.append_to(&mut file)?;

        while let Some(frame) = frames.finished_frame() {
            for pass in frame
                .trace
                .launches
                .iter()
                .filter(|_| frame.number % 50 == 0)
            {
                let (start, took) = (pass.start_ns, pass.end_ns - pass.start_ns);
                println!(
                    "frame {}: {} at {start} ns, for {took} ns",
                    frame.number, pass.name
                );
            }
        }
        if submitted.len() > AHEAD {
            device.poll(wgpu::PollType::Wait {
                submission_index: submitted.pop_front().flatten(),
                timeout: None,
            })?;
        }
    }
    Ok(file.finish(frames.finish(Duration::from_secs(60)))?)
}
