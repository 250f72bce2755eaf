//! The launches that may still be running, on whichever stream, and what they use.
//!
//! A caller may destroy its stream after a launch, or begin to capture it into a graph, which a
//! query of the stream would invalidate. So an event follows each launch on a caller's stream, and
//! the stream itself is never touched again. One event for each stream would not do, because a new
//! stream can get the handle of a destroyed one whose work is still running.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::{Context, Owned};
use super::resources::{Event, Stream};
use super::sys::*;
use crate::backend::DeviceError;
use crate::backend::device::foreign;

/// A wait polls without sleeping for this long, so that short launches are bracketed tightly.
const SPIN: Duration = Duration::from_millis(2);

/// A kernel or a buffer.
pub(super) type Used = Arc<dyn Send + Sync>;

/// Where a launch goes.
pub(super) struct Route {
    pub stream: CUstream,
    kind: RouteKind,
}

enum RouteKind {
    Own,
    Callers { end: Owned<Event> },
    Graph,
}

impl Route {
    /// Whether the launch becomes a node of a graph, instead of running now.
    pub fn is_captured(&self) -> bool {
        matches!(self.kind, RouteKind::Graph)
    }
}

pub(super) struct Flight {
    /// The stream for launches that name none.
    own: Owned<Stream>,
    /// The end of each launch on a caller's stream, oldest first.
    ends: VecDeque<Owned<Event>>,
    /// What running launches use, by address. Freeing any of it would wait for them.
    running: HashMap<usize, Used>,
    /// What captured launches use. A graph can replay them at any time.
    captured: HashMap<usize, Used>,
}

impl Flight {
    pub fn new(context: &Arc<Context>) -> Result<Self, DeviceError> {
        Ok(Self {
            own: Stream::new(context)?,
            ends: VecDeque::new(),
            running: HashMap::new(),
            captured: HashMap::new(),
        })
    }

    /// Prepares for a launch on `stream`, or on the back end's own.
    ///
    /// # Safety
    ///
    /// The context is current, and `stream` is alive.
    pub unsafe fn route(&mut self, stream: Option<CUstream>) -> Result<Route, DeviceError> {
        let Some(stream) = stream else {
            let (stream, kind) = (self.own.raw(), RouteKind::Own);
            return Ok(Route { stream, kind });
        };
        let context = self.own.context();
        let (api, mut capture, mut owner) = (context.api(), 0, Handle::NULL);
        // SAFETY: the caller's promise, and the call writes one number.
        let status = unsafe { (api.cuStreamIsCapturing)(stream, &raw mut capture) };
        api.check(status, "use the stream")?;
        if capture != CU_STREAM_CAPTURE_STATUS_NONE {
            let kind = RouteKind::Graph;
            return Ok(Route { stream, kind });
        }
        // SAFETY: the caller's promise, and the call writes one handle.
        let status = unsafe { (api.cuStreamGetCtx)(stream, &raw mut owner) };
        if status == CUDA_SUCCESS && owner != context.raw {
            return Err(foreign("stream"));
        }
        let oldest_is_over = (self.ends.front()).is_some_and(|end| end.query() == CUDA_SUCCESS);
        let end = match oldest_is_over.then(|| self.ends.pop_front()).flatten() {
            Some(spare) => spare,
            None => Event::new(context, CU_EVENT_DISABLE_TIMING)?,
        };
        let kind = RouteKind::Callers { end };
        Ok(Route { stream, kind })
    }

    /// Notes a launch that was just submitted.
    ///
    /// # Safety
    ///
    /// As [`route`](Self::route).
    pub unsafe fn add(&mut self, route: Route, used: Vec<Used>) -> Result<(), DeviceError> {
        let kept = match route.kind {
            RouteKind::Graph => &mut self.captured,
            _ => &mut self.running,
        };
        kept.extend(used.into_iter().map(|one| (Arc::as_ptr(&one).addr(), one)));
        if let RouteKind::Callers { end } = route.kind {
            // SAFETY: the caller's promise.
            unsafe { end.record(route.stream) }?;
            self.ends.push_back(end);
        }
        Ok(())
    }

    pub fn wait(&mut self, limit: Duration) -> Result<(), DeviceError> {
        let (api, _current) = (self.own.context().api(), self.own.context().enter()?);
        let began = Instant::now();
        loop {
            let status = self.poll();
            if status != CUDA_ERROR_NOT_READY {
                self.ends.clear();
                self.running.clear();
                let action = "finish a kernel, and cannot be used again by this process";
                return api.check(status, action);
            }
            match began.elapsed() {
                waited if waited >= limit => return Err(DeviceError::Timeout(limit)),
                waited if waited > SPIN => std::thread::sleep(Duration::from_micros(20)),
                _ => std::hint::spin_loop(),
            }
        }
    }

    fn poll(&mut self) -> CUresult {
        while let Some(end) = self.ends.front() {
            match end.query() {
                CUDA_SUCCESS => self.ends.pop_front(),
                status => return status,
            };
        }
        // SAFETY: the stream is alive.
        unsafe { (self.own.context().api().cuStreamQuery)(self.own.raw()) }
    }

    /// Leaks all that a running launch could need, the context included.
    pub fn abandon(&mut self) {
        std::mem::forget(Arc::clone(self.own.context()));
        std::mem::forget(std::mem::take(&mut self.running));
        std::mem::forget(std::mem::take(&mut self.captured));
    }
}
