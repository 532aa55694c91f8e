//! One script on several machines at once.

use toolcell_sdk::prelude::*;
use toolcell_sdk::process::{Child, obstacle};
use toolcell_sdk::serde_json;
use toolcell_sdk::ssh::{self, Connection, ConnectionArguments, Sftp, quote};
use toolcell_sdk::transcript::Transcript;
use toolcell_upload::{Existing, Plan, remote_path};

use super::{NOT_STARTED, TIMED_OUT, brief, start};
use crate::scripts::{LOCAL, Script, Scripts};

const MAX_HOSTS: usize = 16;
/// How long each host is listened to in its turn.
const TURN_MS: u64 = 20;
/// The most of a call's time that is kept for stopping the commands.
const STOP_MS: u64 = 2000;
/// As from ssh(1).
const UNREACHED: i32 = 255;
/// The same choice as on this machine.
const PYTHON: &str = "\"$(for p in .venv/bin/python venv/bin/python python3 python; do command -v $p && break; done)\"";

struct Remote {
    connection: Connection,
    directory: String,
}

enum Step {
    Local(Child),
    Remote(ssh::Command),
}

/// The script on one host.
struct Run<'a> {
    name: &'a str,
    /// None for this machine.
    remote: Option<Remote>,
    transcript: Transcript,
    /// How many commands have been started.
    started: usize,
    step: Option<Step>,
    notes: Vec<String>,
    exit_code: Option<i32>,
}

pub fn run(scripts: &Scripts, script: &Script, sync: bool) -> Result<Output> {
    let mut runs = prepare(scripts, script, sync)?;
    let reserve = (context::remaining_ms() / 4).min(STOP_MS);
    let deadline = context::now_ms()
        + script
            .timeout_ms
            .unwrap_or(u64::MAX)
            .min(context::remaining_ms().saturating_sub(reserve));
    while context::now_ms() < deadline && runs.iter().any(|run| run.exit_code.is_none()) {
        for run in runs.iter_mut().filter(|run| run.exit_code.is_none()) {
            if let Err(error) = run.advance(&script.commands) {
                run.fail(&error);
            }
        }
    }
    let late = runs.iter().filter(|run| run.exit_code.is_none()).count() as u64;
    runs.iter_mut()
        .filter(|run| run.exit_code.is_none())
        .for_each(|run| run.stop(reserve * 2 / 3 / late));

    let (mut text, mut worst) = (String::new(), 0);
    for Run { name, transcript, notes, exit_code, .. } in runs {
        let code = exit_code.unwrap_or(TIMED_OUT.code);
        text += &format!("== {name}: exit code {code} ==\n{}", transcript.finish());
        text.extend(notes.iter().map(|note| format!("[{note}]\n")));
        worst = if worst == 0 { code } else { worst };
    }
    text.extend(script.notes.iter().map(|note| format!("[{note}]\n")));
    Ok(Output::new(format!("{text}[exit code: {worst}]")).with_exit_code(worst))
}

/// Connects and syncs. A host that fails does not stop the others, but if all do, that is an error.
fn prepare<'a>(scripts: &Scripts, script: &'a Script, sync: bool) -> Result<Vec<Run<'a>>> {
    let (mut runs, mut targets, mut directories) = (Vec::<Run<'_>>::new(), Vec::new(), Vec::new());
    if script.hosts.len() > MAX_HOSTS {
        bail!("a script runs on at most {MAX_HOSTS} hosts at once");
    }
    for name in &script.hosts {
        if runs.iter().any(|run| run.name == name) {
            continue;
        } else if name != LOCAL {
            let host = scripts.host(name)?;
            let mut arguments: ConnectionArguments =
                serde_json::from_value(host.connection.into())?;
            if arguments.connection_profile.is_none() {
                arguments.host.get_or_insert_with(|| name.clone());
            }
            let directory = host.dir.filter(|dir| !dir.is_empty());
            if sync && directory.is_none() {
                bail!("{}: `hosts.{name}` needs a `dir` to sync the workspace into", scripts.path);
            }
            targets.push(arguments.target());
            directories.push(remote_path(&directory.unwrap_or_default()));
        }
        let transcript = Transcript::new(&script.narrowing)?.one_of(script.hosts.len(), name);
        runs.push(Run {
            name,
            remote: None,
            transcript,
            started: 0,
            step: None,
            notes: Vec::new(),
            exit_code: None,
        });
    }
    let (connections, mut faults) = (Connection::open_all(&targets), Vec::new());
    let remotes = runs.iter_mut().filter(|run| run.name != LOCAL);
    for ((run, connection), directory) in remotes.zip(connections).zip(directories) {
        let ready = connection.and_then(|connection| {
            run.notes.extend(connection.take_notes());
            if sync {
                let mut plan = Plan::default();
                plan.add(".", &directory, false)?;
                let summary = plan.send(&Sftp::open(&connection)?, Existing::Update)?;
                run.notes.push(format!("synced to {directory}: {summary}"));
            }
            Ok(Remote { connection, directory })
        });
        match ready {
            Ok(remote) => run.remote = Some(remote),
            Err(error) => {
                run.fail(&error);
                faults.push(error.within(run.name));
            }
        }
    }
    match &faults[..] {
        _ if faults.len() < runs.len() => Ok(runs),
        [only] => Err(only.clone()),
        all => Err(Error::other(all.iter().map(Error::message).collect::<Vec<_>>().join("\n"))),
    }
}

impl Remote {
    fn start(&self, words: &[String]) -> Result<ssh::Command> {
        let word =
            |word: &String| word.split("{python}").map(quote).collect::<Vec<_>>().join(PYTHON);
        let words: Vec<_> = words.iter().map(word).collect();
        // With `./` in front, a folder is no option of `cd` and is not looked for in CDPATH.
        let directory = if self.directory.starts_with('/') {
            self.directory.clone()
        } else {
            format!("./{}", self.directory)
        };
        ssh::Command::start(
            &self.connection,
            &format!("cd {} && exec {} 2>&1", quote(&directory), words.join(" ")),
        )
    }
}

impl Run<'_> {
    fn fail(&mut self, error: &Error) {
        self.notes.push(error.message().to_owned());
        self.exit_code = Some(if self.name == LOCAL { NOT_STARTED.code } else { UNREACHED });
    }

    /// Starts the next command, or listens to the running one for a turn.
    fn advance(&mut self, commands: &[Vec<String>]) -> Result<()> {
        let code = match &self.step {
            None => {
                let words = &commands[self.started];
                self.started += 1;
                self.step = Some(match &self.remote {
                    Some(remote) => Step::Remote(remote.start(words)?),
                    None => Step::Local(start(words)?),
                });
                None
            }
            Some(Step::Local(child)) => {
                let output = child.read(TURN_MS)?;
                self.transcript.push(&output.stdout);
                output.exit.map(|exit| exit.code)
            }
            Some(Step::Remote(command)) => {
                let lost = || Error::other("the connection was lost; the command may still run");
                command
                    .pour(&mut self.transcript, TURN_MS)
                    .map(|ending| ending.exit_code().ok_or_else(lost))
                    .transpose()?
            }
        };
        let Some(code) = code else { return Ok(()) };
        self.step = None;
        self.transcript.end_line();
        if code != 0 && self.remote.is_none() {
            self.notes.extend(obstacle(self.transcript.last_words()));
        }
        let (number, count) = (self.started, commands.len());
        if code != 0 && count > 1 {
            self.notes.push(format!(
                "stopped at command {number} of {count}: {}",
                brief(&commands[number - 1])
            ));
        }
        self.exit_code = (code != 0 || number == count).then_some(code);
        Ok(())
    }

    fn stop(&mut self, wait_ms: u64) {
        let is_stopped = match self.step.take() {
            Some(Step::Remote(command)) => command.stop(wait_ms as u32),
            Some(Step::Local(child)) => {
                child.kill();
                true
            }
            None => true,
        };
        self.notes.push(format!(
            "timed out, and {}",
            if is_stopped { "was stopped" } else { "may still run" }
        ));
    }
}
