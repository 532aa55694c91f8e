//! One thing that an examination found.

use serde::Serialize;

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// All is well.
    Ok,
    /// It works, but perhaps not as it was meant to.
    Warning,
    /// It does not work until someone mends it.
    Error,
}

/// One thing that `check` or `doctor` found.
#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    /// How much it matters.
    pub level: Level,
    /// What it is about, such as `registry` or the name of a client.
    pub area: &'static str,
    /// What was found.
    pub message: String,
    /// What to do about it, if the message does not say so.
    pub remedy: Option<String>,
}

impl Finding {
    /// A finding without a remedy.
    pub fn new(level: Level, area: &'static str, message: impl Into<String>) -> Self {
        Self { level, area, message: message.into(), remedy: None }
    }
}

impl Level {
    /// How many of `findings` have this level.
    pub fn count(self, findings: &[Finding]) -> usize {
        findings.iter().filter(|finding| finding.level == self).count()
    }
}
