//! Running a filter.
//!
//! An expression gives any number of values. The machine follows the first as far as it goes, and
//! leaves a fork from which to get the others. What waits for a value is a list of frames. Both are on
//! the heap, so a filter's recursion does not use the stack.

mod forks;
mod state;

use std::mem::take;

use toolcell_sdk::Error;

use super::expr::{Code, Expr, Native, Program};
use super::list::List;
use super::{Outcome, Stop, abridged, described, paths};
use crate::value::{MAX_DEPTH, Value};
use state::{Binding, Fork, Frame, Frames, Item, Scope, Task, Trail, Update};

/// How many calls may be inside one another. Each turn of `until`, `while` or `repeat` is one.
const MAX_CALLS: u32 = 1_000_000;

pub struct Machine {
    program: Program,
    documents: std::vec::IntoIter<Value>,
    forks: Vec<Fork>,
    labels: usize,
}

impl Iterator for Machine {
    type Item = Outcome;

    fn next(&mut self) -> Option<Outcome> {
        let mut task = Task::Backtrack;
        loop {
            let outcome = match task {
                Task::Run(code, input, scope, frames) => self.run(code, input, scope, frames),
                Task::Give(item, _) if item.value.depth() > MAX_DEPTH => Err(Stop::too_deep()),
                Task::Give(item, frames) => match frames.pop() {
                    Some((frame, frames)) => self.give(item, frame, frames),
                    None => return Some(Ok(item.value)),
                },
                Task::Backtrack => match self.forks.pop() {
                    Some(fork) => self.resume(fork),
                    None => {
                        let input = Item::untracked(self.documents.next()?);
                        let scope = Scope { bindings: List::new(), calls: 0 };
                        Ok(Task::Run(self.program.main, input, scope, Frames::new()))
                    }
                },
            };
            task = match outcome.or_else(|stop| self.catch(stop)) {
                Ok(task) => task,
                Err(stop) => return Some(Err(stop)),
            };
        }
    }
}

impl Machine {
    pub fn new(program: Program, documents: Vec<Value>) -> Self {
        Self { program, documents: documents.into_iter(), forks: Vec::new(), labels: 0 }
    }

    /// Adds a fork, and gives its position.
    fn fork(&mut self, fork: Fork) -> usize {
        self.forks.push(fork);
        self.forks.len() - 1
    }

    /// Starts on an expression.
    fn run(&mut self, code: Code, input: Item, scope: Scope, frames: Frames) -> Outcome<Task> {
        // An operand runs on a copy of the input, and adds nothing to the path.
        let operand = |code, frame: &dyn Fn(Item, Scope) -> Frame, input: Item, scope: Scope| {
            let copy = Item::untracked(input.value.clone());
            (code, copy, scope.clone(), frame(input, scope))
        };
        let give = |value, trail, frames| Ok(Task::Give(Item { value, trail }, frames));
        let (code, input, scope, frame) = match *code {
            Expr::Identity => return Ok(Task::Give(input, frames)),
            Expr::Empty => return Ok(Task::Backtrack),
            Expr::Literal(ref value) => return give(value.clone(), input.trail, frames),
            Expr::Pipe(left, right) => (left, input, scope.clone(), Frame::Pipe(right, scope)),
            Expr::Comma(first, second) | Expr::Attempt(first, second) => {
                let later = Task::Run(second, input.clone(), scope.clone(), frames.clone());
                let is_comma = matches!(code, Expr::Comma(..));
                self.fork(if is_comma { Fork::Resume(later) } else { Fork::Attempt(later) });
                return Ok(Task::Run(first, input, scope, frames));
            }
            Expr::Otherwise(first, second) => {
                let later = Task::Run(second, input.clone(), scope.clone(), frames.clone());
                (first, input, scope, Frame::Otherwise(self.fork(Fork::Resume(later))))
            }
            Expr::If(condition, then, otherwise) => {
                operand(condition, &|it, scope| Frame::If(then, otherwise, it, scope), input, scope)
            }
            Expr::Try(body, handler) => {
                let catch =
                    Fork::Catch(handler, input.trail.clone(), scope.clone(), frames.clone());
                (body, input, scope, Frame::Try(self.fork(catch)))
            }
            Expr::Index { target, key: Expr::Literal(key), is_optional } => {
                (target, input, scope, Frame::Index { key: key.clone(), is_optional })
            }
            Expr::Index { target, key, is_optional } => {
                let frame = |input, scope| Frame::Key { target, is_optional, input, scope };
                operand(key, &frame, input, scope)
            }
            Expr::Each { target, is_optional } => {
                (target, input, scope, Frame::Each { is_optional })
            }
            Expr::Collect(items) => {
                let at = self.fork(Fork::Collected(Vec::new(), input.trail, frames));
                let frames = Frames::new().push(Frame::Collect(at));
                return Ok(Task::Run(items, Item::untracked(input.value), scope, frames));
            }
            Expr::Native(function, ref arguments) => {
                let values = Vec::with_capacity(arguments.len());
                return call(function, arguments, values, input, scope, frames);
            }
            Expr::Bind { source, body, follows_path } => {
                let frame = |input, scope| Frame::Bind { body, follows_path, input, scope };
                match follows_path {
                    true => (source, input.clone(), scope.clone(), frame(input, scope)),
                    false => operand(source, &frame, input, scope),
                }
            }
            Expr::Variable(distance) | Expr::Argument(distance) => {
                return match scope.bindings.skip(distance).first() {
                    Some(Binding::Value(value)) => give(value.clone(), input.trail, frames),
                    Some(Binding::Argument(code, bindings)) => {
                        let scope = Scope { bindings: bindings.clone(), calls: scope.calls };
                        Ok(Task::Run(code, input, scope, frames))
                    }
                    _ => unreachable!("the parser counts the bindings"),
                };
            }
            Expr::Call { function, distance, ref arguments } => {
                let scope = enter(&scope, distance, arguments)?;
                return Ok(Task::Run(self.program.functions[function], input, scope, frames));
            }
            Expr::Fold { start, body, is_reduce } => {
                let value = input.value.clone();
                (start, input, scope.clone(), Frame::Fold { body, is_reduce, input: value, scope })
            }
            Expr::Step { state, update, extract } => {
                let Some(&Binding::State(state)) = scope.bindings.skip(state).first() else {
                    unreachable!("the parser counts the bindings")
                };
                let input = Item { value: take(self.state(state)), trail: input.trail };
                (update, input, scope.clone(), Frame::Step { state, extract, scope })
            }
            Expr::Path(body) => {
                let trail = Trail::new().push((Value::Null, input.value.clone()));
                (body, Item { value: input.value, trail }, scope, Frame::Path(input.trail))
            }
            Expr::GetPath(path) => operand(path, &|input, _| Frame::GetPath(input), input, scope),
            Expr::Update { paths, update } => {
                operand(paths, &|input, scope| Frame::Paths { update, input, scope }, input, scope)
            }
            Expr::Count => return self.count(input, frames),
            Expr::NextDocument => {
                return give(self.documents.next().into_iter().collect(), input.trail, frames);
            }
            Expr::NewLabel => {
                self.labels += 1;
                let label = Value::object([("__jq", (self.labels - 1).into())]);
                return give(label, input.trail, frames);
            }
        };
        Ok(Task::Run(code, input, scope, frames.push(frame)))
    }

    /// Hands a value to the frame that waits for it.
    fn give(&mut self, item: Item, frame: Frame, frames: Frames) -> Outcome<Task> {
        Ok(match frame {
            Frame::Pipe(code, scope) => Task::Run(code, item, scope, frames),
            Frame::If(then, otherwise, input, scope) => Task::Run(
                if item.value.is_truthy() { then } else { otherwise },
                input,
                scope,
                frames,
            ),
            Frame::Otherwise(_) if !item.value.is_truthy() => Task::Backtrack,
            // Nothing inside has more to give, so the fork can go, and with it its copy of the input.
            Frame::Otherwise(at) | Frame::Try(at) if at + 1 == self.forks.len() => {
                self.forks.pop();
                Task::Give(item, frames)
            }
            Frame::Otherwise(at) => {
                self.forks[at] = Fork::Spent;
                Task::Give(item, frames)
            }
            Frame::Try(at) => {
                self.fork(Fork::Left(at));
                Task::Give(item, frames)
            }
            Frame::Key { target, is_optional, input, scope } => {
                let frames = frames.push(Frame::Index { key: item.value, is_optional });
                Task::Run(target, input, scope, frames)
            }
            Frame::Index { key, .. } if item.is_astray() => {
                let (key, value) = (abridged(&key), abridged(&item.value));
                return Err(astray(format!("near attempt to access element {key} of {value}")));
            }
            Frame::Index { key, is_optional } => match paths::get(&item.value, &key) {
                Err(_) if is_optional => Task::Backtrack,
                found => Task::Give(Item::below(item.trail, || key, found?), frames),
            },
            Frame::Each { .. } if item.is_astray() => {
                let value = abridged(&item.value);
                return Err(astray(format!("near attempt to iterate through {value}")));
            }
            Frame::Each { is_optional } => match item.value {
                Value::Array(_) | Value::Object(_) => self.each(item, 0, frames),
                _ if is_optional => Task::Backtrack,
                other => {
                    return Err(Stop::new(format!("Cannot iterate over {}", described(&other))));
                }
            },
            Frame::Collect(at) => {
                if let Fork::Collected(items, ..) = &mut self.forks[at] {
                    items.push(item.value);
                }
                Task::Backtrack
            }
            Frame::Native { function, left, mut values, input, scope } => {
                values.push(item.value);
                return call(function, left, values, input, scope, frames);
            }
            Frame::Bind { body, follows_path, mut input, mut scope } => {
                if follows_path {
                    input.trail = item.trail;
                }
                scope.bindings = scope.bindings.push(Binding::Value(item.value));
                Task::Run(body, input, scope, frames)
            }
            Frame::Fold { body, is_reduce, input, mut scope } => {
                let end = is_reduce.then(|| (item.trail.clone(), frames.clone()));
                let at = self.fork(Fork::State(item.value, end));
                scope.bindings = scope.bindings.push(Binding::State(at));
                Task::Run(body, Item { value: input, trail: item.trail }, scope, frames)
            }
            Frame::Step { state, extract, scope } => {
                *self.state(state) = item.value.clone();
                Task::Run(extract, item, scope, frames)
            }
            Frame::Path(_) if item.is_astray() => {
                return Err(astray(format!("with result {}", abridged(&item.value))));
            }
            Frame::Path(trail) => {
                let keys: Vec<_> = item.trail.iter().map(|(key, _)| key.clone()).collect();
                if keys.len() > MAX_DEPTH {
                    return Err(Stop::too_deep());
                }
                Task::Give(Item { value: keys.into_iter().rev().skip(1).collect(), trail }, frames)
            }
            Frame::GetPath(mut input) => {
                let is_astray = input.is_astray();
                for key in paths::keys(&item.value)? {
                    input.value = paths::get(&input.value, key)?;
                    if !is_astray {
                        input = Item::below(input.trail, || key.clone(), input.value);
                    }
                }
                Task::Give(input, frames)
            }
            Frame::Paths { update, input: root, scope } => {
                let paths =
                    item.value.as_array().unwrap_or_default().iter().rev().cloned().collect();
                let deleted = Vec::new();
                return self.update(Box::new(Update {
                    root,
                    paths,
                    deleted,
                    update,
                    scope,
                    frames,
                }));
            }
            Frame::Update(at) => {
                // Only an update's first value counts.
                self.forks.truncate(at + 1);
                let Some(Fork::Update(mut update)) = self.forks.pop() else {
                    unreachable!("a fork outlives the frame that names it")
                };
                let path = update.paths.pop().unwrap_or_default();
                paths::change(&mut update.root.value, paths::keys(&path)?, |_| Ok(item.value))?;
                return self.update(update);
            }
        })
    }
}

/// Starts on the last of the arguments that are `left`, or calls the function if none is.
fn call(
    function: Native,
    left: &'static [Code],
    mut values: Vec<Value>,
    input: Item,
    scope: Scope,
    frames: Frames,
) -> Outcome<Task> {
    let Some((argument, left)) = left.split_last() else {
        values.reverse();
        let value = function(input.value, &mut values)?;
        return Ok(Task::Give(Item { value, trail: input.trail }, frames));
    };
    let copy = Item::untracked(input.value.clone());
    let frame = Frame::Native { function, left, values, input, scope: scope.clone() };
    Ok(Task::Run(argument, copy, scope, frames.push(frame)))
}

/// The scope of the body of a function that is called from `scope`.
fn enter(scope: &Scope, distance: usize, arguments: &[Code]) -> Outcome<Scope> {
    if scope.calls == MAX_CALLS {
        return Err(Stop::Fatal(Error::Limit(format!(
            "the filter's recursion goes over the limit of {MAX_CALLS} calls: does it ever end?"
        ))));
    }
    let outer = scope.bindings.skip(distance).clone();
    let bindings = arguments.iter().fold(outer, |bindings, &argument| {
        // An argument that is only handed on would otherwise be a longer detour at each call.
        let handed_on = match argument {
            Expr::Argument(distance) => scope.bindings.skip(*distance).first().cloned(),
            _ => None,
        };
        bindings
            .push(handed_on.unwrap_or_else(|| Binding::Argument(argument, scope.bindings.clone())))
    });
    Ok(Scope { bindings, calls: scope.calls + 1 })
}

fn astray(place: String) -> Stop {
    Stop::new(format!("Invalid path expression {place}"))
}
