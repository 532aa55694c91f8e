//! What the binary asks of the operating system.

use toolcell_core::Pause;

/// Sets the process up for many calls at once.
pub fn prepare() {
    survive_size_limit();
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        const DESCRIPTORS: u64 = 16_384;
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.map_or(DESCRIPTORS, |most| most.min(DESCRIPTORS));
        if limit.current.is_some_and(|current| current < wanted) {
            // With fewer descriptors, only the number of parallel calls is lower.
            let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
        }
    }
    // Left alone, glibc makes eight arenas for each core and keeps up to 64 MiB free in each.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these set the allocator's parameters, before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 4);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
        // Past this much, a thread's arena grows by one system call for each page.
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
    }
}

/// Makes a write past `ulimit -f` fail with an error, where it would otherwise end the process.
fn survive_size_limit() {
    #[cfg(unix)]
    {
        // A signal that is ignored would stay ignored in the programs that tools start, whereas one
        // that has a handler gets its default back.
        extern "C" fn carry_on(_signal: libc::c_int) {}
        let handler = carry_on as extern "C" fn(libc::c_int) as libc::sighandler_t;
        // SAFETY: the handler does nothing, so it is safe at any point.
        unsafe { libc::signal(libc::SIGXFSZ, handler) };
    }
}

/// Hands the allocator's free pages back to the system, and those of the embedded components, which
/// are read only to be compiled. In a long pause the pages of the binary's code go too.
#[cfg(target_os = "linux")]
pub fn release_memory(pause: Pause) {
    /// A multiple of every page size.
    const ALIGNMENT: usize = 64 << 10;
    #[cfg(target_env = "gnu")]
    // SAFETY: it may be called at any time, from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
    let components = crate::globals::BUILT_INS.iter().map(|plugin| plugin.bytes.as_ptr_range());
    let components = components.map(|bytes| bytes.start.addr()..bytes.end.addr());
    for range in components.chain((pause == Pause::Long).then(own_code).flatten()) {
        let start = range.start.next_multiple_of(ALIGNMENT);
        let length = range.end.saturating_sub(start) / ALIGNMENT * ALIGNMENT;
        // SAFETY: these pages are a read-only part of the binary's file, and are read again on need.
        unsafe { libc::madvise(start as *mut libc::c_void, length, libc::MADV_DONTNEED) };
    }
}

/// The addresses of the binary's code, if they are mapped from a file.
#[cfg(target_os = "linux")]
fn own_code() -> Option<std::ops::Range<usize>> {
    let here = (own_code as *const ()).addr();
    let address = |hex| usize::from_str_radix(hex, 16).ok();
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    maps.lines().find_map(|line| {
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        let [addresses, "r-xp", _, _, inode, ..] = fields[..] else { return None };
        let (start, end) = addresses.split_once('-')?;
        Some(address(start)?..address(end)?).filter(|code| inode != "0" && code.contains(&here))
    })
}

/// Other systems' allocators give memory back by themselves.
#[cfg(not(target_os = "linux"))]
pub fn release_memory(_pause: Pause) {}

/// Completes when the process is told to end.
#[cfg(unix)]
pub async fn interrupted() {
    use tokio::signal::unix::{SignalKind, signal};
    let wait = |kind| async move {
        match signal(kind) {
            Ok(mut signal) => drop(signal.recv().await),
            Err(_) => std::future::pending().await,
        }
    };
    tokio::select! {
        () = wait(SignalKind::interrupt()) => {}
        () = wait(SignalKind::terminate()) => {}
        () = wait(SignalKind::hangup()) => {}
    }
}

/// Completes when the process is told to end.
#[cfg(not(unix))]
pub async fn interrupted() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
