//! Which of the lines that hold a text is the one that defines it.

use super::extent;
use super::lexer::{Lexer, Marks, Part};

const DEFINING_WORDS: [&str; 20] = [
    "class",
    "const",
    "def",
    "enum",
    "fn",
    "fun",
    "func",
    "function",
    "impl",
    "interface",
    "macro_rules",
    "mod",
    "module",
    "namespace",
    "object",
    "struct",
    "sub",
    "trait",
    "type",
    "union",
];
const CONTROL_WORDS: [&str; 8] =
    ["if", "else", "for", "while", "match", "switch", "return", "with"];

/// How many lines of a block are enough to see whether it has a body.
const JUDGED_LINES: usize = 60;

/// What a line does with a name, from the least to the most wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Use,
    /// It could be a call, a field or a prototype.
    Unclear,
    /// It has a word such as `fn`, but no body: an overload, or a method of a trait.
    Declaration,
    /// It has a body but no such word, as a function in C does.
    Body,
    Definition,
}

/// The shape of `lines[index]`, which holds the name between `before` and `after`.
pub fn shape(
    lines: &[&str],
    index: usize,
    (before, wanted, after): (&str, &str, &str),
    extension: &str,
) -> Shape {
    let before = before.trim_start().replace("::", " ");
    let start = [&before, wanted].concat();
    let mut words = start.split(|c| !is_word(c)).filter(|word| !word.is_empty());
    // A name in another definition's parameters or body is a use, and so is a function's result.
    if words.clone().next().is_some_and(|word| CONTROL_WORDS.contains(&word))
        || before.contains('{')
        || before.matches('(').count() > before.matches(')').count()
        || after.trim_start().starts_with(['*', '&'])
    {
        return Shape::Use;
    }
    let defines = !before.contains(['=', ':']) && words.any(|word| DEFINING_WORDS.contains(&word));
    if !defines && before.contains(['=', '.']) {
        return Shape::Use;
    }
    let rest = &lines[index..lines.len().min(index + JUDGED_LINES)];
    let marks = Marks::of(extension);
    let outline = outline(&rest[..extent::code(rest, marks)], marks);
    let is_stub = is_overload(&lines[..index]) || is_stub(&outline, extension);
    match (defines, is_stub) {
        (true, false) => Shape::Definition,
        (true, true) => Shape::Declaration,
        (false, false) if outline.contains("()") && outline.contains(['{', '\n']) => Shape::Body,
        (false, _) if lines[index].ends_with([';', ',']) => Shape::Use,
        (false, _) => Shape::Unclear,
    }
}

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// A block without its comments, its strings and what is inside its brackets: `int f() {}`.
fn outline(lines: &[&str], marks: Marks) -> String {
    let (mut lexer, mut outline) = (Lexer::new(marks), String::new());
    for line in lines {
        lexer.read(line.trim_start(), |text, part, depth| {
            if part == Part::Code && depth == 0 && !text.starts_with(['"', '\'']) {
                outline.push_str(text);
            }
        });
        if !lexer.is_open() {
            outline.truncate(outline.trim_end().len());
            outline.push('\n');
        }
    }
    outline.trim().to_owned()
}

/// Whether the decorators that end `above` mark a Python function as only a signature.
fn is_overload(above: &[&str]) -> bool {
    let decorators = above.iter().rev().map(|line| line.trim_start());
    decorators.take_while(|line| line.starts_with(['@', '#'])).any(|line| {
        let name = line.split([' ', '#']).next().unwrap_or_default();
        matches!(name.rsplit(['@', '.']).next(), Some("overload" | "abstractmethod"))
    })
}

/// Whether an outline only announces something that is defined elsewhere.
fn is_stub(outline: &str, extension: &str) -> bool {
    let Some((head, tail)) = outline.split_once("()") else {
        // In Rust, `struct S;` is all there is.
        return extension != "rs" && outline.ends_with(';') && !outline.contains(['{', '=']);
    };
    let has_word = |wanted| head.split(|c| !is_word(c)).any(|word| word == wanted);
    let tail = tail.trim_start();
    if has_word("def") {
        let body = tail.split_once(':').map(|(_, body)| body.trim());
        return body.is_some_and(|it| it == "..." || it.starts_with("raise NotImplementedError"));
    }
    if head.contains(['=', '{']) || tail.starts_with("=>") || extension == "rs" && !has_word("fn") {
        return false;
    }
    if outline.ends_with(';') {
        // Braces after a colon are the type of a result in TypeScript.
        return !tail.contains('{') || tail.starts_with(':');
    }
    !tail.replace("=>", "").contains(['{', '=', '\n'])
}
