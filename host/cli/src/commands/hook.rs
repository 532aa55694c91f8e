//! `toolcell hook`, which Claude Code runs before each call of a toolcell tool.

use std::process::ExitCode;

use anyhow::Context;
use toolcell_admin::clients::answer_hook;

use super::Exit;

#[derive(clap::Args)]
pub struct Hook {
    /// Also approve the operations of `toolbox` that run nothing
    #[arg(long)]
    approve_collecting: bool,
}

impl Hook {
    pub fn run(self) -> Exit {
        let event = serde_json::from_reader(std::io::stdin().lock())?;
        let answer = answer_hook(&event, self.approve_collecting);
        let answer = answer.context("the event has no `tool_input` or no `cwd`")?;
        serde_json::to_writer(std::io::stdout().lock(), &answer)?;
        Ok(ExitCode::SUCCESS)
    }
}
