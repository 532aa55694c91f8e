//! The `procexec` tool.

use toolcell_sdk::prelude::*;
use toolcell_sdk::process::Command;
use toolcell_sdk::serde_json::{Map, Value};
use toolcell_sdk::transcript::{Narrowing, Transcript};

use crate::typing::Typing;

/// Run one program with no shell. What it leaves running is ended.
#[derive(Deserialize, JsonSchema)]
pub struct Procexec {
    /// A name on PATH, or a path
    command: String,
    /// Passed exactly as given
    #[serde(default)]
    args: Vec<String>,
    /// Default: the workspace
    cwd: Option<String>,
    /// Variables to set, as {"NAME": "value"}
    #[serde(default)]
    env: Map<String, Value>,
    #[serde(flatten)]
    typing: Typing,
    #[serde(flatten)]
    narrowing: Narrowing,
}

pub fn procexec(args: Procexec) -> Result<Output> {
    let mut transcript = Transcript::new(&args.narrowing)?;
    let mut command =
        Command::new(args.command).args(args.args).in_directory(args.cwd.as_deref()).merged();
    for (name, value) in args.env {
        command = match value {
            Value::String(text) => command.env(name, text),
            Value::Number(_) | Value::Bool(_) => command.env(name, value.to_string()),
            Value::Null => command,
            Value::Array(_) | Value::Object(_) => bail!("`env.{name}` must be text, not {value}"),
        };
    }
    let exit = command.spawn_with(args.typing.console(true).as_ref())?.follow(&mut transcript)?;
    Ok(exit.answer(transcript, &[]))
}
