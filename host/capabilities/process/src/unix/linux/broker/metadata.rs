//! Changing a file's mode, owner, times, size or attributes. Landlock covers none of that but the size.

use rustix::fs::{AtFlags, CWD, Gid, Mode, OFlags, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::Errno;
use toolcell_policy::Access;

use super::call::Call;
use super::git;
use super::judge::Check;
use super::request::{At, Change};
use super::resolve::{self, Target};
use super::{Answer, Broker, Outcome, Work};

/// The most that Linux keeps in one attribute.
const MAX_ATTRIBUTE_BYTES: u64 = 1 << 16;

impl Broker {
    pub(super) fn alter(&mut self, call: &Call, at: At, flags: i32, change: Change) -> Outcome {
        let target = self.locate(call, at, flags)?;
        let (path, is_link) = (&target.path, target.existing()?.is_symlink());
        let (resizes, is_terminal) =
            (matches!(change, Change::Size(_)), self.terminals.has(&target));
        if is_link && matches!(change, Change::Mode(_)) {
            return Err(Errno::OPNOTSUPP.into());
        }
        if resizes && !target.is_file() {
            return Err(if target.is_dir() { Errno::ISDIR } else { Errno::INVAL }.into());
        }
        if target.unnamed.is_some() {
            self.judge_unnamed(&target, Access::Write)?;
        } else if !is_terminal && !self.is_held_back(path) {
            self.judge_alteration(call, &target, resizes)?;
            self.before_change(path, |recorder| match resizes {
                true => recorder.before_writing(path, target.has_links()),
                false => recorder.before_altering(path, target.is_dir(), target.has_links()),
            });
        }
        let (work, handle) = (work(call, change)?, target.handle()?);
        self.perform(call, || work(&handle))?;
        if is_terminal {
            self.terminals.renew(path);
        }
        Ok(Answer::Done)
    }

    fn judge_alteration(&mut self, call: &Call, target: &Target, resizes: bool) -> Outcome<()> {
        match self.judge.write(target, target.is_dir())? {
            None if resizes || self.judge.rules.is_suspect(&target.path) => {
                self.judge.content(target, None)
            }
            None => Ok(()),
            // Git finds out whether modes work by changing that of its config.
            Some(guard) if guard.check != Check::History && !resizes => {
                let is_harmless = git::is_caller(call) || !self.is_of_repository(&target.path);
                is_harmless.then_some(()).ok_or(guard.refusal.into())
            }
            Some(guard) => Err(guard.refusal.into()),
        }
    }
}

/// Reads the rest of a change from the caller's memory, and gives what makes it on a handle.
fn work(call: &Call, change: Change) -> Result<Work, Errno> {
    let by_path = resolve::through;
    Ok(match change {
        Change::Mode(mode) => {
            Box::new(move |file| rustix::fs::chmod(by_path(file), Mode::from_bits_truncate(mode)))
        }
        Change::Owner(user, group) => {
            let user = (user != u32::MAX).then(|| Uid::from_raw(user));
            let group = (group != u32::MAX).then(|| Gid::from_raw(group));
            Box::new(move |file| rustix::fs::chownat(file, "", user, group, AtFlags::EMPTY_PATH))
        }
        Change::Times(address, unit) => {
            let times = times(call, address, unit)?;
            Box::new(move |file| {
                rustix::fs::utimensat(CWD, by_path(file), &times, AtFlags::empty())
            })
        }
        Change::Size(size) => Box::new(move |file| {
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            rustix::fs::ftruncate(rustix::fs::open(by_path(file), flags, Mode::empty())?, size)
        }),
        Change::SetAttribute { name, value, flags } => {
            (value.length <= MAX_ATTRIBUTE_BYTES).then_some(()).ok_or(Errno::TOOBIG)?;
            let (name, value) =
                (call.string(name)?, call.bytes(value.address, value.length as usize)?);
            Box::new(move |file| {
                rustix::fs::setxattr(
                    by_path(file),
                    name,
                    &value,
                    XattrFlags::from_bits_retain(flags),
                )
            })
        }
        Change::RemoveAttribute { name } => {
            let name = call.string(name)?;
            Box::new(move |file| rustix::fs::removexattr(by_path(file), name))
        }
    })
}

/// The two times at an address. Each is seconds and, if there is a `unit`, a count of so many nanoseconds.
fn times(call: &Call, address: u64, unit: Option<i64>) -> Result<Timestamps, Errno> {
    let time = |index: u64| {
        if address == 0 {
            return Ok(Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW });
        }
        let length = if unit.is_some() { 16 } else { 8 };
        let bytes = call.bytes(address.wrapping_add(index * length), length as usize)?;
        let mut numbers = bytes.as_chunks::<8>().0.iter().copied().map(i64::from_ne_bytes);
        let tv_sec = numbers.next().unwrap_or(0);
        let tv_nsec =
            numbers.next().unwrap_or(0).checked_mul(unit.unwrap_or(0)).ok_or(Errno::INVAL)?;
        Ok(Timespec { tv_sec, tv_nsec })
    };
    Ok(Timestamps { last_access: time(0)?, last_modification: time(1)? })
}
