fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_the_heap_compact();
    csr_warden::cli::main()
}

/// Once glibc has freed one large buffer, it takes the next from the heap. Under a flood of large and small requests
/// the holes that those leave cost a third more memory. Setting its threshold, even to the default, stops that.
/// And with a heap for each thread, what one of a hub's clusters has freed would be of no use to the next.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code)]
fn keep_the_heap_compact() {
    // SAFETY: it takes two integers, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 * 1024);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
