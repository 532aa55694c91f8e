//! The `query` tool.

mod path;
mod print;

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Located};

use crate::contents;
use crate::data::json::Dialect;
use crate::data::{Cause, Fault, Format};
use crate::jq::{self, Filter};
use crate::value::Value;
use path::Path;

/// Filters that look like paths, and are taken as filters where an object has no such key. Others,
/// such as `type` or `values`, are more likely meant as keys.
const BARE_FILTERS: [&str; 10] = [
    "flatten",
    "keys",
    "keys_unsorted",
    "length",
    "paths",
    "recurse",
    "to_entries",
    "tojson",
    "tostream",
    "tostring",
];

/// How many characters are shown on each side of a fault.
const NEAR: usize = 40;

/// Get values out of a JSON, YAML or TOML file, as JSON.
#[derive(Deserialize, JsonSchema)]
pub struct Query {
    file_path: String,
    /// A path such as a.b[0] or items[*].id, or a jq filter such as .items | map(.id)
    query: String,
    /// The file's format, if its name does not tell
    format: Option<Format>,
}

pub fn query(args: Query) -> Result<String> {
    let Located { value: text, path, note } = text::locate(&args.file_path, contents::read)?;
    let documents = parse(&path, &text, args.format)?;
    let query = Some(args.query.trim()).filter(|query| !query.is_empty()).unwrap_or(".");
    Ok(note + &answer(&path, documents, query)?)
}

fn answer(file: &str, documents: Vec<Value>, query: &str) -> Result<String> {
    let own_key = first_key(query, &documents);
    // With a dot in front it is jq, where a missing key is null; but jq has no `[*]`, and would
    // take `.content-type` for a subtraction.
    let filter = Filter::compile(query);
    let is_jq = filter.is_ok() && query.starts_with('.');
    if let Some(path) = Path::parse(query).filter(|path| !is_jq || path.has_odd_key()) {
        match (path.select(&documents), &filter) {
            (Ok(values), _) => return print::values(values.into_iter().map(Ok)),
            (Err(_), _) if is_jq => {}
            (Err(_), Ok(_)) if own_key.is_none() && is_bare_filter(query, &documents) => {}
            (Err(miss), Ok(_)) if own_key.is_none() => {
                let advice = format!("{miss}. To run it as a jq filter, write `. | {query}`");
                return Err(Error::NotFound(advice).within(file));
            }
            (Err(miss), _) => {
                let lack = jq::lacks(first_word(query)).filter(|_| own_key.is_none());
                let lack = lack.map(|it| format!(". jq's {}", it.message())).unwrap_or_default();
                return Err(Error::NotFound(miss + &lack).within(file));
            }
        }
    }
    // `items | length` is a path that goes on as a filter. Left as it is, jq would take
    // `values | length` for one of its functions and `.dev-dependencies | keys` for a subtraction.
    let goes_on = |rest: &str| {
        rest.is_empty() || rest.starts_with(['.', '[']) || rest.trim_start().starts_with('|')
    };
    let filter = match own_key {
        Some((key, rest)) if goes_on(rest) || filter.is_err() => {
            Filter::compile(&format!(".[\"{key}\"]{rest}"))
        }
        _ => filter,
    };
    print::values(filter?.run(documents))
}

/// The query's first word and the rest, if the file has that word as a key.
fn first_key<'a>(query: &'a str, documents: &[Value]) -> Option<(&'a str, &'a str)> {
    let query = query.strip_prefix('.').unwrap_or(query);
    let is_name = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-');
    let (key, rest) = query.split_at(query.find(|it| !is_name(it)).unwrap_or(query.len()));
    (!key.is_empty() && documents.iter().any(|it| it.get(key).is_some())).then_some((key, rest))
}

fn first_word(path: &str) -> &str {
    path.split(['[', '.']).next().unwrap_or_default()
}

/// Whether a query that is both a filter and a path to nothing was meant as the filter.
fn is_bare_filter(query: &str, documents: &[Value]) -> bool {
    let name = first_word(query);
    let has_keys = documents.iter().any(|document| matches!(document, Value::Object(_)));
    let is_word = name.starts_with(|it: char| it.is_alphabetic() || matches!(it, '@' | '$'));
    BARE_FILTERS.contains(&name) || (is_word && !has_keys)
}

/// The documents of a file, of which there is at least one.
fn parse(path: &str, text: &str, format: Option<Format>) -> Result<Vec<Value>> {
    let format = format.or_else(|| Format::of(path)).unwrap_or_else(|| guess(path, text));
    match format.parse(path, text) {
        Ok(documents) if documents.is_empty() => bail!("{path} holds no {format} value"),
        Ok(documents) => Ok(documents),
        Err(Fault { message, cause: Cause::Size, .. }) => {
            Err(Error::Limit(format!("{path} is too large: {message}")))
        }
        Err(Fault { line, message, cause: Cause::Depth, .. }) => {
            Err(Error::Limit(format!("{path} is over a limit at line {line}: {message}")))
        }
        Err(Fault { line, column, message, cause: Cause::Syntax }) => {
            let faulty = text.lines().nth(line.saturating_sub(1)).unwrap_or_default().chars();
            let near: String = faulty.skip(column.saturating_sub(NEAR)).take(2 * NEAR).collect();
            // Escaped, since the fault is often a tab or a no-break space.
            bail!(
                "{path} is not valid {format} at line {line}, column {column}: {message}\n\
                 near {near:?}"
            )
        }
    }
}

/// The format of a file whose name does not tell. Nearly any text is YAML, so that comes last.
fn guess(path: &str, text: &str) -> Format {
    let fits = |format: &Format| format.check(path, text, Dialect::Commented).is_none();
    let fitting = [Format::Json, Format::Toml].into_iter().find(fits);
    fitting.unwrap_or(if text.trim_start().starts_with('{') { Format::Json } else { Format::Yaml })
}
