//! Other people's clients against this server. Each runs in a temporary HOME, with no network but loopback.

mod agents;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::{Sandbox, assert_has, python, repository, succeed};

const BINARY: &str = env!("CARGO_BIN_EXE_toolcell");

fn script(name: &str) -> PathBuf {
    repository().join("tests/clients").join(name)
}

fn package(file: &str) -> PathBuf {
    let path = repository().join("tests/node_modules").join(file);
    assert!(path.exists(), "{} is missing: run scripts/setup", path.display());
    path
}

fn isolated(sandbox: &Sandbox, program: impl AsRef<OsStr>) -> Command {
    let mut command = sandbox.program(script("isolated"));
    command.arg(program).stdin(Stdio::null()).env("TOOLCELL_TOKEN", "a-token-for-this-test");
    let switches =
        ["DO_NOT_TRACK", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"];
    command
        .envs(switches.map(|name| (name, "1")))
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    command
}

/// Both output streams of a program that must succeed.
fn all_output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {text}");
    text
}

fn with_skill() -> Sandbox {
    let sandbox = Sandbox::warm();
    sandbox.write(
        "skills/release/SKILL.md",
        "---\nname: release\ndescription: Cuts a release.\n---\nSee notes.txt.\n",
    );
    sandbox
        .write("skills/release/notes.txt", "Tag it.\r\n")
        .write("skills/release/more/a.md", "# A\n");
    sandbox
}

#[test]
fn claude_code_connects_after_install() {
    let sandbox = Sandbox::warm();
    let claude = || {
        let mut command = isolated(&sandbox, "node");
        command
            .arg(package("@anthropic-ai/claude-code/cli-wrapper.cjs"))
            .env("MCP_TIMEOUT", "280000");
        all_output(command.args(["mcp", "list"]))
    };
    // Claude Code starts no server in a folder that its user has not trusted.
    let trusted = json!({ "projects": { sandbox.path("").to_str().unwrap(): { "hasTrustDialogAccepted": true } } });
    sandbox.write("../home/.claude.json", trusted.to_string());
    sandbox.run(&["install", "claude", "--safe-approve", "--no-compile"]).ok();
    let list = claude();
    assert!(
        list.lines().any(|line| line.starts_with("toolcell: ") && line.ends_with(" Connected")),
        "{list}"
    );
    sandbox.run(&["uninstall", "claude"]).ok();
    assert_has(&claude(), &["No MCP servers"]);
}

#[test]
fn gemini_cli_connects_after_install() {
    let sandbox = Sandbox::warm();
    let quiet = json!({
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        "privacy": { "usageStatisticsEnabled": false },
        "telemetry": { "enabled": false },
        "mcpServers": { "toolcell": { "timeout": 280_000 } },
    });
    sandbox.write("../home/.gemini/settings.json", format!("// Mine.\n{quiet:#}\n"));
    sandbox.run(&["install", "gemini", "--safe-approve", "--no-compile"]).ok();
    let mut gemini = isolated(&sandbox, package(".bin/gemini"));
    gemini.env("GEMINI_CLI_TRUST_WORKSPACE", "true").env("GEMINI_CLI_NO_RELAUNCH", "true");
    let list = all_output(gemini.args(["mcp", "list"]));
    assert!(
        list.lines().any(|line| line.contains("toolcell: ") && line.ends_with("- Connected")),
        "{list}"
    );
}

/// Runs an SDK's script on the command line that `install` registers.
fn drive(interpreter: impl AsRef<OsStr>, name: &str, flags: &[&str]) {
    let sandbox = with_skill();
    sandbox.run(&[&["install", "cursor", "--no-compile"], flags].concat()).ok();
    let settings: Value = serde_json::from_str(&sandbox.text("../home/.cursor/mcp.json")).unwrap();
    let entry = &settings["mcpServers"]["toolcell"];
    let words = [&entry["command"]].into_iter().chain(entry["args"].as_array().unwrap());
    let report = succeed(
        isolated(&sandbox, interpreter)
            .arg(script(name))
            .args(words.map(|word| word.as_str().unwrap())),
    );
    assert_eq!(
        report,
        "stdio-legacy 2025-11-25\nhttp-legacy 2025-11-25\nstdio-auto 2026-07-28\nhttp-auto 2026-07-28\n"
    );
}

#[test]
fn the_typescript_sdk_calls_approves_and_sees_a_reload() {
    package("@modelcontextprotocol/client");
    drive("node", "sdk.mjs", &[]);
}

/// This SDK checks each `structuredContent` against its tool's `outputSchema`.
#[test]
fn the_python_sdk_calls_approves_and_sees_a_reload() {
    drive(python(), "sdk.py", &["--structured"]);
}

/// Installs the tools that the suite calls. Those that must ask for input do so by needing approval.
fn add_conformance_tools(sandbox: &Sandbox) {
    let plain = [
        "simple_text",
        "image_content",
        "error_handling",
        "tool_with_progress",
        "logging_tool",
        "reconnection",
    ];
    let asking = ["elicitation", "request_state", "tampered_state"]
        .map(|name| format!("input_required_result_{name}"));
    let asking: Vec<&str> =
        asking.iter().map(String::as_str).chain(["streaming_elicitation", "elicitation"]).collect();
    let schema = json!({ "properties": { "message": { "type": "string" } } });
    let tool = |name| json!({ "name": format!("test_{name}"), "description": "A fixture.", "input_schema": schema });
    let tools: Vec<Value> = plain.iter().chain(&asking).map(tool).collect();
    let manifest = json!({ "name": "conformance", "version": "1.0.0", "tools": tools }).to_string();
    let pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
    let mut source = fs::read_to_string(script("conformance.wat")).unwrap();
    for (name, bytes) in
        [("MANIFEST", manifest.into_bytes()), ("IMAGE", BASE64_STANDARD.decode(pixel).unwrap())]
    {
        let escaped: Vec<String> = bytes.iter().map(|byte| format!("\\{byte:02x}")).collect();
        source = source.replace(&format!("{{{name}}}"), &escaped.concat());
        source = source.replace(&format!("{{{name}_LENGTH}}"), &bytes.len().to_string());
    }
    sandbox.plugin("conformance", &wat::parse_str(source).unwrap());
    let tables: Vec<String> =
        asking.iter().map(|name| format!("[tools.test_{name}]\napproval = \"always\"\n")).collect();
    sandbox.registry(&tables.concat());
    // Compiled now, since the suite is not patient.
    assert_eq!(sandbox.call("test_simple_text", json!({})).ok(), "A fixed answer.");
}

#[test]
fn the_conformance_suite_fails_only_what_the_manual_says_does_not_apply() {
    package("@modelcontextprotocol/conformance");
    let sandbox = with_skill();
    add_conformance_tools(&sandbox);
    let report =
        succeed(isolated(&sandbox, "node").arg(script("conformance.mjs")).args([BINARY, "serve"]));
    let (mut passed, mut failed) = (BTreeSet::new(), BTreeSet::new());
    for revision in ["2025-11-25", "2026-07-28", "skills"] {
        let folders = fs::read_dir(sandbox.path(&format!("../results/{revision}")));
        for folder in folders.unwrap_or_else(|_| panic!("{report}")).map(Result::unwrap) {
            // Such as server-ping-2026-01-31T12-00-00-000Z.
            let name = folder.file_name().into_string().unwrap();
            let scenario = name["server-".len()..name.len() - 25].to_owned();
            let checks: Vec<Value> =
                serde_json::from_slice(&fs::read(folder.path().join("checks.json")).unwrap())
                    .unwrap();
            for check in checks {
                let id = check["id"].as_str().unwrap().to_owned();
                if check["status"] == "SUCCESS" {
                    passed.insert(scenario.clone());
                } else if check["status"] == "FAILURE" || check["status"] == "WARNING" {
                    failed.insert((scenario.clone(), id, check["errorMessage"].to_string()));
                }
            }
        }
    }
    let manual = fs::read_to_string(repository().join("docs/http.md")).unwrap();
    let table = manual
        .split_once("## Conformance")
        .unwrap()
        .1
        .lines()
        .filter(|line| line.starts_with("| `"));
    let excuses: Vec<&str> = table
        .flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2))
        .collect();
    let covers = |excuse: &str, (scenario, id, _): &(String, String, String)| {
        excuse == scenario
            || excuse == id
            || excuse.strip_suffix('*').is_some_and(|start| scenario.starts_with(start))
    };
    let unexcused: Vec<_> = failed
        .iter()
        .filter(|failure| !excuses.iter().any(|excuse| covers(excuse, failure)))
        .collect();
    assert!(unexcused.is_empty(), "{unexcused:#?}");
    let stale: Vec<_> = excuses
        .iter()
        .filter(|excuse| !failed.iter().any(|failure| covers(excuse, failure)))
        .collect();
    assert!(stale.is_empty(), "these pass: {stale:?}");
    let listed = manual.split_once("These pass").unwrap().1.split_once("\n\n").unwrap().0;
    let listed: BTreeSet<&str> = listed.split('`').skip(1).step_by(2).collect();
    let is_excused = |scenario: &&str| {
        excuses
            .iter()
            .any(|excuse| covers(excuse, &(scenario.to_string(), String::new(), String::new())))
    };
    let applying: BTreeSet<&str> =
        passed.iter().map(String::as_str).filter(|scenario| !is_excused(scenario)).collect();
    assert_eq!(applying, listed);
}
