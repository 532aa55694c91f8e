//! The entry that `install` writes: the one that is there, changed only as the user asks.

use std::ffi::OsString;
use std::path::{Path, absolute};

use toolcell_core::ClientSession;
use toolcell_fs::real_path;

use crate::clients::{Argument, Launch, ServerOption, find_program};
use crate::{Error, Installation, Result};

pub(crate) const HOME_VARIABLE: &str = "TOOLCELL_HOME";

/// One value that the person has given to an option of the server.
#[derive(Debug, Clone)]
pub struct Given {
    /// The option.
    pub option: ServerOption,
    /// The value as it was written. An option that takes none ignores it.
    pub value: OsString,
    /// Whether it was typed. If not, it comes from a variable of the environment.
    pub is_typed: bool,
}

/// A part of an entry that `--unset` takes out.
#[derive(Clone)]
pub enum Unset {
    /// An option, or only its occurrence with this value.
    Option(String, Option<String>),
    /// `TOOLCELL_HOME`.
    Home,
    /// A program that starts toolcell in its turn.
    Wrapper,
    /// The switches that keep the client's own tools off.
    Exclusive,
}

impl Unset {
    /// Reads a name such as `profile` or `ceiling=FILE`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
        let flags = ServerOption::ALL.map(|option| option.name);
        let flag = format!("--{}", name.trim_start_matches('-'));
        match text {
            HOME_VARIABLE => Ok(Self::Home),
            "command" => Ok(Self::Wrapper),
            "exclusive" => Ok(Self::Exclusive),
            _ if flags.contains(&flag.as_str()) => Ok(Self::Option(flag, value.map(str::to_owned))),
            _ => {
                let names = flags.join(", ").replace("--", "");
                Err(format!("name one of {names}, {HOME_VARIABLE}, exclusive and command"))
            }
        }
    }

    /// Takes it out, and says whether it was there.
    fn apply(&self, launch: &mut Launch) -> bool {
        match self {
            Self::Home => launch.toolcell_home.take().is_some(),
            Self::Wrapper => launch.wrapper.take().is_some(),
            Self::Exclusive => true,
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
    path.to_str().map(str::to_owned).ok_or(Error::NotUnicode(path))
}

pub(super) fn own_command(for_project: bool) -> Result<String> {
    let binary = std::env::current_exe()?;
    // A package manager's link outlives the version that it points to.
    match find_program("toolcell").filter(|found| real_path(found) == real_path(&binary)) {
        Some(_) if for_project => Ok("toolcell".to_owned()),
        found => text(&found.unwrap_or(binary)),
    }
}

/// The options that `given` sets in `launch`.
fn arguments(given: &[Given], launch: &Launch, for_project: bool) -> Result<Vec<Argument>> {
    let mut arguments = Vec::new();
    for Given { option, value, is_typed } in given {
        // A variable that happens to be set in this shell is no decision to change the entry.
        let is_decided = launch.options(option.name).next().is_some()
            || option.name == "--profile" && launch.profile_variable.is_some();
        if value.is_empty()
            || is_decided && !is_typed
            || for_project && option.name == "--workspace"
        {
            continue;
        }
        let value = match option.is_path {
            true => text(Path::new(value))?,
            false => value.to_string_lossy().into_owned(),
        };
        arguments.push(Argument::new(option.name, option.takes_value.then_some(value)));
    }
    Ok(arguments)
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
    given: &[Given],
    unset: &[Unset],
    for_project: bool,
) -> Result<Vec<String>> {
    let (mut notes, had_home) = (Vec::new(), launch.toolcell_home.clone());
    let given = arguments(given, launch, for_project)?;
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
pub async fn session(
    installation: &Installation,
    launch: &Launch,
    is_of_project: bool,
) -> Result<ClientSession> {
    let is_usable = |it: &&Argument| {
        let may_be_left_out = it.name == "--workspace" || it.repeats();
        it.name != "serve" && (it.fixed_path().is_some() || !may_be_left_out)
    };
    let words = launch.arguments.iter().filter(is_usable).flat_map(Argument::words);
    let mut setup = (installation.read_options)(words.collect(), launch.toolcell_home.as_deref())?;
    if launch.options("--profile").next().is_none() {
        setup.profile.clone_from(&launch.profile_variable);
    }
    if is_of_project {
        // A project's settings may be a stranger's. A host replays the journal in its state directory
        // and runs the code in its cache, so those must be the user's own.
        let (theirs, own) = (&mut setup.options.locations, &installation.own.options.locations);
        (theirs.state, theirs.cache) = (own.state.clone(), own.cache.clone());
    }
    setup.open("cli").await
}
