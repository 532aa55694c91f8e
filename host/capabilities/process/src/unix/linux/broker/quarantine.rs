//! Letting a guarded file change, but only to contents that pass its check.
//!
//! When a program opens such a file, what it will write is not known yet. So it gets another file, under
//! a name that no tool and no program can use. Once it has closed that, the contents are checked, and
//! only then take the guarded file's place.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use toolcell_fs::has_writer;
use toolcell_policy::Refusal;

use super::call::Call;
use super::identity::NewMode;
use super::judge::{Check, Guard};
use super::open::Opening;
use super::resolve::{self, Target};
use super::{Broker, Outcome, Stop, git, processes, substitutes};

/// The new contents of a guarded file, while they are being written.
pub(super) struct HeldBack {
    path: PathBuf,
    stand_in: PathBuf,
    guard: Guard,
    writer: u32,
    /// Whether an empty file has been put at the path, which had none.
    has_placeholder: bool,
}

impl HeldBack {
    fn is_open(&self) -> bool {
        let is_it = |descriptor: fs::DirEntry| {
            descriptor.path().read_link().is_ok_and(|it| it == self.stand_in)
        };
        // Not every filesystem can tell who has a file open.
        File::open(&self.stand_in).is_ok_and(|file| has_writer(&file))
            || fs::read_dir(format!("/proc/{}/fd", self.writer))
                .into_iter()
                .flatten()
                .flatten()
                .any(is_it)
    }
}

fn stand_in_for(path: &Path) -> PathBuf {
    path.with_file_name(format!(".toolcell-{:016x}.tmp", fastrand::u64(..)))
}

fn rename(from: &Path, to: &Path) -> Outcome<()> {
    let (from, to) = (Target::at(from), Target::at(to));
    let (old, new) = (from.spot()?, to.spot()?);
    Ok(rustix::fs::renameat(old.0, old.1, new.0, new.1)?)
}

fn remove(path: &Path) {
    let target = Target::at(path);
    let _ = target.spot().and_then(|(folder, name)| {
        rustix::fs::unlinkat(folder, name, rustix::fs::AtFlags::empty())
    });
}

impl Broker {
    /// Opens a stand-in for a guarded file. `new` is its mode if it does not exist.
    pub(super) fn hold_back(
        &mut self,
        call: &Call,
        target: &Target,
        opening: Opening,
        guard: Guard,
        new: Option<NewMode>,
    ) -> Outcome {
        let (path, is_git) = (&target.path, git::is_caller(call));
        let starts_empty = opening.0.contains(OFlags::TRUNC) && target.is_file();
        // Any other program is better told at once. The check itself trusts none.
        let may_try = match (guard.check, &new) {
            (Check::History, Some(_)) => is_git,
            (Check::History, None) => is_git && starts_empty && self.set_aside(path),
            (_, Some(_)) => true,
            (_, None) => is_git && starts_empty,
        };
        may_try.then_some(()).ok_or_else(|| guard.refusal.clone())?;
        let has_placeholder = new.is_some();
        let kept =
            || Ok::<_, Stop>(NewMode { given: target.existing()?.mode() & 0o777, mended: None });
        let (mode, stand_in) = (new.map_or_else(kept, Ok)?, stand_in_for(path));
        self.before_change(path, |recorder| recorder.before_replacing(path, false));
        if has_placeholder {
            self.make_file(call, path, Opening(OFlags::RDONLY), &mode)?;
        }
        let file = self.make_file(call, &stand_in, opening, &mode)?;
        let writer = processes::status(call.thread, "Tgid").unwrap_or(call.thread);
        self.held_back.push(HeldBack {
            path: path.clone(),
            stand_in,
            guard,
            writer,
            has_placeholder,
        });
        Ok(opening.give(file))
    }

    pub(super) fn is_held_back(&self, path: &Path) -> bool {
        self.held_back.iter().any(|held| held.stand_in == path)
    }

    /// Checks the stand-ins that have been closed, or else `all`, and puts in place those that pass.
    pub(super) fn release_held_back(&mut self, all: bool) {
        let due: Vec<HeldBack> =
            self.held_back.extract_if(.., |held| all || !held.is_open()).collect();
        for held in due {
            let outcome = self.release(&held);
            if let (Ok(()), Check::History | Check::Pointer, Ok(file)) =
                (&outcome, held.guard.check, resolve::look(&held.path))
            {
                self.judge.adopt_made(&held.path, &file);
            }
            if let Err(stop) = outcome {
                let refusal = if let Stop::Refused(refusal) = stop {
                    refusal
                } else {
                    held.guard.refusal.clone()
                };
                self.watch.find(|findings| findings.refuse(refusal));
                match self.histories.take_set_aside(&held.path) {
                    Some((contents, mode)) => drop(self.install(&held.path, &contents, mode)),
                    None if held.has_placeholder => remove(&held.path),
                    None => {}
                }
            }
            remove(&held.stand_in);
        }
    }

    fn release(&mut self, held: &HeldBack) -> Outcome<()> {
        let (is_open, contents) = (held.is_open(), substitutes::contents(&held.stand_in)?);
        match self.check(&held.path, &held.guard, &contents) {
            Err(refusal) if !self.watch.runtime.block_on(self.watch.appeal(refusal.clone())) => {
                Err(refusal.into())
            }
            // Git has noted the file's inode, and would take a copy for a change of the user's.
            _ if !is_open && is_exclusive(&held.stand_in) => rename(&held.stand_in, &held.path),
            _ => self.install(&held.path, &contents, resolve::look(&held.stand_in)?.mode()),
        }
    }

    /// Judges new contents for a guarded file.
    pub(super) fn check(
        &mut self,
        path: &Path,
        guard: &Guard,
        contents: &[u8],
    ) -> Result<(), Refusal> {
        let fault = match guard.check {
            Check::Config => self.fault_in_config(path, contents),
            Check::Pointer => self.fault_in_pointer(path, contents),
            Check::History => (!self.is_from_history(path, contents))
                .then(|| " with contents that are not from the user's history".to_owned()),
        };
        self.watch.unless_allowed(
            fault.map_or(Ok(()), |fault| Err(guard.refusal.clone().qualified(&fault))),
        )
    }

    /// Judges a file that is to become a guarded one as it is, inside a folder that moves.
    pub(super) fn check_in_place(
        &mut self,
        source: &Target,
        path: &Path,
        guard: &Guard,
    ) -> Outcome<()> {
        if guard.check == Check::History || !source.is_file() || !is_exclusive(&source.path) {
            return Err(guard.refusal.clone().into());
        }
        Ok(self.check(path, guard, &substitutes::contents(&source.path)?)?)
    }

    /// Replaces a file, in one step, with a new one that no program has ever had open.
    pub(super) fn install(&mut self, path: &Path, contents: &[u8], mode: u32) -> Outcome<()> {
        let stand_in = stand_in_for(path);
        self.before_change(path, |recorder| recorder.before_replacing(path, false));
        let mut file = File::from(resolve::open(
            &stand_in,
            OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL,
            0o600,
        )?);
        let mut put = || {
            file.write_all(contents)?;
            rustix::fs::fchmod(&file, Mode::from_bits_truncate(mode & 0o777))?;
            rename(&stand_in, path)
        };
        put().inspect_err(|_| remove(&stand_in))
    }
}

/// Whether a file can change only through its one name.
fn is_exclusive(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| !has_writer(&file) && file.metadata().is_ok_and(|it| it.nlink() == 1))
}
