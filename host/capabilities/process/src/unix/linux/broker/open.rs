//! Opening a file for a program.

use std::fs::File;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use toolcell_policy::Access;

use super::call::Call;
use super::identity::NewMode;
use super::request::At;
use super::resolve::{self, Ending, Target};
use super::{Answer, Broker, Outcome, Stop};

/// The flags that bear on the open file, and not on finding or making it.
const PASSED: OFlags = OFlags::ACCMODE
    .union(OFlags::APPEND)
    .union(OFlags::DIRECT)
    .union(OFlags::DSYNC)
    .union(OFlags::SYNC)
    .union(OFlags::NOATIME)
    .union(OFlags::NONBLOCK)
    .union(OFlags::TRUNC);

/// The flags of an `open`.
#[derive(Clone, Copy)]
pub(super) struct Opening(pub OFlags);

impl Opening {
    pub fn writes(self) -> bool {
        self.0.intersects(OFlags::ACCMODE | OFlags::TRUNC)
    }

    /// The flags for the broker's own call. No terminal may come to control the server.
    pub fn passed(self) -> OFlags {
        self.0 & PASSED | OFlags::NOCTTY
    }

    pub fn give(self, file: impl Into<std::os::fd::OwnedFd>) -> Answer {
        Answer::Opened(file.into(), self.0.contains(OFlags::CLOEXEC))
    }
}

impl Broker {
    pub(super) fn open(&mut self, call: &Call, at: At, flags: i32, mode: u32) -> Outcome {
        let flags = OFlags::from_bits_retain(flags as u32);
        let (opening, creates) = (Opening(flags), flags.contains(OFlags::CREATE));
        let is_exclusive = creates && flags.contains(OFlags::EXCL);
        let follows = !flags.contains(OFlags::NOFOLLOW) && !is_exclusive;
        let target = self.locate(call, at, if follows { 0 } else { libc::AT_SYMLINK_NOFOLLOW })?;
        if !opening.writes()
            && !creates
            && let Some(substitute) = self.substitute(call, &target)?
        {
            return Ok(opening.give(substitute));
        }
        let errno = match &target.found {
            None if !creates => Errno::NOENT,
            None if target.ending == Ending::Name => {
                return self.create(call, &target, opening, mode);
            }
            None => Errno::ISDIR,
            Some(_) if is_exclusive => Errno::EXIST,
            Some(found) if found.is_symlink() => Errno::LOOP,
            Some(found) if !found.is_dir() && flags.contains(OFlags::DIRECTORY) => Errno::NOTDIR,
            Some(_) if flags.contains(OFlags::TMPFILE) => {
                return self.create_unnamed(call, &target, opening, mode);
            }
            Some(found) if found.is_dir() && (opening.writes() || creates) => Errno::ISDIR,
            Some(_) if target.unnamed.is_some() => return self.reopen(call, &target, opening),
            Some(_) => return self.open_existing(call, &target, opening),
        };
        Err(errno.into())
    }

    fn open_existing(&mut self, call: &Call, target: &Target, opening: Opening) -> Outcome {
        if let Some(path) = self.special(call, target, opening)? {
            let file = self.open_judged(call, &path, opening)?;
            self.terminals.note(&path, &file);
            return Ok(opening.give(file));
        }
        let path = &target.path;
        if opening.writes() {
            if let Some(guard) = self.judge.write(target, false)? {
                return self.hold_back(call, target, opening, guard, None);
            }
            self.judge.content(target, None)?;
            self.before_change(path, |recorder| recorder.before_writing(path, target.has_links()));
        } else if let Err(stop) = self.judge.read(target) {
            return self.in_spite_of(call, target, stop).map(|file| opening.give(file));
        }
        if target.existing()?.file_type().is_fifo() && !opening.0.contains(OFlags::NONBLOCK) {
            let path = path.clone();
            let wait = move |_: &Call| Ok(opening.give(resolve::open(&path, opening.passed(), 0)?));
            return Ok(Answer::Later(Box::new(wait)));
        }
        let file = self.open_judged(call, path, opening)?;
        let is_direct = opening.0.contains(OFlags::DIRECT);
        match opening.writes() {
            true => Ok(()),
            false => self.judge.content(target, Some(&file).filter(|_| !is_direct)),
        }
        .map(|()| file)
        .or_else(|stop| self.in_spite_of(call, target, stop))
        .map(|file| opening.give(file))
    }

    /// Opens a path that has been judged. It never waits, whatever has been put there since.
    fn open_judged(&self, call: &Call, path: &Path, opening: Opening) -> Outcome<File> {
        let open = || resolve::open(path, opening.passed() | OFlags::NONBLOCK, 0);
        let is_plain_read = !opening.writes() && !self.has_other_identities;
        // Handing the file over fails if the caller has gone, so a read needs no check of that.
        let file =
            match if is_plain_read { open().map_err(Stop::from) } else { self.perform(call, open) }
            {
                // The path has become a link, or someone holds a lease on the file for a moment.
                Err(Stop::Failed(Errno::LOOP)) => return Err(Stop::Again),
                Err(Stop::Failed(Errno::AGAIN)) if !opening.0.contains(OFlags::NONBLOCK) => {
                    std::thread::sleep(std::time::Duration::from_millis(10));
                    return Err(Stop::Again);
                }
                opened => opened?,
            };
        if !opening.0.contains(OFlags::NONBLOCK) {
            rustix::fs::fcntl_setfl(&file, opening.passed())?;
        }
        Ok(file.into())
    }

    fn create(&mut self, call: &Call, target: &Target, opening: Opening, mode: u32) -> Outcome {
        let (path, mode) = (&target.path, NewMode::of(call, mode)?);
        if let Some(guard) = self.judge.write(target, false)? {
            return self.hold_back(call, target, opening, guard, Some(mode));
        }
        self.before_change(path, |recorder| recorder.before_replacing(path, false));
        let file = match self.make_file(call, path, opening, &mode) {
            Err(Stop::Failed(Errno::EXIST)) if !opening.0.contains(OFlags::EXCL) => {
                Err(Stop::Again)
            }
            made => made,
        }?;
        self.judge.adopt(path, &file);
        Ok(opening.give(file))
    }

    /// Makes a file at a path that has been judged and is free.
    pub(super) fn make_file(
        &self,
        call: &Call,
        path: &Path,
        opening: Opening,
        mode: &NewMode,
    ) -> Outcome<File> {
        self.perform(call, || {
            let file =
                resolve::open(path, opening.passed() | OFlags::CREATE | OFlags::EXCL, mode.given)?;
            mode.mended.map_or(Ok(()), |mode| rustix::fs::fchmod(&file, mode))?;
            Ok(file.into())
        })
    }

    /// Makes a file with no name in a folder.
    fn create_unnamed(
        &mut self,
        call: &Call,
        folder: &Target,
        opening: Opening,
        mode: u32,
    ) -> Outcome {
        self.judge.write_freely(&Target::at(&folder.path.join("#unnamed")), false)?;
        let (flags, mode) = (
            opening.passed() | opening.0 & (OFlags::TMPFILE | OFlags::EXCL),
            NewMode::of(call, mode)?,
        );
        Ok(opening.give(self.perform(call, || resolve::open(&folder.path, flags, mode.given))?))
    }

    /// Opens, through `/proc`, a pipe or another file that has no name.
    fn reopen(&mut self, call: &Call, target: &Target, opening: Opening) -> Outcome {
        self.judge_unnamed(target, if opening.writes() { Access::Write } else { Access::Read })?;
        let (handle, flags) = (target.handle()?, opening.passed() | OFlags::CLOEXEC);
        let open = move || rustix::fs::open(resolve::through(&handle), flags, Mode::empty());
        match target.path.is_absolute() && !target.is_file() {
            true => Ok(Answer::Later(Box::new(move |_| Ok(opening.give(open()?))))),
            false => Ok(opening.give(self.perform(call, open)?)),
        }
    }

    /// Judges a file that has no name by the one that it had.
    pub(super) fn judge_unnamed(&mut self, target: &Target, access: Access) -> Outcome<()> {
        let path = &target.path;
        if !path.is_absolute() || path.as_os_str().as_encoded_bytes().starts_with(b"/memfd:") {
            return Ok(());
        }
        // With its name has gone all trace of whose it was, unless it never had one.
        let is_nameless =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"#"));
        let is_loose = self.judge.temporary.top(path) == Some(path)
            && !self.judge.bounds.reaches(access, path);
        let is_own = || target.found.as_ref().is_some_and(|file| self.watch.family.has_made(file));
        if is_loose && !is_nameless && !is_own() {
            return Err(Errno::ACCESS.into());
        }
        match access {
            Access::Read => self.judge.read(target)?,
            Access::Write => self.judge.write_freely(target, false)?,
        }
        if target.is_file() {
            let file = File::open(resolve::through(&target.handle()?))?;
            self.judge.content(target, Some(&file))?;
        }
        Ok(())
    }
}
