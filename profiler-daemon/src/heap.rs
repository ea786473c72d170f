//! Keeping the daemon's memory at what it needs now. Parsing BTF, or a burst of workloads, takes
//! several times that, and glibc would keep it for ever.

/// Call before any thread starts.
pub fn keep_small() {
    // Only the main arena can be trimmed, and a fixed threshold stops glibc from raising it.
    #[cfg(target_env = "gnu")]
    // SAFETY: the function only sets the allocator's parameters.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}

/// Hands freed memory back to the system.
pub fn release() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the function has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
