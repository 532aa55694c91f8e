//! Acting as the caller would: with its umask, and as its user if a program of root's has changed that.

use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use rustix::fs::{Gid, Mode};
use rustix::io::Errno;

use super::call::Call;
use super::{Broker, Outcome, processes};

thread_local! {
    /// The last caller's status, which stays open because one thread often makes many files.
    static STATUS: RefCell<Option<(u32, File)>> = const { RefCell::new(None) };
}

/// It is read anew each time. To trap `umask` instead would let a signal make that call fail.
fn umask_of(thread: u32) -> Option<u32> {
    let read = |status: &File| {
        // The field is the second, after the name.
        let mut start = [0; 128];
        let length = status.read_at(&mut start, 0).ok()?;
        let start = String::from_utf8_lossy(&start[..length]);
        u32::from_str_radix(processes::field(&start, "Umask")?, 8).ok()
    };
    STATUS.with_borrow_mut(|last| {
        last.as_ref().filter(|it| it.0 == thread).and_then(|it| read(&it.1)).or_else(|| {
            read(&last.insert((thread, File::open(format!("/proc/{thread}/status")).ok()?)).1)
        })
    })
}

/// The mode of a file that is to be made.
pub(super) struct NewMode {
    /// To give to the system, which takes the server's umask from it.
    pub given: u32,
    /// To set afterwards, if that umask takes away more than the caller's would.
    pub mended: Option<Mode>,
}

impl NewMode {
    pub fn of(call: &Call, mode: u32) -> Result<Self, Errno> {
        static OWN: LazyLock<u32> = LazyLock::new(|| umask_of(std::process::id()).unwrap_or(0));
        let (mode, umask) = (mode & 0o7777, umask_of(call.thread).ok_or(Errno::SRCH)?);
        // Left to the system, the umask gives way to a folder's default ACL, as it should.
        let given = if umask == *OWN { mode } else { mode & !umask };
        let mended = (umask != *OWN && given & *OWN != 0).then(|| Mode::from_bits_truncate(given));
        Ok(Self { given, mended })
    }
}

/// The user, group and further groups by which the system checks a thread's access to files.
struct Identity(u32, u32, Vec<Gid>);

impl Identity {
    fn of(thread: u32) -> Option<Self> {
        let status = processes::read(thread, "status");
        let numbers =
            |name| Some(processes::field(&status, name)?.split_whitespace().flat_map(str::parse));
        let groups = numbers("Groups")?.map(Gid::from_raw).collect();
        Some(Self(numbers("Uid")?.nth(3)?, numbers("Gid")?.nth(3)?, groups))
    }

    fn assume(&self) -> Result<(), Errno> {
        rustix::thread::set_thread_groups(&self.2)?;
        // SAFETY: the calls take numbers, and bear on this thread alone.
        unsafe { (libc::setfsgid(self.1), libc::setfsuid(self.0)) };
        Ok(())
    }
}

impl Broker {
    /// Runs the system calls that stand for a caller's, unless it has gone.
    pub(super) fn perform<T>(
        &self,
        call: &Call,
        work: impl FnOnce() -> Result<T, Errno>,
    ) -> Outcome<T> {
        if !self.has_other_identities {
            call.confirm()?;
            return Ok(work()?);
        }
        let own = Identity::of(rustix::thread::gettid().as_raw_pid() as u32);
        let (own, callers) = own.zip(Identity::of(call.thread)).ok_or(Errno::SRCH)?;
        call.confirm()?;
        if (own.0, own.1, &own.2) == (callers.0, callers.1, &callers.2) {
            return Ok(work()?);
        }
        let outcome = callers.assume().and_then(|()| work());
        own.assume()?;
        Ok(outcome?)
    }
}
