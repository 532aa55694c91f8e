//! Running things: `procexec`, `bash` and `run_script`.
#![forbid(unsafe_code)]

mod bash;
mod procexec;
mod run_script;
mod scripts;
mod typing;

use toolcell_sdk::prelude::*;

fn runs_programs(tool: Tool) -> Tool {
    tool.writes_workspace().request("process.allow", ["*"]).request("process.env", ["PATH", "HOME"])
}

plugin![
    runs_programs(
        Tool::new("bash", bash::bash)
            .alias("cmd", "command")
            .alias("workdir", "cwd")
            .alias("stdin", "input")
    ),
    runs_programs(
        Tool::new("procexec", procexec::procexec)
            .alias("program", "command")
            .alias("workdir", "cwd")
            .alias("stdin", "input")
    ),
    runs_programs(Tool::new("run_script", run_script::run_script).alias("script", "name")),
];
