//! Talking to the person who ran the command.

use std::io::{self, BufRead, IsTerminal, Write};

pub use toolcell_core::harmless;

/// A mistake in the command line itself.
#[derive(Debug)]
pub struct Usage(pub String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// Writes a line to standard output, and says whether anyone still reads it.
pub fn say(text: &str) -> bool {
    writeln!(io::stdout(), "{text}").is_ok()
}

/// Writes lines whose text may be a stranger's, each after `prefix`.
pub fn say_lines(prefix: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) {
    lines.into_iter().all(|line| say(&format!("{prefix}{}", harmless(line.as_ref()))));
}

/// Writes a value to standard output as JSON.
pub fn say_json(value: &impl serde::Serialize) -> serde_json::Result<()> {
    say(&serde_json::to_string_pretty(value)?);
    Ok(())
}

/// Writes a line to standard error.
pub fn complain(text: &str) {
    // There is nowhere else to report that this failed.
    let _ = writeln!(io::stderr(), "{text}");
}

/// Asks a yes-or-no question; none if no person is at a terminal.
pub fn confirm(question: &str) -> Option<bool> {
    let mut keyboard: Box<dyn BufRead> = if io::stdin().is_terminal() {
        Box::new(io::stdin().lock())
    } else {
        // A pipe holds data, never an answer, but a person may still be watching.
        let device = io::stderr().is_terminal().then_some(if cfg!(windows) {
            "CONIN$"
        } else {
            "/dev/tty"
        })?;
        Box::new(io::BufReader::new(std::fs::File::open(device).ok()?))
    };
    write!(io::stderr(), "{question} [y/N] ").ok()?;
    let mut answer = String::new();
    keyboard.read_line(&mut answer).ok()?;
    Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Asks before something is installed, unless `--yes` has answered. Only a yes is a success.
pub fn agree_to_install(question: &str, yes: bool) -> Result<(), &'static str> {
    match yes.then_some(true).or_else(|| confirm(question)) {
        Some(true) => Ok(()),
        Some(false) => Err("nothing was installed"),
        None => Err(
            "nothing was installed: there is no terminal to ask at. Pass --yes to accept the above",
        ),
    }
}

/// Sends the log to standard error. `TOOLCELL_LOG` is `error`, `warn` (the default), `info` or `debug`.
pub fn start_log() {
    use tracing_subscriber::prelude::*;
    let level = std::env::var("TOOLCELL_LOG").ok().and_then(|level| level.parse().ok());
    let level = level.unwrap_or(tracing::Level::WARN);
    // Libraries log whole requests, which hold file contents and secrets.
    let ours = tracing_subscriber::filter::Targets::new().with_target("toolcell", level);
    let format = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .without_time()
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(format).with(ours).init();
}
