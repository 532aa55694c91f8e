//! Confinement on Linux: Landlock for files and signals, seccomp for sockets, and no privileges.
//!
//! All of this runs in the supervisor, which stays outside the confinement, so that the program can
//! neither signal nor inspect it.

mod broker;
mod files;
mod filter;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal};
use rustix::thread::CapabilitySet;

use self::filter::{Filter, UnixSockets};
use super::line;
use crate::Support;
use crate::bounds::{Bounds, Region};

pub(super) const ADOPTS_ORPHANS: bool = true;

pub(crate) fn probe() -> Support {
    let seccomp = filter::offers(libc::SECCOMP_RET_ERRNO);
    let broker = filter::can_listen() && broker::can_borrow_sockets();
    Support { landlock: files::version(), seccomp, broker }
}

/// Starts the program, within `bounds` if there are any. The process must have only one thread.
pub(super) fn spawn(
    mut command: Command,
    bounds: Option<Bounds>,
    temporary: &Path,
) -> io::Result<Pid> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    close_strays_on_exec();
    let die_with_supervisor =
        || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: with one thread, no lock can be held across the fork, so the child may do anything.
    unsafe { command.pre_exec(die_with_supervisor) };
    let Some(mut bounds) = bounds else { return Ok(Pid::from_child(&command.spawn()?)) };

    let support = Support::probe();
    bounds.write.push(Region { root: temporary.to_owned(), holes: Vec::new() });
    let mut ruleset = support.confines_files().then(|| files::ruleset(&bounds)).transpose()?;
    let unix = match (support.broker, bounds.sockets.is_empty()) {
        (true, _) => UnixSockets::Brokered,
        (false, true) => UnixSockets::None,
        (false, false) => UnixSockets::All,
    };
    let filter = support.seccomp.then(|| Filter::new(bounds.has_network, unix));
    let (ours, theirs) = UnixStream::pair()?;
    let confine = move || {
        rustix::thread::set_no_new_privs(true)?;
        drop_privileges()?;
        if let Some(ruleset) = ruleset.take() {
            files::enter(ruleset)?;
        }
        let listener = match &filter {
            Some(filter) if support.broker => Some(filter.install_with_listener()?),
            Some(filter) => filter.install().map(|()| None)?,
            None => None,
        };
        line::send_descriptor(&theirs, listener.as_ref().map(AsFd::as_fd))
    };
    // SAFETY: as above.
    unsafe { command.pre_exec(confine) };
    let leader = Pid::from_child(&command.spawn()?);
    if let Some(listener) = line::receive_descriptor(&ours)? {
        bounds.sockets.push(temporary.to_owned());
        std::thread::Builder::new().spawn(move || broker::serve(&listener, &bounds.sockets))?;
    }
    Ok(leader)
}

/// Whoever started the server may have left it descriptors, which no confinement would take back.
fn close_strays_on_exec() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    for descriptor in entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()) {
        if descriptor > 2 {
            // SAFETY: it sets a flag on a descriptor, and touches no memory.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
}

/// Root keeps its say over the files that it is granted, and loses what reaches past Landlock:
/// mounts, modules, raw devices and the memory of other processes.
fn drop_privileges() -> io::Result<()> {
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::FSETID
        | CapabilitySet::SETUID
        | CapabilitySet::SETGID
        | CapabilitySet::NET_BIND_SERVICE;
    let mut sets = rustix::thread::capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

/// This process's children, adopted ones too.
pub(super) fn children(leader: Pid) -> Vec<Pid> {
    let own = std::process::id().to_string();
    let parse = |pid: &str| Pid::from_raw(pid.parse().ok()?);
    if let Ok(list) = std::fs::read_to_string(format!("/proc/self/task/{own}/children")) {
        return list.split_whitespace().filter_map(parse).collect();
    }
    // Not every kernel is built with that file.
    let Ok(entries) = std::fs::read_dir("/proc") else { return vec![leader] };
    let pids = entries.flatten().filter_map(|entry| parse(entry.file_name().to_str()?));
    pids.filter(|&pid| status(pid, "PPid:").is_some_and(|parent| parent.to_string() == own))
        .collect()
}

/// A number in a process's or thread's status.
fn status(pid: Pid, field: &str) -> Option<i32> {
    let status = std::fs::read(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim().parse().ok())
}
