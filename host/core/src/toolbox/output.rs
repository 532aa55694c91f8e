//! The operation `output` of `toolbox`: a page of a saved output, or some of its lines.

use std::collections::VecDeque;

use regex::Regex;
use toolcell_runtime::OutputPage;

use super::{Arguments, NAME, needed, pattern};
use crate::cost::{line_cost, start_within};
use crate::reply::{Budget, Outcome};
use crate::{ClientSession, Reply};

/// How much of the text is in memory at once while its lines are chosen.
const CHUNK_CHARS: usize = 1 << 20;

pub(super) async fn show(session: &ClientSession, args: &Arguments, budget: Budget) -> Outcome {
    let (id, offset) = (needed(&args.output_id, "output_id")?, args.output_offset);
    let (grep, tail) = (pattern(&args.grep, "grep")?, args.tail.filter(|lines| *lines > 0));
    let mut page = read(session, id, offset, budget.room())?;
    page.text.truncate(start_within(&page.text, budget.room()).len());
    let (end, total) = (offset.saturating_add(page.text.chars().count() as u64), page.total_chars);
    if offset > total {
        let fault = format!("`output_offset` is past the end, which is {total}.");
        return Err(Reply::bad_arguments(NAME, &fault));
    }
    if grep.is_some() || tail.is_some() {
        let (session, id) = (session.clone(), id.to_owned());
        let choose = move || lines(&session, &id, offset, grep.as_ref(), tail, budget.room());
        let chosen = tokio::task::spawn_blocking(choose).await;
        return chosen.map_err(|error| Reply::error(error.to_string()))?;
    }
    let next =
        if end < total { format!("Next: output_offset={end}") } else { "That is all.".to_owned() };
    Ok(Reply::text(format!("{}\n[Characters {offset} to {end} of {total}. {next}]", page.text)))
}

fn read(
    session: &ClientSession,
    id: &str,
    offset: u64,
    chars: usize,
) -> Result<OutputPage, Box<Reply>> {
    let page = session.host.runtime.outputs().page(&session.client, id, offset, chars);
    let page =
        page.map_err(|error| Reply::error(format!("cannot read the saved output: {error}")))?;
    page.ok_or_else(|| {
        Reply::error("There is no such output_id. Output is kept for 30 minutes, or until its grant narrows.")
    })
}

/// The lines from `offset` on that match `grep`: the last `tail` of them, or else the first that fit.
fn lines(
    session: &ClientSession,
    id: &str,
    mut offset: u64,
    grep: Option<&Regex>,
    tail: Option<usize>,
    room: usize,
) -> Outcome {
    let (mut kept, mut kept_chars, mut matches) = (VecDeque::<(String, usize)>::new(), 0, 0_u64);
    let mut resume_at = None;
    loop {
        let page = read(session, id, offset, CHUNK_CHARS)?;
        let is_last = offset + page.text.chars().count() as u64 >= page.total_chars;
        let whole = page.text.rfind('\n').filter(|_| !is_last).map_or(page.text.len(), |at| at + 1);
        for line in page.text[..whole].split_inclusive('\n') {
            let (start, text) = (offset, line.trim_end_matches('\n'));
            offset += line.chars().count() as u64;
            if grep.is_some_and(|grep| !grep.is_match(text)) {
                continue;
            }
            matches += 1;
            let text = start_within(text, room.saturating_sub(3)).to_owned();
            let chars = line_cost(&text).min(room);
            if tail.is_none() && (resume_at.is_some() || kept_chars + chars > room) {
                resume_at.get_or_insert(start);
                continue;
            }
            kept.push_back((text, chars));
            kept_chars += chars;
            while tail.is_some_and(|tail| kept.len() > tail) || kept_chars > room {
                kept_chars -= kept.pop_front().map_or(0, |(_, chars)| chars);
            }
        }
        if is_last || page.text.is_empty() {
            break;
        }
    }
    let which = if tail.is_some() { "The last" } else { "The first" };
    let kind = if grep.is_some() { "lines that match `grep`" } else { "lines" };
    let note = match (kept.len() as u64, resume_at) {
        (_, None) if matches == 0 && grep.is_some() => "No line matches `grep`".to_owned(),
        (shown, None) if shown == matches => format!("All {matches} {kind}"),
        (shown, None) => format!("{which} {shown} of {matches} {kind}"),
        (shown, Some(at)) => {
            format!("{which} {shown} of {matches} {kind}. Next: output_offset={at}")
        }
    };
    let text: String = kept.iter().flat_map(|(line, _)| [line, "\n"]).collect();
    Ok(Reply::text(format!("{text}[{note}]")))
}
