//! Listing, undoing and redoing committed changes.

mod ledger;
pub(crate) mod merge;
mod preserve;
mod replay;

pub(crate) use ledger::Ledger;
pub use ledger::{Change, Standing};
pub(crate) use merge::{MAX_MERGED_BYTES, is_mergeable};
pub(crate) use preserve::Preserved;
use replay::Replay;

use crate::record::{Marks, StoredRecord};
use crate::transaction::Staged;
use crate::{Error, Result, Transaction};

/// Which way to go through a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// To the state before it.
    Undo,
    /// To the state after it.
    Redo,
}

/// What came of undoing or redoing one change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Replayed {
    /// It is staged.
    Staged {
        /// Files whose later changes were kept.
        merged: Vec<String>,
        /// Paths whose later changes were replaced by force.
        replaced: Vec<String>,
    },
    /// Later work is in the way, as this sentence says, and only force gets past it.
    Blocked(String),
}

impl Transaction {
    /// The history, oldest first. A change of which the grant can see no path is left out.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let is_visible = |change: &&Change| !change.paths.is_empty() || change.damage.is_some();
        Ok(self.ledger()?.changes.values().filter(is_visible).cloned().collect())
    }

    /// The name under which the history lists this call's client.
    pub fn client_name(&self) -> String {
        self.client.name()
    }

    /// Whether the call has looked at the history. What it saw there agrees with the files only if no
    /// commit was under way.
    pub fn has_read_history(&self) -> bool {
        self.ledger.get().is_some()
    }

    /// Stages the state from before a change, or stages an undone change again.
    pub fn replay(&self, id: u64, direction: Direction, force: bool) -> Result<Replayed> {
        let (ledger, mut current) = (self.ledger()?, self.staged());
        let change = ledger.find(id)?;
        check_only_replays(&current)?;
        check_order(ledger, change, direction, &current.marks)?;
        let stored = StoredRecord::open(&self.store.record_path(id))?;
        if let Some(command) = &stored.record.reversed_by
            && direction == Direction::Undo
            && !force
        {
            return Ok(Replayed::Blocked(format!(
                "git's HEAD moved during change {id}, so putting back only its files would leave them \
                 at odds with git; {}",
                crate::recorder::way_back(command)
            )));
        }
        let mut replay = Replay::new(self, current.clone(), &stored, id, direction, force);
        if let Some(blocked) = replay.run()? {
            return Ok(Replayed::Blocked(blocked));
        }
        let Replay { mut staged, merged, replaced, .. } = replay;
        let Marks { undoes, redoes, forced, .. } = &mut staged.marks;
        let (marks, opposite) =
            if direction == Direction::Undo { (undoes, redoes) } else { (redoes, undoes) };
        opposite.retain(|&other| other != id);
        marks.push(id);
        *forced |= !replaced.is_empty();
        *current = staged;
        Ok(Replayed::Staged { merged, replaced })
    }

    /// Leaves a change as it is now, and has later undos and redos pass over it.
    pub fn skip(&self, id: u64) -> Result<()> {
        let (change, mut staged) = (self.ledger()?.find(id)?, self.staged());
        check_only_replays(&staged)?;
        if !self.rules.grant().writes_files() || change.paths.is_empty() && change.damage.is_none()
        {
            return Err(Error::Invalid(format!("only a tool that may write can skip change {id}")));
        }
        if !staged.marks.skips.contains(&id) {
            staged.marks.skips.push(id);
        }
        Ok(())
    }
}

fn check_only_replays(staged: &Staged) -> Result<()> {
    if !staged.nodes.is_empty() && !staged.replays_history() {
        return Err(Error::Invalid("a call that has written cannot undo or redo".to_owned()));
    }
    Ok(())
}

/// Refuses to go through a change that is not in the state for it, or that lies behind a damaged one.
fn check_order(
    ledger: &Ledger,
    change: &Change,
    direction: Direction,
    staged: &Marks,
) -> Result<()> {
    let id = change.id;
    let is_open =
        |other: &&Change| other.standing == Standing::Done && !staged.skips.contains(&other.id);
    let later = ledger.changes.range(change.undone.unwrap_or(id)..).map(|(_, other)| other);
    let mut unknown = later.rev().filter(is_open).chain([change]);
    if let Some((id, damage)) = unknown.find_map(|it| Some((it.id, it.damage.as_ref()?))) {
        return Err(Error::Unreadable(format!("change {id} cannot be undone: {damage}")));
    }
    let is_undone =
        staged.undoes.contains(&id) || change.undone.is_some() && !staged.redoes.contains(&id);
    let fault = match direction {
        Direction::Undo if is_undone => "is undone already",
        Direction::Redo if !is_undone => "is not undone",
        Direction::Redo if change.standing == Standing::Undone && !staged.undoes.contains(&id) => {
            "cannot be redone: a newer change has been made since it was undone"
        }
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!("change {id} {fault}")))
}
