//! Pages that React streams. The server first sends a placeholder, then the real part in a hidden
//! element, and then a script that moves the one to the other.

use std::collections::{HashMap, HashSet};

use htmd::node::Node;

use super::outline::{children, descendants, is};

/// The moves that the page's scripts would make.
#[derive(Default)]
pub struct Streamed<'a> {
    /// For each placeholder, the element whose contents replace it.
    carriers: HashMap<Node<'a>, Node<'a>>,
    moved: HashSet<Node<'a>>,
}

impl<'a> Streamed<'a> {
    pub fn find(root: &Node<'a>) -> Self {
        let (mut by_id, mut called, mut numbered) = (HashMap::new(), Vec::new(), Vec::new());
        for node in descendants(root) {
            if let Some(id) = node.attr("id").map(|id| id.to_string()) {
                numbered.extend(carrier_id(&id).map(|carrier| (id.clone(), carrier)));
                by_id.entry(id).or_insert(node);
            } else if let Some(script) = node.first_child().filter(|_| is(&node, &["script"])) {
                called.extend(script.text().map(|text| moves(&text)).unwrap_or_default());
            }
        }
        let mut streamed = Self::default();
        for (placeholder, carrier) in called.into_iter().chain(numbered) {
            if let (Some(placeholder), Some(carrier)) =
                (by_id.get(&placeholder), by_id.get(&carrier))
                && is(placeholder, &["template"])
                && !streamed.carriers.contains_key(placeholder)
                && streamed.moved.insert(carrier.clone())
            {
                streamed.carriers.insert(placeholder.clone(), carrier.clone());
            }
        }
        streamed
    }

    pub fn is_carrier(&self, node: &Node<'a>) -> bool {
        self.moved.contains(node)
    }

    /// A node's children after the moves. A placeholder that follows the comment `<!--$?-->` takes all
    /// up to the matching `<!--/$-->` with it: that is the "Loading" which stood in for the part.
    pub fn children(&self, parent: &Node<'a>) -> Vec<Node<'a>> {
        let (mut shown, mut open_boundaries) = (Vec::new(), 0_usize);
        for child in children(parent) {
            if open_boundaries > 0 {
                match child.comment() {
                    Some("/$") => open_boundaries -= 1,
                    Some("$" | "$?" | "$!" | "$~") => open_boundaries += 1,
                    _ => {}
                }
            } else if let Some(carrier) = self.carriers.get(&child) {
                let before = child.prev_sibling();
                open_boundaries = usize::from(before.is_some_and(|it| it.comment() == Some("$?")));
                shown.push(carrier.clone());
            } else if !self.moved.contains(&child) {
                shown.push(child);
            }
        }
        shown
    }
}

/// React gives the placeholders `B:1` and `P:1` the carrier `S:1`. That finds the moves of a page whose
/// scripts are in another file.
fn carrier_id(placeholder: &str) -> Option<String> {
    let (start, number) = placeholder.rsplit_once(':')?;
    Some(format!("{}S:{number}", start.strip_suffix(['B', 'P'])?))
}

/// The placeholder and the carrier of each call such as `$RC("B:0","S:0")`.
fn moves(script: &str) -> Vec<(String, String)> {
    let calls = script.split("$R").skip(1).filter_map(|call| {
        let (function, arguments) = call.split_at_checked(2)?;
        let mut strings = arguments.strip_prefix(['"', '\''])?.split(['"', '\'']).step_by(2);
        let (first, second) = (strings.next()?.to_owned(), strings.next()?.to_owned());
        match function {
            "C(" | "R(" => Some((first, second)),
            "S(" => Some((second, first)),
            _ => None,
        }
    });
    calls.collect()
}
