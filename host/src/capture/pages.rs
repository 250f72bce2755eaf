//! Large allocations.

#[cfg(target_os = "linux")]
const HUGE_PAGE: usize = 2 << 20;

/// Asks for huge pages behind a vector's spare room. Faults on small ones take longer than decoding
/// the spans that fill them.
#[cfg(target_os = "linux")]
pub(super) fn prefer_huge<T>(vector: &mut Vec<T>) {
    let room = vector.spare_capacity_mut();
    let (bytes, start) = (size_of_val(room), room.as_mut_ptr().cast::<u8>());
    let skipped = start.align_offset(HUGE_PAGE);
    let length = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within the vector, and this advice changes no contents. It may be
        // refused, which costs only time.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn prefer_huge<T>(_: &mut Vec<T>) {}

/// An empty vector with room for `capacity` elements, in huge pages where it can be.
pub(super) fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut vector = Vec::with_capacity(capacity);
    prefer_huge(&mut vector);
    vector
}
