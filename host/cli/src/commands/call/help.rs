//! How a tool's arguments are spelt and described on the command line.

use toolcell_admin::clients::ServerOption;
use toolcell_core::{Kind, Listing, Object};

/// The argument that needs no flag: the first required one, else the first of all if it is text.
pub fn positional(arguments: &Object) -> Option<&str> {
    let first = arguments
        .properties
        .first()
        .filter(|(_, schema)| matches!(schema.kind, Kind::String(_) | Kind::Array(_)));
    arguments.names().find(|name| arguments.requires(name)).or(first.map(|(name, _)| name.as_str()))
}

/// `--file-path`. A name that would read as a global flag keeps its underscores.
pub fn flag_of(name: &str) -> String {
    let dashed = format!("--{}", name.replace('_', "-"));
    if ServerOption::of(&dashed).is_some() { format!("--{name}") } else { dashed }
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
