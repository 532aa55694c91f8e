//! The `codegraph` tool. Each folder of `codegraph/projects` is the same little program in another language.

mod ctags;
mod gaps;
mod index;
mod modules;
mod queries;

use std::process::Command;

use serde_json::Value;

use crate::harness::{Client, Sandbox, repository, succeed};

struct Bench {
    sandbox: Sandbox,
    client: Client,
}

impl Bench {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.registry("[defaults]\nlimits = { yield_after_sec = 600, timeout_sec = 600 }");
        Self { client: sandbox.serve(&["--profile", "analysis"]), sandbox }
    }

    fn with_projects() -> Self {
        let bench = Self::new();
        let projects = repository().join("tests/codegraph/projects/.");
        succeed(Command::new("cp").arg("-R").arg(projects).arg(bench.sandbox.path("")));
        bench
    }

    #[track_caller]
    fn ask(&mut self, operation: &str, mut arguments: Value) -> String {
        arguments["op"] = operation.into();
        self.client.call("codegraph", arguments).ok()
    }
}

/// Each line of an answer that starts with a place, up to the source text that it quotes.
fn sites(answer: &str) -> Vec<&str> {
    let is_place =
        |word: &str| word.split(':').nth(1).is_some_and(|line| line.parse::<u32>().is_ok());
    fn head(line: &str) -> &str {
        let mut heads = line.match_indices(": ").map(|(at, _)| &line[..at]);
        heads.find(|head| !head.ends_with("[ambiguous")).unwrap_or(line)
    }
    answer.lines().filter(|line| line.split(' ').next().is_some_and(is_place)).map(head).collect()
}
