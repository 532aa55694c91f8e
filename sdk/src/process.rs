//! Programs, as far as the tool's `process` grant reaches. They are held to its `fs` grant too.
//!
//! ```no_run
//! # use toolcell_sdk::process::Command;
//! let done = Command::new("git").args(["rev-parse", "HEAD"]).output()?;
//! let commit = String::from_utf8_lossy(&done.stdout);
//! # Ok::<(), toolcell_sdk::Error>(())
//! ```

pub use crate::bindings::toolcell::plugin::process::{
    Child, Command, Console, Exit, Session, obstacle, screen,
};
#[cfg(feature = "transcript")]
use crate::transcript::Transcript;
use crate::{Result, context};

/// All that a program wrote, and how it ended.
#[derive(Debug)]
pub struct Captured {
    /// Standard output.
    pub stdout: Vec<u8>,
    /// Standard error.
    pub stderr: Vec<u8>,
    /// How it ended.
    pub exit: Exit,
}

impl Command {
    /// A program that runs in the workspace, with no input.
    pub fn new(program: impl Into<String>) -> Self {
        Self {
            program: program.into(),
            arguments: Vec::new(),
            directory: None,
            environment: Vec::new(),
            has_input: false,
            merges_output: false,
        }
    }

    /// Adds arguments, which no shell reads.
    #[must_use]
    pub fn args(mut self, arguments: impl IntoIterator<Item: Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Runs it in this directory, if one is given.
    #[must_use]
    pub fn in_directory(mut self, directory: Option<&str>) -> Self {
        self.directory = directory.filter(|path| !path.is_empty()).map(str::to_owned);
        self
    }

    /// Sets a variable.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Gives it a pipe for standard input.
    #[must_use]
    pub fn with_input(self) -> Self {
        Self { has_input: true, ..self }
    }

    /// Sends standard error into standard output, so that the two stay in order.
    #[must_use]
    pub fn merged(self) -> Self {
        Self { merges_output: true, ..self }
    }

    /// Starts it.
    pub fn spawn(&self) -> Result<Child> {
        Child::spawn(self)
    }

    /// Starts it, with a console if one is given.
    pub fn spawn_with(&self, console: Option<&Console>) -> Result<Child> {
        console.map_or_else(|| self.spawn(), |console| Child::spawn_with_console(self, console))
    }

    /// Runs it to its end. All of its output must fit in the plugin's memory.
    pub fn output(&self) -> Result<Captured> {
        self.spawn()?.capture()
    }
}

impl Child {
    /// Waits for its end. All of its output must fit in the plugin's memory.
    pub fn capture(&self) -> Result<Captured> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        loop {
            let output = self.read(context::remaining_ms())?;
            stdout.extend(output.stdout);
            stderr.extend(output.stderr);
            if let Some(exit) = output.exit {
                return Ok(Captured { stdout, stderr, exit });
            }
        }
    }
}

#[cfg(feature = "transcript")]
impl Child {
    /// Passes the output to a transcript until the program exits.
    pub fn follow(self, transcript: &mut Transcript) -> Result<Exit> {
        self.follow_until(transcript, u64::MAX)?
            .ok_or_else(|| crate::Error::other("the clock is wrong"))
    }

    /// The same, but ends the program and gives none if `deadline_ms`, on the clock of
    /// [`context::now_ms`], comes first.
    pub fn follow_until(
        self,
        transcript: &mut Transcript,
        deadline_ms: u64,
    ) -> Result<Option<Exit>> {
        loop {
            let left = deadline_ms.saturating_sub(context::now_ms());
            if left == 0 {
                self.kill();
            }
            let output = self.read(left.min(transcript.patience_ms()))?;
            transcript.push(&output.stdout);
            transcript.push_stderr(&output.stderr);
            if left == 0 || output.exit.is_some() {
                transcript.end_line();
                return Ok(output.exit.filter(|_| left > 0));
            }
        }
    }
}

#[cfg(feature = "transcript")]
impl Exit {
    /// The answer of a tool whose program ended so: its output, what may have stopped it, these
    /// `notes`, and `[exit code: N]`.
    pub fn answer(self, mut transcript: Transcript, notes: &[String]) -> crate::Output {
        transcript.end_line();
        let obstacle = (self.code != 0).then(|| obstacle(transcript.last_words())).flatten();
        let signal = self.signal.map(|number| match number {
            6 => "ended by signal 6, SIGABRT".to_owned(),
            9 => "ended by signal 9, SIGKILL, as when memory runs out".to_owned(),
            11 => "ended by signal 11, SIGSEGV".to_owned(),
            _ => format!("ended by signal {number}"),
        });
        let mut text = transcript.finish();
        text.extend(
            obstacle.iter().chain(&signal).chain(notes).flat_map(|note| ["[", note, "]\n"]),
        );
        crate::Output::new(format!("{text}[exit code: {}]", self.code)).with_exit_code(self.code)
    }
}
