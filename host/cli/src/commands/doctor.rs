//! `toolcell doctor`.

use toolcell_admin::{Finding, Level, doctor};
use toolcell_core::ClientSession;

use super::{Exit, exit_code};
use crate::Globals;
use crate::terminal::{harmless, say, say_json};

#[derive(clap::Args)]
pub struct Doctor {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn run(self, globals: &Globals) -> Exit {
        let report = doctor::examine(&globals.installation()?, skills).await;
        if self.json {
            say_json(&report)?;
        } else {
            report.findings.iter().for_each(show);
        }
        Ok(exit_code(Level::Error.count(&report.findings) == 0))
    }
}

fn skills(session: &ClientSession) -> doctor::Skills {
    let (served, skipped) = toolcell_mcp::check_skills(session)?;
    Ok((served, skipped.into_iter().map(|skill| (skill.file, skill.reason)).collect()))
}

fn show(Finding { level, area, message, remedy }: &Finding) {
    let mark = match level {
        Level::Ok => "ok",
        Level::Warning => "warn",
        Level::Error => "FAIL",
    };
    say(&format!("{mark:<5} {area}: {}", harmless(message)));
    if let Some(remedy) = remedy {
        say(&format!("      {}", harmless(remedy)));
    }
}
