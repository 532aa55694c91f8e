//! What `--safe-approve` covers, and the client's rules that it carries over.

use serde_json::{Value, json};

use super::{BINARY, CODEX, install, parsed};
use crate::harness::plugins::constant;
use crate::harness::{Sandbox, assert_has, python, repository, succeed};

const CLAUDE: &str = "../home/.claude/settings.json";
const REGISTRY: &str = "../toolcell/registry.toml";
const APPROVE: [&str; 4] = ["claude", "--safe-approve", "--profile", "core-lite"];

fn approved(sandbox: &Sandbox) -> Value {
    parsed(sandbox, CLAUDE)["permissions"]["allow"].clone()
}

fn can_read(sandbox: &Sandbox, file: &str) -> bool {
    !sandbox.write(file, "text").run(&["call", "read", file]).is_error
}

#[test]
fn only_built_in_tools_are_approved_under_the_entrys_own_options() {
    let sandbox = Sandbox::new();
    sandbox.plugin("answer", &constant("answer", 42)).run(&["plugin", "list"]).ok();
    sandbox.write("own.toml", "[tools.grep]\nprocess.allow = ['*']");
    install(&sandbox, &["claude", "--registry", "own.toml", "--profile", "core-lite"]).ok();
    install(&sandbox, &["claude", "--safe-approve"]).ok();
    let expected = ["read", "write", "edit"].map(|tool| format!("mcp__toolcell__{tool}"));
    assert_eq!(approved(&sandbox), json!(expected));
    sandbox.write(CLAUDE, r#"{"permissions": {"allow": ["mcp__toolcell__answer"]}}"#);
    assert_has(&sandbox.run(&["doctor"]).ok(), &["runs `answer` without asking", "not built in"]);
}

#[test]
fn deny_rules_for_paths_bind_the_approved_tools() {
    let sandbox = Sandbox::warm();
    let absolute = format!("Read(/{}/vault/**)", sandbox.path("").display());
    let deny = [
        "Read(./secrets/**)",
        "Read(~/notes/**)",
        "Read(//**/*.ledger)",
        &absolute,
        "Edit(*.lock)",
        "Read",
        "Bash(rm *)",
    ];
    sandbox.write(CLAUDE, json!({ "permissions": { "deny": deny } }).to_string());
    sandbox.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(/plans)"]}}"#);
    sandbox.registry("[tools.read]\nfs.read = ['${workspace}', '${home}']");
    let before = sandbox.text(REGISTRY);

    let offer = install(&sandbox, &[&APPROVE[..], &["--dry-run"]].concat()).ok();
    assert_has(&offer, &["Read(./secrets/**)", "fs.protect \"*.lock\""]);
    install(&sandbox, &[&APPROVE[..], &["--no-carry-rules"]].concat()).ok();
    assert!(sandbox.text(REGISTRY) == before && !sandbox.exists(".toolcell"));
    assert_has(&sandbox.run(&["doctor"]).ok(), &["deny rules do not bind", "--safe-approve"]);

    install(&sandbox, &APPROVE).ok();
    for file in ["secrets/a", "x/secrets/a", "../home/notes/a", "x/a.ledger", "vault/a", "plans/a"]
    {
        assert!(!can_read(&sandbox, file), "{file}");
    }
    for file in ["a.lock", "notes/a", "x/plans/a", "../home/other"] {
        assert!(can_read(&sandbox, file), "{file}");
    }
    assert_has(&sandbox.run(&["call", "write", "b.lock", "--content", "x"]).err(), &["fs.protect"]);
    assert!(!sandbox.text(REGISTRY).contains("\"/plans"), "a project's rule stays in the project");
    assert!(!sandbox.run(&["doctor"]).ok().contains("do not bind"));
    assert!(!install(&sandbox, &APPROVE).ok().contains("do not bind"));
}

#[test]
fn a_rule_that_the_registry_cannot_hold_keeps_its_tools_unapproved() {
    for (permissions, expected) in [
        (json!({ "ask": ["Edit(src/**)"] }), json!(["mcp__toolcell__read", "mcp__toolcell__grep"])),
        (json!({ "deny": ["Read(../other/**)"] }), Value::Null),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(CLAUDE, json!({ "permissions": permissions }).to_string());
        assert_has(&install(&sandbox, &APPROVE).ok(), &["are not approved"]);
        assert_eq!(approved(&sandbox), expected);
    }
}

#[test]
fn the_rules_of_other_clients_are_carried_too() {
    let sandbox = Sandbox::warm();
    let profile = "default_permissions = 'p'\n[permissions.p.filesystem.':workspace_roots']\n\
                   '.' = 'write'\n'**/*.a' = 'deny'\n";
    sandbox
        .write(CODEX, profile)
        .write(".geminiignore", "\u{FEFF}*.b\r\n# note\r\n!.env\r\n")
        .write(".clineignore", "*.c")
        .write(".cursorignore", "*.d\n")
        .write("../home/.cursor/cli-config.json", r#"{"permissions": {"deny": ["Read(*.e)"]}}"#)
        .write("../home/.cursor/permissions.json", r#"{"mcpAllowlist": []}"#);
    let report = install(&sandbox, &["codex", "gemini", "cline", "cursor", "--safe-approve"]).ok();
    assert_has(&report, &["exception !.env"]);
    for file in ["x.a", "x.b", "x.c", "x.d", "x.e", ".env"] {
        assert!(!can_read(&sandbox, file), "{file}");
    }
    assert!(can_read(&sandbox, "x.f"));
}

#[test]
fn check_warns_of_an_absolute_rule_only_where_it_leaves_its_path_open() {
    let sandbox = Sandbox::new();
    let deny = [("Read", "work/vault/**"), ("Edit", "work/*.lock"), ("Read", "other/vault")]
        .map(|(tool, path)| format!("{tool}(/{}/{path})", sandbox.root.display()));
    sandbox.write(CLAUDE, json!({ "permissions": { "deny": deny } }).to_string());
    install(&sandbox, &APPROVE).ok();
    assert_has(&sandbox.run(&["check"]).ok(), &["0 errors, 0 warnings"]);
    let elsewhere = sandbox.write("../other/x", "").run(&["check", "--workspace", "../other"]).ok();
    assert_has(&elsewhere, &["other/vault\" (", "matches nothing", "1 warnings"]);
}

#[test]
fn a_person_who_declines_the_rules_gets_no_approvals() {
    let sandbox = Sandbox::new();
    sandbox.write(CLAUDE, r#"{"permissions": {"deny": ["Read(*.a)"]}}"#);
    let mut terminal = sandbox.program(python());
    terminal.arg(repository().join("tests/clients/terminal.py"));
    let screen = succeed(terminal.args(["n", BINARY, "install", "--no-compile"]).args(APPROVE));
    assert_has(&screen, &["Add them?", "Nothing is approved", "exit 0"]);
    assert!(approved(&sandbox).is_null() && !sandbox.exists(REGISTRY));
}
