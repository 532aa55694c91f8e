//! The caller's pattern, parsed and fitted to lines that end in LF or CRLF.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{
    Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look,
    Repetition,
};
use toolcell_patterns::with_decomposed_letters;
use toolcell_sdk::prelude::*;

/// How to read a pattern.
#[derive(Clone, Copy, Default)]
pub struct Syntax {
    pub ignore_case: bool,
    pub fixed_strings: bool,
    pub multiline: bool,
}

/// Parses a pattern. Unless it is multiline, the result cannot match a line feed.
pub fn parse(pattern: &str, syntax: Syntax) -> Result<Hir> {
    let mut hir = translate(pattern, syntax, false)?;
    match (syntax.multiline, spells(&hir, b'\n')) {
        (false, true) => bail!("`pattern` holds a line break, which no line does: set `multiline`"),
        // Whoever spells line breaks out is counting them; anyone else expects `.` to cross them.
        (true, false) => hir = translate(pattern, syntax, true)?,
        _ => {}
    }

    // `$` comes before a CR that ends the line, and after it too for a pattern like `\r$`.
    let line_end = match spells(&hir, b'\r') {
        true => Hir::alternation(vec![Hir::look(Look::EndCRLF), Hir::look(Look::EndLF)]),
        false => Hir::look(Look::EndCRLF),
    };
    Ok(map_leaves(&hir, &|leaf| match (leaf.kind(), syntax.multiline) {
        (HirKind::Look(Look::EndLF), _) | (HirKind::Look(Look::End), false) => line_end.clone(),
        (HirKind::Look(Look::Start), false) => Hir::look(Look::StartLF),
        (HirKind::Class(class), false) => Hir::class(without_line_feed(class.clone())),
        (HirKind::Literal(literal), true) => with_any_line_break(&literal.0),
        _ => leaf.clone(),
    }))
}

/// A pattern that matches wherever `hir` does and has no Unicode word boundary.
pub fn without_word_boundaries(hir: &Hir) -> Hir {
    map_leaves(hir, &|leaf| match leaf.properties().look_set().contains_word_unicode() {
        true => Hir::empty(),
        false => leaf.clone(),
    })
}

fn translate(pattern: &str, syntax: Syntax, dot_crosses_lines: bool) -> Result<Hir> {
    let escaped = syntax.fixed_strings.then(|| regex_syntax::escape(pattern));
    let mut parser = ParserBuilder::new()
        .utf8(false)
        .multi_line(true)
        .case_insensitive(syntax.ignore_case)
        .dot_matches_new_line(dot_crosses_lines)
        .build();
    parser.parse(&with_decomposed_letters(escaped.as_deref().unwrap_or(pattern))).map_err(|error| {
        Error::invalid(format!("bad `pattern`: {error}\nTo find it as it is, set `fixed_strings`."))
    })
}

/// Whether a literal in the pattern holds `byte`.
fn spells(hir: &Hir, byte: u8) -> bool {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.contains(&byte),
        kind => kind.subs().iter().any(|sub| spells(sub, byte)),
    }
}

/// Rebuilds a pattern with each leaf replaced. Groups are dropped, since a search needs none.
fn map_leaves(hir: &Hir, replace: &dyn Fn(&Hir) -> Hir) -> Hir {
    let each = |subs: &[Hir]| subs.iter().map(|sub| map_leaves(sub, replace)).collect();
    match hir.kind() {
        HirKind::Capture(capture) => map_leaves(&capture.sub, replace),
        HirKind::Repetition(repeat) => {
            Hir::repetition(repeat.with(map_leaves(&repeat.sub, replace)))
        }
        HirKind::Concat(subs) => Hir::concat(each(subs)),
        HirKind::Alternation(subs) => Hir::alternation(each(subs)),
        _ => replace(hir),
    }
}

fn without_line_feed(mut class: Class) -> Class {
    match &mut class {
        Class::Unicode(set) => {
            set.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]));
        }
        Class::Bytes(set) => set.difference(&ClassBytes::new([ClassBytesRange::new(b'\n', b'\n')])),
    }
    class
}

/// A literal in which each `\n` stands for `\r?\n`.
fn with_any_line_break(literal: &[u8]) -> Hir {
    let sub = Box::new(Hir::literal(*b"\r"));
    let maybe_cr = Hir::repetition(Repetition { min: 0, max: Some(1), greedy: true, sub });
    let line_break = Hir::concat(vec![maybe_cr, Hir::literal(*b"\n")]);
    let lines = literal.split(|&byte| byte == b'\n');
    Hir::concat(lines.flat_map(|line| [line_break.clone(), Hir::literal(line)]).skip(1).collect())
}
