//! `install`, `uninstall`, `doctor` and `completions`.

mod again;
mod approvals;
mod environment;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::{Answer, Sandbox, assert_has};

const BINARY: &str = env!("CARGO_BIN_EXE_toolcell");
const CURSOR: &str = "../home/.cursor/mcp.json";
const CODEX: &str = "../home/.codex/config.toml";
const VSCODE: &str = "../home/.config/Code/User/mcp.json";
const CLINE: &str = "../home/.cline/data/settings/cline_mcp_settings.json";

/// Compiling every plugin is one test's business, not each one's.
fn install(sandbox: &Sandbox, arguments: &[&str]) -> Answer {
    sandbox.run(&[&["install", "--no-compile"], arguments].concat())
}

fn parsed(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str(&sandbox.text(file)).unwrap()
}

/// Runs the binary where no client can be found on PATH.
fn run_without_path(sandbox: &Sandbox, arguments: &[&str]) -> (bool, String) {
    let output = sandbox.command(arguments).env("PATH", sandbox.path("bin")).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn each_client_gets_its_own_file_and_shape() {
    let sandbox = Sandbox::new();
    for (client, file, table, names_transport) in [
        ("claude", "../home/.claude.json", "mcpServers", true),
        (
            "claude-desktop",
            "../home/.config/Claude/claude_desktop_config.json",
            "mcpServers",
            false,
        ),
        ("cursor", CURSOR, "mcpServers", true),
        ("windsurf", "../home/.codeium/windsurf/mcp_config.json", "mcpServers", false),
        ("cline", CLINE, "mcpServers", false),
        ("gemini", "../home/.gemini/settings.json", "mcpServers", false),
        ("vscode", VSCODE, "servers", true),
    ] {
        install(&sandbox, &[client, "--profile", "readonly"]).ok();
        let mut entry = json!({
            "command": fs::canonicalize(BINARY).unwrap(),
            "args": ["serve", "--profile", "readonly"],
            "env": { "TOOLCELL_HOME": sandbox.path("../toolcell") },
        });
        if client == "gemini" {
            let passed = parsed(&sandbox, file)[table]["toolcell"]["env"].take();
            assert_eq!(passed["SSH_AUTH_SOCK"], "$SSH_AUTH_SOCK");
            assert_eq!(passed["TOOLCELL_HOME"], entry["env"]["TOOLCELL_HOME"]);
            entry["env"] = passed;
        }
        if names_transport {
            entry["type"] = "stdio".into();
        }
        assert_eq!(parsed(&sandbox, file), json!({ table: { "toolcell": entry } }), "{client}");
        sandbox.run(&["uninstall", client]).ok();
        assert_eq!(parsed(&sandbox, file), json!({ table: {} }), "{client}");
    }
    install(&sandbox, &["codex"]).ok();
    assert_has(
        &sandbox.text(CODEX),
        &["[mcp_servers.toolcell]\ncommand = \"/", "\nargs = [\"serve\"]\n"],
    );
}

#[test]
fn twice_is_once_and_uninstalling_restores_every_byte() {
    let json = "// mine\n{\n\t\"servers\": {\n\t\t/* work */\n\t\t\"other\": { \"command\": \"caf\\u00e9\" }, // keep\n\t},\n\t\"n\": 1.50e3\n}\n";
    let toml = "# mine\nmodel  =  'x' # why\n\n[mcp_servers.other]\ncommand = \"o\"\n\n# trust\n[projects.\"/a\"]\ntrust_level = \"trusted\"\n";
    let others = [
        ("cursor", CURSOR, r#"{"a":1,"mcpServers":{"other":{"command":"o"}}}"#.to_owned()),
        ("cursor", CURSOR, "{ \"a\": 1 }\n".to_owned()),
        ("vscode", VSCODE, "{\n  \"servers\": { \"other\": {} }\n}\n".to_owned()),
        ("vscode", VSCODE, "{\n    \"inputs\": []\n}\n".to_owned()),
        ("codex", CODEX, "mcp_servers.other.command = \"o\"\n".to_owned()),
        ("codex", CODEX, "model = \"x\"\r\n# mixed\n[a]\r\nb = 1\n".to_owned()),
    ];
    let savings = [("vscode", VSCODE, json), ("codex", CODEX, toml)].into_iter().flat_map(
        |(client, file, text)| {
            let texts = [
                text.to_owned(),
                text.replace('\n', "\r\n"),
                format!("\u{FEFF}{text}"),
                text.trim_end().to_owned(),
            ];
            texts.map(|text| (client, file, text))
        },
    );
    for (client, file, before) in savings.chain(others) {
        let sandbox = Sandbox::new();
        sandbox.write(file, &before);
        install(&sandbox, &[client]).ok();
        let once = sandbox.text(file);
        assert_has(&once, &["toolcell", "serve"]);
        if !before.replace("\r\n", "").contains('\n') {
            assert!(!once.replace("\r\n", "").contains('\n'), "{once:?}");
        }
        assert_has(&install(&sandbox, &[client]).ok(), &["already"]);
        assert_eq!(sandbox.text(file), once);
        sandbox.run(&["uninstall", client]).ok();
        assert_eq!(sandbox.text(file), before);
    }
}

#[test]
fn what_the_user_added_to_the_entry_or_wrote_above_it_stays() {
    let sandbox = Sandbox::new();
    let entry = json!({ "command": "/old", "args": ["x"], "timeout": 5, "env": { "A": "b" } });
    sandbox.write(CURSOR, json!({ "mcpServers": { "toolcell": entry } }).to_string());
    sandbox.write(CODEX, "# my servers\n[mcp_servers.toolcell]\ncommand = \"/old\" # moved\n\n[mcp_servers.b]\ncommand = \"b\"\n");
    install(&sandbox, &["cursor", "codex"]).ok();
    let entry = &parsed(&sandbox, CURSOR)["mcpServers"]["toolcell"];
    assert_eq!(
        [&entry["args"], &entry["timeout"], &entry["env"]["A"]],
        [&json!(["serve"]), &json!(5), &json!("b")]
    );
    assert_has(&sandbox.text(CODEX), &["toolcell\" # moved\n"]);
    sandbox.run(&["uninstall", "codex"]).ok();
    assert_eq!(sandbox.text(CODEX), "# my servers\n\n[mcp_servers.b]\ncommand = \"b\"\n");
}

#[test]
fn a_file_that_cannot_be_used_is_left_alone_and_costs_no_other_client() {
    let utf16: Vec<u8> = "\u{FEFF}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, &str, &[u8], &str); 8] = [
        ("cursor", CURSOR, b"{\n\"a\": 1\n\"b\": 2}", "not JSON"),
        ("cursor", CURSOR, b"{\"mcpServers\": {", "not JSON"),
        ("cursor", CURSOR, b"[]", "not a JSON object"),
        ("cursor", CURSOR, b"{\"mcpServers\": []}", "`mcpServers` should hold"),
        (
            "cursor",
            CURSOR,
            br#"{"mcpServers": {"toolcell": {"url": "http://localhost/mcp"}}}"#,
            "at a URL",
        ),
        ("cursor", CURSOR, &utf16, "not UTF-8"),
        ("codex", CODEX, b"a = 1\nkey = \"hunter2\n", "line 2"),
        ("codex", CODEX, b"[[mcp_servers]]\nname = \"a\"\n", "`mcp_servers` should hold"),
    ];
    for (client, file, bytes, reason) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(file, bytes);
        let message = install(&sandbox, &[client, "vscode"]).err();
        assert_has(&message, &[&file[7..], "was left alone", reason]);
        assert!(!message.contains("hunter2"), "{message}");
        assert_eq!(sandbox.bytes(file), bytes);
        assert!(sandbox.exists(VSCODE));
    }
}

#[test]
fn a_link_and_a_mode_are_kept_and_a_read_only_file_is_refused() {
    let sandbox = Sandbox::new();
    let set_mode = |mode| {
        fs::set_permissions(sandbox.path("dotfiles/c.json"), fs::Permissions::from_mode(mode))
    };
    sandbox
        .write("dotfiles/c.json", "")
        .symlink(sandbox.path("dotfiles/c.json"), "../home/.claude.json");
    set_mode(0o440).unwrap();
    assert_has(&install(&sandbox, &["claude"]).err(), &["read-only"]);
    set_mode(0o640).unwrap();
    install(&sandbox, &["claude"]).ok();
    assert!(sandbox.path("../home/.claude.json").is_symlink());
    assert_has(&sandbox.text("dotfiles/c.json"), &["toolcell"]);
    assert_eq!(
        fs::metadata(sandbox.path("dotfiles/c.json")).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(fs::read_dir(sandbox.path("dotfiles")).unwrap().count(), 1);
}

#[test]
fn without_a_name_only_clients_that_are_found_are_registered() {
    let sandbox = Sandbox::new();
    let (succeeded, text) = run_without_path(&sandbox, &["install", "--no-compile"]);
    assert!(!succeeded && text.contains("claude-desktop"), "{text}");
    let old_cline = "../home/.config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";
    sandbox.write(old_cline, "{}").write("bin/codex", "");
    let (succeeded, text) = run_without_path(&sandbox, &["install", "--no-compile"]);
    assert!(succeeded, "{text}");
    assert_has(&text, &["AGENTS.md", "`edit`"]);
    for file in [old_cline, VSCODE, CODEX] {
        assert_has(&sandbox.text(file), &["toolcell"]);
    }
    assert!(!sandbox.exists(CURSOR) && !sandbox.exists(CLINE));
    assert!(run_without_path(&sandbox, &["uninstall"]).0);
    assert!(!sandbox.text(old_cline).contains("toolcell") && !sandbox.exists(CURSOR));
}

#[test]
fn a_dry_run_shows_the_lines_and_an_unknown_profile_writes_nothing() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.run(&["install", "codex", "--dry-run"]).ok(), &["+[mcp_servers.toolcell]"]);
    assert_has(&install(&sandbox, &["codex", "--profile", "cor"]).err(), &["no profile `cor`"]);
    assert!(!sandbox.exists("../home/.codex"));
    install(&sandbox, &["codex"]).ok();
    assert_has(
        &sandbox.run(&["uninstall", "codex", "--dry-run"]).ok(),
        &["-[mcp_servers.toolcell]"],
    );
    assert_has(&sandbox.text(CODEX), &["toolcell"]);
}

#[test]
fn a_project_entry_names_the_binary_as_a_teammate_would() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/x", "").symlink(BINARY, "bin/toolcell");
    let all =
        ["install", "--no-compile", "--project", "claude", "codex", "cursor", "gemini", "vscode"];
    assert!(run_without_path(&sandbox, &all).0);
    for file in [
        ".mcp.json",
        ".codex/config.toml",
        ".cursor/mcp.json",
        ".gemini/settings.json",
        ".vscode/mcp.json",
    ] {
        assert_has(&sandbox.text(file), &[" \"toolcell\"", "serve"]);
    }
    assert_eq!(parsed(&sandbox, ".mcp.json")["mcpServers"]["toolcell"]["command"], "toolcell");
    assert_eq!(fs::read_dir(sandbox.path("../home")).unwrap().count(), 0);
    assert_has(
        &install(&sandbox, &["windsurf", "--project"]).err(),
        &["no settings for a project"],
    );
}

#[test]
fn approval_is_opt_in_and_never_covers_processes_the_network_or_all_of_toolbox() {
    let sandbox = Sandbox::new();
    let (claude, before) = (
        "../home/.claude/settings.json",
        "{\n  \"permissions\": {\n    \"allow\": [\"Read\"]\n  }\n}\n",
    );
    sandbox.write(claude, before).registry(
        "[tools.grep]\nprocess.allow = [\"true\"]\n[tools.write]\nprocess.allow = [\"*\"]",
    );
    let clients = ["claude", "gemini", "cline", "codex", "cursor", "--profile", "core-lite"];
    install(&sandbox, &clients).ok();
    assert!(!sandbox.text(claude).contains("approve"));
    assert_eq!(parsed(&sandbox, claude)["permissions"], json!({ "allow": ["Read"] }));
    assert!(
        !sandbox.text(CODEX).contains("approve") && !sandbox.text(CLINE).contains("autoApprove")
    );

    let approving = [&clients[..], &["--safe-approve"]].concat();
    assert_has(&install(&sandbox, &approving).ok(), &["cursor", "its own settings"]);
    assert!(!sandbox.exists("../home/.cursor/permissions.json"));
    sandbox.write("../home/.cursor/permissions.json", "{\"mcpAllowlist\": []}");
    install(&sandbox, &approving).ok();
    assert_eq!(
        parsed(&sandbox, claude)["permissions"]["allow"],
        json!(["Read", "mcp__toolcell__read", "mcp__toolcell__edit"])
    );
    let gemini = sandbox.text("../home/.gemini/policies/toolcell.toml");
    assert_has(&gemini, &["mcp_toolcell_read", "mcp_toolcell_edit", "argsPattern"]);
    assert_eq!(gemini.matches("allow").count(), 3);
    assert_eq!(
        parsed(&sandbox, CLINE)["mcpServers"]["toolcell"]["autoApprove"],
        json!(["read", "edit"])
    );
    assert_eq!(
        parsed(&sandbox, "../home/.cursor/permissions.json")["mcpAllowlist"],
        json!(["toolcell:read", "toolcell:edit"])
    );
    assert_has(
        &sandbox.text(CODEX),
        &["[mcp_servers.toolcell.tools.edit]\napproval_mode = \"approve\""],
    );
    assert_has(&sandbox.text(CODEX), &["tools.toolbox]", "TOOLCELL_GUARD_TOOLBOX"]);
    assert_eq!(sandbox.text(CODEX).matches("approval_mode").count(), 3);

    sandbox.registry("[tools.edit]\nprocess.allow = [\"true\"]");
    assert_has(&sandbox.run(&["doctor"]).text, &["claude", "runs `edit` without asking"]);
    sandbox.run(&["uninstall"]).ok();
    assert_eq!(sandbox.text(claude), before);
    assert_eq!(sandbox.text(CODEX), "");
}

#[test]
fn installing_compiles_the_plugins_so_that_doctor_is_content() {
    let sandbox = Sandbox::new();
    sandbox.run(&["install", "cursor"]).ok();
    let report = sandbox.run(&["doctor"]).ok();
    assert_has(
        &report,
        &["registry", "plugins", "every plugin is compiled", "confinement", "cursor: starts"],
    );
}

#[test]
fn doctor_names_each_fault_with_its_remedy() {
    let sandbox = Sandbox::new();
    fs::remove_file(sandbox.path("../toolcell/cache")).unwrap();
    assert_has(&sandbox.run(&["doctor"]).ok(), &["not compiled yet", "toolcell install"]);
    let entry = |command, profile| json!({ "toolcell": { "command": command, "args": ["--profile", profile] } });
    sandbox.write(CURSOR, json!({ "mcpServers": entry("/gone/toolcell", "core") }).to_string());
    sandbox.write(VSCODE, json!({ "servers": entry(BINARY, "nosuch") }).to_string());
    sandbox
        .write(CODEX, "[")
        .write("../toolcell/tools/junk.wasm", "junk")
        .write("../toolcell/cache", "");
    sandbox.write("skills/a/SKILL.md", "no front matter");
    assert_has(
        &sandbox.run(&["doctor"]).err(),
        &[
            "/gone/toolcell",
            "toolcell install cursor",
            "no profile `nosuch`",
            "not TOML",
            "junk",
            "cannot be written",
            "skills/a/SKILL.md",
        ],
    );
    sandbox.registry("[tools.read]\nfs.raed = []");
    assert_has(&sandbox.run(&["doctor"]).err(), &["registry.toml:3", "fs.read", "/gone/toolcell"]);
}

#[test]
fn bash_completes_commands_and_clients() {
    let sandbox = Sandbox::new();
    sandbox.write("complete.bash", sandbox.run(&["completions", "bash"]).ok());
    let complete = |words: &str| {
        let script = format!(
            ". complete.bash; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _toolcell toolcell \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        crate::harness::succeed(sandbox.program("bash").args(["-c", &script]))
    };
    assert_eq!(complete("toolcell doc"), "doctor\n");
    assert_eq!(complete("toolcell install wi"), "windsurf\n");
    for shell in ["zsh", "fish", "powershell"] {
        assert_has(&sandbox.run(&["completions", shell]).ok(), &["safe-approve"]);
    }
}
