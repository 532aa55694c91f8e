//! Reads the command line, and corrects what the argument parser would do by itself.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue};
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use crate::commands::call::global_flags;
use crate::terminal::complain;
use crate::{Cli, globals};

/// The flags that may be given more than once.
pub const REPEATED: [&str; 2] = ["--ceiling", "--add-dir"];

fn matches() -> ArgMatches {
    let words = hoist_globals(std::env::args_os().collect());
    let matches = Cli::command().try_get_matches_from(words);
    matches.unwrap_or_else(|error| without_far_suggestions(error).exit())
}

/// What the command line or the environment gives for a global flag, as it was written.
pub fn values_of(flag: &str) -> Vec<OsString> {
    let (matches, id) = (matches(), flag.trim_start_matches('-').replace('-', "_"));
    let values = matches.try_get_raw(&id).ok().flatten();
    values.into_iter().flatten().map(OsString::from).collect()
}

/// The process's arguments. A mistake in them ends the process with a message.
pub fn read() -> Cli {
    let matches = matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.globals.note_typed(&matches);
    for warning in globals::effects::warnings(&matches, &cli.globals.typed) {
        complain(&format!("toolcell: warning: {warning}"));
    }
    cli
}

/// Moves global flags in front of the command. After `call` all of them move, since what follows a
/// tool's name is left for the tool. Elsewhere only the repeated ones do, because the parser
/// would let those after the command replace those before it.
fn hoist_globals(words: Vec<OsString>) -> Vec<OsString> {
    let (globals, mut rest) = (global_flags(), words.into_iter());
    let (mut front, mut back) = (Vec::from_iter(rest.next()), Vec::<OsString>::new());
    while let Some(word) = rest.next() {
        let text = word.to_string_lossy().into_owned();
        let name = text.split('=').next().unwrap_or_default();
        let moves =
            REPEATED.contains(&name) || back.first().is_none_or(|command| command == "call");
        match globals.iter().find(|(flag, _)| moves && flag == name) {
            Some((_, takes_value)) => {
                let value = (*takes_value && name == text).then(|| rest.next());
                // A flag that lacks its value must not take the command for one.
                let side = if value == Some(None) { &mut back } else { &mut front };
                side.push(word);
                side.extend(value.flatten());
            }
            None if word == "--" => back.extend([word].into_iter().chain(rest.by_ref())),
            None => back.push(word),
        }
    }
    front.extend(back);
    front
}

/// Keeps a suggestion only if it completes what was typed, or is spelt nearly the same.
fn without_far_suggestions(mut error: clap::Error) -> clap::Error {
    use ContextKind as Kind;
    for (typed, suggested) in [
        (Kind::InvalidArg, Kind::SuggestedArg),
        (Kind::InvalidSubcommand, Kind::SuggestedSubcommand),
        (Kind::InvalidValue, Kind::SuggestedValue),
    ] {
        let Some(ContextValue::String(typed)) = error.get(typed).cloned() else { continue };
        let names = match error.remove(suggested) {
            Some(ContextValue::String(name)) => vec![name],
            Some(ContextValue::Strings(names)) => names,
            _ => continue,
        };
        let names = names.iter().map(String::as_str);
        let near = toolcell_policy::nearest(&typed, names.clone());
        match near.or_else(|| names.clone().find(|name| name.starts_with(&typed))) {
            Some(name) => error.insert(suggested, ContextValue::String(name.to_owned())),
            // The usage line would show the suggestion too.
            None => error.remove(Kind::Usage),
        };
    }
    error
}
