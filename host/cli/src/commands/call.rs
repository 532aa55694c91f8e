//! `toolcell call`.

mod arguments;
pub mod help;

use std::process::ExitCode;

use clap::Args;
use toolcell_core::{Answer, Caller, Question, Verdict};
use toolcell_runtime::Progress;

use super::Exit;
use crate::terminal::{self, Usage};
use crate::{Globals, os};

/// The exit code of a process that ended on Ctrl-C.
const INTERRUPTED: u8 = 130;

#[derive(Args)]
pub struct Call {
    /// The tool, then its first required argument, its flags, and `--input JSON` or `--input -`
    #[arg(value_name = "TOOL [VALUE] [--ARG V]", required = true, trailing_var_arg = true)]
    words: Vec<String>,
}

impl Call {
    pub async fn run(self, globals: &Globals) -> Exit {
        let (name, words) =
            self.words.split_first().ok_or_else(|| Usage("name a tool".to_owned()))?;
        let session = globals.session("cli").await?;
        let (_, offer) = session.catalog_for(name, true).await.map_err(anyhow::Error::msg)?;
        let arguments = match offer.spec(name).zip(offer.listing(name)) {
            Some((spec, listing)) => match arguments::parse(&spec, words).map_err(Usage)? {
                Some(arguments) => arguments,
                None => {
                    terminal::say(&help::help(&listing));
                    return Ok(ExitCode::SUCCESS);
                }
            },
            // The call says why there is no such tool, and goes into the audit trail.
            None => serde_json::Map::new(),
        };
        let reply = session.call(name, arguments, &Terminal).await;
        session.host.shut_down().await;
        if reply.is_error() {
            terminal::complain(&reply.text);
        } else if globals.structured {
            terminal::say(&reply.structured().to_string());
        } else {
            terminal::say(&reply.text);
        }
        for image in &reply.images {
            terminal::complain(&format!(
                "[an MCP client also gets an {} of {} bytes]",
                image.mime_type,
                image.data.len()
            ));
        }
        Ok(ExitCode::from(match reply.verdict {
            Verdict::Ok => reply.exit_code.map_or(0, |code| u8::try_from(code).unwrap_or(u8::MAX)),
            Verdict::Invalid => 2,
            Verdict::Cancelled => INTERRUPTED,
            _ => 1,
        }))
    }
}

/// The person who ran the command.
pub struct Terminal;

impl Caller for Terminal {
    fn can_come_back(&self) -> bool {
        false
    }

    async fn ask(&self, question: &Question) -> Answer {
        let text = question.text.clone();
        // On a thread, so that Ctrl-C is still heard.
        match tokio::task::spawn_blocking(move || terminal::confirm(&text)).await {
            Ok(Some(true)) => Answer::Yes,
            Ok(None) => Answer::Unreachable,
            _ => Answer::No,
        }
    }

    async fn progress(&self, progress: Progress) {
        tracing::info!("{}", terminal::harmless(&progress.message));
    }

    async fn cancelled(&self) {
        os::interrupted().await;
    }
}
