//! kernels/include/devclock.h, through each dialect's own compiler.

mod cases;
mod dumps;
mod examples;
mod header;
mod log;
mod replay;
mod tools;
