//! The diff that a dry run shows in place of a commit.
//!
//! `similar` finds the changes. We print the hunks, because it is given only the changed stretch of a
//! file, which may be huge, and would number the lines from there.

use std::fmt::Write;
use std::ops::Range;
use std::time::Duration;

use similar::TextDiff;
use toolcell_policy::HistoryLimits;

use crate::commit::Planned;
use crate::record::{State, Step};
use crate::transaction::Content;
use crate::{OpenFile, Result, Transaction};

const CONTEXT_LINES: usize = 3;
/// Where lines are long, the context ends after this many bytes.
const CONTEXT_BYTES: u64 = 1000;
const MAX_LINE_BYTES: usize = 4000;
/// A changed stretch of one file that is larger than this is only described.
const MAX_STRETCH_BYTES: u64 = 8 << 20;
/// Once the diff is this long, further files are only named.
const MAX_DIFF_BYTES: usize = 8 << 20;
const BLOCK_BYTES: u64 = 256 << 10;

impl Transaction {
    /// The staged changes as a unified diff. It fails wherever planning a commit would.
    pub fn diff(&self, history: Option<HistoryLimits>) -> Result<String> {
        let mut diff = String::new();
        for Planned { step, content, .. } in self.plan(history)? {
            self.interrupt.check()?;
            let path = self.show(&step.path);
            if let Some(summary) = self.summary(&step, &path) {
                diff += &summary;
                diff.push('\n');
            }
            if step.moved_from.is_some() || step.before.has_contents_of(&step.after) {
                continue;
            }
            let old = step.destroys().map(|_| Content::Disk(step.path.clone()));
            let open = |content: Option<Content>| {
                content.map(|c| self.open_content(&step.path, &c)).transpose()
            };
            let (old, new) = (open(old)?, open(content)?);
            if old.is_some() || new.is_some() {
                let label = |side, file: &Option<_>| {
                    file.as_ref().map_or("/dev/null".into(), |_| format!("{side}/{path}"))
                };
                let _ = writeln!(diff, "--- {}\n+++ {}", label('a', &old), label('b', &new));
                let is_withheld = |file| self.judge_content(&step.path, file).is_err();
                let is_secret = self.staged().secrets.contains_key(&step.path);
                if is_secret || old.iter().chain(&new).any(is_withheld) {
                    diff += "[the contents hold a secret, and are not shown]\n";
                } else if diff.len() < MAX_DIFF_BYTES {
                    diff += &hunks(Side(old), Side(new))?;
                }
            }
        }
        Ok(diff)
    }

    /// The line for a change that hunks cannot show.
    fn summary(&self, step: &Step, path: &str) -> Option<String> {
        if let Some(origin) = &step.moved_from {
            return Some(format!("rename {} -> {path}", self.show(&origin.path)));
        }
        match (&step.before, &step.after) {
            (State::Absent, State::Directory { .. }) => Some(format!("create directory {path}")),
            (State::Directory { .. }, State::Absent) => Some(format!("remove directory {path}")),
            (_, State::Symlink { target }) => {
                Some(format!("create link {path} -> {}", target.display()))
            }
            (State::Symlink { .. }, _) => Some(format!("remove link {path}")),
            (before, after) => after
                .mode()
                .filter(|&mode| Some(mode) != before.mode())
                .map(|mode| format!("mode {mode:o} {path}")),
        }
    }
}

/// One version of a file; none reads as empty.
struct Side(Option<OpenFile>);

impl Side {
    fn size(&self) -> u64 {
        self.0.as_ref().map_or(0, OpenFile::size)
    }

    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let length = (range.end - range.start) as usize;
        self.0.as_ref().map_or(Ok(Vec::new()), |file| file.read_at(range.start, length))
    }

    /// The text of a file that is UTF-16 by its byte order mark, or by its first ASCII character.
    fn utf16_text(&self) -> Result<Option<String>> {
        let is_utf16 = matches!(
            *self.read(0..4)?,
            [0xFF, 0xFE, ..]
                | [0xFE, 0xFF, ..]
                | [1..=0x7F, 0, 1..=0xFF, 0]
                | [0, 1..=0x7F, 0, 1..=0xFF]
        );
        if !is_utf16 || self.size() > MAX_STRETCH_BYTES {
            return Ok(None);
        }
        Ok(toolcell_policy::decode_saved_text(&self.read(0..self.size())?).ok())
    }
}

/// The hunks between two versions, of which only the stretch that differs is ever in memory.
fn hunks(old: Side, new: Side) -> Result<String> {
    let (old_text, new_text) = (old.utf16_text()?, new.utf16_text()?);
    if old_text != new_text
        && (old_text.is_some() || old.size() == 0)
        && (new_text.is_some() || new.size() == 0)
    {
        return Ok(unified(&old_text.unwrap_or_default(), &new_text.unwrap_or_default(), 0));
    }
    let (prefix, lines_before) = common_prefix(&old, &new)?;
    let suffix = common_suffix(&old, &new, old.size().min(new.size()) - prefix)?;
    let sizes = format!("{} bytes become {}", old.size(), new.size());
    if old.size().max(new.size()) - prefix - suffix > MAX_STRETCH_BYTES {
        return Ok(format!(
            "[{sizes}, differing from line {} on; too much to show]\n",
            lines_before + 1
        ));
    }

    let head = old.read(prefix.saturating_sub(CONTEXT_BYTES)..prefix)?;
    let line_starts = memchr::memrchr_iter(b'\n', &head).map(|end| end + 1);
    let starts: Vec<_> =
        line_starts.chain((prefix <= CONTEXT_BYTES).then_some(0)).take(CONTEXT_LINES + 1).collect();
    let head = starts
        .last()
        .map_or_else(|| ["…".as_bytes(), &head].concat(), |&start| head[start..].to_vec());

    let tail_start = old.size() - suffix;
    let tail = old.read(tail_start..tail_start + suffix.min(CONTEXT_BYTES))?;
    let line_ends = memchr::memchr_iter(b'\n', &tail).map(|end| end + 1);
    let end = line_ends
        .chain((suffix <= CONTEXT_BYTES).then_some(tail.len()))
        .take(CONTEXT_LINES + 1)
        .last();
    let tail = end.map_or_else(|| [&tail, "…\n".as_bytes()].concat(), |end| tail[..end].to_vec());

    let stretch = |side: &Side| {
        Ok::<_, crate::Error>(
            [&head[..], &side.read(prefix..side.size() - suffix)?, &tail].concat(),
        )
    };
    let (old, new) = (stretch(&old)?, stretch(&new)?);
    if old.contains(&0) || new.contains(&0) {
        return Ok(format!("[binary: {sizes}]\n"));
    }
    Ok(unified(&printable(&old), &printable(&new), lines_before - starts.len().saturating_sub(1)))
}

/// How many bytes, and how many whole lines, the two start with alike.
fn common_prefix(old: &Side, new: &Side) -> Result<(u64, usize)> {
    let (mut length, mut lines) = (0, 0);
    loop {
        let block = length..length + BLOCK_BYTES;
        let (left, right) = (old.read(block.clone())?, new.read(block)?);
        let alike = if left == right { left.len() } else { count_alike(left.iter().zip(&right)) };
        lines += memchr::memchr_iter(b'\n', &left[..alike]).count();
        length += alike as u64;
        if (alike as u64) < BLOCK_BYTES {
            return Ok((length, lines));
        }
    }
}

/// How many bytes, up to `most`, the two end with alike.
fn common_suffix(old: &Side, new: &Side, most: u64) -> Result<u64> {
    let mut length = 0;
    loop {
        let size = BLOCK_BYTES.min(most - length);
        let block = |side: &Side| side.read(side.size() - length - size..side.size() - length);
        let (left, right) = (block(old)?, block(new)?);
        let alike = if left == right {
            left.len()
        } else {
            count_alike(left.iter().rev().zip(right.iter().rev()))
        };
        length += alike as u64;
        if (alike as u64) < BLOCK_BYTES {
            return Ok(length);
        }
    }
}

fn count_alike<'a>(pairs: impl Iterator<Item = (&'a u8, &'a u8)>) -> usize {
    pairs.take_while(|(left, right)| left == right).count()
}

/// The host knows no legacy encodings, so bytes that are not UTF-8 show as `\xNN`.
fn printable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    text
}

/// Unified hunks of two texts that start after `lines_before` lines of their files.
fn unified(old: &str, new: &str, lines_before: usize) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(old, new);
    let mut text = String::new();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
        let span = |start: usize, end: usize| {
            format!("{},{}", lines_before + start + usize::from(end > start), end - start)
        };
        let old_span = span(first.old_range().start, last.old_range().end);
        let new_span = span(first.new_range().start, last.new_range().end);
        let _ = writeln!(text, "@@ -{old_span} +{new_span} @@");
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let line = change.value();
            let shown = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
            let end = match shown.chars().last() {
                _ if shown.len() < line.len() => "…\n",
                Some('\n') => "",
                Some('\r') => "\n",
                _ => "\n\\ No newline at end of file\n",
            };
            let _ = write!(text, "{}{shown}{end}", change.tag());
        }
    }
    text
}
