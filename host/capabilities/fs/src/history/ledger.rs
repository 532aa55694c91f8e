//! The standing of every change, worked out from the history's records.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use toolcell_policy::Access;

use super::Direction;
use crate::client::{Author, is_held};
use crate::record::{Marks, Record, Step, StoredRecord};
use crate::{ChangeStore, Error, Result, Transaction};

/// One committed call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Change {
    /// Rises with time, within a workspace and session.
    pub id: u64,
    /// Milliseconds since 1970.
    pub time_ms: u64,
    /// The tool that made it.
    pub tool: String,
    /// The client that made it, if its record says.
    pub client: Option<String>,
    /// Whether it is the caller's to undo or, if it is undone, to redo.
    pub is_own: bool,
    /// Whether it is in effect.
    pub standing: Standing,
    /// If it is undone: the id of the commit that undid it.
    pub undone: Option<u64>,
    /// If it is an undo or a redo that replaced later work: which.
    pub forced: Option<Direction>,
    /// Why its record cannot be read, if it cannot.
    pub damage: Option<String>,
    /// The paths that it touched, as far as the caller may read them.
    pub paths: Vec<String>,
}

/// Whether a change is in effect.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    /// It is.
    #[default]
    Done,
    /// It is, and an undo passes over it.
    Skipped,
    /// It is undone, and can be redone.
    Redoable,
    /// It is undone for good, because a newer change has been made.
    Undone,
}

/// The history as one client sees it.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub changes: BTreeMap<u64, Change>,
    newest_id: u64,
    /// What each forced change did to others.
    forced: HashMap<u64, Marks>,
    /// The changes that can be redone, each with the client that undid it.
    redoable: HashMap<u64, Option<String>>,
}

impl Ledger {
    pub fn find(&self, id: u64) -> Result<&Change> {
        self.changes
            .get(&id)
            .ok_or_else(|| Error::Invalid(format!("the history has no change {id}")))
    }

    /// Whether nothing has been committed since this was read.
    pub fn is_current(&self, store: &ChangeStore) -> bool {
        !store.record_path(self.newest_id + 1).exists()
    }

    /// Takes in what the commit `by` did to earlier changes.
    fn mark(&mut self, by: &Change, marks: &Marks) {
        for &id in &marks.undoes {
            self.set(id, Standing::Redoable, by);
            // Taking back a forced undo brings back the later work, which would block the next undo again.
            let inner = self.forced.get(&id).cloned().unwrap_or_default();
            inner.undoes.iter().for_each(|&id| self.set(id, Standing::Skipped, by));
            inner.redoes.iter().for_each(|&id| self.set(id, Standing::Undone, by));
        }
        for &id in &marks.redoes {
            self.set(id, Standing::Done, by);
            let inner = self.forced.get(&id).cloned().unwrap_or_default();
            inner.undoes.iter().for_each(|&id| self.set(id, Standing::Undone, by));
            inner.redoes.iter().for_each(|&id| self.set(id, Standing::Done, by));
        }
        for &id in &marks.skips {
            let is_undone = self.changes.get(&id).is_some_and(|change| change.undone.is_some());
            self.set(id, if is_undone { Standing::Undone } else { Standing::Skipped }, by);
        }
    }

    /// Whoever last undid or redid a change is the one to go on with it.
    fn set(&mut self, id: u64, standing: Standing, by: &Change) {
        let Some(change) = self.changes.get_mut(&id) else { return };
        let is_undone = matches!(standing, Standing::Redoable | Standing::Undone);
        (change.standing, change.undone, change.is_own) =
            (standing, is_undone.then_some(by.id), by.is_own);
        match standing {
            Standing::Redoable => self.redoable.insert(id, by.client.clone()),
            _ => self.redoable.remove(&id),
        };
    }

    /// A new change ends the redo history of its client, unless it was made in the background.
    fn add(&mut self, new: Change) {
        self.redoable.retain(|id, undoer| {
            let Some(change) = self.changes.get_mut(id) else { return false };
            let is_same_client = *undoer == new.client || change.is_own && new.is_own;
            if is_same_client && new.standing == Standing::Done {
                change.standing = Standing::Undone;
            }
            change.standing == Standing::Redoable
        });
        self.changes.insert(new.id, new);
    }
}

impl Transaction {
    pub(super) fn ledger(&self) -> Result<&Ledger> {
        if let Some(ledger) = self.ledger.get() {
            return Ok(ledger);
        }
        let (mut ledger, mut running) = (Ledger::default(), HashMap::new());
        for id in self.store.ids() {
            self.interrupt.check()?;
            ledger.newest_id = id;
            let record = match StoredRecord::open(&self.store.record_path(id)) {
                Ok(stored) => stored.record,
                // It has been pruned just now.
                Err(Error::NotFound(_)) => continue,
                Err(Error::Unreadable(damage)) => {
                    let damage = Some(damage);
                    ledger
                        .changes
                        .insert(id, Change { id, is_own: true, damage, ..Change::default() });
                    continue;
                }
                Err(other) => return Err(other),
            };
            let is_running = |Author { instance, .. }: &Author| {
                let ask = || is_held(&self.store.clients_directory().join(instance));
                *running.entry(instance.clone()).or_insert_with(ask)
            };
            let is_own = self.client.owns(record.author.as_ref(), record.time_ms, is_running);
            let change = self.change(id, &record, is_own);
            ledger.mark(&change, &record.marks);
            if record.marks.make_a_change() && !record.steps.is_empty() {
                ledger.add(change);
            }
            if record.marks.forced {
                ledger.forced.insert(id, record.marks);
            }
        }
        Ok(self.ledger.get_or_init(|| ledger))
    }

    fn change(&self, id: u64, record: &Record, is_own: bool) -> Change {
        let Record { time_ms, tool, author, steps, marks, .. } = record;
        let steps = steps.iter().filter(|_| marks.make_a_change());
        let mut paths: Vec<&Path> = steps.flat_map(Step::paths).collect();
        paths.retain(|path| self.rules.judge(Access::Read, path, false).is_ok());
        paths.sort_unstable();
        paths.dedup();
        let direction = if marks.undoes.is_empty() { Direction::Redo } else { Direction::Undo };
        Change {
            id,
            time_ms: *time_ms,
            tool: tool.clone(),
            client: author.as_ref().map(|author| author.name.clone()),
            is_own,
            standing: if record.background { Standing::Skipped } else { Standing::Done },
            forced: marks.forced.then_some(direction),
            paths: paths.into_iter().map(|path| self.show(path)).collect(),
            ..Change::default()
        }
    }
}
