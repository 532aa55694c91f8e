//! What the machine keeps track of.

use crate::jq::expr::{Code, Native};
use crate::jq::list::List;
use crate::value::Value;

/// A value on its way through a filter.
#[derive(Clone)]
pub struct Item {
    pub value: Value,
    pub trail: Trail,
}

/// Inside `path(f)`, each key that was followed and the value that it led to, the latest first. The
/// earliest has no key, and only holds the start. Elsewhere it is empty.
pub type Trail = List<(Value, Value)>;

impl Item {
    /// A value whose path nobody asks for.
    pub fn untracked(value: Value) -> Self {
        Self { value, trail: Trail::new() }
    }

    /// What `key` leads to from the end of `trail`.
    pub fn below(trail: Trail, key: impl FnOnce() -> Value, value: Value) -> Self {
        let is_tracked = trail.first().is_some();
        Self { trail: if is_tracked { trail.push((key(), value.clone())) } else { trail }, value }
    }

    /// Whether its path is asked for, and it has none because it was computed.
    pub fn is_astray(&self) -> bool {
        self.trail.first().is_some_and(|(_, reached)| !reached.is_copy_of(&self.value))
    }
}

/// What an expression can refer to.
#[derive(Clone)]
pub struct Scope {
    pub bindings: List<Binding>,
    /// How many calls, one inside the other, have led here.
    pub calls: u32,
}

#[derive(Clone)]
pub enum Binding {
    Value(Value),
    /// An argument of a function, with the bindings of the place that gave it.
    Argument(Code, List<Binding>),
    /// The position of a [`Fork::State`].
    State(usize),
}

/// The next thing to do.
pub enum Task {
    Run(Code, Item, Scope, Frames),
    /// Hand a value to the first frame. With none left, it is a result.
    Give(Item, Frames),
    /// Go back to the latest fork.
    Backtrack,
}

pub type Frames = List<Frame>;

/// Something that waits for values, most often the rest of the expression of the same name. A bare
/// number is the position of the fork that the expression made.
#[derive(Clone)]
pub enum Frame {
    Pipe(Code, Scope),
    If(Code, Code, Item, Scope),
    Otherwise(usize),
    Try(usize),
    Key {
        target: Code,
        is_optional: bool,
        input: Item,
        scope: Scope,
    },
    Index {
        key: Value,
        is_optional: bool,
    },
    Each {
        is_optional: bool,
    },
    Collect(usize),
    Native {
        function: Native,
        left: &'static [Code],
        values: Vec<Value>,
        input: Item,
        scope: Scope,
    },
    Bind {
        body: Code,
        follows_path: bool,
        input: Item,
        scope: Scope,
    },
    Fold {
        body: Code,
        is_reduce: bool,
        input: Value,
        scope: Scope,
    },
    Step {
        state: usize,
        extract: Code,
        scope: Scope,
    },
    Path(Trail),
    GetPath(Item),
    Paths {
        update: Code,
        input: Item,
        scope: Scope,
    },
    Update(usize),
}

/// A place to go back to when an expression has no more values, or has an error.
pub enum Fork {
    Resume(Task),
    /// One that is not needed any more, under others that are.
    Spent,
    /// Goes on only after an error.
    Attempt(Task),
    Catch(Code, Trail, Scope, Frames),
    /// A value has left the `try` at this position, which does not catch what goes wrong with it later.
    Left(usize),
    Each {
        container: Item,
        position: usize,
        frames: Frames,
    },
    Count {
        next: f64,
        to: f64,
        by: f64,
        trail: Trail,
        frames: Frames,
    },
    Collected(Vec<Value>, Trail, Frames),
    /// The state of a fold, and for `reduce` where it goes in the end.
    State(Value, Option<(Trail, Frames)>),
    /// Reached when the update of the latest path gave nothing, which deletes it.
    Update(Box<Update>),
}

/// An `|=` under way.
pub struct Update {
    pub root: Item,
    /// The paths that are not done, the one in hand last.
    pub paths: Vec<Value>,
    pub deleted: Vec<Value>,
    pub update: Code,
    pub scope: Scope,
    pub frames: Frames,
}
