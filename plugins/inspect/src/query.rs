//! The `query` tool.

mod jq;
mod path;
mod print;

use jaq_json::Val;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Located};

use crate::contents;
use crate::data::{Fault, Format, member};
use path::Path;

/// Filters that look like paths, and are taken as filters where the file has no such key.
const BARE_FILTERS: [&str; 5] = ["keys", "keys_unsorted", "length", "paths", "to_entries"];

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

fn answer(file: &str, documents: Vec<Val>, query: &str) -> Result<String> {
    let keyed = with_quoted_key(query, &documents);
    // With a dot in front it is jq, where a missing key is null; but jq has no `[*]`, and would
    // take `.content-type` for a subtraction.
    let filter = jq::Filter::compile(query);
    let is_jq = filter.is_ok() && query.starts_with('.');
    if let Some(path) = Path::parse(query).filter(|path| !is_jq || path.has_hyphen()) {
        let name = query.split(['[', '.']).next().unwrap_or_default();
        let is_bare_filter = filter.is_ok() && keyed.is_none() && BARE_FILTERS.contains(&name);
        match path.select(&documents) {
            Ok(values) => return print::values(values.into_iter().map(Ok)),
            Err(_) if is_jq || is_bare_filter => {}
            Err(miss) => return Err(Error::NotFound(miss).within(file)),
        }
    }
    // `items | length` is a path that goes on as a filter.
    let filter = match keyed {
        Some(keyed) => jq::Filter::compile(&keyed)?,
        None => filter.or_else(|error| jq::Filter::compile(&format!(".{query}")).or(Err(error)))?,
    };
    print::values(documents.into_iter().flat_map(|document| filter.run(document)))
}

/// The query with its first word as a quoted key, if the file has that key. Left as it is, jq would
/// take `values | length` for one of its functions and `.dev-dependencies | keys` for a subtraction.
fn with_quoted_key(query: &str, documents: &[Val]) -> Option<String> {
    let query = query.strip_prefix('.').unwrap_or(query);
    let is_name = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-');
    let (key, rest) = query.split_at(query.find(|it| !is_name(it)).unwrap_or(query.len()));
    let goes_on =
        rest.is_empty() || rest.starts_with(['.', '[']) || rest.trim_start().starts_with('|');
    let is_key = !key.is_empty() && documents.iter().any(|it| member(it, key).is_some());
    (goes_on && is_key).then(|| format!(".[\"{key}\"]{rest}"))
}

/// The documents of a file, of which there is at least one.
fn parse(path: &str, text: &str, format: Option<Format>) -> Result<Vec<Val>> {
    let format = format.or_else(|| Format::of(path)).unwrap_or_else(|| guess(path, text));
    match format.parse(path, text) {
        Ok(documents) if documents.is_empty() => bail!("{path} holds no {format} value"),
        Ok(documents) => Ok(documents),
        Err(Fault { line, column, message }) => {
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
    let fitting = [Format::Json, Format::Toml].into_iter().find(|it| it.parse(path, text).is_ok());
    fitting.unwrap_or(if text.trim_start().starts_with('{') { Format::Json } else { Format::Yaml })
}
