//! The command line with which a client starts the server, taken apart so that one option can change.

use std::path::Path;

use toolcell_fs::real_path;

use super::error::{Result, SettingsError};
use super::{ServerOption, find_program};

/// How a client starts the server.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    pub command: String,
    /// The arguments before toolcell's own, if `command` is a program that starts toolcell in its turn.
    pub wrapper: Option<Vec<String>>,
    pub arguments: Vec<Argument>,
    /// `TOOLCELL_HOME`. Clients pass on little of their own environment.
    pub toolcell_home: Option<String>,
    /// `TOOLCELL_PROFILE`.
    pub profile_variable: Option<String>,
}

/// `serve`, or one option with its value.
#[derive(Debug, Clone)]
pub struct Argument {
    pub name: String,
    pub value: Option<String>,
    /// Whether it is written as `--name=value`.
    is_joined: bool,
}

impl Argument {
    pub fn new(name: &str, value: Option<String>) -> Self {
        Self { name: name.to_owned(), value, is_joined: false }
    }

    pub fn is_path(&self) -> bool {
        ServerOption::of(&self.name).is_some_and(|option| option.is_path)
    }

    pub fn repeats(&self) -> bool {
        ServerOption::of(&self.name).is_some_and(|option| option.repeats)
    }

    /// Whether this takes the place of `old`. An option that may be repeated joins the others.
    pub fn replaces(&self, old: &Self) -> bool {
        self.name == old.name && (!self.repeats() || self.value == old.value)
    }

    pub fn words(&self) -> Vec<String> {
        match &self.value {
            Some(value) if self.is_joined => vec![format!("{}={value}", self.name)],
            value => [self.name.clone()].into_iter().chain(value.clone()).collect(),
        }
    }

    /// Its value, if that is a path which means the same to every process. A client fills in its own
    /// variables, such as `${workspaceFolder}`, and chooses where a relative path starts.
    pub fn fixed_path(&self) -> Option<&Path> {
        let value = self.value.as_deref().filter(|_| self.is_path())?;
        Some(Path::new(value)).filter(|path| path.is_absolute() && !value.contains('$'))
    }
}

fn is_toolcell(word: &str) -> bool {
    Path::new(word).file_stem().is_some_and(|stem| stem == "toolcell")
        && Path::new(word).extension().is_none_or(|extension| extension == "exe")
}

fn option_name(word: &str) -> &str {
    word.split('=').next().unwrap_or_default()
}

impl Launch {
    /// Reads an entry. Its errors quote no value, since a wrapper's arguments may hold a key.
    pub fn parse(command: String, words: &[String]) -> Result<Self> {
        let flag = |word: &str| ServerOption::of(word).map(|option| option.takes_value);
        let own = words.iter().position(|word| word == "serve" || flag(word).is_some());
        let (before, own) = words.split_at(own.unwrap_or(words.len()));
        let mut launch = Self { command, ..Self::default() };
        let is_wrapper = !is_toolcell(&launch.command)
            && !launch.starts_this_binary()
            && (launch.program().is_some() || before.iter().any(|word| word.contains("toolcell")));
        let is_shell_line = |word: &String| word.contains(" --") || word.contains("toolcell ");
        if is_wrapper && before.iter().any(is_shell_line) {
            return Err(SettingsError::ShellCommand);
        }
        launch.wrapper = is_wrapper.then(|| before.to_vec());
        let mut words = if is_wrapper { own } else { words }.iter();
        while let Some(word) = words.next() {
            let (name, joined) = (option_name(word), word.split_once('='));
            let value = match (flag(word), joined) {
                (Some(_), Some((_, value))) => Some(value.to_owned()),
                (Some(true), None) => match words.next() {
                    None => return Err(SettingsError::NoValue(name.to_owned())),
                    value => value.cloned(),
                },
                (Some(false), None) => None,
                (None, _) if word == "serve" => None,
                // It may be a misspelt restriction, and the server must not start without it.
                (None, _) if word.starts_with('-') => {
                    return Err(SettingsError::UnknownOption(name.to_owned()));
                }
                // No server starts with such a word, so nothing is lost with it.
                (None, _) if launch.program().is_none() => continue,
                (None, _) => return Err(SettingsError::StrayArgument),
            };
            let is_joined = joined.is_some();
            launch.arguments.push(Argument { name: name.to_owned(), value, is_joined });
        }
        Ok(launch)
    }

    /// The file that `command` names, if it exists.
    pub fn program(&self) -> Option<std::path::PathBuf> {
        let path = Path::new(&self.command);
        match path.components().count() {
            1 => find_program(&self.command),
            _ => path.is_file().then(|| path.to_owned()),
        }
    }

    pub fn starts_this_binary(&self) -> bool {
        let both = self.program().zip(std::env::current_exe().ok());
        both.is_some_and(|(program, this)| real_path(&program) == real_path(&this))
    }

    /// The entry's arguments, with the wrapper's.
    pub fn words(&self) -> Vec<String> {
        self.wrapper.iter().flatten().cloned().chain(self.own_words()).collect()
    }

    pub fn own_words(&self) -> Vec<String> {
        self.arguments.iter().flat_map(Argument::words).collect()
    }

    pub fn options<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Argument> {
        self.arguments.iter().filter(move |argument| argument.name == name)
    }

    pub fn set(&mut self, option: Argument) {
        match self.arguments.iter_mut().find(|old| option.replaces(old)) {
            Some(old) => old.value = option.value,
            None => self.arguments.push(option),
        }
    }

    /// Whether the server would find the same files as this process does.
    pub fn is_reproducible(&self) -> bool {
        let is_policy_file = |it: &&Argument| it.is_path() && it.name != "--workspace";
        self.wrapper.is_none()
            && self.toolcell_home.as_ref().is_none_or(|home| !home.contains('$'))
            && self.arguments.iter().filter(is_policy_file).all(|it| it.fixed_path().is_some())
    }
}
