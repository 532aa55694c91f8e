//! The one gate that every command passes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcell_fs::ReadablePath;
use toolcell_policy::ProcessRules;

use crate::bounds::Bounds;
use crate::{Error, Result, environment, program, system};

/// For the arguments and variables together. Systems take 1 or 2 MiB.
const MAX_COMMAND_BYTES: usize = 1 << 20;

/// What a tool asks to run.
#[derive(Debug)]
pub struct Command {
    /// A name on the server's PATH, or a path from the directory.
    pub program: String,
    /// Passed as they are.
    pub arguments: Vec<String>,
    /// By default, the workspace.
    pub directory: Option<ReadablePath>,
    /// Variables to set beside the inherited ones.
    pub environment: Vec<(String, String)>,
    /// Whether standard input is a pipe.
    pub has_input: bool,
    /// Whether standard error goes into standard output.
    pub merges_output: bool,
}

/// A command that the grant allows. Only the gate makes one.
#[derive(Debug)]
pub struct Launch(pub(crate) Plan);

/// What the supervisor is told.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub program: PathBuf,
    /// What the program is told that it is called.
    pub name: String,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    /// These are not the supervisor's own, since they could steer it and it is not confined.
    pub environment: Vec<(OsString, OsString)>,
    pub has_input: bool,
    pub merges_output: bool,
    /// Where its private TMPDIR is made.
    pub temporary: PathBuf,
    /// None if it is not to be confined.
    pub bounds: Option<Bounds>,
}

impl Launch {
    /// The file that will run, with its arguments, for the audit trail.
    pub fn summary(&self) -> String {
        let words = self.0.arguments.iter().take(32);
        words.fold(self.0.program.display().to_string(), |line, word| line + " " + word)
    }
}

/// Finds the program and has policy judge it, its arguments and its variables.
pub fn admit(rules: &ProcessRules, command: Command) -> Result<Launch> {
    system::require_programs()?;
    check_form(&command)?;
    let Command { program: name, arguments, directory, environment, has_input, merges_output } =
        command;
    let places = rules.0.places();
    let directory = directory.map_or_else(|| places.workspace.clone(), |path| path.to_path_buf());

    // Policy speaks first, or a tool could learn which files exist outside its grant.
    let found = program::find(&name, &directory);
    rules.judge_allowed(&name, &arguments, |named| match &found {
        Some(found) => program::is_named(rules, named, found),
        None => {
            named == name || places.expand(named).is_some_and(|path| path == directory.join(&name))
        }
    })?;
    let target = found.as_deref().map(toolcell_fs::real_path).unwrap_or_default();
    rules.judge_denied(&[&name, &target.to_string_lossy()], &arguments)?;
    for (variable, _) in &environment {
        rules.judge_variable(variable)?;
    }
    let bounds = Bounds::of(rules);
    if let Some(gap) = bounds.as_ref().and_then(Bounds::intolerable_gap) {
        return Err(rules.unconfinable(gap).into());
    }

    check_directory(&directory, places.shorten(&directory))?;
    let program = found.ok_or_else(|| program::missing(&name, &directory))?;
    program::check_runnable(&name, &program)?;
    if let Some(advice) = bounds.as_ref().and_then(|bounds| bounds.why_unreadable(rules, &target)) {
        return Err(Error::Invalid(format!("cannot run `{name}`: {advice}")));
    }
    Ok(Launch(Plan {
        program,
        name,
        arguments,
        directory,
        environment: environment::build(rules, environment),
        has_input,
        merges_output,
        temporary: std::env::temp_dir(),
        bounds,
    }))
}

/// Judges a command by `process.deny` alone.
pub fn screen(rules: &ProcessRules, program: &str, arguments: &[String]) -> Result<()> {
    Ok(rules.judge_denied(&[program], arguments)?)
}

fn check_form(command: &Command) -> Result<()> {
    let Command { program, arguments, environment, .. } = command;
    let variables = environment.iter().flat_map(|(name, value)| [name, value]);
    let words = std::iter::once(program).chain(arguments).chain(variables);
    let bytes: usize = words.clone().map(|word| word.len() + 1).sum();
    if bytes > MAX_COMMAND_BYTES {
        let most = MAX_COMMAND_BYTES >> 20;
        return Err(Error::Limit(format!(
            "a command and its variables take at most {most} MiB, not {bytes} bytes"
        )));
    }
    let fault = if program.trim().is_empty() {
        "the program's name is empty".to_owned()
    } else if words.into_iter().any(|word| word.contains('\0')) {
        "a program, argument or variable cannot hold a NUL character".to_owned()
    } else if let Some((name, _)) =
        environment.iter().find(|(name, _)| name.is_empty() || name.contains('='))
    {
        format!("{name:?} is not the name of a variable")
    } else {
        return Ok(());
    };
    Err(Error::Invalid(fault))
}

fn check_directory(directory: &Path, shown: &Path) -> Result<()> {
    match directory.metadata() {
        Ok(metadata) if metadata.is_dir() => Ok(()),
        Ok(_) => {
            Err(Error::Invalid(format!("cannot run in {}: it is not a directory", shown.display())))
        }
        Err(_) => Err(Error::NotFound(format!(
            "cannot run in {}: there is no such directory",
            shown.display()
        ))),
    }
}
