//! A tool's schema as a clap command. Values stay text here: the host coerces them.

use std::collections::BTreeSet;
use std::io::Read;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};
use toolcell_core::{Kind, Object, ToolSpec};
use toolcell_policy::{decode_saved_text, did_you_mean};

use super::help::{flag_of, positional};

const MAX_INPUT_BYTES: u64 = 64 << 20;

// The ids of clap's arguments. A tool's own is its name after `--`, so it can be none of these.
const HELP: &str = "help";
const INPUT: &str = "input";
/// The first word without a flag. It may start with a dash, as a pattern often does.
const FIRST: &str = "first";
const FURTHER: &str = "further";
/// The words after `--`.
const LITERAL: &str = "literal";

/// The words that are a switch's value when they follow it.
const TRUTHS: [&str; 4] = ["true", "false", "yes", "no"];

/// The argument that a flag stands for, under its own name or an alias, with dashes or underscores.
fn meaning<'a>(spec: &'a ToolSpec, flag: &str) -> Option<&'a str> {
    let resolve = |name: &str| spec.resolve(&spec.accepted, name);
    resolve(flag).or_else(|| resolve(&flag.replace('-', "_")))
}

/// The tool's command, with a flag for each of its arguments that `words` could spell.
fn command(spec: &ToolSpec, words: &[String]) -> Command {
    let command = Command::new("call").no_binary_name(true).disable_help_flag(true).args([
        Arg::new(HELP).long(HELP).short('h').action(ArgAction::Help),
        Arg::new(INPUT)
            .long(INPUT)
            .value_name("JSON")
            .allow_hyphen_values(true)
            .overrides_with(INPUT),
        Arg::new(FIRST).allow_hyphen_values(true),
        Arg::new(FURTHER).action(ArgAction::Append).allow_negative_numbers(true),
        Arg::new(LITERAL).action(ArgAction::Append).last(true),
    ]);
    let spellings: BTreeSet<&str> = words
        .iter()
        .filter_map(|word| word.strip_prefix("--")?.split('=').next())
        .filter(|flag| !["", HELP, INPUT].contains(flag) && !flag.starts_with('-'))
        .collect();
    command.args(spec.accepted.properties.iter().filter_map(|(name, schema)| {
        let own = spellings.iter().filter(|flag| meaning(spec, flag) == Some(name.as_str()));
        let mut own = own.map(|flag| (*flag).to_owned());
        let flag = Arg::new(format!("--{name}"))
            .long(own.next()?)
            .aliases(own)
            .value_name("VALUE")
            .action(ArgAction::Append);
        Some(match schema.kind {
            Kind::Boolean => flag.num_args(0..=1).require_equals(true).default_missing_value(""),
            _ => flag.allow_hyphen_values(true),
        })
    }))
}

/// Each value that clap has found, with its argument's id, in the order of the command line.
fn values(matches: &ArgMatches) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    for id in matches.ids().map(clap::Id::as_str) {
        let places = matches.indices_of(id).into_iter().flatten();
        let values = matches.get_many::<String>(id).into_iter().flatten();
        found.extend(places.zip(values).map(|(place, value)| (place, (id, value.as_str()))));
    }
    found.sort_unstable();
    found.into_iter().map(|(_, value)| value).collect()
}

/// The arguments that `words` give; none if they ask for help.
pub fn parse(spec: &ToolSpec, words: &[String]) -> Result<Option<Map<String, Value>>, String> {
    let see_help = format!("See `toolcell call {} --help`.", spec.name);
    let unknown = |word: &str| {
        let flag = word.split('=').next().unwrap_or(word);
        let flags: Vec<String> = spec.accepted.names().map(flag_of).collect();
        let hint = did_you_mean(flag, flags.iter().map(String::as_str));
        format!("`{}` has no flag {flag}.{hint} {see_help}", spec.name)
    };
    let matches = match command(spec, words).try_get_matches_from(words) {
        Ok(matches) => matches,
        Err(error) => {
            let culprit = error.get(ContextKind::InvalidArg).map(ToString::to_string);
            let culprit = culprit.unwrap_or_default();
            return match error.kind() {
                ErrorKind::DisplayHelp => Ok(None),
                ErrorKind::UnknownArgument => Err(unknown(&culprit)),
                ErrorKind::InvalidValue => Err(format!("{culprit} needs a value. {see_help}")),
                other => Err(format!("{culprit}: {other}. {see_help}")),
            };
        }
    };
    let (mut given, mut input) = (Map::new(), None);
    let mut values = values(&matches).into_iter().peekable();
    while let Some((id, mut value)) = values.next() {
        let name = match id.strip_prefix("--") {
            Some(name) => name,
            None if id == INPUT && is_own_input(spec, value) => INPUT,
            None if id == INPUT => {
                input = Some(value);
                continue;
            }
            None if id == FIRST && value.starts_with("--") => return Err(unknown(value)),
            None => {
                let is_open = |name: &&str| given.get(*name).is_none_or(Value::is_array);
                let name = positional(&spec.accepted).filter(is_open);
                name.ok_or_else(|| format!("{value:?} needs a flag before it. {see_help}"))?
            }
        };
        if value.is_empty() && spec.accepted.get(name).is_some_and(|it| it.kind == Kind::Boolean) {
            let truth =
                values.next_if(|(id, next)| [FIRST, FURTHER].contains(id) && TRUTHS.contains(next));
            value = truth.map_or("true", |(_, truth)| truth);
        }
        set(&mut given, &spec.accepted, name, value)?;
    }
    let mut arguments = input.map(read_input).transpose()?.unwrap_or_default();
    arguments.extend(given);
    Ok(Some(arguments))
}

/// Whether the value of `--input` is for a tool's argument of that name, being no object of arguments.
fn is_own_input(spec: &ToolSpec, value: &str) -> bool {
    spec.accepted.get(INPUT).is_some() && value != "-" && !value.trim_start().starts_with('{')
}

/// A repeated flag adds to a list, and `KEY=VALUE` to a table. Both also take JSON.
fn set(
    given: &mut Map<String, Value>,
    arguments: &Object,
    name: &str,
    value: &str,
) -> Result<(), String> {
    match (arguments.get(name).map(|schema| &schema.kind), given.get_mut(name)) {
        (Some(Kind::Array(_)), earlier) => {
            let entries = serde_json::from_str(value).unwrap_or_else(|_| vec![Value::from(value)]);
            match earlier {
                Some(Value::Array(list)) => list.extend(entries),
                _ => drop(given.insert(name.to_owned(), entries.into())),
            }
        }
        (Some(Kind::Map(_)), None | Some(Value::Object(_)))
            if !value.starts_with('{')
                && let Some((key, value)) = value.split_once('=') =>
        {
            given.entry(name).or_insert_with(|| Map::new().into())[key] = value.into();
        }
        (_, Some(_)) => return Err(format!("{} is given twice.", flag_of(name))),
        (_, None) => drop(given.insert(name.to_owned(), value.into())),
    }
    Ok(())
}

fn read_input(input: &str) -> Result<Map<String, Value>, String> {
    let mut bytes = input.as_bytes().to_vec();
    if input == "-" {
        bytes.clear();
        let read = std::io::stdin().take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes);
        if read.map_err(|error| format!("cannot read standard input: {error}"))? as u64
            > MAX_INPUT_BYTES
        {
            return Err(format!("--input is over the limit of {} MiB", MAX_INPUT_BYTES >> 20));
        }
    }
    let text =
        decode_saved_text(&bytes).map_err(|line| format!("line {line} of --input is not UTF-8"))?;
    serde_json::from_str(&text).map_err(|error| format!("--input takes a JSON object: {error}"))
}
