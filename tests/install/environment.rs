//! An entry gives the server the same registry and variables in every client, and `doctor` checks it.

use serde_json::json;

use super::{CODEX, Sandbox, assert_has, fs, install, parsed};

const GEMINI: &str = "../home/.gemini/settings.json";
const POLICY: &str = "../home/.gemini/policies/toolcell.toml";
const CLAUDE: &str = "../home/.claude/settings.json";

/// Runs the binary in a shell that has its settings under `XDG_CONFIG_HOME`, and a token.
fn in_shell(sandbox: &Sandbox, config: &str, arguments: &[&str]) -> (bool, String) {
    let mut command = sandbox.command(arguments);
    command.env_remove("TOOLCELL_HOME").env("XDG_CONFIG_HOME", sandbox.path(config));
    let output =
        command.env("SHOP_TOKEN", "hunter2").env("JAVA_HOME", "/opt/java").output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn doctor_sees_what_a_client_drops_and_install_mends_it_without_writing_a_secret() {
    let sandbox = Sandbox::new();
    sandbox.write("../xdg/toolcell/registry.toml", "version = 1\n[[allow]]\nenv = 'SHOP_TOKEN'");
    let entry = json!({ "command": super::BINARY, "args": ["serve"] });
    sandbox.write(
        CODEX,
        format!("[mcp_servers.toolcell]\ncommand = {}\nargs = ['serve']\n", entry["command"]),
    );
    sandbox.write(GEMINI, json!({ "mcpServers": { "toolcell": entry } }).to_string());
    let (is_well, report) = in_shell(&sandbox, "../xdg", &["doctor"]);
    assert_has(
        &report,
        &["JAVA_HOME, SHOP_TOKEN, XDG_CONFIG_HOME, so your registry", "from toolcell: SHOP_TOKEN"],
    );
    assert!(!is_well);

    assert!(in_shell(&sandbox, "../xdg", &["install", "codex", "gemini", "--no-compile"]).0);
    assert_has(
        &sandbox.text(CODEX),
        &["\"SHOP_TOKEN\"", "\"SSH_AUTH_SOCK\"", "\"VIRTUAL_ENV\"", "/xdg"],
    );
    assert_eq!(
        parsed(&sandbox, GEMINI)["mcpServers"]["toolcell"]["env"]["SHOP_TOKEN"],
        "$SHOP_TOKEN"
    );
    assert!(!(sandbox.text(CODEX) + &sandbox.text(GEMINI)).contains("hunter2"));
    let (is_well, report) = in_shell(&sandbox, "../xdg", &["doctor"]);
    assert!(is_well && !report.contains("SHOP_TOKEN"), "{report}");
    let (is_well, report) = in_shell(&sandbox, "../moved", &["doctor"]);
    assert_has(&report, &["its server has the registry", "/xdg/toolcell/registry.toml", "/moved/"]);
    assert!(!is_well);
}

#[test]
fn a_list_of_servers_that_leaves_toolcell_out_is_a_fault_that_install_mends() {
    let sandbox = Sandbox::new();
    install(&sandbox, &["gemini"]).ok();
    let mut settings = parsed(&sandbox, GEMINI);
    settings["mcp"] = json!({ "allowed": ["other"] });
    sandbox.write(GEMINI, settings.to_string());
    assert_has(&sandbox.run(&["doctor"]).err(), &["`mcp.allowed` leaves toolcell out"]);
    install(&sandbox, &["gemini"]).ok();
    sandbox.run(&["doctor"]).ok();
    sandbox.run(&["uninstall", "gemini"]).ok();
    assert_eq!(parsed(&sandbox, GEMINI)["mcp"], settings["mcp"]);
}

#[test]
fn a_remote_vs_code_and_a_packaged_claude_desktop_get_the_files_that_they_read() {
    let sandbox = Sandbox::new();
    let package = "../local/Packages/Claude_pzs8sxrjxfjjc";
    for folder in ["../home/.vscode-server", package] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
    let mut command = sandbox.command(&["install", "vscode", "claude-desktop", "--no-compile"]);
    crate::harness::succeed(command.env("LOCALAPPDATA", sandbox.path("../local")));
    assert!(sandbox.exists("../home/.vscode-server/data/User/mcp.json"));
    assert!(
        sandbox.exists(&format!("{package}/LocalCache/Roaming/Claude/claude_desktop_config.json"))
    );
    assert!(!sandbox.exists("../home/.config"));
}

#[test]
fn uninstalling_gives_back_the_clients_own_tools_as_they_were() {
    let own_hook =
        json!({ "matcher": "Bash", "hooks": [{ "type": "command", "command": "mine" }] });
    let claude =
        json!({ "permissions": { "deny": ["Write"] }, "hooks": { "PreToolUse": [own_hook] } });
    for (client, file, before, switched, sign) in [
        ("claude", CLAUDE, format!("{claude:#}\n"), CLAUDE, "\"Edit\""),
        (
            "codex",
            CODEX,
            "sandbox_mode = \"workspace-write\" # mine\n".to_owned(),
            CODEX,
            "shell_tool = false",
        ),
        (
            "codex",
            CODEX,
            "model = \"x\"\n\n[features]\nshell_tool = false\n".to_owned(),
            CODEX,
            "read-only",
        ),
        ("gemini", GEMINI, "{\n  \"a\": 1\n}\n".to_owned(), POLICY, "run_shell_command"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, &before);
        assert_has(&install(&sandbox, &[client, "--exclusive"]).err(), &["--profile coding"]);
        let is_off = || sandbox.exists(switched) && sandbox.text(switched).contains(sign);
        let exclusive = [client, "--exclusive", "--safe-approve", "--profile", "coding"];
        install(&sandbox, &exclusive).ok();
        assert_has(&install(&sandbox, &exclusive).ok(), &["already"]);
        install(&sandbox, &[client]).ok();
        assert!(is_off(), "{client}");
        assert_has(
            &install(&sandbox, &[client, "--profile", "core"]).err(),
            &["--unset exclusive"],
        );
        install(&sandbox, &[client, "--unset", "exclusive"]).ok();
        assert!(!is_off(), "{client}");
        install(&sandbox, &exclusive).ok();
        sandbox.run(&["uninstall", client]).ok();
        assert_eq!(sandbox.text(file), before);
        assert!(!sandbox.exists(POLICY));
    }
}

#[test]
fn a_first_install_offers_the_coding_profile() {
    let sandbox = Sandbox::new();
    assert_has(&install(&sandbox, &["cursor"]).ok(), &["--profile coding"]);
    let mut terminal = sandbox.program(crate::harness::python());
    terminal.arg(crate::harness::repository().join("tests/clients/terminal.py"));
    crate::harness::succeed(terminal.args([
        "y",
        super::BINARY,
        "install",
        "codex",
        "--no-compile",
    ]));
    assert_has(&sandbox.text(CODEX), &["\"--profile\", \"coding\""]);
}

#[test]
fn the_rules_of_the_tools_that_are_turned_off_are_carried_or_named() {
    let sandbox = Sandbox::new();
    let deny = ["Bash(git push:*)", "Edit(./vendor/**)"];
    sandbox.write(CLAUDE, json!({ "permissions": { "deny": deny } }).to_string());
    let said = install(&sandbox, &["claude", "--exclusive", "--profile", "coding"]).ok();
    assert_has(&said, &["Bash(git push:*)", "process.deny"]);
    sandbox.call("write", json!({ "file_path": "vendor/a", "content": "" })).err();
}
