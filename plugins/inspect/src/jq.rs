//! The language of jq 1.8. `scripts/oracles/jq.py` compares it with jq itself.
//!
//! [`parse`] turns a filter into an [`expr::Expr`], which [`machine`] runs. The functions that take a
//! filter as an argument are in `prelude.jq`, and [`builtins`] lists the rest. Errors have jq's
//! wording, because a filter can catch one and read it.
//!
//! The evaluator is written here because callers expect jq's own answers. jaq differs from jq in
//! precedence, in the order of results and in updates, and the other ports need C.

mod builtins;
mod expr;
mod formats;
mod list;
mod machine;
mod math;
mod operators;
mod parse;
mod paths;
mod regex;
mod time;

use toolcell_sdk::prelude::*;

use crate::value::{Value, write};
use expr::Program;
use machine::Machine;

/// How much of an error's message is shown, since it may be the whole file.
const MESSAGE_BYTES: usize = 400;

/// A compiled filter.
pub struct Filter(Program);

impl Filter {
    pub fn compile(code: &str) -> Result<Self> {
        parse::program(code).map(Self)
    }

    /// The filter's results for each document in turn. Stop at the first error.
    pub fn run(self, documents: Vec<Value>) -> impl Iterator<Item = Result<Value>> {
        Machine::new(self.0, documents).map(|result| {
            result.map_err(|stop| match stop {
                Stop::Thrown(value) => {
                    let reason = match value.as_str() {
                        Some(text) => text[..text.floor_char_boundary(MESSAGE_BYTES)].to_owned(),
                        None => write::within(&value, MESSAGE_BYTES).unwrap_or_else(|it| it + "…"),
                    };
                    Error::Invalid(format!("the filter failed: {reason}"))
                }
                Stop::Fatal(error) => error,
            })
        })
    }
}

/// The error for a function or variable of jq's that is not supported, if this is one.
pub fn lacks(name: &str) -> Option<Error> {
    builtins::UNSUPPORTED.contains(&name).then(|| unsupported(format!("`{name}`")))
}

/// Why a filter gives no value.
pub enum Stop {
    /// An error that jq would have too, and that `try` catches.
    Thrown(Value),
    /// A limit, or something that is not supported. Were it caught, the answer would not be jq's.
    Fatal(Error),
}

pub type Outcome<T = Value> = Result<T, Stop>;

impl Stop {
    fn new(message: impl Into<Value>) -> Self {
        Self::Thrown(message.into())
    }

    /// An error such as `number (1) has no keys`.
    fn about(value: &Value, complaint: &str) -> Self {
        Self::new(format!("{} {complaint}", described(value)))
    }

    fn about_both(left: &Value, right: &Value, complaint: &str) -> Self {
        Self::new(format!("{} and {} {complaint}", described(left), described(right)))
    }

    fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::Fatal(unsupported(what))
    }

    fn too_deep() -> Self {
        let limit = crate::value::MAX_DEPTH;
        Self::Fatal(Error::Limit(format!("the filter nests over the limit of {limit} levels")))
    }
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{what} is not supported"))
}

/// A value's type and its start, for an error.
fn described(value: &Value) -> String {
    format!("{} ({})", value.kind(), abridged(value))
}

fn abridged(value: &Value) -> String {
    write::within(value, 29).unwrap_or_else(|start| {
        let close = match value {
            Value::String(_) => "\"",
            Value::Array(_) => "]",
            Value::Object(_) => "}",
            _ => "",
        };
        format!("{}...{close}", &start[..start.floor_char_boundary(26 - close.len())])
    })
}
