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
