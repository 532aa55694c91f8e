//! What a command has changed, in a few words.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::names;
use crate::record::{Record, State};

/// How many paths each clause names.
const MAX_NAMED: usize = 5;
const MAX_NAME_CHARS: usize = 120;

/// Why a path's change is not in the history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    TooLarge,
    Unreadable,
    Guarded,
    FromOutside,
    SavedByOthers,
}

/// What came of a recording.
#[derive(Debug, Default)]
pub struct Summary {
    /// Every path that changed, as results show them.
    pub changed: Vec<String>,
    pub(super) clauses: Vec<String>,
    pub(super) reversed_by: Option<String>,
    pub(super) left_out: BTreeMap<Reason, Vec<String>>,
    /// Why nothing could be recorded.
    pub(super) fault: Option<String>,
}

fn shown(workspace: &Path, path: &Path) -> String {
    let inside = names::spell(path.strip_prefix(workspace).unwrap_or(path));
    if inside.is_empty() { ".".to_owned() } else { inside.into_owned() }
}

fn listed(names: &[String]) -> String {
    let short = |name: &String| -> String {
        let plain = name.chars().map(|letter| if letter.is_control() { '?' } else { letter });
        plain.take(MAX_NAME_CHARS).collect()
    };
    let named = names.iter().take(MAX_NAMED).map(short).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// How to take back a change during which HEAD moved, given the git command that moves it back.
pub(crate) fn way_back(command: &str) -> String {
    match command.starts_with("git switch") {
        true => format!("`{command}` reverses it, not `undo`"),
        false => format!("`{command}` and then `undo` with `force` reverse it"),
    }
}

impl Summary {
    pub(super) fn leave_out(&mut self, workspace: &Path, path: &Path, reason: Reason) {
        let name = shown(workspace, path);
        self.changed.extend((reason != Reason::SavedByOthers).then(|| name.clone()));
        let names = self.left_out.entry(reason).or_default();
        names.insert(names.partition_point(|other| *other < name), name);
    }

    pub(super) fn describe(&mut self, workspace: &Path, record: &Record) {
        let (mut files, mut folders) = (BTreeMap::new(), BTreeMap::new());
        for step in &record.steps {
            self.changed.extend(step.paths().map(|path| shown(workspace, path)));
            let name = shown(workspace, &step.path);
            let (verb, name) = match (&step.moved_from, &step.before, &step.after) {
                (Some(from), ..) => {
                    ("moved", format!("{} to {name}", shown(workspace, &from.path)))
                }
                (None, State::Absent, _) => ("created", name),
                (None, _, State::Absent) => ("deleted", name),
                _ => ("changed", name),
            };
            match [&step.before, &step.after].iter().any(|it| matches!(it, State::Directory { .. }))
            {
                true => folders.insert(&*step.path, (verb, name + "/")),
                // A path that was deleted and made again has changed.
                false if files.contains_key(&*step.path) => {
                    files.insert(&*step.path, ("changed", name))
                }
                false => files.insert(&*step.path, (verb, name)),
            };
        }
        // A folder is named only if nothing that is named lies in it.
        let paths = record.steps.iter().flat_map(|step| step.paths());
        let parents: BTreeSet<&Path> = paths.flat_map(|path| path.ancestors().skip(1)).collect();
        folders.retain(|folder, (verb, _)| *verb == "changed" || !parents.contains(folder));
        for verb in ["changed", "created", "moved", "deleted"] {
            let all = files.values().chain(folders.values());
            let names: Vec<String> = all.filter(|it| it.0 == verb).map(|it| it.1.clone()).collect();
            self.clauses.extend((!names.is_empty()).then(|| format!("{verb} {}", listed(&names))));
        }
        self.changed.sort_unstable();
        self.changed.dedup();
        self.reversed_by.clone_from(&record.reversed_by);
    }

    /// The sentences for the command's answer; none if it changed nothing.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.clauses.is_empty() {
            let way_back = match &self.reversed_by {
                Some(command) => format!("HEAD moved too. {}", way_back(command)),
                None => "`undo` takes that back".to_owned(),
            };
            notes.push(format!("Files: {}. {way_back}", self.clauses.join("; ")));
        }
        for (reason, names) in &self.left_out {
            let reason = match reason {
                Reason::TooLarge => "too large to keep (a command keeps half of history.max_mb)",
                Reason::Unreadable => "could not be read",
                Reason::Guarded => "denied or protected",
                Reason::FromOutside => "moved in from outside the workspace",
                Reason::SavedByOthers => "saved by someone else meanwhile",
            };
            notes.push(format!("`undo` leaves out {}: {reason}", listed(names)));
        }
        let fault = |fault| format!("Its changes cannot be undone, for want of a journal: {fault}");
        notes.extend(self.fault.as_ref().map(fault));
        notes
    }
}
