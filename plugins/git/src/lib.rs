//! The `git` tool, which runs the real git.
#![forbid(unsafe_code)]

mod arguments;
mod command_line;
mod hiding;
mod restore;

use toolcell_sdk::prelude::*;
use toolcell_sdk::process::{Child, Command, Exit};
use toolcell_sdk::transcript::Transcript;

use self::arguments::{Git, Operation};

/// Given as variables, so that the subcommand comes first and `process.allow` can name it.
const SETTINGS: [(&str, &str); 2] = [
    ("GIT_CONFIG_PARAMETERS", "'core.quotepath=false' 'color.ui=false' 'color.status=false'"),
    // Looking must not take the index's lock from the user's own git.
    ("GIT_OPTIONAL_LOCKS", "0"),
];

fn git(args: Git) -> Result<Output> {
    args.check()?;
    let (directory, mut arguments) = (args.cwd.as_deref(), command_line::of(&args)?);
    if let (Operation::Push, (Some(remote), _)) = (args.operation, args.destination()) {
        check_remote(remote, directory)?;
    }
    if args.operation == Operation::Restore && !args.staged {
        restore::preserve(&args)?;
    }
    let mut transcript = match args.operation {
        // Hooks and transfers draw progress, and give their verdict last.
        Operation::Commit | Operation::Push => Transcript::unnarrowed(),
        _ => Transcript::verbatim(),
    };
    let hidden = hiding::hide(&args, &mut arguments)?;
    let child = start(arguments, directory)?;
    let exit = match args.operation {
        Operation::Status => show_status(&args, &child, &mut transcript)?,
        _ => child.follow(&mut transcript)?,
    };
    let mut notes = Vec::new();
    if !hidden.is_empty() {
        let named = hidden[..hidden.len().min(5)].join(", ");
        notes.push(format!("{} denied file(s) left out: {named}", hidden.len()));
    }
    // These say nothing when they succeed, and the caller's next question is what has changed.
    if exit.code == 0
        && matches!(args.operation, Operation::Stage | Operation::Unstage | Operation::Restore)
    {
        let status = start(command_line::STATUS.map(str::to_owned).into(), directory)
            .and_then(|child| show_status(&args, &child, &mut transcript));
        // The change has been made, so the call must not look as if it had failed.
        if let Err(error) = status {
            notes.push(format!("done, but the status cannot be shown. {}", error.message()));
        }
    }
    Ok(exit.answer(transcript, &notes))
}

fn show_status(args: &Git, child: &Child, transcript: &mut Transcript) -> Result<Exit> {
    let status = child.capture()?;
    transcript.push(&hiding::visible_status(args, &status.stdout));
    Ok(status.exit)
}

fn start(arguments: Vec<String>, directory: Option<&str>) -> Result<Child> {
    let plain = Command::new("git").args(arguments).in_directory(directory).merged();
    let tuned =
        SETTINGS.iter().fold(plain.clone(), |command, (name, value)| command.env(*name, *value));
    match tuned.spawn() {
        // A `process.env` without the settings costs only their polish.
        Err(Error::Denied(_)) => plain.spawn(),
        started => started,
    }
}

/// Where a project is pushed is for its owner to set up, so neither a URL nor a path will do.
fn check_remote(remote: &str, directory: Option<&str>) -> Result<()> {
    let listed = Command::new("git").args(["remote"]).in_directory(directory).output()?;
    if listed.exit.code != 0 {
        return Err(Error::other(String::from_utf8_lossy(&listed.stderr).trim()));
    }
    let listed = String::from_utf8_lossy(&listed.stdout);
    let names: Vec<&str> = listed.lines().collect();
    if !names.contains(&remote) {
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        bail!("there is no remote `{remote}`; this repository has: {known}");
    }
    Ok(())
}

fn tool() -> Tool {
    let tool = Tool::new("git", git)
        .meaningful_zeros(&["context_lines"])
        .alias("op", "operation")
        .alias("files", "paths")
        .alias("path", "paths")
        .alias("file_path", "paths")
        .alias("branch", "ref")
        .alias("cached", "staged")
        .alias("max_count", "limit")
        .value_alias("operation", "add", "stage")
        .writes_workspace()
        .request("process.allow", ["git"])
        .request("process.env", ["PATH", "HOME", SETTINGS[0].0, SETTINGS[1].0]);
    arguments::OPERATIONS
        .iter()
        .fold(tool, |tool, (_, name, arguments)| tool.operation(name, arguments))
}

plugin![tool()];
