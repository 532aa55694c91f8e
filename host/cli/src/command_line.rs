//! Reads the command line, and corrects what the argument parser would do by itself.
//!
//! Global flags are moved by hand before clap sees them. A tool's flags are known only once the global
//! ones have chosen the registry and the plugins, and clap cannot skip flags that it does not know.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches};
use toolcell_admin::clients::ServerOption;

use crate::terminal::complain;
use crate::{Cli, globals};

/// The process's arguments. A mistake in them ends the process with a message.
pub fn read() -> Cli {
    let matches = Cli::command().try_get_matches_from(hoist_globals(std::env::args_os()));
    let matches = matches.unwrap_or_else(|error| without_far_suggestions(error).exit());
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.globals.note_given(&matches);
    for warning in globals::effects::warnings(&matches, &cli.globals.given) {
        complain(&format!("toolcell: warning: {warning}"));
    }
    cli
}

/// Moves global flags in front of the command. After `call` all of them move, since what follows a
/// tool's name is left for the tool. Elsewhere only the repeated ones do, because the parser
/// would let those after the command replace those before it.
fn hoist_globals(mut rest: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut front, mut back) = (Vec::from_iter(rest.next()), Vec::<OsString>::new());
    while let Some(word) = rest.next() {
        let text = word.to_string_lossy().into_owned();
        let moves_all = back.first().is_none_or(|command| command == "call");
        match ServerOption::of(&text).filter(|option| moves_all || option.repeats) {
            Some(option) => {
                let value = (option.takes_value && option.name == text).then(|| rest.next());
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
