//! The `diff` tool.

use std::fmt::Write;

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Change, Document, LineEnd, LineEnds};

/// Compare two files as a unified diff, whatever their encodings.
#[derive(Deserialize, JsonSchema)]
pub struct Diff {
    file_a: String,
    file_b: String,
    /// Default 3.
    context_lines: Option<u32>,
}

pub fn diff(args: Diff) -> Result<String> {
    let (a, b) = (Document::read(&args.file_a)?, Document::read(&args.file_b)?);
    let mut report = a.note + &b.note;
    let names = format!("{} and {}", a.path, b.path);
    if a.value == b.value {
        return Ok(format!("{report}{names} are identical."));
    }
    if Document::is_binary(&a.path, &a.value) || Document::is_binary(&b.path, &b.value) {
        let at = a.value.iter().zip(&b.value).take_while(|(a, b)| a == b).count();
        let sizes = format!("{} and {} bytes", a.value.len(), b.value.len());
        return Ok(format!("{report}Binary files {names} differ, first at offset {at} ({sizes})."));
    }
    let a = Document::from_bytes(&a.path, a.value, None)?;
    let b = Document::from_bytes(&b.path, b.value, None)?;
    let (a_ends, b_ends) = (LineEnds::of(a.text()), LineEnds::of(b.text()));
    let is_same_text = LineEnd::unify(a.text()) == LineEnd::unify(b.text());
    // These do not show in the lines below.
    if a.charset() != b.charset() {
        writeln!(report, "Encodings differ: {} and {}.", a.detection(), b.detection())?;
    } else if let Some(doubtful) = [&a, &b].into_iter().find(|it| it.detection().is_doubtful()) {
        writeln!(report, "Read as {}.", doubtful.detection())?;
    }
    let both_have_ends = a_ends.usual().is_some() && b_ends.usual().is_some();
    let ends_differ = both_have_ends && a_ends.usual() != b_ends.usual();
    if ends_differ || is_same_text && a.text() != b.text() {
        writeln!(report, "Line ends differ: {a_ends} and {b_ends}.")?;
    }
    if is_same_text {
        return Ok(format!("{report}{names} have the same text, in different bytes."));
    }
    writeln!(report, "--- {}\n+++ {}", a.path(), b.path())?;
    // Between two files of one kind each, every line would differ and hide the real changes.
    let hides_ends = ends_differ && !a_ends.is_mixed() && !b_ends.is_mixed();
    let [old, new] = [a.text(), b.text()].map(|text| {
        let is_unified = hides_ends || LineEnd::terminator(text) == b'\r';
        if is_unified { LineEnd::unify(text) } else { text.into() }
    });
    write_hunks(&mut report, &old, &new, args.context_lines.unwrap_or(3) as usize)?;
    Ok(report)
}

fn write_hunks(out: &mut String, old: &str, new: &str, context: usize) -> std::fmt::Result {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let changes = text::changed_lines(&old, &new);
    let are_close = |a: &Change, b: &Change| b.old.start - a.old.end <= context.saturating_mul(2);
    for group in changes.chunk_by(are_close) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (above, below) = (context.min(first.old.start), context.min(old.len() - last.old.end));
        let range = |start: usize, end: usize| match (start - above, end + below - (start - above))
        {
            (start, 0) => format!("{start},0"),
            (start, 1) => format!("{}", start + 1),
            (start, count) => format!("{},{count}", start + 1),
        };
        writeln!(
            out,
            "@@ -{} +{} @@",
            range(first.old.start, last.old.end),
            range(first.new.start, last.new.end)
        )?;
        let mut shown = first.old.start - above;
        for change in group {
            write_lines(out, ' ', &old[shown..change.old.start]);
            write_lines(out, '-', &old[change.old.clone()]);
            write_lines(out, '+', &new[change.new.clone()]);
            shown = change.old.end;
        }
        write_lines(out, ' ', &old[shown..shown + below]);
    }
    Ok(())
}

fn write_lines(out: &mut String, mark: char, lines: &[&str]) {
    for line in lines {
        out.push(mark);
        out.push_str(line);
        if !line.ends_with('\n') {
            out.push_str("\n\\ No newline at end of file\n");
        }
    }
}
