//! Stopping a tree of processes that runs away.
//!
//! The supervisor looks at the tree from time to time. A limit on address space would be exact, but
//! would break the JVM, Go and every sanitizer, which reserve far more than they use.

use std::time::Duration;

use rustix::process::Signal;

use super::kernel::{descendants, resident_kb, shared_fairly_kb};
use super::line::Excess;

/// Watches this process's descendants for as long as it lives. `announce` precedes the killing.
pub(super) fn enforce(memory_mb: u64, count: u64, announce: impl Fn(Excess)) -> ! {
    // A process takes a few megabytes, or starts a few others, in a millisecond.
    let pause = Duration::from_millis((memory_mb / 8).min(count / 4).clamp(20, 500));
    let own = rustix::process::getpid();
    loop {
        std::thread::sleep(pause);
        let tree = descendants(own);
        let exceeds = |measure: fn(_) -> u64| {
            tree.iter().map(|it| measure(it.0)).sum::<u64>() >> 10 > memory_mb
        };
        // The quick measure counts a page once for each process that shares it.
        announce(match () {
            () if tree.len() as u64 > count => Excess::Count(count),
            () if exceeds(resident_kb) && exceeds(shared_fairly_kb) => Excess::MemoryMb(memory_mb),
            () => continue,
        });
        // The supervisor exits once none is left.
        loop {
            for (process, _) in descendants(own) {
                let _ = rustix::process::kill_process(process, Signal::KILL);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
