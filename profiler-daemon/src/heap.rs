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

/// Unmaps the pages of the program's own code and constants. Those that are used again come back
/// from the page cache; most served only to parse BTF and load the probes.
pub fn release_code() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let rows = || maps.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let range = |row: &[&str]| {
        let (start, end) = row.first()?.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    let here = release_code as fn() as usize;
    let Some(code) = rows().find(|row| range(row).is_some_and(|it| it.contains(&here))) else {
        return;
    };
    // What follows the code holds relocations, which the file does not have.
    let unchanged = |row: &Vec<&str>| {
        row.get(3..5) == code.get(3..5) && range(row).is_some_and(|it| it.start <= here)
    };
    for pages in
        rows().filter(unchanged).filter(|row| !row[1].contains('w')).filter_map(|row| range(&row))
    {
        // SAFETY: these pages are read-only and equal to the file's, from which they are mapped again.
        unsafe {
            libc::madvise(pages.start as *mut libc::c_void, pages.len(), libc::MADV_DONTNEED)
        };
    }
}
