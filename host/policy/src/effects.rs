//! What a grant amounts to, across capabilities. Hints to clients are drawn from this.

use crate::{Grant, keys};

/// What using some authority does to the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It learns what is stored.
    Reads,
    /// It changes what is stored.
    Writes,
    /// It starts programs.
    Runs,
    /// It reaches other machines or services.
    Connects,
    /// It looks into other processes.
    Inspects,
}

impl Effect {
    /// As the audit trail spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Runs => "runs",
            Self::Connects => "connects",
            Self::Inspects => "inspects",
        }
    }
}

impl Grant {
    /// Whether the tool may start any program.
    pub fn runs_processes(&self) -> bool {
        self.gives_named("process.allow")
    }

    /// Whether the tool itself may connect to anything.
    pub fn reaches_network(&self) -> bool {
        ["net.http", "net.tcp", "net.ssh"].into_iter().any(|name| self.gives_named(name))
    }

    /// Whether the tool, or a program that it starts, may reach beyond this machine.
    pub fn is_open_world(&self) -> bool {
        let is = |name, word: &str| {
            let setting = keys::find(name).and_then(|key| self.strictest(key));
            setting.is_some_and(|setting| setting.value == word)
        };
        let children_may = is("process.network", "any") || is("process.confine", "off");
        self.reaches_network() || self.runs_processes() && children_may
    }

    /// Whether the tool can change nothing at all.
    pub fn only_reads(&self) -> bool {
        !(self.writes_files()
            || self.runs_processes()
            || self.reaches_network()
            || self.writes_databases())
    }

    fn gives_named(&self, name: &str) -> bool {
        keys::find(name).is_some_and(|key| self.gives(key))
    }
}
