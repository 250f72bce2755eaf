//! The thin entry point that each target needs around a kernel body.

/// Declares kernels: `name: threads(N) buffers(a: T = binding, ..) values(x, ..) => body;`.
///
/// The body takes a `&Thread`, a [`Global`](crate::Global) per buffer and a `u32` per value. The
/// host passes `Arg::slice` for each buffer, then `Arg::value` for each value. Vulkan fixes the
/// block at `N` threads; other targets take any size. On PTX and Vulkan, `shared(name: QUADS)`
/// after the values gives the body shared memory too. On Vulkan, `stage(name: TYPE)` gives it the
/// memory for a recorder's stage.
macro_rules! kernels {
    ($(
        $(#[cfg($when:meta)])?
        $name:ident: threads($threads:tt)
        buffers($($buffer:ident: $element:ty = $binding:tt),+)
        values($($value:ident),+) $(shared($shared:ident: $quads:expr))?
        $(stage($stage:ident: $stage_type:ty))? => $body:path;
    )+) => {
        $(
            #[cfg(all(target_arch = "nvptx64", $($when)?))]
            pointer_entry!($name $body, [$($value)+ $(; $quads)?] [] $($buffer: $element,)+);

            #[cfg(all(target_arch = "spirv", $($when)?))]
            mod $name {
                #[repr(C)]
                pub struct Values { $(pub $value: u32),+ }
            }

            // rust-gpu names an entry point by its path, so this stands at the crate's root.
            #[cfg(all(target_arch = "spirv", $($when)?))]
            #[allow(missing_docs)]
            #[spirv_std::spirv(compute(threads($threads)))]
            pub fn $name(
                #[spirv(num_workgroups)] grid: glam::UVec3,
                #[spirv(workgroup_id)] block: glam::UVec3,
                #[spirv(local_invocation_id)] local: glam::UVec3,
                $(
                    #[spirv(storage_buffer, descriptor_set = 0, binding = $binding)]
                    $buffer: &mut [$element],
                )+
                #[spirv(push_constant)] values: &$name::Values,
                $(#[spirv(workgroup)] $shared: &mut [Quad; $quads],)?
                $(#[spirv(workgroup)] $stage: &mut $stage_type,)?
            ) {
                let size = [$threads, 1, 1];
                let thread =
                    devclock::Thread::new(grid.to_array(), size, block.to_array(), local.to_array());
                $body(&thread, $(Global::new($buffer),)+ $(values.$value),+ $(, Shared::new($shared))? $(, $stage)?)
            }
        )+

        /// The kernels by name, for the CPU back end.
        #[cfg(not(any(target_arch = "nvptx64", target_arch = "spirv")))]
        pub const CPU_KERNELS: &[(&str, unsafe fn(&devclock::Thread, &[*const u8]))] = &[$(
            $(#[cfg($when)])?
            (stringify!($name), |thread, arguments| {
                let mut arguments = arguments.iter();
                // SAFETY: whoever launches the kernel passes the arguments declared above, and each
                // entry of `arguments` points at one of them.
                unsafe {
                    $(
                        let start = entry::next::<*mut $element>(&mut arguments);
                        let $buffer = Global::from_raw_parts(start, entry::next(&mut arguments));
                    )+
                    $(let $value: u32 = entry::next(&mut arguments);)+
                    $body(thread, $($buffer,)+ $($value),+)
                }
            })
        ),+];
    };
}

/// The entry point for PTX and Level Zero. Each step of the recursion names one buffer's length.
#[cfg(target_arch = "nvptx64")]
macro_rules! pointer_entry {
    ($name:ident $body:path, $values:tt [$($done:tt)*] $buffer:ident: $element:ty, $($rest:tt)*) => {
        pointer_entry!($name $body, $values [$($done)* ($buffer len $element)] $($rest)*);
    };
    ($name:ident $body:path, [$($value:ident)+ $(; $quads:expr)?] [$(($buffer:ident $len:ident $element:ty))+]) => {
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $name(
            $($buffer: *mut $element, $len: usize,)+ $($value: u32),+
        ) {
            // SAFETY: whoever launches the kernel passes each buffer with its length.
            $(let $buffer = unsafe { Global::from_raw_parts($buffer, $len) };)+
            $body(&devclock::Thread::current(), $($buffer,)+ $($value),+ $(, Shared::<{ $quads }>::declare())?)
        }
    };
}

/// Takes the next argument of a CPU launch.
///
/// # Safety
///
/// The next pointer points at a `T`.
#[cfg(not(any(target_arch = "nvptx64", target_arch = "spirv")))]
pub unsafe fn next<T>(arguments: &mut core::slice::Iter<'_, *const u8>) -> T {
    let argument = arguments.next().expect("the launch has too few arguments");
    // SAFETY: the caller's promise.
    unsafe { argument.cast::<T>().read_unaligned() }
}
