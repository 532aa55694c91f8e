//! The entry that `install` writes: the one that is there, changed only as the user asks.

use std::path::{Path, absolute};

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use toolcell_core::ClientSession;
use toolcell_fs::real_path;

use crate::clients::{Argument, Launch, PATH_FLAGS, find_program};
use crate::command_line::{REPEATED, values_of};
use crate::commands::call::global_flags;
use crate::{Cli, Globals};

const HOME_VARIABLE: &str = "TOOLCELL_HOME";

/// A part of an entry that `--unset` takes out.
#[derive(Clone)]
pub enum Unset {
    /// An option, or only its occurrence with this value.
    Option(String, Option<String>),
    Home,
    /// A program that starts toolcell in its turn.
    Wrapper,
}

impl Unset {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
        let flags: Vec<String> = global_flags().into_iter().map(|(flag, _)| flag).collect();
        let flag = format!("--{}", name.trim_start_matches('-'));
        match text {
            HOME_VARIABLE => Ok(Self::Home),
            "command" => Ok(Self::Wrapper),
            _ if flags.contains(&flag) => Ok(Self::Option(flag, value.map(str::to_owned))),
            _ => {
                let names = flags.join(", ").replace("--", "");
                Err(format!("name one of {names}, {HOME_VARIABLE} and command"))
            }
        }
    }

    /// Takes it out, and says whether it was there.
    fn apply(&self, launch: &mut Launch) -> bool {
        match self {
            Self::Home => launch.toolcell_home.take().is_some(),
            Self::Wrapper => launch.wrapper.take().is_some(),
            Self::Option(name, value) => {
                let file = value.as_ref().and_then(|value| absolute(value).ok());
                let file = file.map(|file| real_path(&file));
                let is_meant = |old: &Argument| {
                    let is_same_file = file.is_some() && old.fixed_path().map(real_path) == file;
                    old.name == *name && (value.is_none() || old.value == *value || is_same_file)
                };
                let count = launch.arguments.len();
                launch.arguments.retain(|old| !is_meant(old));
                launch.arguments.len() < count
            }
        }
    }
}

fn text(path: &Path) -> Result<String> {
    let path = absolute(path)?;
    path.to_str().map(str::to_owned).with_context(|| {
        format!("{} is not Unicode, so no client's settings can hold it", path.display())
    })
}

fn own_command(for_project: bool) -> Result<String> {
    let binary = std::env::current_exe().context("cannot find toolcell's own binary")?;
    // A package manager's link outlives the version that it points to.
    match find_program("toolcell").filter(|found| real_path(found) == real_path(&binary)) {
        Some(_) if for_project => Ok("toolcell".to_owned()),
        found => text(&found.unwrap_or(binary)),
    }
}

/// The options that this command line sets in `launch`.
fn given(globals: &Globals, launch: &Launch, for_project: bool) -> Result<Vec<Argument>> {
    let mut given = Vec::new();
    for (name, takes_value) in global_flags() {
        // A variable that happens to be set in this shell is no decision to change the entry.
        let is_open = launch.options(&name).next().is_none()
            && match name.as_str() {
                "--profile" => launch.profile_variable.is_none(),
                other => other == "--fallback-encoding",
            };
        let is_typed = globals.typed.iter().any(|typed| name[2..] == *typed);
        if !(is_typed || is_open) || for_project && name == "--workspace" {
            continue;
        }
        for value in values_of(&name).iter().filter(|value| !value.is_empty()) {
            let value = match PATH_FLAGS.contains(&&*name) {
                true => text(Path::new(value))?,
                false => value.to_string_lossy().into_owned(),
            };
            given.push(Argument::new(&name, takes_value.then_some(value)));
        }
    }
    Ok(given)
}

/// The first entry of a file. In a project it takes the place of the user's `own`, so it has to keep
/// that one's ceilings.
pub fn first(own: Option<Launch>) -> Launch {
    let ceilings = own.iter().flat_map(|own| own.options("--ceiling")).cloned();
    let arguments = [Argument::new("serve", None)].into_iter().chain(ceilings).collect();
    Launch { arguments, ..Launch::default() }
}

/// Changes `launch` as the command line says, and tells what it keeps or takes out.
pub fn update(
    launch: &mut Launch,
    globals: &Globals,
    unset: &[Unset],
    for_project: bool,
) -> Result<Vec<String>> {
    let (mut notes, had_home) = (Vec::new(), launch.toolcell_home.clone());
    let given = given(globals, launch, for_project)?;
    let home = std::env::var_os(HOME_VARIABLE).filter(|home| !home.is_empty());
    if let Some(home) = home.map(|home| text(Path::new(&home))).transpose()? {
        if let Some(old) = had_home.filter(|old| *old != home) {
            notes.push(format!("{HOME_VARIABLE} changes from {old} to {home}."));
        }
        launch.toolcell_home = Some(home);
    }
    for (index, part) in unset.iter().enumerate() {
        if !part.apply(launch) {
            notes.push(format!("--unset number {} matches nothing in this entry.", index + 1));
        }
    }
    let is_kept =
        |old: &&Argument| old.name != "serve" && !given.iter().any(|new| new.replaces(old));
    let kept: Vec<_> = launch.arguments.iter().filter(is_kept).flat_map(Argument::words).collect();
    if !kept.is_empty() {
        notes.push(format!("Kept: {}. `--unset NAME` takes an option out.", kept.join(" ")));
    }
    given.into_iter().for_each(|option| launch.set(option));
    if launch.wrapper.is_some() {
        let command = &launch.command;
        notes.push(format!("It still starts through {command}. `--unset command` ends that."));
    } else {
        launch.command = own_command(for_project)?;
        if launch.options("serve").next().is_none() {
            launch.arguments.insert(0, Argument::new("serve", None));
        }
    }
    Ok(notes)
}

/// Opens a host like the one that the entry starts. Nothing that the entry names is run.
pub async fn session(launch: &Launch, is_of_project: bool) -> Result<ClientSession> {
    let is_usable = |it: &&Argument| {
        let may_be_left_out = it.name == "--workspace" || REPEATED.contains(&&*it.name);
        it.name != "serve" && (it.fixed_path().is_some() || !may_be_left_out)
    };
    let words = launch.arguments.iter().filter(is_usable).flat_map(Argument::words);
    let parsed = Cli::try_parse_from(["toolcell".to_owned()].into_iter().chain(words));
    let parsed = parsed
        .map_err(|error| anyhow!("{}", error.to_string().lines().next().unwrap_or_default()))?;
    let mut globals = parsed.globals;
    if launch.options("--profile").next().is_none() {
        globals.profile.clone_from(&launch.profile_variable);
    }
    let mut locations = globals.locations_under(launch.toolcell_home.as_ref().map(Into::into))?;
    if is_of_project {
        // A project's settings may be a stranger's. A host replays the journal in its state directory
        // and runs the code in its cache, so those must be the user's own.
        let own = globals.locations()?;
        (locations.state, locations.cache) = (own.state, own.cache);
    }
    globals.session_at(locations, "cli").await
}
