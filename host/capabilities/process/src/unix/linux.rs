//! Confinement on Linux: Landlock as the outer wall, seccomp to hand system calls to the broker, and
//! no privileges.
//!
//! The supervisor sets this up, and stays outside it, so that the program can neither signal nor inspect it.

mod broker;
mod filter;
mod landlock;
mod processes;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Signal;
use rustix::thread::CapabilitySet;

pub(super) use self::broker::start as start_broker;
use self::filter::Filter;
pub(super) use self::processes::{descendants, resident_kb, shared_fairly_kb};
use super::line;
use crate::Support;
use crate::gate::Plan;

pub(super) const ADOPTS_ORPHANS: bool = true;

pub(crate) fn probe() -> Support {
    let seccomp = filter::offers(libc::SECCOMP_RET_ERRNO);
    let broker = seccomp && broker::is_possible();
    Support { landlock: landlock::version(), seccomp, broker, seatbelt: false }
}

/// The command that starts the program, which does not have its arguments yet.
pub(super) fn command_for(plan: &Plan) -> Command {
    let mut command = Command::new(&plan.program);
    command.arg0(&plan.name);
    command
}

/// Has the program start within its plan's bounds, if it has any, and send its filter's listener down
/// the line to its `broker`. The process must have only one thread.
pub(super) fn confine(
    command: &mut Command,
    plan: &Plan,
    broker: Option<OwnedFd>,
) -> io::Result<()> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    close_strays_on_exec();
    let die_with_supervisor =
        || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: with one thread, no lock can be held across the fork, so the child may do anything.
    unsafe { command.pre_exec(die_with_supervisor) };
    let Some(bounds) = &plan.bounds else { return Ok(()) };

    let has_landlock = landlock::version() > 0;
    let mut ruleset =
        has_landlock.then(|| landlock::ruleset(bounds, broker.is_some())).transpose()?;
    let filter =
        filter::offers(libc::SECCOMP_RET_ERRNO).then(|| Filter::new(bounds, broker.is_some()));
    let confine = move || {
        rustix::thread::set_no_new_privs(true)?;
        drop_privileges(CapabilitySet::empty())?;
        if let Some(ruleset) = ruleset.take() {
            landlock::enter(ruleset)?;
        }
        match (&filter, &broker) {
            (Some(filter), Some(line)) => {
                line::send_descriptor(line, Some(filter.install_with_listener()?.as_fd()))
            }
            (Some(filter), None) => filter.install(),
            (None, Some(_)) => Err(io::ErrorKind::Unsupported.into()),
            (None, None) => Ok(()),
        }
    };
    // SAFETY: as above.
    unsafe { command.pre_exec(confine) };
    Ok(())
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
/// mounts, modules, raw devices and the memory of other processes. It holds for this thread, which
/// keeps what is `also_kept`.
fn drop_privileges(also_kept: CapabilitySet) -> io::Result<()> {
    let kept = also_kept
        | CapabilitySet::CHOWN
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
