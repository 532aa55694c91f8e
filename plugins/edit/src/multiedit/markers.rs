//! Places that are named by the lines above and below them.

use std::ops::Range;

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Document, Match};

use crate::lines::LineIndex;

/// Where the line of the `after` marker starts.
pub fn start_of(document: &Document, after: &str) -> Result<usize> {
    let index = LineIndex::new(document.text());
    Ok(index.span(find_marker(document, &index, "after", after, None)?).start)
}

/// The lines between two markers, or the empty place next to one.
pub fn between(
    document: &Document,
    after: Option<&str>,
    before: Option<&str>,
) -> Result<Range<usize>> {
    let index = LineIndex::new(document.text());
    let start =
        after.map(|marker| find_marker(document, &index, "after", marker, None)).transpose()?;
    let start = start.map(|lines| lines.end);
    let end =
        before.map(|marker| find_marker(document, &index, "before", marker, start)).transpose()?;
    let end = end.map(|lines| lines.start);
    Ok(index.span(start.or(end).unwrap_or(0)..end.or(start).unwrap_or(0)))
}

/// The lines that hold `marker`: the first from line `from` on, or else the only ones in the file.
/// A line that is the marker and no more is preferred to one that only contains it.
fn find_marker(
    document: &Document,
    index: &LineIndex,
    name: &str,
    marker: &str,
    from: Option<usize>,
) -> Result<Range<usize>> {
    let (text, path) = (document.text(), document.path());
    if marker.trim().is_empty() {
        bail!("the `{name}` marker is blank; give the text of a line");
    }
    let offset = index.span(from.unwrap_or(0)..index.len()).start;
    let mut found: Vec<_> = text::find_loosely(&text[offset..], marker.trim())
        .into_iter()
        .map(|Match { range, .. }| {
            let range = offset + range.start..offset + range.end;
            let lines = index.line_at(range.start)..index.line_at(range.end - 1) + 1;
            let whole = &text[index.span(lines.clone())];
            // With its indentation too, so that `}` is not the end of an inner block.
            let is_as_sent = whole.trim_end() == marker.trim_end();
            ((is_as_sent, whole.trim().len() == range.len()), lines)
        })
        .collect();
    let best = found.iter().map(|(rank, _)| *rank).max();
    found.retain(|(rank, _)| Some(*rank) == best);
    found.dedup();
    match &found[..] {
        [] => {
            let place = from.map_or(String::new(), |line| format!(" below line {line}"));
            bail!(
                "the `{name}` marker was not found in {path}{place}. {}",
                text::nearest(text, marker)
            )
        }
        [_, _, ..] if from.is_none() => {
            let lines: Vec<_> =
                found.iter().take(20).map(|(_, it)| (it.start + 1).to_string()).collect();
            bail!(
                "the `{name}` marker is on several lines of {path}: {}. Give more of it",
                lines.join(", ")
            )
        }
        [(_, lines), ..] => Ok(lines.clone()),
    }
}
