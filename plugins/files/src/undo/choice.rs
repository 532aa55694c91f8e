//! Which changes a call of `undo` means.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use toolcell_sdk::history::{Entry, Standing};
use toolcell_sdk::prelude::*;

use super::{Operation, Undo};
use crate::paths::shown;

/// How many changes `list` shows unless it is asked for more.
const LISTED: usize = 50;

pub struct Choice {
    /// In the order in which the operation takes them.
    pub chosen: Vec<Entry>,
    /// How many it could have taken.
    pub available: usize,
    /// Whether more steps were asked for than that.
    pub is_short: bool,
}

/// How far a call goes.
enum Reach {
    Steps(usize),
    To(u64),
    Only(u64),
    /// Back to this time, in milliseconds since 1970.
    Since(u64),
}

impl Undo {
    /// The changes to act on. Only `list` may have none.
    pub(super) fn choose(&self, entries: &[Entry]) -> Result<Choice> {
        let (reach, verb) = (self.reach()?, self.operation.verb());
        let named = if let Reach::To(id) | Reach::Only(id) = reach { Some(id) } else { None };
        let (mut chosen, others): (Vec<Entry>, Vec<Entry>) =
            (self.candidates(entries, named)?.into_iter())
                .partition(|entry| self.is_meant(entry) || self.id() == Some(entry.change.id));
        let available = chosen.len();
        let position = |entries: &[Entry], id| entries.iter().position(|it| it.change.id == id);
        match reach {
            Reach::Steps(steps) => chosen.truncate(steps),
            Reach::Since(time_ms) => {
                // A damaged record has no time, so it counts if a change before it does or none is known.
                let is_older = |it: &Entry| !it.is_damaged && it.change.time_ms < time_ms;
                chosen.retain(|entry| !is_older(entry));
                let known = entries.iter().rfind(|entry| is_older(entry)).map(|it| it.change.id);
                chosen.retain(|entry| !entry.is_damaged || Some(entry.change.id) > known);
            }
            Reach::To(id) | Reach::Only(id) => match position(&chosen, id) {
                Some(index) if self.id().is_some() => chosen = vec![chosen.swap_remove(index)],
                Some(index) => chosen.truncate(index + 1),
                None if position(&others, id).is_some() => {
                    bail!("change {id} is another client's: {}", how_to_reach(&others, verb))
                }
                None => bail!("there is no change {id} to {verb}: operation=list shows the ids"),
            },
        }
        if chosen.is_empty() && self.operation != Operation::List {
            let scope = self.scope();
            match given(&self.client) {
                _ if others.is_empty() => bail!("there is no change to {verb}{scope}"),
                None => bail!(
                    "there is no change to {verb}{scope} that is yours: {}",
                    how_to_reach(&others, verb)
                ),
                Some(_) => {
                    bail!("there is no change to {verb}{scope}: {}", how_to_reach(&others, verb))
                }
            }
        }
        let is_short = matches!(reach, Reach::Steps(steps) if steps > available);
        Ok(Choice { available: if self.id().is_some() { 1 } else { available }, chosen, is_short })
    }

    /// Whether the call picks changes by more than their count.
    pub(super) fn names_changes(&self) -> bool {
        self.id().is_some() || self.to().is_some() || !self.scope().is_empty()
    }

    /// The words that follow "no change" if the call has narrowed them.
    pub(super) fn scope(&self) -> &'static str {
        let filters = [&self.since, &self.tool, &self.path, &self.client];
        if filters.iter().any(|it| given(it).is_some()) { " that fits these arguments" } else { "" }
    }

    fn to(&self) -> Option<u64> {
        self.to.filter(|id| *id != 0)
    }

    fn id(&self) -> Option<u64> {
        self.id.filter(|id| *id != 0)
    }

    fn reach(&self) -> Result<Reach> {
        // Models send a default along with the argument that they mean.
        match (self.steps.filter(|steps| *steps != 1), self.to(), self.id(), given(&self.since)) {
            (None, None, None, None) if self.operation == Operation::List => {
                Ok(Reach::Steps(LISTED))
            }
            (Some(0), ..) => bail!("`steps` must be at least 1"),
            (steps, None, None, None) => Ok(Reach::Steps(steps.unwrap_or(1))),
            (None, Some(id), None, None) => Ok(Reach::To(id)),
            (None, None, Some(id), None) => Ok(Reach::Only(id)),
            (None, None, None, Some(since)) => {
                Ok(Reach::Since(context::now_ms().saturating_sub(milliseconds(since)?)))
            }
            _ => bail!("`steps`, `to`, `id` and `since` exclude each other: give one at most"),
        }
    }

    /// Whether a change is by the client that the call means.
    fn is_meant(&self, entry: &Entry) -> bool {
        match given(&self.client) {
            None => entry.is_own || self.operation == Operation::List,
            Some(_) if entry.is_damaged => true,
            Some(name) => {
                let is_named = |client: &String| {
                    [Some(&**client), client.strip_prefix("token:")].contains(&Some(name))
                };
                entry.client.as_ref().is_some_and(is_named)
                    || matches!(name, "all" | "any" | "*")
                    || entry.is_own && name == "me"
            }
        }
    }

    /// Every client's changes that the operation could take, in the order in which it takes them.
    /// One that would be passed over counts if the call has `named` it.
    fn candidates(&self, entries: &[Entry], named: Option<u64>) -> Result<Vec<Entry>> {
        let mut entries = entries.to_vec();
        if let Some(tool) = given(&self.tool) {
            entries.retain(|entry| entry.is_damaged || entry.change.tool == tool);
        }
        if let Some(path) = given(&self.path) {
            // A change to a link is recorded under its name, and one through it under its target's.
            let places = [Some(shown(path)?), fs::resolve(path).ok()];
            let is_there =
                |path: &String| places.iter().flatten().any(|it| fs::below(it, path).is_some());
            entries.retain(|entry| entry.is_damaged || entry.change.paths.iter().any(is_there));
        }
        entries.reverse();
        entries.retain(|entry| {
            let is_named = named == Some(entry.change.id);
            match (self.operation, entry.standing) {
                (Operation::List, _) => true,
                // Force goes further back. To take back the last use of force would go round in a circle.
                (Operation::Undo, Standing::Done) => {
                    is_named || !self.force || entry.forced.is_none()
                }
                (Operation::Undo, Standing::Skipped) | (Operation::Skip, Standing::Redoable) => {
                    is_named
                }
                (Operation::Skip, Standing::Done) | (Operation::Redo, Standing::Redoable) => true,
                _ => false,
            }
        });
        if self.operation == Operation::Redo {
            entries.sort_by_key(|entry| (Reverse(entry.change.undone), entry.change.id));
        }
        Ok(entries)
    }
}

fn how_to_reach(others: &[Entry], verb: &str) -> String {
    let clients: BTreeSet<&str> =
        others.iter().filter_map(|entry| entry.client.as_deref()).collect();
    let clients = Vec::from_iter(clients.into_iter().take(10)).join(", ");
    format!("to {verb} the work of {clients}, set `client` to that name or to `all`")
}

fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.is_empty())
}

fn milliseconds(duration: &str) -> Result<u64> {
    // In upper case, `M` would be months.
    match humantime::parse_duration(duration.to_lowercase().trim().trim_end_matches(" ago")) {
        Ok(parsed) => Ok(parsed.as_millis().try_into().unwrap_or(u64::MAX)),
        Err(_) => bail!("`since` must be a duration such as 90s, 10m or 1h30m, not `{duration}`"),
    }
}
