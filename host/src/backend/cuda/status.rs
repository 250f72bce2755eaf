//! The one place where the driver's status codes become errors.

use std::ffi::{CStr, c_char};

use super::sys::{Api, CUDA_SUCCESS, CUresult};
use crate::backend::DeviceError;

impl Api {
    /// Turns a status into an error that says what CUDA could not do.
    pub fn check(&self, status: CUresult, action: &str) -> Result<(), DeviceError> {
        if status == CUDA_SUCCESS {
            return Ok(());
        }
        let cause = self.describe(status);
        Err(DeviceError::Driver(format!(
            "CUDA could not {action}: {cause}"
        )))
    }

    /// A status's number, with the driver's own name and text for it where it has them.
    pub fn describe(&self, status: CUresult) -> String {
        let ask = |call: unsafe extern "system" fn(CUresult, *mut *const c_char) -> CUresult| {
            let mut text = std::ptr::null();
            // SAFETY: the call writes one pointer, to a static string that ends in a NUL.
            unsafe {
                let known = call(status, &raw mut text) == CUDA_SUCCESS && !text.is_null();
                known.then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        match (ask(self.cuGetErrorName), ask(self.cuGetErrorString)) {
            (Some(name), Some(text)) => format!("error {status}, {name} ({text})"),
            (Some(either), None) | (None, Some(either)) => format!("error {status}, {either}"),
            (None, None) => format!("error {status}, for which the driver has no name"),
        }
    }
}
