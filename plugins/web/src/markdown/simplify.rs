//! Writing the part of a page that is to be shown as plain HTML, with only the tags that Markdown has.

use std::collections::BTreeMap;
use std::ops::Range;

use htmd::node::Node;

use super::furniture::{self, HIDDEN, Judge};
use super::outline::{HEADINGS, Item, PREFORMATTED, has, has_style, is, is_block, is_main};
use super::verbatim;
use crate::links;

/// The converter recurses, so tags below this depth are left out. Their text and code are kept.
const MAX_DEPTH: usize = 100;
const OUTSIDE: &str = "text outside the main content";

const KEPT_TAGS: [&str; 20] = [
    "b",
    "blockquote",
    "caption",
    "del",
    "em",
    "i",
    "li",
    "ol",
    "p",
    "s",
    "strike",
    "strong",
    "table",
    "tbody",
    "td",
    "tfoot",
    "th",
    "thead",
    "tr",
    "ul",
];

/// What is to be shown of a page.
#[derive(Default)]
pub struct Simple {
    /// In place of a block of code it has `<pre>N</pre>`, with the block's index in `code`.
    pub html: String,
    /// Each with its fences.
    pub code: Vec<String>,
    /// How many letters and digits are shown.
    pub kept: usize,
    /// How many of each kind of part are not.
    pub left_out: BTreeMap<&'static str, usize>,
}

/// An element whose end has not been reached.
struct Open {
    index: usize,
    closing: String,
    is_in_content: bool,
    depth: usize,
    /// The length of the HTML, and the letters kept, before it.
    before: (usize, usize),
}

/// A `<main>` or an `<article>`: where it is in the HTML, and how many letters it shows.
type Region = (Range<usize>, usize);

struct Writer<'a> {
    items: &'a [Item<'a>],
    base: &'a str,
    /// None if the whole page is wanted.
    judge: Option<Judge>,
    simple: Simple,
    open: Vec<Open>,
    mains: Vec<Region>,
    articles: Vec<Region>,
}

/// The page's `<main>`, else its only `<article>`, else its body, less its furniture.
pub fn simplify<'a>(items: &'a [Item<'a>], base: &'a str, is_whole: bool) -> Simple {
    let mut writer = Writer {
        items,
        base,
        judge: (!is_whole).then(|| Judge::new(items)),
        simple: Simple::default(),
        open: Vec::new(),
        mains: Vec::new(),
        articles: Vec::new(),
    };
    let mut index = 0;
    while index < items.len() {
        index = writer.enter(index);
        writer.close_before(index);
    }
    if !is_whole {
        writer.narrow();
    }
    writer.simple
}

impl Writer<'_> {
    /// Writes the start of an item, or all of it. Gives the index of the next item to write.
    fn enter(&mut self, index: usize) -> usize {
        let items = self.items;
        let item @ Item { node, end, holds, .. } = &items[index];
        if let Some(text) = node.text() {
            self.simple.html += &escape(&text);
            self.simple.kept += holds.text;
            return *end;
        } else if item.is_carrier || node.tag_name().is_none() {
            return index + 1;
        }
        let (was_in_content, depth) =
            self.open.last().map_or((false, 0), |open| (open.is_in_content, open.depth));
        if let Some(kind) =
            self.judge.as_ref().and_then(|judge| judge.rejects(item, was_in_content))
        {
            self.leave_out(kind, holds.text);
            // The cells after it must stay in their columns.
            self.simple.html += if is(node, &["td", "th"]) { "<td></td>" } else { "" };
            return *end;
        } else if self.write_whole(index) {
            return *end;
        }
        let before = (self.simple.html.len(), self.simple.kept);
        let (opening, closing) = match self.tags(index) {
            tags if depth < MAX_DEPTH => tags,
            _ if is_block(node) => ("<br>".to_owned(), "<br>".to_owned()),
            _ => Default::default(),
        };
        self.write_tag(&opening);
        let is_in_content = was_in_content || is_main(node) || is(node, &["article", "section"]);
        let depth = depth + usize::from(opening.starts_with('<'));
        self.open.push(Open { index, closing, is_in_content, depth, before });
        index + 1
    }

    fn close_before(&mut self, next: usize) {
        let items = self.items;
        while let Some(open) = self.open.pop_if(|open| items[open.index].end <= next) {
            self.write_tag(&open.closing);
            let (start, kept) = open.before;
            let region = (start..self.simple.html.len(), self.simple.kept - kept);
            let regions = match &items[open.index].node {
                node if is_main(node) => &mut self.mains,
                node if is(node, &["article"]) => &mut self.articles,
                _ => continue,
            };
            // It takes the place of those inside it.
            while regions.pop_if(|(inner, _)| inner.start >= start).is_some() {}
            regions.push(region);
        }
    }

    fn write_tag(&mut self, tag: &str) {
        if tag != "<br>" || !self.simple.html.ends_with(tag) {
            self.simple.html += tag;
        }
    }

    fn leave_out(&mut self, kind: &'static str, letters: usize) {
        if letters > 0 {
            *self.simple.left_out.entry(kind).or_default() += letters;
        }
    }

    /// Writes an element whose contents are not walked, if it is such a one.
    fn write_whole(&mut self, index: usize) -> bool {
        let Item { node, end, holds, .. } = &self.items[index];
        let element = &self.items[index..*end];
        let is_code = is(node, &["code"]) && !holds.code && !holds.prose;
        let is_code_block = is_code && (holds.lines || has_style(node, "white-space:pre"));
        let html = if is_code || is(node, &PREFORMATTED) {
            let (code, hidden) = verbatim::text(self.items, index);
            self.leave_out(HIDDEN, hidden);
            if is_code && !(is_code_block && code.trim().contains('\n')) {
                format!("<code>{}</code>", escape(&code))
            } else if code.trim().is_empty() {
                String::new()
            } else {
                self.simple.code.push(verbatim::fenced(&code, element));
                format!("<pre>{}</pre>", self.simple.code.len() - 1)
            }
        } else if let Some(source) = formula(element) {
            format!("<span class=\"math math-inline\">{}</span>", escape(&source))
        } else if furniture::is_copy_button(element) || holds.code && verbatim::is_gutter(element) {
            return true;
        } else if is(node, &["iframe", "frame"]) {
            let source = self.link(node, "src");
            self.simple
                .html
                .extend(source.map(|to| format!("<p><a href=\"{to}\">Embedded page</a></p>")));
            return true;
        } else {
            return false;
        };
        self.simple.html += &html;
        self.simple.kept += holds.text;
        true
    }

    /// What goes before an element's contents, and after them.
    fn tags(&self, index: usize) -> (String, String) {
        let node = &self.items[index].node;
        let pair = |opening: &str, closing: &str| (opening.to_owned(), closing.to_owned());
        match node.tag_name().unwrap_or_default() {
            tag @ ("br" | "hr") => (format!("<{tag}>"), String::new()),
            "img" => {
                let alt = node.attr("alt").map(|alt| escape(&alt)).unwrap_or_default();
                match self.link(node, "src").or_else(|| self.link(node, "data-src")) {
                    Some(source) => {
                        (format!("<img src=\"{source}\" alt=\"{alt}\">"), String::new())
                    }
                    None => (alt, String::new()),
                }
            }
            "a" => match self.link(node, "href") {
                Some(to) => (format!("<a href=\"{to}\">"), "</a>".to_owned()),
                None => pair(gap(node), ""),
            },
            "input" => (field(node), String::new()),
            "sup" if is_exponent(&self.items[index]) => pair("^", ""),
            "menu" => pair("<ul>", "</ul>"),
            tag if KEPT_TAGS.contains(&tag) || HEADINGS.contains(&tag) => {
                let numbers = ["start", "colspan", "rowspan"].into_iter().filter_map(|name| {
                    Some(format!(" {name}={}", node.attr(name)?.trim().parse::<u16>().ok()?))
                });
                (format!("<{tag}{}>", numbers.collect::<String>()), format!("</{tag}>"))
            }
            _ if is_block(node) => pair("<div>", "</div>"),
            _ => pair(gap(node), ""),
        }
    }

    /// The absolute URL in an attribute, if it leads to another page or file.
    fn link(&self, node: &Node<'_>, attribute: &str) -> Option<String> {
        let reference = node.attr(attribute)?.trim().replace(['\n', '\t'], "");
        let leads_nowhere = ["#", "javascript:", "data:", "about:"]
            .iter()
            .any(|start| reference.starts_with(start));
        let url = links::resolve(self.base, &reference);
        let url = url.replace(' ', "%20").replace('(', "%28").replace(')', "%29");
        (!leads_nowhere && !reference.is_empty()).then(|| escape(&url))
    }

    /// Keeps only the main content. One that holds little of the page's text is marked wrongly.
    fn narrow(&mut self) {
        let all = self.simple.kept;
        let letters =
            |regions: &[Region]| regions.iter().map(|(_, letters)| letters).sum::<usize>();
        let chosen = if letters(&self.mains) * 10 > all {
            &self.mains
        } else if self.articles.len() == 1 && letters(&self.articles) * 2 > all {
            &self.articles
        } else {
            return;
        };
        let parts = chosen
            .iter()
            .map(|(range, _)| format!("<div>{}</div>", &self.simple.html[range.clone()]));
        (self.simple.html, self.simple.kept) = (parts.collect(), letters(chosen));
        self.leave_out(OUTSIDE, all - self.simple.kept);
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

/// A space between the labels of tabs, which only their style keeps apart.
fn gap(node: &Node<'_>) -> &'static str {
    let is_label = is(node, &["button", "label"]) || has(node, "role", &["tab"]);
    if is_label && node.prev_sibling().is_some_and(|before| before.tag_name().is_some()) {
        " "
    } else {
        ""
    }
}

/// What a checkbox or a line of text in a form shows.
fn field(input: &Node<'_>) -> String {
    match (input.attr("type").as_deref(), input.attr("value")) {
        (Some("checkbox"), _) if input.attr("disabled").is_some() => {
            if input.attr("checked").is_some() { "☑ " } else { "☐ " }.to_owned()
        }
        (None | Some("text" | "url"), Some(value)) => format!("<code>{}</code>", escape(&value)),
        _ => String::new(),
    }
}

/// Whether a superscript would be misread if it were run into the text, as 2 and 10 make 210.
fn is_exponent(item: &Item<'_>) -> bool {
    let before = item.node.prev_sibling().and_then(|before| before.text()?.chars().last());
    let start = item.node.first_child().and_then(|child| Some(child.text()?.to_string()));
    let start = start.unwrap_or_default();
    let is_number =
        start.trim_start_matches(['-', '−']).starts_with(|it: char| it.is_ascii_digit());
    (is_number || before.is_some_and(|before| before.is_ascii_digit()))
        && item.holds.text > item.holds.link_text
        && !["st", "nd", "rd", "th"].contains(&start.as_str())
}

/// The TeX source of a MathML formula.
fn formula(element: &[Item<'_>]) -> Option<String> {
    let math = element.first().map(|item| &item.node).filter(|node| is(node, &["math"]))?;
    let annotation =
        element.iter().find(|item| has(&item.node, "encoding", &["application/x-tex"]));
    let source = annotation.and_then(|item| Some(item.node.first_child()?.text()?.to_string()));
    source.or_else(|| Some(math.attr("alttext")?.to_string()))
}
