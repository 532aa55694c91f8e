//! `toolcell allow`, which keeps the `[[allow]]` tables of the user's registry.

use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use toolcell_admin::allow::{self, Outcome, Request};
use toolcell_policy::AllowanceKind;

use super::Exit;
use crate::Globals;
use crate::terminal::{say, say_lines};

#[derive(clap::Args)]
pub struct Allow {
    /// What to allow
    #[arg(value_parser = kinds(), required_unless_present = "list", requires = "value")]
    kind: Option<AllowanceKind>,
    /// A path, a HOST[:PORT] or a variable's name
    value: Option<String>,
    /// In every workspace [default: only in this one]
    #[arg(long)]
    global: bool,
    /// For this tool [default: every built-in tool that already has this kind of access]
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Take the rule back
    #[arg(long)]
    remove: bool,
    /// Show every rule
    #[arg(long, conflicts_with_all = ["kind", "remove"])]
    list: bool,
}

fn kinds() -> impl TypedValueParser<Value = AllowanceKind> {
    PossibleValuesParser::new(AllowanceKind::ALL.map(AllowanceKind::name))
        .try_map(|name: String| AllowanceKind::named(&name).ok_or("there is no such kind"))
}

impl Allow {
    pub async fn run(self, globals: &Globals) -> Exit {
        let Self { global, tool, remove, .. } = self;
        let session = globals.session("cli").await?;
        if let Some((kind, value)) = self.kind.zip(self.value) {
            let outcomes = Request { kind, value, global, tool, remove }.apply(&session).await?;
            say_lines("", outcomes.into_iter().map(describe));
        } else {
            let mut rules = allow::rules(&session);
            rules.retain(|rule| {
                (!global || rule.workspace.is_none()) && (tool.is_none() || rule.tool == tool)
            });
            if rules.is_empty() {
                say("There are no rules.");
            }
            say_lines("", rules.iter().map(ToString::to_string));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(outcome: Outcome) -> String {
    match outcome {
        Outcome::Added(rule) => format!("Allowed: {rule}"),
        Outcome::Present(rule) => format!("This is allowed already: {rule}"),
        Outcome::Removed(rule) => format!("Removed: {rule}"),
        Outcome::Caveat(caveat) => caveat,
    }
}
