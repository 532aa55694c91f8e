//! The function, class or section that starts on a line.
//!
//! There is no parser here. Brackets and indentation are enough in nearly every language.

mod extent;
mod lexer;
mod rank;

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, LineEnd};

use self::extent::{heading_level, is_fence, is_table};
use self::lexer::{Lexer, Marks, Part};
use self::rank::{Shape, is_word};

/// How many lines that hold the text inside a longer word are looked at closely.
const MOST_JUDGED: usize = 5000;

/// How many other matches are listed.
const MOST_LISTED: usize = 8;

/// A block's lines, counted from 1.
pub struct Block {
    pub first: usize,
    pub last: usize,
    /// What the caller should know of the other lines that match.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Markdown,
    Ini,
    Code,
}

/// How likely it is that a line starts the wanted block. The earlier fields weigh more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_outside_prose: bool,
    is_whole_word: bool,
    part: Part,
    shape: Shape,
}

/// The block whose first line holds `wanted`, from line `from` on. A definition is preferred to a
/// declaration, a use or a comment.
pub fn find(path: &str, text: &str, wanted: &str, from: usize) -> Result<Block> {
    let Some(wanted) = wanted.lines().map(str::trim).find(|line| !line.is_empty()) else {
        bail!("`at` is blank; give text from the first line of the block");
    };
    let extension = path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let syntax = match &*extension {
        "md" | "markdown" | "mdx" => Syntax::Markdown,
        "toml" | "ini" | "cfg" | "conf" | "editorconfig" | "gitconfig" | "service" => Syntax::Ini,
        _ => Syntax::Code,
    };
    let terminator = char::from(LineEnd::terminator(text));
    let lines: Vec<&str> = text.split_terminator(terminator).map(str::trim_end).collect();
    let ranked = rank_lines(&lines, wanted, from, syntax, &extension);
    let Some(&(best, first)) = ranked.iter().rev().max_by_key(|(rank, _)| rank) else {
        let place = if from > 1 { format!(" from line {from} on") } else { String::new() };
        bail!("no line of {path}{place} holds `{wanted}`. {}", text::nearest(text, wanted));
    };
    let rest = &lines[first - 1..];
    let length = match syntax {
        Syntax::Markdown => extent::section(rest)
            .or_else(|| rest.iter().position(|line| line.is_empty()))
            .unwrap_or(rest.len()),
        Syntax::Ini if is_table(rest[0]) => {
            1 + rest[1..].iter().take_while(|line| !is_table(line)).count()
        }
        _ => extent::code(rest, Marks::of(&extension)),
    };
    let length = rest[..length].iter().rposition(|line| !line.is_empty()).unwrap_or(0) + 1;

    // A function with no keyword is as real a match as one that has one.
    let level = |rank: Rank| Rank { shape: rank.shape.min(Shape::Body), ..rank };
    let others = |rank: Rank| {
        let found = ranked.iter().filter(|it| level(it.0) == level(rank) && it.1 != first);
        listed(&found.map(|it| it.1).collect::<Vec<_>>())
    };
    let declared = others(Rank { shape: Shape::Declaration, ..best });
    let notes = [
        others(best).map(|lines| format!("also at line {lines}: add offset to choose")),
        declared
            .filter(|_| best.shape > Shape::Declaration)
            .map(|it| format!("declared at line {it}")),
        (!best.is_outside_prose && syntax == Syntax::Code)
            .then(|| "the text is only in comments or strings".to_owned()),
    ];
    Ok(Block { first, last: first + length - 1, notes: notes.into_iter().flatten().collect() })
}

/// Each line from `from` on that holds `wanted`: its rank, and its number.
fn rank_lines(
    lines: &[&str],
    wanted: &str,
    from: usize,
    syntax: Syntax,
    extension: &str,
) -> Vec<(Rank, usize)> {
    let (mut lexer, mut is_fenced) = (Lexer::new(Marks::of(extension)), false);
    let (mut ranked, mut parts, mut judged) = (Vec::new(), Vec::new(), 0);
    let end = lines.iter().rposition(|line| line.contains(wanted)).map_or(0, |last| last + 1);
    for (index, line) in lines[..end].iter().enumerate() {
        let is_match = index + 1 >= from && line.contains(wanted);
        parts.clear();
        is_fenced ^= syntax == Syntax::Markdown && is_fence(line);
        if syntax == Syntax::Code {
            lexer.read(line, |text, part, _| {
                parts.resize(parts.len() + if is_match { text.len() } else { 0 }, part);
            });
        }
        let rank = |(at, _): (usize, &str)| {
            let (before, after) = (&line[..at], &line[at + wanted.len()..]);
            let joins = |a: &str, b: &str| a.ends_with(is_word) && b.starts_with(is_word);
            let is_whole_word = !joins(before, wanted) && !joins(wanted, after);
            let part = if is_fenced { Part::Prose } else { *parts.get(at).unwrap_or(&Part::Code) };
            let shape = match syntax {
                Syntax::Markdown if heading_level(line.trim_start()).is_some() => Shape::Definition,
                Syntax::Ini if is_table(line.trim_start()) => Shape::Definition,
                Syntax::Code if part != Part::Prose && (is_whole_word || judged < MOST_JUDGED) => {
                    judged += 1;
                    rank::shape(lines, index, (before, wanted, after), extension)
                }
                _ => Shape::Use,
            };
            Rank { is_outside_prose: part != Part::Prose, is_whole_word, part, shape }
        };
        if is_match {
            ranked.extend(
                line.match_indices(wanted).take(4).map(rank).max().map(|it| (it, index + 1)),
            );
        }
    }
    ranked
}

fn listed(lines: &[usize]) -> Option<String> {
    let shown: Vec<String> = lines.iter().take(MOST_LISTED).map(usize::to_string).collect();
    match lines.len() - shown.len() {
        _ if lines.is_empty() => None,
        0 => Some(shown.join(", ")),
        more => Some(format!("{} and {more} more", shown.join(", "))),
    }
}
