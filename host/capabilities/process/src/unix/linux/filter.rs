//! The seccomp filter, for what Landlock does not cover.
//!
//! It is assembled here because the crates for it either link a C library or cannot hand a call to a
//! supervisor.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_int,
    c_long, c_ulong, sock_filter,
};

/// The kernel's `AUDIT_ARCH` for this program's own calls.
const ARCHITECTURE: Option<u32> = if cfg!(all(target_arch = "x86_64", target_pointer_width = "64"))
{
    Some(0xC000_003E)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xC000_00B7)
} else if cfg!(target_arch = "riscv64") {
    Some(0xC000_00F3)
} else {
    None
};
/// Call numbers from here up are x32's, which shares x86-64's architecture value.
const FOREIGN_CALLS: u32 = 0x4000_0000;

// Offsets in `seccomp_data`. An argument's low half comes first on every architecture above.
const NUMBER: u32 = 0;
const CALLER_ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;

const fn fail(errno: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

/// Which Unix sockets a program can connect to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum UnixSockets {
    None,
    /// Those that the broker allows.
    Brokered,
    All,
}

/// An argument's index, a mask, and what the masked argument equals.
type Condition = (u32, u32, c_int);

const fn is(argument: u32, value: c_int) -> Condition {
    (argument, u32::MAX, value)
}

/// A socket's type, without its flags.
const fn is_type(value: c_int) -> Condition {
    (1, 0xF, value)
}

pub(super) struct Filter(Vec<sock_filter>);

/// Whether the kernel has filters with this action.
pub(super) fn offers(action: u32) -> bool {
    // SAFETY: the call only reads the number, which outlives it.
    ARCHITECTURE.is_some()
        && unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &raw const action)
        } == 0
}

/// Whether a filter can hand calls to a broker. It cannot if one above this process already does.
pub(super) fn can_listen() -> bool {
    use rustix::thread::{SecureComputingMode, secure_computing_mode, set_no_new_privs};
    // A filter binds only the thread that installs it, so one is spent on finding out.
    let attempt = || {
        let mut filter = Filter(Vec::new());
        filter.give(ALLOW);
        set_no_new_privs(true).is_ok() && filter.install_with_listener().is_ok()
    };
    offers(libc::SECCOMP_RET_USER_NOTIF)
        && (matches!(secure_computing_mode(), Ok(SecureComputingMode::Disabled))
            || std::thread::Builder::new()
                .spawn(attempt)
                .is_ok_and(|thread| thread.join().unwrap_or(false)))
}

impl Filter {
    /// The first rule that matches a call decides. Built in the supervisor, whose parent is the server.
    pub fn new(has_network: bool, unix: UnixSockets) -> Self {
        let mut filter = Self(Vec::new());
        filter.load(CALLER_ARCHITECTURE);
        filter.push(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE.unwrap_or_default(), 1, 0);
        filter.give(fail(libc::ENOSYS));
        filter.load(NUMBER);
        filter.push(BPF_JMP | BPF_JGE | BPF_K, FOREIGN_CALLS, 0, 1);
        filter.give(fail(libc::ENOSYS));
        // A ring makes sockets without any call that a filter sees. Libraries do without it.
        filter.rule(libc::SYS_io_uring_setup, &[], fail(libc::ENOSYS));
        for keyring in [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key] {
            filter.rule(keyring, &[], fail(libc::EPERM));
        }
        filter.limit_sockets(has_network, unix);
        filter.shield_server();
        filter.give(ALLOW);
        filter
    }

    fn limit_sockets(&mut self, has_network: bool, unix: UnixSockets) {
        // A datagram socket can send to any path without connecting, even if it is one of a pair.
        for kind in [libc::SOCK_STREAM, libc::SOCK_SEQPACKET] {
            self.rule(libc::SYS_socketpair, &[is(0, libc::AF_UNIX), is_type(kind)], ALLOW);
            if unix != UnixSockets::None {
                self.rule(libc::SYS_socket, &[is(0, libc::AF_UNIX), is_type(kind)], ALLOW);
            }
        }
        // This is how the C library lists the machine's interfaces.
        self.rule(libc::SYS_socket, &[is(0, libc::AF_NETLINK), is(2, libc::NETLINK_ROUTE)], ALLOW);
        if has_network {
            self.rule(libc::SYS_socket, &[is(0, libc::AF_INET)], ALLOW);
            self.rule(libc::SYS_socket, &[is(0, libc::AF_INET6)], ALLOW);
        }
        self.rule(libc::SYS_socket, &[], fail(libc::EACCES));
        self.rule(libc::SYS_socketpair, &[], fail(libc::EACCES));
        if unix == UnixSockets::Brokered {
            self.rule(libc::SYS_connect, &[], libc::SECCOMP_RET_USER_NOTIF);
        }
    }

    /// Before Linux 6.12, Landlock lets signals out. It never covers another process's limits.
    fn shield_server(&mut self) {
        let server = rustix::process::getppid();
        let group = rustix::process::getpgid(server).ok();
        let (own, raw) = (std::process::id() as c_int, rustix::process::Pid::as_raw);
        for target in [raw(server), own] {
            for call in [
                libc::SYS_kill,
                libc::SYS_tkill,
                libc::SYS_tgkill,
                libc::SYS_rt_sigqueueinfo,
                libc::SYS_rt_tgsigqueueinfo,
                libc::SYS_pidfd_open,
            ] {
                self.rule(call, &[is(0, target)], fail(libc::EPERM));
            }
        }
        for many in [-1, -own, -raw(group).max(1)] {
            self.rule(libc::SYS_kill, &[is(0, many)], fail(libc::EPERM));
        }
        self.rule(libc::SYS_prlimit64, &[is(0, 0)], ALLOW);
        self.rule(libc::SYS_prlimit64, &[], fail(libc::EPERM));
    }

    fn rule(&mut self, call: c_long, conditions: &[Condition], action: u32) {
        // Each condition takes three instructions, and the action one.
        let rest = |conditions: usize| (3 * conditions + 1) as u8;
        self.load(NUMBER);
        self.push(BPF_JMP | BPF_JEQ | BPF_K, call as u32, 0, rest(conditions.len()));
        for (index, &(argument, mask, value)) in conditions.iter().enumerate() {
            self.load(ARGUMENTS + 8 * argument);
            self.push(BPF_ALU | BPF_AND | BPF_K, mask, 0, 0);
            self.push(
                BPF_JMP | BPF_JEQ | BPF_K,
                value as u32,
                0,
                rest(conditions.len() - index - 1),
            );
        }
        self.give(action);
    }

    fn load(&mut self, offset: u32) {
        self.push(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    }

    fn give(&mut self, action: u32) {
        self.push(BPF_RET | BPF_K, action, 0, 0);
    }

    fn push(&mut self, code: u32, k: u32, skip_if_true: u8, skip_if_false: u8) {
        self.0.push(sock_filter { code: code as u16, jt: skip_if_true, jf: skip_if_false, k });
    }

    /// Puts this thread under the filter.
    pub fn install(&self) -> io::Result<()> {
        self.install_with(0).map(drop)
    }

    /// The same, and gives the descriptor on which the broker receives calls.
    pub fn install_with_listener(&self) -> io::Result<OwnedFd> {
        // From Linux 5.19, a signal need not restart a call that the broker is already making.
        let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let descriptor = self
            .install_with(listener | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
            .or_else(|_| self.install_with(listener))?;
        // SAFETY: with that flag the result is a new descriptor, which nothing else owns.
        Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
    }

    fn install_with(&self, flags: c_ulong) -> io::Result<c_int> {
        let program =
            libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        // Some kernels would otherwise turn speculation off, which slows every program.
        let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the kernel copies `len` instructions from a vector that outlives the call.
        match unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        } {
            -1 => Err(io::Error::last_os_error()),
            result => Ok(result as c_int),
        }
    }
}
