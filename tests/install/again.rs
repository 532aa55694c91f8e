//! Installing over an entry that is there, and what the commands show of it.

use serde_json::{Value, json};

use super::{BINARY, CODEX, CURSOR, install, parsed};
use crate::harness::{Sandbox, assert_has};

fn arguments(sandbox: &Sandbox, file: &str) -> Value {
    parsed(sandbox, file)["mcpServers"]["toolcell"]["args"].clone()
}

#[test]
fn every_client_keeps_the_options_that_are_not_given() {
    let sandbox = Sandbox::new();
    sandbox.write("org.toml", "version = 1").write("mine.toml", "[profiles.mine]\nlist = ['read']");
    let clients =
        ["claude", "claude-desktop", "codex", "cursor", "windsurf", "cline", "gemini", "vscode"];
    let options = "--ceiling org.toml --registry mine.toml --profile mine --tools-dir t \
                   --workspace . --session-id s --fallback-encoding gbk --structured";
    install(&sandbox, &[&clients[..], &options.split(' ').collect::<Vec<_>>()].concat()).ok();
    let mut bare = sandbox.command(&[&["install", "--no-compile"], &clients[..]].concat());
    let report =
        crate::harness::succeed(bare.env_remove("TOOLCELL_HOME").env("TOOLCELL_PROFILE", "full"));
    assert_eq!(report.matches("already registered").count(), clients.len(), "{report}");
    assert_has(
        &report,
        &["Kept: ", "--profile mine", "org.toml", "--session-id s", "--structured"],
    );
}

#[test]
fn an_option_changes_or_goes_only_when_it_is_named() {
    let sandbox = Sandbox::new();
    let [a, b] = ["a.toml", "b.toml"].map(|name| sandbox.write(name, "version = 1").path(name));
    let joined = format!("--ceiling={}", a.display());
    let entry = json!({ "command": BINARY, "args": ["serve", joined, "--profile", "readonly"] });
    sandbox.write(CURSOR, json!({ "mcpServers": { "toolcell": entry } }).to_string());
    install(&sandbox, &["cursor", "--ceiling", "b.toml", "--profile", "core"]).ok();
    let expected = json!(["serve", joined, "--profile", "core", "--ceiling", b]);
    assert_eq!(arguments(&sandbox, CURSOR), expected);

    install(&sandbox, &["cursor", "--project"]).ok();
    assert_eq!(arguments(&sandbox, ".cursor/mcp.json"), json!(["serve", joined, "--ceiling", b]));

    install(&sandbox, &["cursor", "--unset", "ceiling=a.toml", "--unset", "profile"]).ok();
    assert_eq!(arguments(&sandbox, CURSOR), json!(["serve", "--ceiling", b]));
    install(&sandbox, &["cursor", "--unset", "ceiling", "--unset", "TOOLCELL_HOME"]).ok();
    assert_eq!(arguments(&sandbox, CURSOR), json!(["serve"]));
    assert!(!sandbox.text(CURSOR).contains("env"));
    assert_has(&install(&sandbox, &["cursor", "--unset", "roof"]).err(), &["ceiling"]);
}

#[test]
fn a_wrapper_stays_and_an_entry_that_cannot_be_read_is_left_alone() {
    let sandbox = Sandbox::new();
    let write = |command: &str, args: Value| {
        let entry = json!({ "toolcell": { "command": command, "args": args } });
        sandbox.write(CURSOR, json!({ "mcpServers": entry }).to_string()).text(CURSOR)
    };
    write("env", json!(["KEY=hunter2", BINARY, "serve"]));
    for flags in [&["--dry-run"][..], &[]] {
        let report = install(&sandbox, &[&["cursor", "--structured"], flags].concat()).ok();
        assert!(report.contains("through env") && !report.contains("hunter2"), "{report}");
    }
    let expected = json!(["KEY=hunter2", BINARY, "serve", "--structured"]);
    assert_eq!(arguments(&sandbox, CURSOR), expected);
    install(&sandbox, &["cursor", "--unset", "command"]).ok();
    assert_eq!(arguments(&sandbox, CURSOR), json!(["serve", "--structured"]));

    for (command, args, cause) in [
        ("sh", json!(["-c", "KEY=hunter2 toolcell serve --ceiling x"]), "shell command"),
        (BINARY, json!(["serve", "--celing=hunter2"]), "`--celing`"),
        (BINARY, json!(["serve", "--session-id", 5]), "strings"),
    ] {
        let before = write(command, args);
        let messages = install(&sandbox, &["cursor"]).err() + &sandbox.run(&["doctor"]).err();
        assert!(
            messages.matches(cause).count() == 2 && !messages.contains("hunter2"),
            "{messages}"
        );
        assert_eq!(sandbox.text(CURSOR), before);
    }
}

#[test]
fn doctors_advice_mends_an_entry_and_drops_nothing_in_passing() {
    let sandbox = Sandbox::new();
    let [kept, lost] = ["org.toml", "a b.toml"].map(|name| sandbox.path(name));
    sandbox.write("org.toml", "version = 1").write("a b.toml", "version = 1");
    let args = json!(["serve", "--ceiling", kept, "--ceiling", lost]);
    let entry = json!({ "toolcell": { "command": "/gone/toolcell", "args": args } });
    sandbox.write(CURSOR, json!({ "mcpServers": entry }).to_string());
    let follow_advice = || {
        let report = sandbox.run(&["doctor"]).err();
        let advice = report.split('`').find(|part| part.starts_with("toolcell install cursor"));
        let script = format!("toolcell() {{ {BINARY} \"$@\" --no-compile; }}; {}", advice.unwrap());
        crate::harness::succeed(sandbox.program("sh").args(["-c", &script]));
        sandbox.run(&["doctor"]).ok();
    };
    follow_advice();
    assert_eq!(arguments(&sandbox, CURSOR), args);
    std::fs::remove_file(lost).unwrap();
    assert_has(&install(&sandbox, &["cursor"]).err(), &["a b.toml does not exist", "--unset"]);
    follow_advice();
    assert_eq!(arguments(&sandbox, CURSOR), json!(["serve", "--ceiling", kept]));
}

#[test]
fn a_dry_run_shows_no_value_but_ours() {
    let neighbour = r#""other": { "headers": { "Authorization": "Bearer hunter2" } }"#;
    let own =
        r#""toolcell": { "command": "/old", "args": ["hunter2"], "env": { "KEY": "hunter2" } }"#;
    for (client, file, text) in [
        ("cursor", CURSOR, format!(r#"{{"mcpServers":{{{neighbour}}}}}"#)),
        ("cursor", CURSOR, format!("{{\n  \"mcpServers\": {{\n    {neighbour}\n  }}\n}}\n")),
        ("cursor", CURSOR, "{\n  \"token\": \"hunter2\"\n}\n".to_owned()),
        ("cursor", CURSOR, format!("{{\"mcpServers\": {{\n{neighbour},\n{own}\n}}}}")),
        ("codex", CODEX, "mcp_servers = { other = { bearer_token = \"hunter2\" } }\n".to_owned()),
        ("codex", CODEX, "[mcp_servers.other]\nbearer_token = \"hunter2\"".to_owned()),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, &text);
        let mut shown = install(&sandbox, &[client, "--dry-run"]).ok();
        assert_eq!(sandbox.text(file), text);
        install(&sandbox, &[client]).ok();
        shown += &sandbox.run(&["uninstall", client, "--dry-run"]).ok();
        for sign in ['+', '-'] {
            let is_ours = |line: &str| line.starts_with(sign) && line.contains("\"serve\"");
            assert!(shown.lines().any(is_ours), "{shown}");
        }
        assert!(!shown.contains("hunter2") && !shown.contains("other"), "{shown}");
    }
}

#[test]
fn added_directories_reach_the_server_that_the_entry_starts() {
    let sandbox = Sandbox::warm();
    sandbox.write("../one/a", "first").write("../two/a", "second");
    let can_read = |file: &str| {
        let words: Vec<String> = serde_json::from_value(arguments(&sandbox, CURSOR)).unwrap();
        let mut server = sandbox.command(&[]);
        server.args(words).current_dir(sandbox.write("../far/away/x", "").path("../far/away"));
        let mut client = crate::harness::Client::connect(server);
        !client.call("read", json!({ "file_path": sandbox.path(file) })).is_error
    };
    install(&sandbox, &["cursor", "--add-dir", "../one"]).ok();
    assert!(can_read("../one/a") && !can_read("../two/a"));
    install(&sandbox, &["cursor", "--add-dir", "../two"]).ok();
    assert!(can_read("../one/a") && can_read("../two/a"));
    assert_has(&install(&sandbox, &["cursor", "--add-dir", "../two"]).ok(), &["already"]);
    install(&sandbox, &["cursor", "--unset", "add-dir=../one"]).ok();
    assert!(!can_read("../one/a") && can_read("../two/a"));
    assert_has(&install(&sandbox, &["cursor", "--add-dir", "absent"]).err(), &["not a directory"]);
    std::fs::remove_dir_all(sandbox.path("../two")).unwrap();
    assert_has(&sandbox.run(&["doctor"]).err(), &["not a directory", "--unset add-dir="]);
}

#[test]
fn an_entry_can_hold_every_global_flag() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["doctor", "-h"]).ok();
    let (_, flags) = help.split_once("Options of every command").unwrap();
    let flags = flags.lines().filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next());
    let expected = format!("one of {}, TOOLCELL_HOME", flags.collect::<Vec<_>>().join(", "));
    assert_has(&install(&sandbox, &["cursor", "--unset", "roof"]).err(), &[&expected]);
}
