//! `toolbox help`: the pages of the manual, by name or by tool.

use toolcell_policy::did_you_mean;

use crate::{Offer, toolbox};

/// A page that is embedded in the binary.
#[derive(Debug, Clone, Copy)]
pub struct Page {
    /// Its path in `docs/`, less `.md`.
    pub name: &'static str,
    /// Its Markdown.
    pub text: &'static str,
}

impl Page {
    fn title(&self) -> &str {
        self.text.lines().next().unwrap_or_default().trim_start_matches(['#', ' '])
    }

    fn has_heading_with(&self, word: &str) -> bool {
        let headings =
            self.text.lines().filter(|line| line.starts_with("# ") || line.starts_with("## "));
        headings.flat_map(|line| line.split([' ', ',', ':', '`'])).any(|found| found == word)
    }
}

pub(crate) fn help(pages: &[Page], offer: &Offer, topic: Option<&str>) -> Result<String, String> {
    let Some(topic) = topic.map(str::trim).filter(|topic| !topic.is_empty()) else {
        let index: Vec<String> =
            pages.iter().map(|page| format!("{}: {}", page.name, page.title())).collect();
        return Ok(format!(
            "{}\n\nGive as `topic` a tool's name, or one of:\n{}",
            offer.instructions(),
            index.join("\n")
        ));
    };
    // Pages link to each other by file name.
    let topic = topic.split('#').next().unwrap_or_default().to_lowercase();
    let topic =
        topic.trim_start_matches(['.', '/']).trim_start_matches("docs/").trim_end_matches(".md");
    let tool = offer.find(topic);
    if let Some(custom) = tool.filter(|tool| tool.loaded.provider.is_custom()) {
        return Ok(format!(
            "{topic}: {}\nIt is a custom tool, with no page. toolbox operation=describe gives its arguments.",
            custom.spec.description
        ));
    }
    let named = |name: &str| pages.iter().find(|page| page.name == name);
    let on_tools = || pages.iter().filter(|page| page.name.starts_with("tools"));
    let page = named(topic)
        .or_else(|| named(&format!("tools/{topic}")))
        .or_else(|| {
            on_tools().find(|page| page.title().split([' ', ',']).any(|word| word == topic))
        })
        .or_else(|| on_tools().find(|page| page.has_heading_with(topic)))
        .or_else(|| named(&format!("tools/{}", tool?.loaded.provider.name())))
        .or_else(|| named(&format!("capabilities/{topic}")));
    page.map(|page| page.text.to_owned()).ok_or_else(|| {
        let tools = offer.tools.iter().map(|tool| tool.spec.name.as_str()).chain([toolbox::NAME]);
        let hint = did_you_mean(topic, pages.iter().map(|page| page.name).chain(tools));
        format!("There is no such topic.{hint} Leave out `topic` for the list.")
    })
}
