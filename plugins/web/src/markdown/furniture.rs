//! Telling a page's text from its furniture: the navigation, footers and hidden parts around it. In
//! doubt a part is kept, since a stray menu costs less than a lost paragraph.

use std::collections::HashSet;

use htmd::node::Node;

use super::outline::{Item, children, has, has_style, is};

pub const HIDDEN: &str = "hidden text";
const NAVIGATION: &str = "navigation and footers";
const CONTROLS: &str = "controls and drawings";

/// Names that may as well be the subject of a text.
const DOUBTFUL_NAMES: [&str; 4] = ["menu", "nav", "navbar", "footer"];
const FURNITURE_NAMES: [&str; 8] = [
    "advertisement",
    "breadcrumb",
    "breadcrumbs",
    "cookie-banner",
    "cookie-consent",
    "headerlink",
    "sidebar",
    "skip-link",
];
/// Parts of the names that frameworks give to what a click reveals.
const PANEL_NAMES: [&str; 9] = [
    "accordion",
    "collaps",
    "spoiler",
    "tab-content",
    "tab-pane",
    "tabbed",
    "tabcontent",
    "tabitem",
    "tabpanel",
];

/// Judges the parts of one page.
pub struct Judge {
    /// The ids of the elements that a tab or a button reveals.
    panels: HashSet<String>,
    page_text: usize,
}

impl Judge {
    pub fn new(items: &[Item<'_>]) -> Self {
        let mut panels = HashSet::new();
        for Item { node, .. } in items {
            for name in ["aria-controls", "data-target", "data-bs-target"] {
                let ids = node.attr(name);
                let ids = ids.iter().flat_map(|ids| ids.split_ascii_whitespace());
                panels.extend(ids.map(|id| id.trim_start_matches('#').to_owned()));
            }
        }
        Self { panels, page_text: items.first().map_or(0, |page| page.holds.text) }
    }

    /// What kind of part an element is, if it is to be left out. `is_in_content` says whether it stands
    /// in a `<main>`, an `<article>` or a `<section>`.
    pub fn rejects(&self, item: &Item<'_>, is_in_content: bool) -> Option<&'static str> {
        let node = &item.node;
        if is(node, &["html", "body"]) {
            None
        } else if self.is_hidden(item) {
            Some(HIDDEN)
        } else if is(node, &["select", "datalist", "svg"]) && !item.holds.prose {
            Some(CONTROLS)
        } else {
            self.is_furniture(item, is_in_content).then_some(NAVIGATION)
        }
    }

    fn is_hidden(&self, Item { node, holds, .. }: &Item<'_>) -> bool {
        // This hides only from screen readers, so sighted readers do get a text that has it.
        let is_decoration = has(node, "aria-hidden", &["true"]) && !holds.prose && !holds.heading;
        let is_closed = is(node, &["dialog"]) && node.attr("open").is_none();
        (is_undisplayed(node) || is_decoration || is_closed)
            && !self.is_panel(node)
            // A formula is often a picture, with its source hidden beside it.
            && !children(node).any(|child| is(&child, &["math"]))
    }

    /// Whether a reader can reveal it, as with a tab or a folded section.
    fn is_panel(&self, node: &Node<'_>) -> bool {
        let has_panel_name = |node: &Node<'_>| {
            let class = node.attr("class").map(|class| class.to_ascii_lowercase());
            class.is_some_and(|class| PANEL_NAMES.iter().any(|name| class.contains(name)))
        };
        has(node, "role", &["tabpanel"])
            || has(node, "role", &["region"]) && node.attr("aria-labelledby").is_some()
            || node.attr("id").is_some_and(|id| self.panels.contains(&*id))
            || is(node, &["div", "section", "pre"])
                && (has_panel_name(node) || node.parent().is_some_and(|it| has_panel_name(&it)))
    }

    fn is_furniture(&self, Item { node, holds, .. }: &Item<'_>, is_in_content: bool) -> bool {
        if holds.main
            || holds.code
            || holds.prose && (is_in_content || holds.text * 2 > self.page_text)
        {
            return false;
        }
        let is_named = |names: &[&str]| {
            // An id is often made from a heading, as in `<section id="menu">`.
            let id_counts = !(is(node, &["section"]) || is_in_content && holds.heading);
            is(node, &["a", "aside", "div", "form", "li", "ol", "section", "ul"])
                && (has(node, "class", names) || id_counts && has(node, "id", names))
        };
        let is_links = holds.link_text * 2 >= holds.text;
        let is_slight = is_links || !holds.prose && !holds.heading;
        if is(node, &["nav", "search"]) || has(node, "role", &["navigation", "search"]) {
            true
        } else if is_named(&FURNITURE_NAMES) {
            is_slight
        } else if is_in_content {
            // Here a header holds the title, and an aside a note.
            is_named(&DOUBTFUL_NAMES) && is_links
        } else if is(node, &["footer"])
            || has(node, "role", &["contentinfo"])
            || is_named(&["footer"])
        {
            true
        } else if is(node, &["header"]) || has(node, "role", &["banner"]) {
            is_slight
        } else {
            is_links
                && (is(node, &["aside"])
                    || has(node, "role", &["complementary"])
                    || is_named(&DOUBTFUL_NAMES))
        }
    }
}

/// Whether a browser neither shows an element nor finds text in it.
pub fn is_undisplayed(node: &Node<'_>) -> bool {
    node.attr("hidden").is_some_and(|value| !value.eq_ignore_ascii_case("until-found"))
        || has_style(node, "display:none")
}

/// Whether an element is the button beside a block of code that copies it.
pub fn is_copy_button(items: &[Item<'_>]) -> bool {
    const LABELS: [&str; 5] = ["copy", "copied", "copycopied", "copycode", "copytoclipboard"];
    items.first().is_some_and(|item| is(&item.node, &["button"]) && item.holds.text < 20) && {
        let texts = items.iter().filter_map(|item| Some(item.node.text()?.to_lowercase()));
        LABELS.contains(
            &texts.collect::<String>().replace(|it: char| !it.is_alphabetic(), "").as_str(),
        )
    }
}
