//! Filters as the machine runs them.
//!
//! Names are gone by now. A variable, an argument of a function, a label or the state of a `reduce`
//! is a binding, and is known by its distance: how many bindings have been made since.

use super::Outcome;
use crate::value::Value;

/// An expression. It is never freed, since the plugin's memory ends with the call.
pub type Code = &'static Expr;

/// A function of an input and the values of its arguments, which it may take.
pub type Native = fn(Value, &mut [Value]) -> Outcome;

pub struct Program {
    pub main: Code,
    /// The body of every `def`.
    pub functions: Vec<Code>,
}

pub enum Expr {
    Identity,
    Empty,
    Literal(Value),
    Pipe(Code, Code),
    Comma(Code, Code),
    /// `a // b`.
    Otherwise(Code, Code),
    If(Code, Code, Code),
    /// A body and its handler.
    Try(Code, Code),
    /// The first, or the second if there is an error in the first or in anything that follows it.
    Attempt(Code, Code),
    /// `target[key]`. A slice has an object with `start` and `end` as its key.
    Index {
        target: Code,
        key: Code,
        is_optional: bool,
    },
    /// `target[]`.
    Each {
        target: Code,
        is_optional: bool,
    },
    /// `[items]`.
    Collect(Code),
    /// A call for each combination of the arguments' values, in which the first changes fastest.
    Native(Native, Vec<Code>),
    /// Runs `body` with each value of `source` bound. In a fold, the path goes on from the source's.
    Bind {
        source: Code,
        body: Code,
        follows_path: bool,
    },
    Variable(usize),
    /// Runs an argument of the function that it is in.
    Argument(usize),
    /// Calls a function that was defined `distance` bindings ago.
    Call {
        function: usize,
        distance: usize,
        arguments: Vec<Code>,
    },
    /// `reduce` or `foreach`: binds a state, and runs `body`, which ends in a [`Expr::Step`].
    Fold {
        start: Code,
        body: Code,
        is_reduce: bool,
    },
    /// Updates the state of a fold, and gives what `extract` makes of it.
    Step {
        state: usize,
        update: Code,
        extract: Code,
    },
    /// `path(f)`.
    Path(Code),
    /// `getpath(f)`.
    GetPath(Code),
    /// `|=`, with an expression for the array of all paths.
    Update {
        paths: Code,
        update: Code,
    },
    /// Counts as its input says, which is `[from, to, by]`.
    Count,
    /// An array of the next document, if there is one.
    NextDocument,
    /// A value that no other label has.
    NewLabel,
}

impl Expr {
    pub fn code(self) -> Code {
        Box::leak(Box::new(self))
    }
}

pub fn literal(value: impl Into<Value>) -> Code {
    Expr::Literal(value.into()).code()
}

pub fn native(function: Native, arguments: impl Into<Vec<Code>>) -> Code {
    Expr::Native(function, arguments.into()).code()
}

pub fn index(target: Code, key: Code) -> Code {
    Expr::Index { target, key, is_optional: false }.code()
}

/// `body` inside a binding for each of `sources`, the first outermost.
pub fn bind(sources: &[Code], body: Code, follows_path: bool) -> Code {
    sources.iter().rfold(body, |body, &source| Expr::Bind { source, body, follows_path }.code())
}
