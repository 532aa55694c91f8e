//! `toolcell check`.

use std::process::ExitCode;

use serde_json::json;
use toolcell_admin::check::{Report, check};
use toolcell_admin::{Finding, Level};

use super::{Exit, exit_code};
use crate::Globals;
use crate::terminal::{harmless, say, say_json};

#[derive(clap::Args)]
pub struct Check {
    /// Print the JSON Schema of registry.toml instead
    #[arg(long)]
    schema: bool,
    /// Print the findings as JSON
    #[arg(long, conflicts_with = "schema")]
    json: bool,
}

impl Check {
    pub async fn run(self, globals: &Globals) -> Exit {
        if self.schema {
            say_json(&toolcell_policy::json_schema(&toolcell_core::KEYS))?;
            return Ok(ExitCode::SUCCESS);
        }
        let session = match globals.session("cli").await {
            // A registry that does not parse is what a program that checks one most wants to hear of.
            Err(error) if self.json => {
                let finding = Finding::new(Level::Error, "registry", format!("{error:#}"));
                say_json(&json!({ "findings": [finding] }))?;
                return Ok(ExitCode::FAILURE);
            }
            opened => opened?,
        };
        let report = check(&session).await?;
        if self.json {
            say_json(&report)?;
        } else {
            show(&report);
        }
        Ok(exit_code(Level::Error.count(&report.findings) == 0))
    }
}

fn show(Report { registry, registry_exists, profile, tools, findings }: &Report) {
    for finding in findings {
        let level = if finding.level == Level::Error { "error" } else { "warning" };
        say(&format!("{level}: {}", harmless(&finding.message)));
    }
    let file = match registry_exists {
        true => registry.clone(),
        false => format!("the built-in registry (there is no {registry})"),
    };
    let [errors, warnings] = [Level::Error, Level::Warning].map(|level| level.count(findings));
    say(&format!(
        "Checked {file} under the profile `{profile}`: {tools} tools, {errors} errors, {warnings} warnings."
    ));
}
