//! A launch's shape and arguments.

use bytemuck::NoUninit;

use super::{Buffer, DeviceError};

/// How many blocks (workgroups) a launch has, and how many threads each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grid {
    /// Blocks in x, y and z.
    pub blocks: [u32; 3],
    /// Threads of a block in x, y and z. On Vulkan they must be those that the kernel declares.
    pub threads: [u32; 3],
}

impl Grid {
    /// A 3-D grid.
    pub const fn new(blocks: [u32; 3], threads: [u32; 3]) -> Self {
        Self { blocks, threads }
    }

    /// A 1-D grid.
    pub const fn linear(blocks: u32, threads: u32) -> Self {
        Self::new([blocks, 1, 1], [threads, 1, 1])
    }

    /// Refuses a grid with no threads, or one past a device's limits.
    pub(super) fn check(self, most: Self, most_in_block: u32) -> Result<(), DeviceError> {
        let within =
            |sizes: [u32; 3], most: [u32; 3]| (0..3).all(|i| (1..=most[i]).contains(&sizes[i]));
        let in_block: u128 = self.threads.iter().map(|&n| u128::from(n)).product();
        if within(self.blocks, most.blocks)
            && within(self.threads, most.threads)
            && in_block <= most_in_block.into()
        {
            return Ok(());
        }
        Err(DeviceError::Invalid(format!(
            "cannot launch {:?} blocks of {:?} threads: each size is at least 1, and this device \
             takes up to {:?} blocks of {:?} threads, {most_in_block} in a block",
            self.blocks, self.threads, most.blocks, most.threads
        )))
    }
}

/// One argument of a kernel.
///
/// | | CUDA, Level Zero, CPU | Vulkan |
/// | --- | --- | --- |
/// | [`buffer`](Self::buffer) | a pointer | the next binding of set 0 |
/// | [`slice`](Self::slice) | a pointer, then a `usize` length | the same |
/// | [`value`](Self::value) | by value | the next push constant, at its alignment |
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a>(pub(crate) ArgKind<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum ArgKind<'a> {
    Buffer {
        buffer: &'a Buffer,
        length: Option<usize>,
    },
    Value {
        bytes: &'a [u8],
        #[cfg_attr(not(feature = "vulkan"), allow(dead_code))]
        align: usize,
    },
}

impl<'a> Arg<'a> {
    /// A buffer, as a pointer.
    pub fn buffer(buffer: &'a Buffer) -> Self {
        Self(ArgKind::Buffer {
            buffer,
            length: None,
        })
    }

    /// A buffer, as a pointer and its length in elements of `T`.
    pub fn slice<T>(buffer: &'a Buffer) -> Self {
        let length = Some(buffer.size() / size_of::<T>().max(1));
        Self(ArgKind::Buffer { buffer, length })
    }

    /// A number or a plain struct.
    pub fn value<T: NoUninit>(value: &'a T) -> Self {
        let (bytes, align) = (bytemuck::bytes_of(value), align_of::<T>());
        Self(ArgKind::Value { bytes, align })
    }

    /// The buffer that this argument passes, for a [`Device`](super::Device) of your own.
    pub fn as_buffer(&self) -> Option<&'a Buffer> {
        match self.0 {
            ArgKind::Buffer { buffer, .. } => Some(buffer),
            ArgKind::Value { .. } => None,
        }
    }

    /// The bytes that this argument passes by value, for a [`Device`](super::Device) of your own.
    pub fn as_value(&self) -> Option<&'a [u8]> {
        match self.0 {
            ArgKind::Buffer { .. } => None,
            ArgKind::Value { bytes, .. } => Some(bytes),
        }
    }
}

/// The bytes of each parameter, for back ends that pass buffers by `address`.
pub(super) fn parameters(
    args: &[Arg<'_>],
    mut address: impl FnMut(&Buffer) -> Result<usize, DeviceError>,
) -> Result<Vec<Vec<u8>>, DeviceError> {
    let mut parameters = Vec::new();
    for arg in args {
        match arg.0 {
            ArgKind::Buffer { buffer, length } => {
                parameters.push(address(buffer)?.to_ne_bytes().to_vec());
                parameters.extend(length.map(|length| length.to_ne_bytes().to_vec()));
            }
            ArgKind::Value { bytes, .. } => parameters.push(bytes.to_vec()),
        }
    }
    Ok(parameters)
}
