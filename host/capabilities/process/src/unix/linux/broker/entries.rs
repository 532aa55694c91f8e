//! Making, removing, linking and moving the entries of folders.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use libc::AT_SYMLINK_NOFOLLOW as NO_FOLLOW;
use rustix::fs::{AtFlags, CWD, FileType, Mode, RenameFlags};
use rustix::io::Errno;
use toolcell_fs::Recorder;
use toolcell_lease::lock;
use toolcell_policy::Access;

use super::call::Call;
use super::git::{self, Part};
use super::identity::NewMode;
use super::judge::{Check, Guard};
use super::request::{At, Made};
use super::resolve::{self, Ending, Target};
use super::{Answer, Broker, Outcome, substitutes};

/// In a folder of more entries than this, the moves of ignored files are not recorded.
const MAX_CARRIED: usize = 20_000;

impl Broker {
    /// Must precede every change at a path that has been judged. `tell` tells the undo history.
    pub(super) fn before_change(&mut self, path: &Path, tell: impl FnOnce(&Recorder)) {
        let recorder = self.watch.recorder();
        match self.judge.place_in_git(path) {
            Some((_, Part::Index)) => {}
            Some((directory, _)) => {
                self.histories.before_writing(&directory);
                recorder.as_ref().inspect(|recorder| recorder.before_git());
            }
            None => {}
        }
        if let Some(root) = self.judge.unrecorded_root(path).filter(|_| recorder.is_some()) {
            let note = format!(
                "`undo` leaves out its changes in {}: outside the workspace",
                root.display()
            );
            self.watch.find(|findings| findings.note(note));
        }
        recorder.inspect(|recorder| tell(recorder));
    }

    /// Judges making or removing a folder, which git does around the files that it puts back.
    fn judge_folder(&mut self, call: &Call, target: &Target) -> Outcome<()> {
        let guard = self.judge.write(target, true)?.filter(|_| !git::is_caller(call));
        guard.map_or(Ok(()), |guard| Err(guard.refusal.into()))
    }

    pub(super) fn make(&mut self, call: &Call, at: At, kind: Made) -> Outcome {
        let target = self.locate(call, at, NO_FOLLOW)?;
        let (path, is_dir) = (&target.path, matches!(kind, Made::Folder { .. }));
        target.found.is_none().then_some(()).ok_or(Errno::EXIST)?;
        (is_dir || target.ending == Ending::Name).then_some(()).ok_or(Errno::NOENT)?;
        let (folder, name) = target.spot()?;
        match kind {
            Made::Folder { .. } => self.judge_folder(call, &target)?,
            // In a git directory, a pipe would hang the user's own git.
            Made::Link { .. } | Made::Node { .. } => self.judge.new_link(&target)?,
        }
        self.before_change(path, |recorder| recorder.before_replacing(path, is_dir));
        match kind {
            Made::Link { target } => {
                let destination = call.string(target)?;
                self.perform(call, || rustix::fs::symlinkat(destination, &folder, name))?;
            }
            Made::Folder { mode } | Made::Node { mode } => {
                let (kind, mode) = (FileType::from_raw_mode(mode), NewMode::of(call, mode)?);
                let given = Mode::from_bits_truncate(mode.given);
                self.perform(call, || match kind {
                    _ if is_dir => rustix::fs::mkdirat(&folder, name, given),
                    FileType::CharacterDevice | FileType::BlockDevice => Err(Errno::PERM),
                    FileType::Unknown => {
                        rustix::fs::mknodat(&folder, name, FileType::RegularFile, given, 0)
                    }
                    kind => rustix::fs::mknodat(&folder, name, kind, given, 0),
                })?;
                if let Some(mended) = mode.mended {
                    rustix::fs::chmod(resolve::through(&target.handle()?), mended)?;
                }
            }
        }
        self.judge.temporary.adopt(path);
        if is_dir
            && !self.judge.is_unguarded(path)
            && let Ok(made) = resolve::look(path)
        {
            self.judge.adopt_made(path, &made);
        }
        Ok(Answer::Done)
    }

    pub(super) fn remove(&mut self, call: &Call, at: At, is_dir: bool) -> Outcome {
        let target = self.locate(call, at, NO_FOLLOW)?;
        let (path, found) = (&target.path, target.existing()?);
        match (is_dir, found.is_dir()) {
            (true, true) if target.ending == Ending::Dots => return Err(Errno::INVAL.into()),
            // To try the folders above a removed file is common, and is no attempt on them.
            (true, true) if path.read_dir().is_ok_and(|mut it| it.next().is_some()) => {
                return Err(Errno::NOTEMPTY.into());
            }
            (true, true) if self.is_in_own_copy(&target) && self.watch.family.has_made(found) => {
                self.judge_leaving(&target)?;
                self.judge.write(&target, true)?;
            }
            (true, true) => {
                self.judge_leaving(&target).and_then(|()| self.judge_folder(call, &target))?
            }
            (false, false) => self.judge_removal(call, &target)?,
            (true, false) => return Err(Errno::NOTDIR.into()),
            (false, true) => return Err(Errno::ISDIR.into()),
        }
        let ((folder, name), flags) =
            (target.spot()?, if is_dir { AtFlags::REMOVEDIR } else { AtFlags::empty() });
        self.before_change(path, |recorder| recorder.before_replacing(path, is_dir));
        self.perform(call, || rustix::fs::unlinkat(folder, name, flags))?;
        self.judge.temporary.forget(path, found);
        Ok(Answer::Done)
    }

    /// Whether a path lies in a clone or a worktree that programs have made, whose protected files are
    /// mere copies.
    fn is_in_own_copy(&self, target: &Target) -> bool {
        let copies = lock(&self.watch.family.copies);
        target.path.ancestors().skip(1).any(|folder| copies.contains(folder))
    }

    /// The workspace itself stays where it is, as does the folder of its hooks.
    fn judge_leaving(&self, target: &Target) -> Outcome<()> {
        let rules = &self.judge.rules;
        let reason = match &target.path {
            path if rules.places().workspace.starts_with(path) => "it holds the workspace",
            path if path.ends_with("hooks") && self.is_of_repository(path) => {
                "it is the repository's folder of hooks"
            }
            _ => return Ok(()),
        };
        let wanted = format!("remove or move {}", rules.places().shorten(&target.path).display());
        Err(rules.grant().never(&wanted, reason).into())
    }

    /// Judges taking away what is no folder.
    fn judge_removal(&mut self, call: &Call, target: &Target) -> Outcome<()> {
        let is_removable = match self.judge.write(target, false)? {
            None => return self.judge.content(target, None),
            Some(Guard { check: Check::History, refusal }) => {
                let is_copy =
                    self.is_in_own_copy(target) && self.judge.is_own_work(target.existing()?);
                let is_free = git::is_caller(call) && self.set_aside(&target.path) || is_copy;
                is_free.then_some(()).ok_or(refusal)
            }
            Some(guard) => {
                (!self.is_of_repository(&target.path)).then_some(()).ok_or(guard.refusal)
            }
        };
        Ok(is_removable?)
    }

    pub(super) fn link(&mut self, call: &Call, from: At, to: At, flags: i32) -> Outcome {
        let stays = if flags & libc::AT_SYMLINK_FOLLOW == 0 { NO_FOLLOW } else { 0 };
        let (from, to) = (
            self.locate(call, from, stays | flags & libc::AT_EMPTY_PATH)?,
            self.locate(call, to, NO_FOLLOW)?,
        );
        (!from.existing()?.is_dir()).then_some(()).ok_or(Errno::PERM)?;
        to.found.is_none().then_some(()).ok_or(Errno::EXIST)?;
        if from.unnamed.is_some() {
            self.judge_unnamed(&from, Access::Write)?;
        } else {
            self.judge.read(&from)?;
            self.judge.content(&from, None)?;
            // Under its new name the file could be written. Programs answer this error with a copy.
            let is_of_git =
                self.judge.place_in_git(&from.path).is_some_and(|(_, part)| part != Part::Plain);
            (self.reaches(Access::Write, &from.path) && !is_of_git)
                .then_some(())
                .ok_or(Errno::XDEV)?;
            self.judge.write_freely(&from, false)?;
        }
        match self.judge.place_in_git(&to.path) {
            None if from.is_file() => self.judge.write_freely(&to, false)?,
            _ => self.judge.new_link(&to)?,
        }
        let (handle, (folder, name)) = (from.handle()?, to.spot()?);
        self.before_change(&to.path, |recorder| recorder.before_linking(&from.path, &to.path));
        let file = resolve::through(&handle);
        self.perform(call, || {
            rustix::fs::linkat(CWD, file, folder, name, AtFlags::SYMLINK_FOLLOW)
        })?;
        self.judge.temporary.adopt(&to.path);
        Ok(Answer::Done)
    }

    pub(super) fn rename(&mut self, call: &Call, from: At, to: At, flags: u32) -> Outcome {
        let (from, to) = (self.locate(call, from, NO_FOLLOW)?, self.locate(call, to, NO_FOLLOW)?);
        let (flags, is_dir) = (RenameFlags::from_bits_retain(flags), from.existing()?.is_dir());
        let exchanges = flags == RenameFlags::EXCHANGE;
        let (old, new) = (from.spot()?, to.spot()?);
        let errno = match &to.found {
            _ if !exchanges && !RenameFlags::NOREPLACE.contains(flags) => Some(Errno::INVAL),
            _ if from.ending == Ending::Dots || to.ending == Ending::Dots => Some(Errno::BUSY),
            Some(_) if flags == RenameFlags::NOREPLACE => Some(Errno::EXIST),
            _ if from.path == to.path => return Ok(Answer::Done),
            _ if is_dir && to.path.starts_with(&from.path) => Some(Errno::INVAL),
            None if exchanges => Some(Errno::NOENT),
            None if to.ending == Ending::Slash && !is_dir => Some(Errno::NOTDIR),
            Some(there) if !exchanges && there.is_dir() != is_dir => {
                Some(if is_dir { Errno::NOTDIR } else { Errno::ISDIR })
            }
            Some(_) if !exchanges && to.path.read_dir().is_ok_and(|mut it| it.next().is_some()) => {
                Some(Errno::NOTEMPTY)
            }
            _ if rustix::fs::fstat(&old.0)?.st_dev != rustix::fs::fstat(&new.0)?.st_dev => {
                Some(Errno::XDEV)
            }
            _ => None,
        };
        errno.map_or(Ok(()), Err)?;
        if from.is_file()
            && !exchanges
            && let Some(guard) = self.judge.write(&to, false)?
        {
            return self.move_onto_guarded(call, &from, &to, guard);
        }
        let mut moves = self.judge_move(call, &from, &to)?;
        if exchanges {
            moves.extend(self.judge_move(call, &to, &from)?);
        }
        let is_recorded =
            |it: &Arc<Recorder>| it.covers(&from.path, true) && it.covers(&to.path, true);
        let carrier = self.watch.recorder().filter(|it| is_dir && is_recorded(it));
        if carrier.is_some() && moves.len() > MAX_CARRIED {
            let note = "`undo` leaves the ignored files of so large a folder in its new place";
            self.watch.find(|findings| findings.note(note.to_owned()));
        }
        for (source, destination) in &moves {
            if let Some(recorder) = carrier.as_ref().filter(|_| moves.len() <= MAX_CARRIED) {
                recorder.before_carrying(&source.path, &destination.path, source.is_dir());
            }
            self.before_change(&source.path, |_| {});
            let tell =
                |it: &Recorder| it.before_moving(&source.path, &destination.path, source.is_dir());
            self.before_change(&destination.path, tell);
        }
        self.perform(call, || rustix::fs::renameat_with(old.0, old.1, new.0, new.1, flags))?;
        [&to, &from].into_iter().for_each(|place| self.judge.temporary.adopt(&place.path));
        Ok(Answer::Done)
    }

    /// Puts a copy of a file in a guarded one's place, so that no descriptor leads to that afterwards.
    fn move_onto_guarded(
        &mut self,
        call: &Call,
        from: &Target,
        to: &Target,
        guard: Guard,
    ) -> Outcome {
        self.judge.write_freely(from, false)?;
        self.judge.content(from, None)?;
        let contents = substitutes::contents(&from.path)?;
        let may_try = guard.check != Check::History
            || git::is_caller(call) && (to.found.is_none() || self.set_aside(&to.path));
        may_try.then_some(()).ok_or_else(|| guard.refusal.clone())?;
        self.check(&to.path, &guard, &contents)?;
        call.confirm()?;
        self.install(&to.path, &contents, from.existing()?.mode())?;
        self.before_change(&from.path, |recorder| recorder.before_replacing(&from.path, false));
        let (folder, name) = from.spot()?;
        self.perform(call, || rustix::fs::unlinkat(folder, name, AtFlags::empty()))?;
        Ok(Answer::Done)
    }

    /// Judges an entry, and all that is in it, under both names. Gives each pair of them.
    fn judge_move(
        &mut self,
        call: &Call,
        from: &Target,
        to: &Target,
    ) -> Outcome<Vec<(Target, Target)>> {
        self.judge_leaving(from)?;
        let is_recorded =
            |path: &Path| self.watch.recorder().is_some_and(|it| it.covers(path, true));
        let holds_own = |path: &Path| {
            let places = self.judge.rules.places();
            places.private.iter().chain(&places.unwritable).any(|own| own.starts_with(path))
        };
        let matters = |end: &Target| {
            !self.judge.is_free_below(&end.path) || holds_own(&end.path) || is_recorded(&end.path)
        };
        let descends = from.is_dir() && (matters(from) || matters(to));
        let copy = |it: &Target| Target { spellings: it.spellings.clone(), ..Target::at(&it.path) };
        let (mut pending, mut judged) = (vec![(copy(from), copy(to))], Vec::new());
        while let Some((source, destination)) = pending.pop() {
            let kind = source.existing()?.file_type();
            if kind.is_dir() {
                self.judge.write_freely(&source, true)?;
                self.judge.write_freely(&destination, true)?;
                for entry in
                    descends.then(|| source.path.read_dir()).transpose()?.into_iter().flatten()
                {
                    let entry = entry?;
                    let path = destination.path.join(entry.file_name());
                    pending.push((Target::at(&entry.path()), Target { path, ..Target::default() }));
                }
            } else {
                self.judge_departure(call, &source)?;
                self.judge.content(&destination, None)?;
                if kind.is_symlink() || kind.is_fifo() {
                    self.judge.new_link(&destination)?;
                } else if let Some(guard) = self.judge.write(&destination, false)? {
                    self.check_in_place(&source, &destination.path, &guard)?;
                }
            }
            judged.push((source, destination));
        }
        Ok(judged)
    }

    /// Judges giving another name to what is no folder. Its contents go with it.
    fn judge_departure(&mut self, call: &Call, source: &Target) -> Outcome<()> {
        match self.judge.write(source, false)? {
            Some(Guard { check: Check::History, refusal }) => Err(refusal.into()),
            Some(_) => {
                self.judge_removal(call, source).and_then(|()| self.judge.content(source, None))
            }
            None => self.judge.content(source, None),
        }
    }
}
