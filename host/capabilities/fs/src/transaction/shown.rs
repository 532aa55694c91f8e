//! Which version of each file a client knows, so that it does not replace a later one unseen.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Transaction;
use crate::commit::Planned;
use crate::disk::Status;
use crate::gate::LastLink;
use crate::record::State;
use crate::{Error, OpenFile, Result, lock};

/// A larger file is known by its status, because a tool may show a part without reading it all.
const MAX_HASHED_BYTES: u64 = 1 << 20;
/// Past this many files, a client forgets the half that it saw longest ago.
const MAX_VIEWS: usize = 32_768;

#[derive(Debug, Clone)]
enum View {
    Digest(String),
    Status(Status),
}

impl View {
    fn of(state: &State) -> Option<Self> {
        let State::File { sha256, .. } = state else { return None };
        Some(Self::Digest(sha256.clone()))
    }

    /// Whether this is the version that a step replaces or moves.
    fn is_before(&self, Planned { step, found, .. }: &Planned) -> bool {
        match (self, if step.moved_from.is_some() { &step.after } else { &step.before }) {
            (Self::Digest(digest), State::File { sha256, .. }) => digest == sha256,
            (Self::Status(status), _) => found.is_some_and(|found| found.status == *status),
            _ => false,
        }
    }
}

/// What one client knows. Each view has the count of those before it.
#[derive(Debug, Default)]
pub(crate) struct Views {
    by_path: HashMap<PathBuf, (usize, View)>,
    count: usize,
}

impl Views {
    fn get(&self, path: &Path) -> Option<&View> {
        self.by_path.get(path).map(|(_, view)| view)
    }

    fn set(&mut self, path: PathBuf, view: View) {
        self.count += 1;
        self.by_path.insert(path, (self.count, view));
        if self.by_path.len() > MAX_VIEWS {
            let oldest = self.count - MAX_VIEWS / 2;
            self.by_path.retain(|_, (count, _)| *count > oldest);
        }
    }
}

/// What one call adds to that, if it succeeds.
#[derive(Debug, Default)]
pub(super) struct Shown {
    views: HashMap<PathBuf, View>,
    /// Files that the call replaces with contents that do not come from them.
    replaced: HashSet<PathBuf>,
}

impl Transaction {
    /// Notes that the client is being shown this file, or a part of it.
    pub fn mark_shown(&self, file: &OpenFile) {
        let Some((path, status)) = file.source.as_deref() else { return };
        let digest = (file.size() <= MAX_HASHED_BYTES).then(|| file.digest().ok()).flatten();
        let views = &mut lock(&self.shown).views;
        if views.len() < MAX_VIEWS {
            views.insert(path.clone(), digest.map_or(View::Status(*status), View::Digest));
        }
    }

    /// Has the commit refused if the client knows an earlier version of this file than the one that
    /// the call replaces.
    pub fn require_current(&self, path: &str) -> Result<()> {
        let staged = self.staged();
        let path = self.admit_write(&staged, &self.parse(path)?, LastLink::Follow)?;
        if staged.node(&path).is_some() {
            lock(&self.shown).replaced.insert(path.to_path_buf());
        }
        Ok(())
    }

    /// Passes what the call has shown on to its client. The call has succeeded.
    pub fn adopt_views(&self) {
        let shown = std::mem::take(&mut lock(&self.shown).views);
        if !shown.is_empty() {
            let mut views = lock(&self.client.views);
            shown.into_iter().for_each(|(path, view)| views.set(path, view));
        }
    }

    pub(crate) fn check_current(&self, plan: &[Planned]) -> Result<()> {
        let (shown, views) = (lock(&self.shown), lock(&self.client.views));
        let is_stale = |planned: &&Planned| {
            let path = &planned.step.path;
            shown.replaced.contains(path)
                && planned.step.destroys().is_some()
                && (shown.views.get(path).or(views.get(path)))
                    .is_some_and(|view| !view.is_before(planned))
        };
        plan.iter().find(is_stale).map_or(Ok(()), |planned| {
            Err(Error::Invalid(format!(
                "{} has changed since you last read or wrote it, so nothing was written: read it \
                 again, and keep what is new in it",
                self.show(&planned.step.path)
            )))
        })
    }

    /// A client that knew a file before its own change knows it afterwards. One that did not, such as
    /// when it edits a file that someone has saved meanwhile, still does not.
    pub(crate) fn carry_views(&self, plan: &[Planned]) {
        let (mut shown, mut views) = (lock(&self.shown), lock(&self.client.views));
        // A file that has its new contents already has no step, and is no news either.
        shown.replaced.iter().for_each(|path| _ = views.by_path.remove(path));
        for planned @ Planned { step, .. } in plan {
            let source = step.moved_from.as_ref().map_or(&step.path, |origin| &origin.path);
            let old = shown.views.remove(source).or_else(|| views.get(source).cloned());
            let is_known = shown.replaced.contains(&step.path)
                || old.as_ref().is_some_and(|view| view.is_before(planned));
            if step.moved_from.is_some() || step.after == State::Absent {
                views.by_path.remove(source);
            }
            match View::of(&step.after) {
                Some(new) if is_known => views.set(step.path.clone(), new),
                Some(_) => old.into_iter().for_each(|old| views.set(step.path.clone(), old)),
                None => {}
            }
        }
    }
}
