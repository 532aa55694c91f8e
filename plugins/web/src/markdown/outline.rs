//! A page as a flat list of its elements and texts, each with a summary of what it holds. Working on the
//! list takes no recursion, so a page may be nested to any depth.

use htmd::node::Node;

use super::streamed::Streamed;

pub const HEADINGS: [&str; 6] = ["h1", "h2", "h3", "h4", "h5", "h6"];
pub const PREFORMATTED: [&str; 5] = ["pre", "xmp", "listing", "plaintext", "textarea"];

/// Elements that start a line of their own.
const BLOCKS: &str = "address article aside blockquote caption center dd details dialog div dl dt fieldset \
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup legend li main menu nav ol option p pre \
    search section summary table td th tr ul";
const NEVER_TEXT: [&str; 6] = ["head", "script", "style", "template", "title", "noembed"];

/// An element or a text. What it holds follows it in the list.
pub struct Item<'a> {
    pub node: Node<'a>,
    /// The index of the first item that is not inside this one.
    pub end: usize,
    pub holds: Holds,
    /// Whether it only carries a streamed part, and is no part of the page itself.
    pub is_carrier: bool,
}

/// What an item is or contains.
#[derive(Default, Clone, Copy)]
pub struct Holds {
    /// Letters and digits.
    pub text: usize,
    /// Those of them that are in links.
    pub link_text: usize,
    /// A paragraph, a table or a block of code.
    pub prose: bool,
    pub code: bool,
    pub heading: bool,
    pub main: bool,
    /// A block or a line break.
    pub lines: bool,
}

impl Holds {
    fn of(node: &Node<'_>) -> Self {
        let letters =
            |text: &str| text.chars().filter(|character| character.is_alphanumeric()).count();
        Self {
            text: node.text().map_or(0, |text| letters(&text)),
            link_text: 0,
            prose: is(node, &["p", "pre", "blockquote", "dd", "td"]),
            code: is(node, &["pre"]),
            heading: is(node, &HEADINGS),
            main: is_main(node),
            lines: is_block(node) || is(node, &["br"]),
        }
    }

    fn add(&mut self, inner: Self) {
        self.text += inner.text;
        self.link_text += inner.link_text;
        self.prose |= inner.prose;
        self.code |= inner.code;
        self.heading |= inner.heading;
        self.main |= inner.main;
        self.lines |= inner.lines;
    }
}

/// The page in reading order, with its streamed parts in their places. The first item is the document.
pub fn outline<'a>(root: &Node<'a>) -> Vec<Item<'a>> {
    let streamed = Streamed::find(root);
    let (mut items, mut parents) = (Vec::new(), Vec::new());
    let mut waiting = vec![(root.clone(), 0)];
    while let Some((node, parent)) = waiting.pop() {
        let index = items.len();
        let shown = streamed.children(&node).into_iter().rev().filter(|child| {
            child.text().is_some() || child.tag_name().is_some() && !is(child, &NEVER_TEXT)
        });
        waiting.extend(shown.map(|child| (child, index)));
        let (holds, is_carrier) = (Holds::of(&node), streamed.is_carrier(&node));
        items.push(Item { node, end: index + 1, holds, is_carrier });
        parents.push(parent);
    }
    for index in (1..items.len()).rev() {
        let item = &mut items[index];
        if is(&item.node, &["a"]) && item.node.attr("href").is_some() {
            item.holds.link_text = item.holds.text;
        }
        let (holds, end) = (item.holds, item.end);
        let parent = &mut items[parents[index]];
        parent.holds.add(holds);
        parent.end = parent.end.max(end);
    }
    items
}

/// A node and all that it holds, in the order of the source.
pub fn descendants<'a>(root: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    let mut waiting = Vec::from_iter(root.first_child());
    std::iter::once(root.clone()).chain(std::iter::from_fn(move || {
        let node = waiting.pop()?;
        waiting.extend(node.next_sibling());
        waiting.extend(node.first_child());
        Some(node)
    }))
}

pub fn children<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    std::iter::successors(node.first_child(), Node::next_sibling)
}

pub fn is(node: &Node<'_>, tags: &[&str]) -> bool {
    node.tag_name().is_some_and(|tag| tags.contains(&tag))
}

pub fn is_block(node: &Node<'_>) -> bool {
    node.tag_name().is_some_and(|tag| BLOCKS.split(' ').any(|block| block == tag))
}

pub fn is_main(node: &Node<'_>) -> bool {
    is(node, &["main"]) || has(node, "role", &["main"])
}

/// Whether one of the attribute's words is among `words`.
pub fn has(node: &Node<'_>, attribute: &str, words: &[&str]) -> bool {
    node.attr(attribute)
        .is_some_and(|value| value.split_ascii_whitespace().any(|word| words.contains(&word)))
}

/// Whether the element's own style has a declaration, written as `name:value`.
pub fn has_style(node: &Node<'_>, declaration: &str) -> bool {
    node.attr("style").is_some_and(|style| {
        let style = style.to_ascii_lowercase().replace(char::is_whitespace, "");
        style.split([';', '!']).any(|found| found == declaration)
    })
}
