//! Simplified HTML as Markdown.

use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};

use super::table;

/// Stands on both sides of the index of a block of code. The HTML parser lets none into a page's text.
const MARK: char = '\0';

pub fn converter() -> HtmlToMarkdown {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .scripting_enabled(false)
        .add_handler(vec!["a"], link)
        .add_handler(vec!["img"], image)
        .add_handler(vec!["pre"], code_mark)
        .add_handler(vec!["del", "s", "strike"], struck)
        .add_handler(vec!["table"], table::table)
        .build()
}

/// Puts the blocks of code in place of their marks. They start at the margin even in a list or a quote,
/// where Markdown would put something before each of their lines.
pub fn with_code(text: &str, blocks: &[String]) -> String {
    let mut whole = String::new();
    let mut parts = text.split(MARK);
    whole += parts.next().unwrap_or_default();
    while let (Some(index), Some(after)) = (parts.next(), parts.next()) {
        let before = whole.trim_end_matches([' ', '>']);
        if before.is_empty() || before.ends_with('\n') {
            whole.truncate(before.len());
        } else {
            whole.push('\n');
        }
        whole.extend(
            index.parse().ok().and_then(|index: usize| blocks.get(index)).map(String::as_str),
        );
        whole += if after.starts_with('\n') { "" } else { "\n" };
        whole += after;
    }
    whole.truncate(whole.trim_end().len());
    whole
}

fn code_mark(_: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let index = element.node.first_child()?.text()?.to_string();
    Some(format!("\n\n{MARK}{index}{MARK}\n\n").into())
}

/// The element's contents between two marks, with the space at their ends kept outside.
fn wrapped(handlers: &dyn Handlers, element: &Element, start: &str, end: &str) -> HandlerResult {
    let text = handlers.walk_children_content(element.node, Context::INLINE);
    if text.trim().is_empty() {
        return text.into();
    }
    let (before, after) =
        (&text[..text.len() - text.trim_start().len()], &text[text.trim_end().len()..]);
    let label = text.trim().split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    format!("{before}{start}{label}{end}{after}").into()
}

fn link(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let end = format!("]({})", element.node.attr("href").as_deref().unwrap_or_default());
    Some(wrapped(handlers, element, "[", &end))
}

fn struck(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    Some(wrapped(handlers, element, "~~", "~~"))
}

fn image(_: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let alt = element.node.attr("alt")?.replace(['[', ']', '\n'], " ");
    Some(format!("![{alt}]({})", element.node.attr("src")?).into())
}
