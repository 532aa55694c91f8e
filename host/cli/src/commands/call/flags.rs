//! A tool's schema as command-line flags. Values stay text here: the host coerces them.

use std::io::Read;

use serde_json::{Map, Value};
use toolcell_core::{Kind, Listing, Object, ToolSpec};
use toolcell_policy::{decode_saved_text, did_you_mean};

const MAX_INPUT_BYTES: u64 = 64 << 20;

/// The argument that needs no flag: the first required one, else the first of all if it is text.
fn positional(arguments: &Object) -> Option<&str> {
    let first = arguments
        .properties
        .first()
        .filter(|(_, schema)| matches!(schema.kind, Kind::String(_) | Kind::Array(_)));
    arguments.names().find(|name| arguments.requires(name)).or(first.map(|(name, _)| name.as_str()))
}

/// The arguments that `words` give; none if they ask for help.
pub fn parse(spec: &ToolSpec, words: &[String]) -> Result<Option<Map<String, Value>>, String> {
    let see_help = format!("See `toolcell call {} --help`.", spec.name);
    let (mut given, mut input) = (Map::new(), None);
    let (mut words, mut takes_flags) = (words.iter().map(String::as_str).peekable(), true);
    while let Some(word) = words.next() {
        match word.strip_prefix("--").filter(|_| takes_flags) {
            Some("") => takes_flags = false,
            Some("help") => return Ok(None),
            None if takes_flags && word == "-h" => return Ok(None),
            Some(flag) => {
                let (flag, attached) =
                    flag.split_once('=').map_or((flag, None), |(flag, value)| (flag, Some(value)));
                let name = spec
                    .resolve(&spec.accepted, flag)
                    .or_else(|| spec.resolve(&spec.accepted, &flag.replace('-', "_")));
                let kind = name.and_then(|name| spec.accepted.get(name)).map(|schema| &schema.kind);
                if name.is_none() && flag != "input" {
                    let flags: Vec<String> = spec.accepted.names().map(flag_of).collect();
                    let hint = did_you_mean(word, flags.iter().map(String::as_str));
                    return Err(format!("`{}` has no flag --{flag}.{hint} {see_help}", spec.name));
                }
                let value = attached.or_else(|| match kind {
                    Some(Kind::Boolean) => words
                        .next_if(|next| ["true", "false", "yes", "no"].contains(next))
                        .or(Some("true")),
                    _ => words.next(),
                });
                let value = value.ok_or_else(|| format!("--{flag} needs a value. {see_help}"))?;
                match name.filter(|_| flag != "input") {
                    Some(name) => set(&mut given, &spec.accepted, name, value)?,
                    None => input = Some(value),
                }
            }
            None => {
                let is_open = |name: &&str| given.get(*name).is_none_or(Value::is_array);
                let name = positional(&spec.accepted).filter(is_open);
                let name =
                    name.ok_or_else(|| format!("{word:?} needs a flag before it. {see_help}"))?;
                set(&mut given, &spec.accepted, name, word)?;
            }
        }
    }
    let mut arguments = input.map(read_input).transpose()?.unwrap_or_default();
    arguments.extend(given);
    Ok(Some(arguments))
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

/// `--file-path`. A name that would read as a global flag keeps its underscores.
fn flag_of(name: &str) -> String {
    let dashed = format!("--{}", name.replace('_', "-"));
    if super::global_flags().iter().any(|(global, _)| *global == dashed) {
        format!("--{name}")
    } else {
        dashed
    }
}

/// What `--help` shows for a tool.
pub fn help(tool: &Listing) -> String {
    let Listing { name, description, arguments, .. } = tool;
    let value = positional(arguments).map(|first| match arguments.requires(first) {
        true => format!(" {}", first.to_uppercase()),
        false => format!(" [{}]", first.to_uppercase()),
    });
    let mut text = format!(
        "{description}\n\nUsage: toolcell call {name}{} [FLAGS]\n\nFlags:\n",
        value.unwrap_or_default()
    );
    for (argument, schema) in &arguments.properties {
        let value = if schema.kind == Kind::Boolean {
            String::new()
        } else {
            format!(" <{}>", schema.kind.sketch())
        };
        let required = if arguments.requires(argument) { "(required) " } else { "" };
        let flag = format!("{}{value}", flag_of(argument));
        text += format!("  {flag:<30} {required}{}", schema.description).trim_end();
        text += "\n";
    }
    text + &format!(
        "  {:<30} All arguments as one JSON object; - reads standard input.",
        "--input <JSON>"
    )
}
