//! Replacing and removing files without ever taking away what another program has just saved.
//!
//! No system call checks a file and replaces it in one step. So the file is first moved to a
//! temporary name, where no save can reach it any more, and is checked there. If it is not what the
//! commit expects, it goes back.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::Duration;

use cap_fs_ext::DirExt;

use crate::disk::{self, Kind, Sighting, Spot};
use crate::record::State;
use crate::{OpenFile, os};

/// A program that keeps a file open for longer than this many pauses is not saving it.
const PAUSES: usize = 40;
const PAUSE: Duration = Duration::from_millis(5);

/// What a step expects to find.
#[derive(Clone, Copy)]
pub(super) struct Expected<'a> {
    pub state: &'a State,
    /// With this, a file that has not been touched need not be read.
    pub found: Option<Sighting>,
}

/// The error for a path that is not as expected.
pub(super) fn overtaken() -> io::Error {
    ErrorKind::AlreadyExists.into()
}

/// Gives a save that is under way the time to end. False if the file stays open, as a log does.
pub(super) fn outwait_writers(file: &File) -> bool {
    (0..PAUSES).any(|_| {
        let is_free = !os::has_writer(file);
        if !is_free {
            std::thread::sleep(PAUSE);
        }
        is_free
    })
}

impl<'a> Expected<'a> {
    pub fn state(state: &'a State) -> Self {
        Self { state, found: None }
    }

    /// Whether this is what is under a name.
    pub fn is_at(self, (directory, name): os::Name<'_>) -> io::Result<bool> {
        let Some(now) = disk::status_in(directory, name)? else {
            return Ok(*self.state == State::Absent);
        };
        let (size, sha256) = match self.state {
            _ if self.state.kind() != Some(now.metadata.kind) => return Ok(false),
            State::Symlink { target } => return Ok(directory.read_link_contents(name)? == *target),
            State::File { size, sha256, .. } => (*size, sha256),
            State::Absent | State::Directory { .. } => return Ok(true),
        };
        // A file that is removed with no undo has no digest.
        let found = self.found.filter(|found| found.is_settled || sha256.is_empty());
        let is_untouched = found.is_some_and(|Sighting { status, .. }| {
            (status.identity.inode, status.metadata) == (now.identity.inode, now.metadata)
        });
        if is_untouched || now.metadata.size != size || sha256.is_empty() {
            return Ok(is_untouched);
        }
        let (file, status) = disk::open_file(directory, name)?;
        Ok(self.state.is_content_of(&OpenFile::on_disk("", file, 0, status.metadata.size)))
    }

    /// Fails unless this is at the spot, and gives what to expect of it once it has been renamed. A
    /// rename moves a file's change time, so only this first look can go by that.
    pub fn confirm(self, spot: &Spot) -> io::Result<Self> {
        let now = disk::status_in(&spot.parent, &spot.name)?;
        if now.is_some() && now == self.found.map(|found| found.status) {
            return Ok(self);
        }
        let doubted =
            Self { found: self.found.map(|it| Sighting { is_settled: false, ..it }), ..self };
        doubted.is_at((&spot.parent, &spot.name))?.then_some(doubted).ok_or_else(overtaken)
    }

    /// Whether this is what has been moved to a temporary name, and nobody is about to write to it.
    fn was_displaced(self, name: os::Name<'_>) -> bool {
        let has_writer =
            disk::open_file(name.0, name.1).is_ok_and(|(file, _)| os::has_writer(&file));
        !has_writer && self.is_at(name).unwrap_or(false)
    }
}

/// Puts the file that is under the name `temporary` in the place of `old`.
pub(super) fn publish(spot: &Spot, temporary: &OsStr, old: Expected<'_>) -> io::Result<()> {
    let (place, aside) = ((&spot.parent, &*spot.name), (&spot.parent, temporary));
    if *old.state == State::Absent {
        return os::rename_new(aside, place);
    }
    let mark = || {
        let status = disk::status_in(&spot.parent, temporary)?;
        io::Result::Ok(status.map(|status| (status.identity.inode, status.metadata)))
    };
    let (ours, old) = (mark()?, old.confirm(spot)?);
    if !os::exchange(aside, place)? {
        return spot.parent.rename(temporary, &spot.parent, &spot.name);
    }
    if old.was_displaced(aside) {
        return spot.parent.remove_file(temporary);
    }
    os::exchange(aside, place)?;
    // A second save may have replaced our file in that moment, and is then the newest.
    let has_writer = disk::open_file(aside.0, aside.1).is_ok_and(|(file, _)| os::has_writer(&file));
    if has_writer || mark()? != ours {
        os::exchange(aside, place)?;
    }
    spot.parent.remove_file(temporary)?;
    Err(overtaken())
}

/// Removes `old`, a file or a link, by way of the name `temporary`.
pub(super) fn remove(spot: &Spot, temporary: &OsStr, old: Expected<'_>) -> io::Result<()> {
    let (place, aside) = ((&spot.parent, &*spot.name), (&spot.parent, temporary));
    let is_file = old.state.kind() == Some(Kind::File);
    let stays_open = is_file && spot.open().is_ok_and(|(file, _)| !outwait_writers(&file));
    let old = old.confirm(spot)?;
    spot.parent.rename(&spot.name, &spot.parent, temporary)?;
    if if stays_open { old.is_at(aside).unwrap_or(false) } else { old.was_displaced(aside) } {
        return spot.parent.remove_file_or_symlink(temporary);
    }
    match os::rename_new(aside, place) {
        // A second save has taken the name, and is the newest.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            spot.parent.remove_file(temporary)
        }
        restored => restored,
    }?;
    Err(overtaken())
}
