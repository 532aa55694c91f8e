//! The paths that are judged by whose they are: devices, terminals, and the folders of processes.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::call::Call;
use super::open::Opening;
use super::resolve::{Target, process_of};
use super::{Broker, Outcome, processes};
use crate::bounds::DEVICES;

/// What `ps` shows of every process.
const PUBLIC: &[&str] =
    &["stat", "statm", "status", "cmdline", "comm", "cgroup", "limits", "task", "wchan"];
/// These try the environment of every process, and do without it.
const LISTERS: [&str; 4] = ["ps", "pgrep", "top", "pidof"];
/// The device numbers of Linux's pseudo-terminals.
const TERMINAL_MAJORS: std::ops::Range<u32> = 136..144;

/// The terminals that programs have made. A number is soon used again, so each is known by its time too.
#[derive(Default)]
pub(super) struct Terminals(HashMap<PathBuf, (i64, i64)>);

fn stamp(terminal: &Metadata) -> (i64, i64) {
    (terminal.ctime(), terminal.ctime_nsec())
}

fn is_multiplexer(path: &Path) -> bool {
    path == Path::new("/dev/ptmx") || path == Path::new("/dev/pts/ptmx")
}

impl Terminals {
    /// Notes the new terminal, if what has been opened makes one.
    pub fn note(&mut self, path: &Path, file: &File) {
        use std::os::fd::AsRawFd;
        let mut number: libc::c_uint = 0;
        if is_multiplexer(path)
        // SAFETY: the request writes one number.
            && unsafe { libc::ioctl(file.as_raw_fd(), libc::TIOCGPTN, &raw mut number) } == 0
        {
            self.renew(Path::new(&format!("/dev/pts/{number}")));
        }
    }

    /// Takes a terminal as the programs' own, as it is now.
    pub fn renew(&mut self, path: &Path) {
        self.0.extend(path.metadata().map(|terminal| (path.to_owned(), stamp(&terminal))));
    }

    pub fn has(&self, target: &Target) -> bool {
        target.found.as_ref().is_some_and(|found| self.0.get(&target.path) == Some(&stamp(found)))
    }
}

/// The terminal that controls the caller.
fn controlling(call: &Call) -> Option<PathBuf> {
    let stat = processes::read(call.thread, "stat");
    let device: u32 = stat.rsplit_once(") ")?.1.split(' ').nth(4)?.parse().ok()?;
    let (major, minor) = (libc::major(device.into()), libc::minor(device.into()));
    TERMINAL_MAJORS
        .contains(&major)
        .then(|| format!("/dev/pts/{}", (major - TERMINAL_MAJORS.start) * 256 + minor).into())
}

impl Broker {
    /// The path to open for a target of this kind. None for any other, which the rules judge.
    pub(super) fn special(
        &mut self,
        call: &Call,
        target: &Target,
        opening: Opening,
    ) -> Outcome<Option<PathBuf>> {
        let path = &target.path;
        if let Some((process, rest)) = process_of(path) {
            let name = rest.file_name().unwrap_or("task".as_ref());
            let is_public =
                PUBLIC.iter().any(|it| name == *it) || rest.starts_with("net") || target.is_dir();
            if is_public && !opening.writes()
                || self.is_own(call, process)
                    && !(opening.writes() && rest.iter().any(|it| it == "attr"))
            {
                return Ok(Some(path.clone()));
            }
            if name != "environ" && name != "mem"
                || LISTERS.contains(&&*processes::program(call.thread))
            {
                return Err(Errno::ACCESS.into());
            }
            let (wanted, reason) =
                ("open another process's environment or memory", "they hold its secrets");
            return Err(self.judge.rules.grant().never(wanted, reason).into());
        }
        if !target.existing()?.file_type().is_char_device() {
            return Ok(None);
        }
        if path == Path::new("/dev/tty") {
            return Ok(Some(controlling(call).ok_or(Errno::NXIO)?));
        }
        let is_open = DEVICES.iter().any(|device| path == Path::new(device))
            || is_multiplexer(path)
            || self.terminals.has(target)
            || controlling(call).as_ref() == Some(path);
        Ok(is_open.then(|| path.clone()))
    }
}
