//! A page's main content as Markdown.

use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use toolcell_sdk::prelude::*;

use crate::links;

/// The converter recurses, so a page nested more deeply is given as plain text.
const MAX_DEPTH: usize = 128;

const NEVER_CONTENT: [&str; 13] = [
    "head", "script", "style", "template", "svg", "canvas", "iframe", "object", "select", "input",
    "textarea", "dialog", "title",
];
/// Elements that may turn out to be hidden or to be the site's furniture.
const CONTAINERS: [&str; 14] = [
    "a", "aside", "button", "div", "footer", "form", "header", "li", "nav", "ol", "p", "section",
    "span", "ul",
];
/// Elements that may be hidden, but whose names say nothing: `<h2 id="menu">` heads a text about menus.
const CONTENT: [&str; 22] = [
    "article",
    "b",
    "blockquote",
    "code",
    "details",
    "dl",
    "em",
    "figure",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "i",
    "img",
    "label",
    "pre",
    "small",
    "strong",
    "sup",
    "table",
];
const FURNITURE_ROLES: [&str; 6] =
    ["navigation", "banner", "contentinfo", "complementary", "search", "dialog"];
const FURNITURE_NAMES: [&str; 12] = [
    "sidebar",
    "navbar",
    "nav",
    "menu",
    "footer",
    "breadcrumb",
    "breadcrumbs",
    "cookie-banner",
    "cookie-consent",
    "advertisement",
    "headerlink",
    "skip-link",
];

/// Every node with its depth, without recursion.
fn descendants<'a>(root: &Node<'a>) -> impl Iterator<Item = (Node<'a>, usize)> + use<'a> {
    let mut waiting = vec![(root.clone(), 0)];
    std::iter::from_fn(move || {
        let (node, depth) = waiting.pop()?;
        waiting.extend(node.next_sibling().filter(|_| depth > 0).map(|sibling| (sibling, depth)));
        waiting.extend(node.first_child().map(|child| (child, depth + 1)));
        Some((node, depth))
    })
}

fn is(node: &Node<'_>, tags: &[&str]) -> bool {
    node.tag_name().is_some_and(|tag| tags.contains(&tag))
}

fn has_role(node: &Node<'_>, roles: &[&str]) -> bool {
    node.attr("role").is_some_and(|role| roles.contains(&&*role))
}

fn plain_text(root: &Node<'_>) -> String {
    let nodes = descendants(root).map(|(node, _)| node);
    let shown =
        nodes.filter(|node| !node.parent().is_some_and(|parent| is(&parent, &["script", "style"])));
    let text: Vec<String> =
        shown.filter_map(|node| node.text().map(|text| text.to_string())).collect();
    text.join(" ").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn is_hidden(node: &Node<'_>) -> bool {
    let style = node.attr("style").map(|style| style.replace(' ', "")).unwrap_or_default();
    node.attr("hidden").is_some()
        || node.attr("aria-hidden").is_some_and(|value| value == "true")
        || style.contains("display:none")
}

fn is_furniture(node: &Node<'_>) -> bool {
    let is_in_content = || {
        std::iter::successors(node.parent(), Node::parent)
            .any(|above| is(&above, &["main", "article"]) || has_role(&above, &["main"]))
    };
    let is_named = |attribute| {
        node.attr(attribute)
            .is_some_and(|names| names.split(' ').any(|name| FURNITURE_NAMES.contains(&name)))
    };
    // Inside the content, a header holds its title and an aside a note on it.
    is(node, &["nav", "button"])
        || has_role(node, &FURNITURE_ROLES)
        || is(node, &["header", "footer", "aside"]) && !is_in_content()
        || !is(node, &["span"]) && (is_named("class") || is_named("id"))
}

fn destination(base: &str, reference: &str) -> String {
    links::resolve(base, reference).replace(' ', "%20").replace('(', "%28").replace(')', "%29")
}

/// The converter fences only `<pre><code>`. Unfenced, a shell's `# comment` would read as a heading.
fn preformatted(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let has_code =
        descendants(element.node).any(|(node, depth)| depth == 1 && is(&node, &["code"]));
    if has_code || element.context.literal || element.context.is_inline() {
        return handlers.fallback(element);
    }
    let text =
        handlers.walk_children_content(element.node, Context { literal: true, ..element.context });
    let text = Some(text.trim_matches('\n')).filter(|text| !text.trim().is_empty())?;
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    Some(format!("\n\n{fence}\n{text}\n{fence}\n\n").into())
}

fn converter(base: &str, drops_furniture: bool) -> HtmlToMarkdown {
    let (link_base, image_base) = (base.to_owned(), base.to_owned());
    let link = move |handlers: &dyn Handlers, element: &Element| -> Option<HandlerResult> {
        let text = handlers.walk_children_content(
            element.node,
            Context { literal: element.context.literal, ..Context::INLINE },
        );
        let is_useful = |href: &str| {
            !href.starts_with('#') && !href.starts_with("javascript:") && !element.context.literal
        };
        let Some(href) =
            element.node.attr("href").filter(|href| is_useful(href) && !text.trim().is_empty())
        else {
            return Some(text.into());
        };
        let space = |has: bool| if has { " " } else { "" };
        let (before, after) = (space(text.starts_with(' ')), space(text.ends_with(' ')));
        let label = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(format!("{before}[{label}]({}){after}", destination(&link_base, &href)).into())
    };
    let image = move |_: &dyn Handlers, element: &Element| -> Option<HandlerResult> {
        let alt = element
            .node
            .attr("alt")
            .map(|alt| alt.replace(['[', ']', '\n'], " "))
            .unwrap_or_default();
        let source = element.node.attr("src").filter(|source| !source.starts_with("data:"));
        Some(
            source
                .map_or_else(
                    || alt.clone(),
                    |source| format!("![{alt}]({})", destination(&image_base, &source)),
                )
                .into(),
        )
    };
    let container = move |handlers: &dyn Handlers, element: &Element| -> Option<HandlerResult> {
        let is_dropped = is_hidden(element.node) || drops_furniture && is_furniture(element.node);
        if is_dropped { None } else { handlers.fallback(element) }
    };
    let content = |handlers: &dyn Handlers, element: &Element| -> Option<HandlerResult> {
        if is_hidden(element.node) { None } else { handlers.fallback(element) }
    };
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .scripting_enabled(false)
        .skip_tags(NEVER_CONTENT.into())
        .add_handler(vec!["a"], link)
        .add_handler(vec!["img"], image)
        .add_handler(vec!["pre"], preformatted)
        .add_handler(CONTAINERS.into(), container)
        .add_handler(CONTENT.into(), content)
        .build()
}

/// The page's `<main>`, else its only `<article>`, else its body, less navigation and the like.
pub fn convert(html: &str, url: &str) -> Result<String> {
    let tree = converter(url, false).html_to_tree(html)?;
    let root = tree.root();
    if descendants(&root).any(|(_, depth)| depth > MAX_DEPTH) {
        return Ok(plain_text(&root));
    }
    let all = |wanted: &dyn Fn(&Node<'_>) -> bool| -> Vec<Node<'_>> {
        descendants(&root)
            .map(|(node, _)| node)
            .filter(|node| wanted(node) && !is_hidden(node))
            .collect()
    };
    let base = all(&|node| is(node, &["base"]))
        .iter()
        .find_map(|base| base.attr("href").map(|href| links::resolve(url, &href)));
    let base = base.as_deref().unwrap_or(url);
    let main = all(&|node| is(node, &["main"]) || has_role(node, &["main"])).into_iter().next();
    let article = Some(all(&|node| is(node, &["article"])))
        .filter(|articles| articles.len() == 1)
        .and_then(|mut one| one.pop());
    // A guess that leaves nothing was wrong.
    let guesses = main
        .into_iter()
        .chain(article)
        .map(|node| (node, true))
        .chain([(root.clone(), true), (root.clone(), false)]);
    let mut text = String::new();
    for (node, drops_furniture) in guesses {
        text = converter(base, drops_furniture).convert(&node)?;
        if !text.trim().is_empty() {
            break;
        }
    }
    let title = all(&|node| is(node, &["title"])).first().map(plain_text).unwrap_or_default();
    // In a code block such a line is a comment.
    let mut before_code = text.lines().take(20).take_while(|line| !line.starts_with("```"));
    let has_heading = before_code.any(|line| line.starts_with("# "));
    Ok(if has_heading || title.is_empty() {
        text
    } else {
        format!("# {title}\n\n{text}").trim_end().to_owned()
    })
}
