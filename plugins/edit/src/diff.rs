//! The `diff` tool.
//!
//! `similar` cuts the changes into hunks. Its `unified_diff` is not used, because that takes a lone CR
//! for a line end, and `patch` and git could not apply the result.

use std::fmt::Write;

use similar::DiffOp;
use similar::udiff::UnifiedHunkHeader;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Document, LineEnd, LineEnds};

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
    let (mut steps, mut old_index, mut new_index) = (Vec::new(), 0, 0);
    for text::Change { old, new } in text::changed_lines(&old, &new) {
        steps.push(DiffOp::Equal { old_index, new_index, len: old.start - old_index });
        let (old_len, new_len) = (old.len(), new.len());
        steps.push(DiffOp::Replace {
            old_index: old.start,
            old_len,
            new_index: new.start,
            new_len,
        });
        (old_index, new_index) = (old.end, new.end);
    }
    steps.push(DiffOp::Equal { old_index, new_index, len: old.len() - old_index });
    for hunk in similar::group_diff_ops(steps, context.min(old.len())) {
        writeln!(out, "{}", UnifiedHunkHeader::new(&hunk))?;
        for line in hunk.iter().flat_map(|step| step.iter_changes(&old, &new)) {
            write!(out, "{}{}", line.tag(), line.value())?;
            if !line.value().ends_with('\n') {
                out.push_str("\n\\ No newline at end of file\n");
            }
        }
    }
    Ok(())
}
