//! Tables. The converter's own handler drops row headings and all but one row of a table's head.

use htmd::Element;
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;

use super::outline::{HEADINGS, children, descendants, is};

/// Spans past this column are ignored, so that a small page cannot make a huge table.
const MAX_SPANNED_COLUMNS: usize = 64;

/// A Markdown table. One whose cells hold what a row cannot, such as code, is given cell after cell.
pub fn table(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content =
        |node: &Node<'_>| handlers.walk_children_content(node, Context::BLOCK).trim().to_owned();
    let table = element.node;
    let rows: Vec<Vec<Node<'_>>> = children(table)
        .flat_map(|section| children(&section))
        .filter(|row| is(row, &["tr"]))
        .map(|row| children(&row).filter(|cell| is(cell, &["td", "th"])).collect::<Vec<_>>())
        .filter(|cells| !cells.is_empty())
        .collect();
    let has_head = rows.first().is_some_and(|cells| {
        let section = cells[0].parent().and_then(|row| row.parent());
        cells.iter().all(|cell| is(cell, &["th"]) || cell.first_child().is_none())
            || section.is_some_and(|section| is(&section, &["thead"]))
    });
    let is_layout = rows.iter().all(|cells| cells.len() == 1)
        || descendants(table).skip(1).any(|node| {
            is(&node, &["pre", "table"])
                || !has_head && (is(&node, &HEADINGS) || is(&node, &["ul", "ol", "blockquote"]))
        });

    let mut blocks: Vec<_> =
        children(table).filter(|child| is(child, &["caption"])).map(|it| content(&it)).collect();
    if is_layout {
        blocks.extend(rows.iter().flatten().map(content));
    } else {
        let cell = |node: &Node<'_>| {
            let words = content(node).split_ascii_whitespace().collect::<Vec<_>>().join(" ");
            words.replace('|', "\\|")
        };
        blocks.push(grid(aligned(&rows, cell), has_head));
    }
    blocks.retain(|block| !block.is_empty());
    Some(format!("\n\n{}\n\n", blocks.join("\n\n")).into())
}

/// The cells' texts in their columns. A cell that spans several has its text in the first.
fn aligned(rows: &[Vec<Node<'_>>], text: impl Fn(&Node<'_>) -> String) -> Vec<Vec<String>> {
    // For each column, the first row that no cell above reaches into.
    let mut free_from = [0; MAX_SPANNED_COLUMNS];
    let mut lines = Vec::new();
    for (row, cells) in rows.iter().enumerate() {
        let mut line = Vec::new();
        for cell in cells {
            let span = |name| {
                cell.attr(name).and_then(|count| count.parse().ok()).unwrap_or(1_usize).max(1)
            };
            while free_from.get(line.len()).is_some_and(|&free| free > row) {
                line.push(String::new());
            }
            let start = line.len();
            line.push(text(cell));
            for free in free_from.iter_mut().skip(start).take(span("colspan")) {
                *free = row + span("rowspan");
            }
        }
        lines.push(line);
    }
    lines
}

fn grid(mut lines: Vec<Vec<String>>, has_head: bool) -> String {
    let width = lines.iter().map(Vec::len).max().unwrap_or(0);
    let mut head = if has_head { lines.remove(0) } else { Vec::new() };
    head.resize(width, String::new());
    let lines = [head, vec!["-".to_owned(); width]].into_iter().chain(lines);
    lines.map(|cells| format!("| {} |", cells.join(" | "))).collect::<Vec<_>>().join("\n")
}
