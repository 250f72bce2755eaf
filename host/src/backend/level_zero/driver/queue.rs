//! Running commands in order, and keeping what they use alive until they end.

use std::any::Any;
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use super::handle::{Context, Owned, call, check, enumerate};
use super::sys::*;
use crate::backend::DeviceError;

/// How long a dropped queue waits for its commands before it leaves them to a thread.
const GRACE: Duration = Duration::from_secs(1);

/// Something that must outlive a command.
pub type Used = Arc<dyn Any + Send + Sync>;

struct Running {
    event: Arc<Owned>,
    _uses: Vec<Used>,
}

/// An immediate command list. Every command signals an event, which also times it.
pub struct Queue {
    // Drivers may keep pointers to what the list has run, so it goes first.
    list: Arc<Owned>,
    context: Context,
    running: VecDeque<Running>,
    spare_events: Vec<Arc<Owned>>,
}

fn status_within(api: &Api, event: &Owned, limit: Duration) -> Status {
    // The largest value means no limit, and drivers add the rest to a signed time.
    let ns = limit.as_nanos().min(1 << 62) as u64;
    // SAFETY: the event is live.
    unsafe { (api.zeEventHostSynchronize)(event.raw, ns) }
}

impl Queue {
    pub fn new(context: &Context) -> Result<Self, DeviceError> {
        let (api, device, parent) = (context.api, context.device, &context.handle);
        // SAFETY: `enumerate` passes room for `count` items.
        let groups = enumerate(
            ze_command_queue_group_properties_t::new(),
            |count, items| unsafe {
                call!(
                    api,
                    zeDeviceGetCommandQueueGroupProperties(device, count, items)
                )
            },
        )?;
        let ordinal = (groups.iter())
            .position(|group| group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0)
            .ok_or_else(|| {
                DeviceError::Unsupported("the device has no queue that runs kernels".into())
            })?;
        let description = ze_command_queue_desc_t {
            ordinal: ordinal as u32,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..ze_command_queue_desc_t::new()
        };
        // SAFETY: the handles are live, and the call makes a command list.
        let list = unsafe {
            Owned::new(Some(parent), api.zeCommandListDestroy, |list| {
                call!(
                    api,
                    zeCommandListCreateImmediate(parent.raw, device, &description, list)
                )
            })
        }?;
        Ok(Self {
            list,
            context: context.clone(),
            running: VecDeque::new(),
            spare_events: Vec::new(),
        })
    }

    /// An event that is not signalled. Those of finished commands serve again.
    fn event(&mut self) -> Result<Arc<Owned>, DeviceError> {
        let (api, parent) = (self.context.api, &self.context.handle);
        let ended = |oldest: &Running| {
            status_within(api, &oldest.event, Duration::ZERO) == ZE_RESULT_SUCCESS
        };
        while self.running.front().is_some_and(ended) {
            self.spare_events
                .extend(self.running.pop_front().map(|ended| ended.event));
        }
        if let Some(event) = self.spare_events.pop() {
            // SAFETY: the event's command has ended, and no other waits on it.
            return unsafe { call!(api, zeEventHostReset(event.raw)) }.map(|()| event);
        }
        let pool = ze_event_pool_desc_t {
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
            count: 1,
            ..ze_event_pool_desc_t::new()
        };
        let event = ze_event_desc_t {
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            wait: ZE_EVENT_SCOPE_FLAG_HOST,
            ..ze_event_desc_t::new()
        };
        let mut device = self.context.device;
        // SAFETY: the handles are live, and each call makes what its destructor takes.
        unsafe {
            let pool = Owned::new(Some(parent), api.zeEventPoolDestroy, |made| {
                call!(
                    api,
                    zeEventPoolCreate(parent.raw, &pool, 1, &mut device, made)
                )
            })?;
            Owned::new(Some(&pool), api.zeEventDestroy, |made| {
                call!(api, zeEventCreate(pool.raw, &event, made))
            })
        }
    }

    /// Has `append` put a command on the list, after all the others and with the event to signal.
    /// That event holds the command's timestamps until the next submission.
    pub fn submit(
        &mut self,
        uses: Vec<Used>,
        append: impl FnOnce(Handle, Handle) -> Result<(), DeviceError>,
    ) -> Result<Handle, DeviceError> {
        let event = self.event()?;
        let (list, signal) = (self.list.raw, event.raw);
        if !self.running.is_empty() {
            // SAFETY: the list is live, and `&mut self` keeps other threads from it.
            unsafe {
                call!(
                    self.context.api,
                    zeCommandListAppendBarrier(list, Handle::NULL, 0, null_mut())
                )
            }?;
        }
        append(list, signal)?;
        self.running.push_back(Running { event, _uses: uses });
        Ok(signal)
    }

    pub fn wait(&mut self, limit: Duration) -> Result<(), DeviceError> {
        let Some(last) = self.running.back() else {
            return Ok(());
        };
        match status_within(self.context.api, &last.event, limit) {
            ZE_RESULT_NOT_READY => return Err(DeviceError::Timeout(limit)),
            // The commands stay, so that each later wait fails too.
            status => check("zeEventHostSynchronize", status)?,
        }
        self.spare_events
            .extend(self.running.drain(..).map(|ended| ended.event));
        Ok(())
    }
}

impl Drop for Queue {
    /// The API cannot cancel a command, and forbids releasing what a running one uses. So what is
    /// still busy goes to a thread, which releases it when the kernel ends or the device is reset.
    fn drop(&mut self) {
        let api = self.context.api;
        let busy = move |running: &VecDeque<Running>, limit| {
            let last = running.back();
            last.is_some_and(|last| status_within(api, &last.event, limit) == ZE_RESULT_NOT_READY)
        };
        if !busy(&self.running, GRACE) {
            return;
        }
        // If no thread can be had, leaking is the one safe thing left.
        let held = std::mem::ManuallyDrop::new((
            Arc::clone(&self.list),
            std::mem::take(&mut self.running),
        ));
        let _ = std::thread::Builder::new()
            .name("devclock-level-zero".into())
            .spawn(move || {
                let held = std::mem::ManuallyDrop::into_inner(held);
                while busy(&held.1, Duration::ZERO) {
                    std::thread::sleep(Duration::from_millis(50));
                }
            });
    }
}
