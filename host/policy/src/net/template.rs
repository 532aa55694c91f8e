//! Text that takes values from the host's environment, at the moment when it is used.

/// Text in which `${env:NAME}` stands for a variable of the host's environment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template(String);

impl Template {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let template = Self(text.to_owned());
        template.expand(|_| Some(String::new()))?;
        Ok(template)
    }

    pub(super) fn text(&self) -> &str {
        &self.0
    }

    /// The text, with each variable replaced by what `variable` gives for its name.
    pub fn expand(
        &self,
        mut variable: impl FnMut(&str) -> Option<String>,
    ) -> Result<String, String> {
        let (mut text, mut rest) = (String::new(), self.0.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            let parts = after.strip_prefix("env:").and_then(|after| after.split_once('}'));
            let (name, after) =
                parts.filter(|(name, _)| !name.is_empty()).ok_or("only ${env:NAME} expands")?;
            text += before;
            text += &variable(name)
                .ok_or_else(|| format!("{name} is not set in toolcell's environment"))?;
            rest = after;
        }
        Ok(text + rest)
    }
}
