//! Taking one path from one state to another on disk.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, SystemTime};

use cap_fs_ext::{DirExt, OpenOptionsMaybeDirExt};

use super::durable::{sync_file, sync_names};
use super::journal::Entry;
use super::swap::{self, Expected};
use crate::disk::{self, Attributes, Spot};
use crate::record::State;
use crate::{OpenFile, os, replace_private};

/// One path's way from one state to another, forwards or back.
pub(super) struct Transition<'a> {
    pub path: &'a Path,
    pub from: Expected<'a>,
    pub to: &'a State,
    /// A free name beside the path.
    pub temporary: OsString,
    pub entry: &'a Entry<'a>,
}

impl Transition<'_> {
    /// Whether the path gets new contents.
    pub fn writes(&self) -> bool {
        matches!(self.to, State::File { .. }) && !self.to.has_contents_of(self.from.state)
    }

    /// Does anything but a write.
    pub fn alter(&self) -> io::Result<()> {
        let spot = Spot::at(self.path)?;
        match (self.from.state, self.to) {
            (State::Directory { .. }, State::Absent) => spot.parent.remove_dir(&spot.name),
            (_, State::Absent) => swap::remove(&spot, &self.temporary, self.from),
            (_, State::Symlink { target }) => os::symlink(&spot.parent, target, &spot.name),
            (State::Absent, State::Directory { attributes }) => {
                spot.parent.create_dir(&spot.name)?;
                set_attributes(&spot, *attributes)
            }
            _ => set_attributes(&spot, self.to.attributes()),
        }
    }

    /// Does a whole write.
    pub fn write(&self, contents: &OpenFile) -> io::Result<()> {
        let prepared = self.prepare(contents)?;
        prepared.as_ref().map(sync_file).transpose()?;
        self.publish(contents, prepared.is_some())
    }

    /// Writes the new contents under the temporary name, and gives that file for syncing. A rename is
    /// atomic for readers, so it is the first choice. This gives none where only writing in place keeps
    /// what the old file has: other names, a program that goes on writing to it, or attributes that a
    /// new file cannot be given.
    pub fn prepare(&self, contents: &OpenFile) -> io::Result<Option<File>> {
        let (spot, mut attributes) = (Spot::at(self.path)?, self.to.attributes());
        let old = (*self.from.state != State::Absent).then(|| spot.open()).transpose()?;
        if let Some((file, status)) = &old {
            if status.identity.links > 1 || !swap::outwait_writers(file) {
                return Ok(None);
            }
            let owner = status.attributes.owner;
            attributes = Some(Attributes { owner, ..attributes.unwrap_or(status.attributes) });
        }
        let mut options = disk::careful_options();
        options.write(true).create_new(true);
        if attributes.is_some() {
            os::create_private(&mut options);
        }
        let mut file = match spot.parent.open_with(&self.temporary, &options) {
            Err(error) if old.is_some() && error.kind() == ErrorKind::PermissionDenied => {
                return Ok(None);
            }
            created => created?.into_std(),
        };
        contents.copy_to(&mut file)?;
        let owner = attributes.and_then(|attributes| attributes.owner);
        let owned = owner.map_or(Ok(()), |owner| os::set_owner(&file, owner));
        if let Some((old, _)) = &old
            && owned.and_then(|()| os::copy_extended_attributes(old, &file)).is_err()
        {
            return spot.parent.remove_file(&self.temporary).map(|()| None);
        }
        attributes.map_or(Ok(()), |attributes| os::set_mode(&file, attributes.mode))?;
        Ok(Some(file))
    }

    /// Gives the path its new contents: the temporary file, if one was prepared.
    pub fn publish(&self, contents: &OpenFile, is_prepared: bool) -> io::Result<()> {
        let spot = Spot::at(self.path)?;
        if is_prepared {
            match swap::publish(&spot, &self.temporary, self.from) {
                // A file that is a mount point, as in a container, cannot be renamed.
                Err(error) if error.kind() == ErrorKind::ResourceBusy => {
                    spot.parent.remove_file(&self.temporary)?;
                }
                published => return published,
            }
        }
        self.write_in_place(&spot, contents)
    }

    fn write_in_place(&self, spot: &Spot, contents: &OpenFile) -> io::Result<()> {
        let (name, marker) = ((&spot.parent, &*spot.name), self.entry.in_place_marker(self.path));
        let is_torn = marker.exists();
        self.entry.sync()?;
        let mut file =
            spot.parent.open_with(&spot.name, disk::careful_options().write(true))?.into_std();
        if !is_torn {
            // With the new contents, recovery can tell a torn file from one that someone has saved since.
            let marked = replace_private(&marker, |copy| {
                contents.copy_to(copy).and_then(|()| sync_file(copy))
            });
            marked.and_then(|()| sync_names([&*marker]))?;
        }
        // Another of its names may have been given these contents already.
        let is_expected = self.from.confirm(spot).is_ok_and(|old| old.is_at(name).unwrap_or(false));
        if !is_torn && !is_expected && !Expected::state(self.to).is_at(name)? {
            fs::remove_file(marker)?;
            return Err(swap::overtaken());
        }
        contents.copy_to(&mut file)?;
        file.set_len(contents.size())?;
        if let Some(mode) = self.to.mode().filter(|&mode| Some(mode) != self.from.state.mode()) {
            os::set_mode(&file, mode)?;
        }
        sync_file(&file)?;
        fs::remove_file(marker)
    }

    /// Moves the file that `from` describes from `source` to the path.
    pub fn move_from(&self, source: &Path, attributes: Option<Attributes>) -> io::Result<()> {
        let (old, new) = (Spot::at(source)?, Spot::at(self.path)?);
        self.from.confirm(&old)?;
        match os::rename_new((&old.parent, &old.name), (&new.parent, &new.name)) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let (file, status) = old.open()?;
                let size = status.metadata.size;
                let copy = Transition {
                    from: Expected::state(&State::Absent),
                    to: &State::File { size, sha256: String::new(), attributes },
                    temporary: self.temporary.clone(),
                    ..*self
                };
                copy.write(&OpenFile::on_disk("the moved file", file, 0, size))?;
                sync_names([self.path])?;
                swap::remove(&old, &self.temporary, self.from)
            }
            renamed => renamed.and_then(|()| set_attributes(&new, attributes)),
        }
    }
}

fn set_attributes(spot: &Spot, attributes: Option<Attributes>) -> io::Result<()> {
    let current = os::attributes(&spot.parent.symlink_metadata(&spot.name)?);
    let Some(wanted) = attributes.filter(|wanted| *wanted != current) else { return Ok(()) };
    let mut options = disk::careful_options();
    let file = spot.parent.open_with(&spot.name, options.read(true).maybe_dir(true))?.into_std();
    // Only root can give a file away, and for anyone else it is no failure to keep it.
    let _ = wanted.owner.map(|owner| os::set_owner(&file, owner));
    os::set_mode(&file, wanted.mode)
}

/// Sets the modification time of whatever is at a path, a link too.
pub(super) fn set_modified(path: &Path, modified_ns: i64) -> io::Result<()> {
    let (spot, span) = (Spot::at(path)?, Duration::from_nanos(modified_ns.unsigned_abs()));
    let epoch = SystemTime::UNIX_EPOCH;
    let time = if modified_ns < 0 { epoch - span } else { epoch + span };
    let time = cap_std::time::SystemTime::from_std(time);
    spot.parent.set_symlink_times(&spot.name, None, Some(time.into()))
}
