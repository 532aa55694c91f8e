//! Connecting on a program's behalf, so that a grant can name one Unix socket.
//!
//! A filter cannot read an address, so it hands each `connect` to the supervisor. Letting the call go
//! on after a look would let another thread change the address, so the supervisor borrows the socket
//! and connects it with its own copy.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

/// Whether this process may copy a descriptor from its descendants. Containers often forbid it.
pub(super) fn can_borrow_sockets() -> bool {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let own = rustix::process::pidfd_open(rustix::process::getpid(), PidfdFlags::empty());
    !matches!(scope.trim(), "2" | "3")
        && own.is_ok_and(|own| {
            rustix::process::pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty()).is_ok()
        })
}

/// Answers calls until no program is left. `allowed` are resolved sockets and directories.
pub(super) fn serve(listener: &OwnedFd, allowed: &[PathBuf]) {
    std::thread::scope(|scope| {
        loop {
            let mut ready = [PollFd::new(listener, PollFlags::IN)];
            if rustix::event::poll(&mut ready, None).is_ok()
                && !ready[0].revents().contains(PollFlags::IN)
            {
                return;
            }
            // SAFETY: the struct is plain numbers, and the kernel wants it zeroed.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: the request writes one struct of this type.
            if unsafe {
                libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call)
            } != 0
            {
                continue;
            }
            // A connection can take minutes, and must hold up no other.
            let work = move || answer(listener, call.id, connect(listener, &call, allowed));
            if std::thread::Builder::new().spawn_scoped(scope, work).is_err() {
                answer(listener, call.id, Err(Errno::NOMEM));
            }
        }
    });
}

fn answer(listener: &OwnedFd, id: u64, result: Result<(), Errno>) {
    let error = result.err().map_or(0, |errno| -errno.raw_os_error());
    let mut response = libc::seccomp_notif_resp { id, val: 0, error, flags: 0 };
    // SAFETY: the request reads one struct of this type. It fails only if the caller has died.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
}

fn connect(
    listener: &OwnedFd,
    call: &libc::seccomp_notif,
    allowed: &[PathBuf],
) -> Result<(), Errno> {
    let [descriptor, pointer, length, ..] = call.data.args;
    let mut storage = [0; size_of::<libc::sockaddr_storage>()];
    let address = storage.get_mut(..length as u32 as usize).ok_or(Errno::INVAL)?;
    let caller = Path::new("/proc").join(call.pid.to_string());
    let memory = File::open(caller.join("mem")).map_err(|_| Errno::ACCESS)?;
    memory.read_exact_at(address, pointer).map_err(|_| Errno::FAULT)?;
    let process = Pid::from_raw(call.pid as i32)
        .and_then(|thread| Pid::from_raw(super::status(thread, "Tgid:")?));
    let process = rustix::process::pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
    let socket =
        rustix::process::pidfd_getfd(process, descriptor as i32, PidfdGetfdFlags::empty())?;
    // If the caller is still waiting, its id has not passed to another process meanwhile.
    // SAFETY: the request reads one number.
    if unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const call.id)
    } != 0
    {
        return Err(Errno::SRCH);
    }

    if let Some(name) = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes()) {
        return connect_unix(&socket, &caller, name, allowed);
    }
    // The filter decides which other kinds of socket can exist at all.
    // SAFETY: the kernel copies that many bytes from a buffer that outlives the call.
    match unsafe {
        libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as libc::socklen_t)
    } {
        0 => Ok(()),
        _ => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
    }
}

fn connect_unix(
    socket: &OwnedFd,
    caller: &Path,
    name: &[u8],
    allowed: &[PathBuf],
) -> Result<(), Errno> {
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
    if name.is_empty() {
        // An abstract socket has no path that a grant could name.
        return Err(Errno::ACCESS);
    }
    // The file that is judged is the file that is connected to, whatever becomes of its name.
    let path = caller.join("cwd").join(OsStr::from_bytes(name));
    let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let held = format!("/proc/self/fd/{}", file.as_raw_fd());
    let real = std::fs::read_link(&held).map_err(|_| Errno::ACCESS)?;
    if !allowed.iter().any(|root| real.starts_with(root)) {
        return Err(Errno::ACCESS);
    }
    rustix::net::connect(socket, &SocketAddrUnix::new(held)?)
}
