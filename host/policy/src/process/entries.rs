//! The entries of the `process` lists.

use std::path::PathBuf;

use crate::Places;
use crate::list::Entry;
use crate::places::RegistryPath;

/// Programs whose purpose is to run what their arguments say.
const INTERPRETERS: &[&str] = &[
    "ash", "awk", "bash", "bun", "busybox", "csh", "dash", "deno", "env", "find", "fish", "gawk",
    "ksh", "lua", "nice", "node", "nohup", "npx", "perl", "php", "pwsh", "python", "ruby",
    "setsid", "sh", "sudo", "tclsh", "tcsh", "timeout", "uvx", "xargs", "zsh",
];

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// An entry of `process.allow`: a program and its leading arguments.
#[derive(Debug, PartialEq)]
pub(crate) struct Command {
    /// None is any program.
    program: Option<String>,
    words: Vec<String>,
}

impl Command {
    fn read(text: &str) -> Result<Self, String> {
        let mut words = text.split_whitespace().map(str::to_owned);
        let program = words.next().ok_or("an entry starts with a program")?;
        let (program, words) = ((program != "*").then_some(program), words.collect::<Vec<_>>());
        if program.iter().chain(&words).any(|word| word.contains('*')) {
            return Err("there are no wildcards but \"*\" for any program".to_owned());
        }
        if let Some(path) = program.as_ref().filter(|program| program.contains(['/', '$'])) {
            Places::check(path)?;
        }
        Ok(Self { program, words })
    }

    pub fn is_any(&self) -> bool {
        self.program.is_none()
    }

    pub fn allows(&self, arguments: &[String], is_program: &dyn Fn(&str) -> bool) -> bool {
        arguments.starts_with(&self.words) && self.program.as_deref().is_none_or(is_program)
    }

    /// Whether it can run any other program.
    pub fn is_interpreter(&self) -> bool {
        let name = file_name(self.program.as_deref().unwrap_or_default());
        let name = name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
        INTERPRETERS.contains(&name) && self.words.iter().all(|word| word.starts_with('-'))
    }
}

impl Entry for Command {
    fn parse(text: &str) -> Result<Self, String> {
        if text.starts_with('!') {
            Err("to forbid a command, put it in `process.deny`".to_owned())
        } else if text != "*" && text.trim_start().starts_with('*') {
            Err("\"*\" stands alone".to_owned())
        } else {
            Self::read(text)
        }
    }

    fn covers(&self, other: &Self) -> bool {
        self.is_any() || self.program == other.program && other.words.starts_with(&self.words)
    }
}

/// An entry of `process.deny`: a program and words that its arguments may not hold in this order.
#[derive(Debug)]
pub(super) struct Denial {
    /// Whether it takes back an earlier entry.
    pub lifts: bool,
    pub command: Command,
}

impl Denial {
    pub fn matches(&self, names: &[&str], arguments: &[String]) -> bool {
        let is_named = |name: &&str| {
            let program = self.command.program.as_deref();
            program.is_none_or(|program| file_name(name).eq_ignore_ascii_case(file_name(program)))
        };
        let is_word = |argument: &str, word: &str| {
            argument.strip_prefix(word).is_some_and(|rest| rest.is_empty() || rest.starts_with('='))
        };
        let mut rest = arguments.iter();
        names.iter().any(is_named)
            && self.command.words.iter().all(|word| rest.any(|argument| is_word(argument, word)))
    }
}

impl Entry for Denial {
    fn parse(text: &str) -> Result<Self, String> {
        let lifted = text.strip_prefix('!');
        Ok(Self { lifts: lifted.is_some(), command: Command::read(lifted.unwrap_or(text))? })
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// An entry of `process.env`.
#[derive(Debug)]
pub(crate) enum Variables {
    Named(String),
    StartingWith(String),
}

impl Variables {
    pub fn include(&self, name: &str) -> bool {
        match self {
            Self::Named(only) => name == only,
            Self::StartingWith(start) => name.starts_with(start.as_str()),
        }
    }
}

impl Entry for Variables {
    fn parse(text: &str) -> Result<Self, String> {
        match text.strip_suffix('*') {
            Some(start) if start.is_empty() || is_name(start) => {
                Ok(Self::StartingWith(start.to_owned()))
            }
            None if is_name(text) => Ok(Self::Named(text.to_owned())),
            _ => Err("an entry is a variable's name, which may end in `*`".to_owned()),
        }
    }

    fn covers(&self, other: &Self) -> bool {
        let (Self::Named(name) | Self::StartingWith(name)) = other;
        matches!(self, Self::StartingWith(_)) && self.include(name)
    }
}

/// An entry of `process.sockets`.
#[derive(Debug)]
pub(super) enum Socket {
    /// Whatever path a variable of the server's holds.
    InVariable(String),
    At(RegistryPath),
}

impl Socket {
    pub fn path(
        &self,
        places: &Places,
        variable: &dyn Fn(&str) -> Option<PathBuf>,
    ) -> Option<PathBuf> {
        let path = match self {
            Self::InVariable(name) => variable(name),
            Self::At(path) => path.within(places),
        };
        path.filter(|path| path.is_absolute())
    }
}

impl Entry for Socket {
    fn parse(text: &str) -> Result<Self, String> {
        match text.strip_prefix('$').filter(|name| is_name(name)) {
            Some(name) => Ok(Self::InVariable(name.to_owned())),
            None => RegistryPath::parse(text).map(Self::At),
        }
    }
}
