//! Span buffers that passes borrow, and the commands that make them fresh and read them back.
//!
//! A program may drop an encoder, submit encoders out of order, or have wgpu refuse one, and a buffer
//! then still holds an older pass. So each loan has a *ticket*: a number that the pass's encoder writes
//! behind the spans, and that must come back with them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use devclock::wire::{HEADER_WORDS, TRAILER_WORDS};
use wgpu::{Buffer, BufferUsages as Usage, CommandEncoder};

use super::losses::Loss;
use crate::backend::DeviceError;
use crate::backend::vulkan::{ClockDevice, catching};
use crate::capture::{CaptureError, Layout};
use crate::time::raw_monotonic_ns;

const HEADER_BYTES: u64 = 4 * HEADER_WORDS as u64;
const TICKET_BYTES: u64 = 8;
/// The trailer and the ticket.
const TAIL_BYTES: u64 = 4 * TRAILER_WORDS as u64 + TICKET_BYTES;

/// What one pass needs.
struct Buffers {
    spans: Buffer,
    /// The header and the tail, which are all that is uploaded.
    seed: Buffer,
    staging: Buffer,
}

pub(super) struct Pool {
    gpu: ClockDevice,
    /// A header of zeros fails every recorder's check, so nothing is ever written here.
    idle: Buffer,
    /// By size. Sizes are powers of two, so that layouts which change from frame to frame share buffers.
    free: HashMap<u64, Vec<Buffers>>,
    tickets: u64,
}

fn buffer(gpu: &ClockDevice, size: u64, usage: Usage) -> Result<Buffer, DeviceError> {
    let descriptor = wgpu::BufferDescriptor {
        label: Some("devclock spans"),
        size,
        usage,
        mapped_at_creation: false,
    };
    let device = gpu.device();
    catching(device, "make a span buffer", || {
        device.create_buffer(&descriptor)
    })
}

impl Pool {
    pub fn new(gpu: &ClockDevice) -> Result<Self, DeviceError> {
        Ok(Self {
            gpu: gpu.clone(),
            idle: buffer(gpu, 2 * HEADER_BYTES, Usage::STORAGE)?,
            free: HashMap::new(),
            tickets: 0,
        })
    }

    /// The buffer for a pass that records nothing.
    pub fn idle_buffer(&self) -> &Buffer {
        &self.idle
    }

    /// Lends a buffer, which is fresh once `encoder` has run this far.
    pub fn lend(
        &mut self,
        encoder: &mut CommandEncoder,
        layout: Layout,
    ) -> Result<Loan, CaptureError> {
        let bytes = 4 * layout.word_count() as u64 + TICKET_BYTES;
        let limits = self.gpu.device().limits();
        let most = limits
            .max_buffer_size
            .min(limits.max_storage_buffer_binding_size)
            & !3;
        if bytes > most {
            return Err(CaptureError::BufferTooLarge { bytes, most });
        }
        let size = bytes.next_power_of_two().min(most);
        let copied = Usage::COPY_SRC | Usage::COPY_DST;
        let buffers = match self.free.get_mut(&size).and_then(Vec::pop) {
            Some(buffers) => buffers,
            None => Buffers {
                spans: buffer(&self.gpu, size, Usage::STORAGE | copied)?,
                seed: buffer(&self.gpu, HEADER_BYTES + TAIL_BYTES, copied)?,
                staging: buffer(&self.gpu, size, Usage::MAP_READ | Usage::COPY_DST)?,
            },
        };

        self.tickets += 1;
        let words = layout.shape.frame().map(|(_, word)| word);
        let words: Vec<u32> = words.chain(ticket_words(self.tickets)).collect();
        let Buffers { spans, seed, .. } = &buffers;
        self.gpu
            .queue()
            .write_buffer(seed, 0, bytemuck::cast_slice(&words));
        encoder.clear_buffer(spans, 0, Some(bytes));
        encoder.copy_buffer_to_buffer(seed, 0, spans, 0, HEADER_BYTES);
        encoder.copy_buffer_to_buffer(seed, HEADER_BYTES, spans, bytes - TAIL_BYTES, TAIL_BYTES);
        let (passed, teller) = Outcome::new();
        encoder.on_submitted_work_done(move || teller.tell(()));
        Ok(Loan {
            buffers,
            bytes,
            ticket: self.tickets,
            passed,
            mapped: None,
        })
    }

    /// Has wgpu run the callbacks of finished work, after waiting up to `limit` for the queue.
    pub fn poll(&self, limit: Duration) -> Result<(), DeviceError> {
        if !limit.is_zero() {
            return self.gpu.to_device().wait(limit);
        }
        let device = self.gpu.device();
        catching(device, "finish a frame", || {
            device.poll(wgpu::PollType::Poll)
        })
        .map(drop)
    }

    /// Gives `read` the pass's words and a host time by which it had run, and takes the buffers back.
    pub fn redeem(
        &mut self,
        loan: Loan,
        read: impl FnOnce(&[u32], u64) -> Result<(), Loss>,
    ) -> Result<(), Loss> {
        // An encoder may still use these buffers, so they are not lent again.
        if !loan.is_settled() {
            return Err(Loss::Late);
        }
        let outcome = match loan.mapped.as_ref().map(Outcome::value) {
            None => Err(Loss::Unresolved),
            Some(None) => Err(Loss::Unsubmitted),
            Some(Some(Err(error))) => Err(Loss::Unreadable(error.to_string())),
            Some(Some(&Ok(complete_ns))) => loan.read(|words| read(words, complete_ns)),
        };
        let Loan { buffers, .. } = loan;
        self.free
            .entry(buffers.spans.size())
            .or_default()
            .push(buffers);
        outcome
    }
}

fn ticket_words(ticket: u64) -> [u32; 2] {
    bytemuck::cast(ticket)
}

/// The buffers of a pass that has not been read back.
pub(super) struct Loan {
    buffers: Buffers,
    /// How much of them the spans and the ticket take.
    bytes: u64,
    ticket: u64,
    /// The end of the pass's own encoder.
    passed: Outcome<()>,
    /// When the spans were mapped, if they were resolved.
    mapped: Option<Outcome<Result<u64, wgpu::BufferAsyncError>>>,
}

impl Loan {
    pub fn buffer(&self) -> &Buffer {
        &self.buffers.spans
    }

    /// Has `encoder` copy the spans out. wgpu calls `map_async` when it is submitted.
    pub fn resolve(&mut self, encoder: &mut CommandEncoder) {
        let Buffers { spans, staging, .. } = &self.buffers;
        encoder.copy_buffer_to_buffer(spans, 0, staging, 0, self.bytes);
        let (mapped, teller) = Outcome::new();
        encoder.map_buffer_on_submit(staging, wgpu::MapMode::Read, ..self.bytes, move |result| {
            teller.tell(result.map(|()| raw_monotonic_ns()));
        });
        self.mapped = Some(mapped);
    }

    /// Whether each encoder that uses the buffers has run or has been dropped.
    pub fn is_settled(&self) -> bool {
        self.passed.is_settled() && self.mapped.as_ref().is_none_or(Outcome::is_settled)
    }

    /// Reads the mapped spans, and unmaps them.
    fn read(&self, read: impl FnOnce(&[u32]) -> Result<(), Loss>) -> Result<(), Loss> {
        let staging = &self.buffers.staging;
        let view = (staging.get_mapped_range(..self.bytes))
            .map_err(|error| Loss::Unreadable(error.to_string()))?;
        let outcome = match bytemuck::cast_slice(&view).strip_suffix(&ticket_words(self.ticket)) {
            Some(words) => read(words),
            None => Err(Loss::Unsubmitted),
        };
        drop(view);
        staging.unmap();
        outcome
    }
}

/// What a callback of wgpu's was given. An encoder that is dropped drops its callbacks uncalled, which
/// settles the outcome with no value.
struct Outcome<T>(Arc<OnceLock<Option<T>>>);

/// The callback's end of an [`Outcome`].
struct Teller<T>(Arc<OnceLock<Option<T>>>);

impl<T> Outcome<T> {
    fn new() -> (Self, Teller<T>) {
        let shared = Arc::new(OnceLock::new());
        (Self(Arc::clone(&shared)), Teller(shared))
    }

    fn is_settled(&self) -> bool {
        self.0.get().is_some()
    }

    fn value(&self) -> Option<&T> {
        self.0.get()?.as_ref()
    }
}

impl<T> Teller<T> {
    fn tell(self, value: T) {
        let _ = self.0.set(Some(value));
    }
}

impl<T> Drop for Teller<T> {
    fn drop(&mut self) {
        let _ = self.0.set(None);
    }
}
