//! Going back to forks, and the expressions that give one value each time.

use super::Machine;
use super::state::{Fork, Frame, Frames, Item, Task, Trail, Update};
use crate::jq::{Outcome, Stop, paths};
use crate::value::Value;

impl Machine {
    /// Goes on from a fork, after all that followed it has run out.
    pub(super) fn resume(&mut self, fork: Fork) -> Outcome<Task> {
        Ok(match fork {
            Fork::Resume(task) => task,
            Fork::Each { container, position, frames } => self.each(container, position, frames),
            Fork::Count { next, to, by, trail, frames } => {
                self.count_from(next.into(), to, by, trail, frames)
            }
            Fork::Collected(items, trail, frames) => {
                Task::Give(Item { value: items.into(), trail }, frames)
            }
            Fork::State(value, Some((trail, frames))) => Task::Give(Item { value, trail }, frames),
            Fork::Update(mut update) => {
                let path = update.paths.pop();
                update.deleted.extend(path);
                return self.update(update);
            }
            Fork::Spent | Fork::Attempt(_) | Fork::Catch(..) | Fork::Left(_) | Fork::State(..) => {
                Task::Backtrack
            }
        })
    }

    /// Goes back to whatever handles an error.
    pub(super) fn catch(&mut self, stop: Stop) -> Outcome<Task> {
        let Stop::Thrown(value) = stop else { return Err(stop) };
        while let Some(fork) = self.forks.pop() {
            match fork {
                Fork::Catch(handler, trail, scope, frames) => {
                    return Ok(Task::Run(handler, Item { value, trail }, scope, frames));
                }
                Fork::Attempt(task) => return Ok(task),
                Fork::Left(at) => self.forks.truncate(at),
                _ => {}
            }
        }
        Err(Stop::Thrown(value))
    }

    pub(super) fn state(&mut self, at: usize) -> &mut Value {
        match &mut self.forks[at] {
            Fork::State(value, _) => value,
            _ => unreachable!("a fork outlives the binding that names it"),
        }
    }

    /// Gives the value at a position of an array or object, and forks for those after it.
    pub(super) fn each(&mut self, container: Item, position: usize, frames: Frames) -> Task {
        let (found, length) = match &container.value {
            Value::Array(items) => (items.get(position).map(|it| (None, it)), items.len()),
            Value::Object(members) => {
                (members.get_index(position).map(|(key, it)| (Some(key), it)), members.len())
            }
            _ => (None, 0),
        };
        let Some((key, value)) = found else { return Task::Backtrack };
        let key = || key.cloned().map_or(position.into(), Value::String);
        let item = Item::below(container.trail.clone(), key, value.clone());
        if position + 1 < length {
            self.fork(Fork::Each { container, position: position + 1, frames: frames.clone() });
        }
        Task::Give(item, frames)
    }

    pub(super) fn count(&mut self, input: Item, frames: Frames) -> Outcome<Task> {
        match input.value.as_array() {
            Some([from @ Value::Number(_), Value::Number(to), Value::Number(by)]) => {
                Ok(self.count_from(from.clone(), to.as_f64(), by.as_f64(), input.trail, frames))
            }
            _ => Err(Stop::new("Range bounds must be numeric")),
        }
    }

    fn count_from(&mut self, value: Value, to: f64, by: f64, trail: Trail, frames: Frames) -> Task {
        let is_before_end = |at: &f64| (by > 0.0 && *at < to) || (by < 0.0 && *at > to);
        let Some(at) = value.as_f64().filter(is_before_end) else { return Task::Backtrack };
        self.fork(Fork::Count {
            next: at + by,
            to,
            by,
            trail: trail.clone(),
            frames: frames.clone(),
        });
        Task::Give(Item { value, trail }, frames)
    }

    /// Starts on the next path of an `|=`. Deletions come last, so that no index shifts before then.
    pub(super) fn update(&mut self, mut update: Box<Update>) -> Outcome<Task> {
        let Some(path) = update.paths.last() else {
            paths::delete(&mut update.root.value, &update.deleted)?;
            return Ok(Task::Give(update.root, update.frames));
        };
        let old = paths::keys(path)?
            .iter()
            .try_fold(update.root.value.clone(), |value, key| paths::get(&value, key))?;
        let (code, scope) = (update.update, update.scope.clone());
        let frames = Frames::new().push(Frame::Update(self.fork(Fork::Update(update))));
        Ok(Task::Run(code, Item::untracked(old), scope, frames))
    }
}
