//! Code, as a reader would copy it from the page.

use super::furniture::is_undisplayed;
use super::outline::{Item, has, is, is_block};

/// The classes that highlighters give to line numbers.
const GUTTERS: [&str; 9] = [
    "gutter",
    "hljs-ln-numbers",
    "line-number",
    "line-numbers-rows",
    "lineno",
    "linenos",
    "linenumber",
    "ln",
    "lnt",
];

/// The text of the element at `start`, with no marks for the markup in it, and the number of letters
/// that were hidden in it.
pub fn text(items: &[Item<'_>], start: usize) -> (String, usize) {
    let (mut text, mut hidden, mut block_ends) = (String::new(), 0, Vec::new());
    // A block's edge starts a line, unless the text does so anyway.
    let mut is_at_edge = false;
    let mut index = start + 1;
    while index < items[start].end {
        while block_ends.pop_if(|end| *end <= index).is_some() {
            is_at_edge = true;
        }
        let Item { node, end, holds, is_carrier } = &items[index];
        index += 1;
        let piece = node.text();
        if let Some(piece) = piece.as_deref().or(is(node, &["br"]).then_some("\n")) {
            if is_at_edge && !text.ends_with('\n') && !piece.starts_with('\n') {
                text.push('\n');
            }
            text += piece;
            is_at_edge = false;
        } else if is(node, &["button", "svg"]) || is_gutter(&items[index - 1..*end]) {
            index = *end;
        } else if is_undisplayed(node) && !is_carrier {
            hidden += holds.text;
            index = *end;
        } else if is_block(node) && !is(node, &["td", "th"]) && !is_carrier {
            is_at_edge = true;
            block_ends.push(*end);
        }
    }
    (text, hidden)
}

/// Whether the first of `items`, which holds the others, only numbers lines of code.
pub fn is_gutter(items: &[Item<'_>]) -> bool {
    let is_number = |item: &Item<'_>| {
        item.node
            .text()
            .is_none_or(|text| text.chars().all(|it| it.is_ascii_digit() || it.is_whitespace()))
    };
    has(&items[0].node, "class", &GUTTERS) && items.iter().all(is_number)
}

/// `code` between fences. `element` is the block's element and what it holds, whose first few may name
/// the language.
pub fn fenced(code: &str, element: &[Item<'_>]) -> String {
    let language = element.iter().take(3).find_map(|item| {
        let class = item.node.attr("class")?;
        let language = class
            .split_ascii_whitespace()
            .find_map(|word| word.strip_prefix("language-").or(word.strip_prefix("lang-")))?;
        (!language.contains('`')).then(|| language.to_owned())
    });
    let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{}\n{}\n{fence}", language.unwrap_or_default(), code.trim_matches('\n'))
}
