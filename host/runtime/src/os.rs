//! What differs between operating systems.

use std::io;
use std::path::PathBuf;

pub(crate) use imp::*;

/// This very binary, even if an upgrade has replaced its file.
pub fn own_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") && std::fs::exists("/proc/self/exe")? {
        return Ok("/proc/self/exe".into());
    }
    std::env::current_exe()
}

/// Whether a pool of instances pays. Only Linux can reset a memory and keep its mapping, and a pool
/// reserves gigabytes for each slot, which would count against a limit.
pub(crate) fn suits_a_pool() -> bool {
    cfg!(target_os = "linux") && !address_space_is_limited() && !data_is_limited()
}

#[cfg(unix)]
mod imp {
    use rustix::process::{Resource, Rlimit, getrlimit, nice, setrlimit};

    pub fn address_space_is_limited() -> bool {
        getrlimit(Resource::As).current.is_some()
    }

    pub fn data_is_limited() -> bool {
        getrlimit(Resource::Data).current.is_some()
    }

    pub fn file_size_limit() -> Option<u64> {
        getrlimit(Resource::Fsize).current
    }

    /// A precaution, so it is no failure if the system refuses.
    pub fn limit_own_memory(most: u64) {
        let limit = getrlimit(Resource::Data);
        let current = Some(limit.current.map_or(most, |bytes| bytes.min(most)));
        let _ = setrlimit(Resource::Data, Rlimit { current, ..limit });
    }

    /// A courtesy, so it is no failure if the system refuses.
    pub fn lower_own_priority() {
        let _ = nice(5);
    }
}

#[cfg(not(unix))]
mod imp {
    pub fn address_space_is_limited() -> bool {
        false
    }

    pub fn data_is_limited() -> bool {
        false
    }

    pub fn file_size_limit() -> Option<u64> {
        None
    }

    pub fn limit_own_memory(_most: u64) {}

    pub fn lower_own_priority() {}
}
