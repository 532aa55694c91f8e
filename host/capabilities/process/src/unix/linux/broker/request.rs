//! The system calls that go to the broker, and what each asks for.

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW, c_long};

use super::call::Call;

/// It has this number on every architecture.
const SYS_FCHMODAT2: c_long = 452;

/// A path in the caller's memory, and the descriptor of the folder at which it starts. Without a path,
/// the descriptor itself is meant.
#[derive(Debug, Clone, Copy)]
pub(super) struct At {
    pub folder: i32,
    pub path: Option<u64>,
}

/// A stretch of the caller's memory.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub address: u64,
    pub length: u64,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Made {
    Folder { mode: u32 },
    Link { target: u64 },
    Node { mode: u32 },
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Change {
    Mode(u32),
    Owner(u32, u32),
    /// The address of two times, and the nanoseconds in a unit of their second field, if they have one.
    Times(u64, Option<i64>),
    Size(u64),
    SetAttribute {
        name: u64,
        value: Span,
        flags: u32,
    },
    RemoveAttribute {
        name: u64,
    },
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Request {
    Open {
        at: At,
        flags: i32,
        mode: u32,
    },
    Make {
        at: At,
        kind: Made,
    },
    Remove {
        at: At,
        is_dir: bool,
    },
    Rename {
        from: At,
        to: At,
        flags: u32,
    },
    Link {
        from: At,
        to: At,
        flags: i32,
    },
    Alter {
        at: At,
        flags: i32,
        change: Change,
    },
    Execute {
        at: At,
        flags: i32,
    },
    Connect {
        socket: i32,
        address: Span,
    },
    Bind {
        socket: i32,
        address: Span,
    },
    Listen {
        socket: i32,
    },
    Kill {
        target: i32,
        signal: i32,
    },
    /// A socket of the internet that is not for TCP.
    OtherSocket {
        family: u16,
        kind: i32,
        protocol: i32,
    },
    ChangeIdentity,
    Invalid,
}

fn at(folder: u64, path: u64) -> At {
    At { folder: folder as i32, path: Some(path) }
}

fn here(path: u64) -> At {
    At { folder: AT_FDCWD, path: Some(path) }
}

fn descriptor(folder: u64) -> At {
    At { folder: folder as i32, path: None }
}

fn span(address: u64, length: u64) -> Span {
    Span { address, length }
}

fn alter(at: At, flags: i32, change: Change) -> Request {
    let is_known = flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;
    if is_known { Request::Alter { at, flags, change } } else { Request::Invalid }
}

fn owner(user: u64, group: u64) -> Change {
    Change::Owner(user as u32, group as u32)
}

fn set_attribute(a: [u64; 6]) -> Change {
    Change::SetAttribute { name: a[1], value: span(a[2], a[3]), flags: a[4] as u32 }
}

/// For `utimensat` and `futimesat`, a null path means the descriptor.
fn at_or_descriptor(folder: u64, path: u64) -> At {
    At { folder: folder as i32, path: (path != 0).then_some(path) }
}

type Row = (c_long, fn([u64; 6]) -> Request);

const CALLS: &[Row] = &[
    (libc::SYS_openat, |a| Request::Open {
        at: at(a[0], a[1]),
        flags: a[2] as i32,
        mode: a[3] as u32,
    }),
    (libc::SYS_mkdirat, |a| Request::Make {
        at: at(a[0], a[1]),
        kind: Made::Folder { mode: a[2] as u32 },
    }),
    (libc::SYS_mknodat, |a| Request::Make {
        at: at(a[0], a[1]),
        kind: Made::Node { mode: a[2] as u32 },
    }),
    (libc::SYS_symlinkat, |a| Request::Make {
        at: at(a[1], a[2]),
        kind: Made::Link { target: a[0] },
    }),
    (libc::SYS_unlinkat, |a| match a[2] as i32 {
        flags @ (0 | AT_REMOVEDIR) => Request::Remove { at: at(a[0], a[1]), is_dir: flags != 0 },
        _ => Request::Invalid,
    }),
    #[cfg(not(target_arch = "riscv64"))]
    (libc::SYS_renameat, |a| Request::Rename {
        from: at(a[0], a[1]),
        to: at(a[2], a[3]),
        flags: 0,
    }),
    (libc::SYS_renameat2, |a| Request::Rename {
        from: at(a[0], a[1]),
        to: at(a[2], a[3]),
        flags: a[4] as u32,
    }),
    (libc::SYS_linkat, |a| Request::Link {
        from: at(a[0], a[1]),
        to: at(a[2], a[3]),
        flags: a[4] as i32,
    }),
    (libc::SYS_fchmod, |a| alter(descriptor(a[0]), 0, Change::Mode(a[1] as u32))),
    (libc::SYS_fchmodat, |a| alter(at(a[0], a[1]), 0, Change::Mode(a[2] as u32))),
    (SYS_FCHMODAT2, |a| alter(at(a[0], a[1]), a[3] as i32, Change::Mode(a[2] as u32))),
    (libc::SYS_fchown, |a| alter(descriptor(a[0]), 0, owner(a[1], a[2]))),
    (libc::SYS_fchownat, |a| alter(at(a[0], a[1]), a[4] as i32, owner(a[2], a[3]))),
    (libc::SYS_utimensat, |a| {
        alter(at_or_descriptor(a[0], a[1]), a[3] as i32, Change::Times(a[2], Some(1)))
    }),
    (libc::SYS_truncate, |a| alter(here(a[0]), 0, Change::Size(a[1]))),
    (libc::SYS_setxattr, |a| alter(here(a[0]), 0, set_attribute(a))),
    (libc::SYS_lsetxattr, |a| alter(here(a[0]), AT_SYMLINK_NOFOLLOW, set_attribute(a))),
    (libc::SYS_fsetxattr, |a| alter(descriptor(a[0]), 0, set_attribute(a))),
    (libc::SYS_removexattr, |a| alter(here(a[0]), 0, Change::RemoveAttribute { name: a[1] })),
    (libc::SYS_lremovexattr, |a| {
        alter(here(a[0]), AT_SYMLINK_NOFOLLOW, Change::RemoveAttribute { name: a[1] })
    }),
    (libc::SYS_fremovexattr, |a| {
        alter(descriptor(a[0]), 0, Change::RemoveAttribute { name: a[1] })
    }),
    (libc::SYS_execve, |a| Request::Execute { at: here(a[0]), flags: 0 }),
    (libc::SYS_execveat, |a| Request::Execute { at: at(a[0], a[1]), flags: a[4] as i32 }),
    (libc::SYS_connect, |a| Request::Connect {
        socket: a[0] as i32,
        address: span(a[1], a[2] as u32 as u64),
    }),
    (libc::SYS_bind, |a| Request::Bind {
        socket: a[0] as i32,
        address: span(a[1], a[2] as u32 as u64),
    }),
    (libc::SYS_listen, |a| Request::Listen { socket: a[0] as i32 }),
    (libc::SYS_kill, |a| Request::Kill { target: a[0] as i32, signal: a[1] as i32 }),
    // The filter has decided on all other sockets before it comes to this.
    (libc::SYS_socket, |a| Request::OtherSocket {
        family: a[0] as u16,
        kind: a[1] as i32,
        protocol: a[2] as i32,
    }),
];

/// The calls that newer architectures do without.
#[cfg(target_arch = "x86_64")]
const OLD_CALLS: &[Row] = &[
    (libc::SYS_open, |a| Request::Open { at: here(a[0]), flags: a[1] as i32, mode: a[2] as u32 }),
    (libc::SYS_creat, |a| Request::Open {
        at: here(a[0]),
        flags: libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC,
        mode: a[1] as u32,
    }),
    (libc::SYS_mkdir, |a| Request::Make {
        at: here(a[0]),
        kind: Made::Folder { mode: a[1] as u32 },
    }),
    (libc::SYS_mknod, |a| Request::Make { at: here(a[0]), kind: Made::Node { mode: a[1] as u32 } }),
    (libc::SYS_symlink, |a| Request::Make { at: here(a[1]), kind: Made::Link { target: a[0] } }),
    (libc::SYS_unlink, |a| Request::Remove { at: here(a[0]), is_dir: false }),
    (libc::SYS_rmdir, |a| Request::Remove { at: here(a[0]), is_dir: true }),
    (libc::SYS_rename, |a| Request::Rename { from: here(a[0]), to: here(a[1]), flags: 0 }),
    (libc::SYS_link, |a| Request::Link { from: here(a[0]), to: here(a[1]), flags: 0 }),
    (libc::SYS_chmod, |a| alter(here(a[0]), 0, Change::Mode(a[1] as u32))),
    (libc::SYS_chown, |a| alter(here(a[0]), 0, owner(a[1], a[2]))),
    (libc::SYS_lchown, |a| alter(here(a[0]), AT_SYMLINK_NOFOLLOW, owner(a[1], a[2]))),
    (libc::SYS_utime, |a| alter(here(a[0]), 0, Change::Times(a[1], None))),
    (libc::SYS_utimes, |a| alter(here(a[0]), 0, Change::Times(a[1], Some(1000)))),
    (libc::SYS_futimesat, |a| {
        alter(at_or_descriptor(a[0], a[1]), 0, Change::Times(a[2], Some(1000)))
    }),
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_CALLS: &[Row] = &[];

const IDENTITY_CALLS: [c_long; 9] = [
    libc::SYS_setuid,
    libc::SYS_setreuid,
    libc::SYS_setresuid,
    libc::SYS_setfsuid,
    libc::SYS_setgid,
    libc::SYS_setregid,
    libc::SYS_setresgid,
    libc::SYS_setfsgid,
    libc::SYS_setgroups,
];

/// The calls that open a file, each with the place of its flags.
pub(in crate::unix::linux) const OPENS: &[(c_long, u32)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

/// The number of every call that the broker answers.
pub(in crate::unix::linux) fn calls() -> impl Iterator<Item = c_long> {
    let identity = IDENTITY_CALLS.into_iter().filter(|_| rustix::process::geteuid().is_root());
    CALLS.iter().chain(OLD_CALLS).map(|(number, _)| *number).chain(identity)
}

impl Request {
    pub fn of(call: &Call) -> Self {
        match CALLS.iter().chain(OLD_CALLS).find(|(number, _)| *number == call.number) {
            Some((_, decode)) => decode(call.arguments),
            None if IDENTITY_CALLS.contains(&call.number) => Self::ChangeIdentity,
            None => Self::Invalid,
        }
    }

    pub fn changes_files(&self) -> bool {
        match self {
            Self::Open { flags, .. } => {
                flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0
            }
            Self::Make { .. }
            | Self::Remove { .. }
            | Self::Rename { .. }
            | Self::Link { .. }
            | Self::Alter { .. } => true,
            _ => false,
        }
    }
}
