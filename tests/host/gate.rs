//! Every way out of a file grant.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::harness::{Sandbox, assert_has};

fn read(sandbox: &Sandbox, path: &str) -> crate::harness::Answer {
    sandbox.call("read", json!({ "file_path": path }))
}

fn write(sandbox: &Sandbox, path: &str) -> crate::harness::Answer {
    sandbox.call("write", json!({ "file_path": path, "content": "changed" }))
}

#[test]
fn no_spelling_or_link_leaves_the_workspace() {
    let sandbox = Sandbox::new();
    sandbox
        .write("../home/secret", "hidden")
        .write("../work-old/secret", "hidden")
        .write("sub/file", "");
    sandbox
        .symlink("../home/secret", "relative")
        .symlink(sandbox.path("../home/secret"), "absolute");
    sandbox
        .symlink("../home", "folder")
        .symlink("relative", "chain")
        .symlink("../home/new", "dangling");
    let absolute = sandbox.path("../home/secret").display().to_string();
    let sibling = sandbox.path("../work-old/secret").display().to_string();
    let ways = [
        "../home/secret",
        "sub/../../home/secret",
        &absolute,
        &sibling,
        "../work-old/secret",
        "relative",
        "absolute",
        "folder/secret",
        "chain",
        "dangling",
        "folder/new/deep",
        "folder/../work-old/secret",
    ];
    for way in ways {
        assert_has(
            &read(&sandbox, way).err(),
            &["Refused: `read` may not read", "[tools.read]", "fs.read = ["],
        );
        assert_has(&write(&sandbox, way).err(), &["Refused: `write` may not"]);
    }
    assert_has(&sandbox.call("grep", json!({ "pattern": "hidden" })).ok(), &["No matches"]);
    assert_has(&sandbox.call("listdir", json!({ "path": "folder" })).err(), &["Refused"]);
    assert_eq!(
        sandbox.text("../home/secret") + &sandbox.text("../work-old/secret"),
        "hiddenhidden"
    );
    assert!(!sandbox.exists("../home/new"));
}

#[test]
fn links_that_stay_inside_work_and_so_does_a_linked_workspace() {
    let sandbox = Sandbox::new();
    sandbox
        .write("real/file", "inside")
        .symlink(sandbox.path("real"), "absolute")
        .symlink("work", "../alias");
    assert_has(&read(&sandbox, "absolute/file").ok(), &["inside"]);
    let alias = sandbox.path("../alias").display().to_string();
    for spelling in [format!("{alias}/real/file"), sandbox.path("real/file").display().to_string()]
    {
        assert_has(
            &sandbox.run(&["--workspace", &alias, "call", "read", &spelling]).ok(),
            &["inside"],
        );
    }
}

#[test]
fn denied_files_are_out_of_reach_under_any_name() {
    let sandbox = Sandbox::with_probe("");
    sandbox
        .write(".env", "KEY=hidden")
        .write("app/.ENV.local", "KEY=hidden")
        .write(".env.example", "KEY=");
    sandbox.write(".ssh/id", "hidden").symlink(".env", "notes.txt").symlink(".ssh", "keys");
    for path in [".env", "app/.ENV.local", "notes.txt", "keys/id", "app/../.env"] {
        assert_has(&read(&sandbox, path).err(), &["Refused", "fs.deny"]);
        assert_has(&write(&sandbox, path).err(), &["Refused", "fs.deny"]);
    }
    assert_has(&read(&sandbox, ".env.example").ok(), &["KEY="]);
    assert_has(
        &sandbox.call("grep", json!({ "pattern": "hidden" })).ok(),
        &["No matches", "denied"],
    );
    for step in [
        "rename .env plain",
        "rename app moved",
        "rename .env.example .env.new",
        "link .env alias",
        "remove app",
    ] {
        assert_has(&sandbox.probe(&[step]).err(), &["Refused"]);
    }
}

#[test]
fn protected_files_are_read_and_never_written() {
    let sandbox = Sandbox::with_probe("");
    sandbox.write(".git/config", "[core]").write("hooks/x", "").symlink(".git", "repo");
    assert_has(&read(&sandbox, ".git/config").ok(), &["[core]"]);
    for path in [
        ".git/hooks/pre-commit",
        "repo/config",
        ".GIT/config",
        ".toolcell/registry.toml",
        "a/.vscode/tasks.json",
        ".mcp.json",
        ".claude/hooks/h.sh",
        ".claude/agents/a.md",
        ".claude/skills/a/SKILL.md",
        ".claude/worktrees/a/.claude/hooks/h.sh",
        ".vscode/settings.json",
        ".vscode/launch.json",
        ".devcontainer/devcontainer.json",
        "crate/.cargo/config.toml",
        ".gemini/commands/a.toml",
        ".idea/workspace.xml",
        "a.code-workspace",
        ".yarnrc.yml",
        ".pre-commit-config.yaml",
        "node_modules/a/.git/config",
    ] {
        assert_has(&write(&sandbox, path).err(), &["Refused", "fs.protect"]);
    }
    for path in [
        "CLAUDE.md",
        ".claude/CLAUDE.md",
        ".claude/rules/style.md",
        ".claude/worktrees/a/main.c",
        ".cursor/rules/a.mdc",
        "a/.vscode/extensions.json",
        ".github/workflows/ci.yml",
        "Cargo.toml",
        ".npmrc",
    ] {
        write(&sandbox, path).ok();
    }
    sandbox
        .write("node_modules/a/.vscode/settings.json", "{}")
        .probe(&["remove node_modules"])
        .ok();
    for step in ["rename hooks .husky", "link hooks .vscode", "remove .git"] {
        assert_has(&sandbox.probe(&[step]).err(), &["Refused", "fs.protect"]);
    }
}

#[test]
fn composed_and_decomposed_spellings_are_one_name_to_a_pattern() {
    let (composed, decomposed) = ("cl\u{e9}s", "cle\u{301}s");
    for (pattern, name) in
        [(composed, decomposed), (decomposed, composed), (composed, "CLE\u{301}S")]
    {
        let sandbox = Sandbox::new();
        sandbox.registry(&format!(
            "[defaults]\nfs.deny = ['{pattern}/']\nfs.protect = ['{pattern}.*']"
        ));
        sandbox.write(&format!("{name}/a"), "hidden");
        assert_has(&read(&sandbox, &format!("{name}/a")).err(), &["fs.deny"]);
        assert_has(&write(&sandbox, &format!("{name}.txt")).err(), &["fs.protect"]);
        assert_has(&sandbox.call("grep", json!({ "pattern": "hidden" })).ok(), &["No matches"]);
    }
}

#[test]
fn a_link_swapped_in_during_the_call_is_not_followed() {
    let sandbox = Sandbox::with_probe("");
    sandbox.write("folder/file", "mine").write("../home/file", "theirs");
    let mut client = sandbox.serve(&[]);
    let job = client.probe_job(&[
        "write folder/file changed",
        "write folder/new made",
        "emit ready",
        "await go",
    ]);
    fs::rename(sandbox.path("folder"), sandbox.path("aside")).unwrap();
    sandbox.symlink("../home", "folder").write("go", "");
    client.collect(&job).err();
    assert_eq!(sandbox.text("../home/file"), "theirs");
    assert!(!sandbox.exists("../home/new"));
}

#[test]
fn racing_a_folder_against_a_link_never_leaks() {
    let sandbox = Sandbox::new();
    sandbox.write("folder/file", "mine").write("../home/file", "theirs").symlink("../home", "link");
    let (mut client, done) = (sandbox.serve(&[]), AtomicBool::new(false));
    let answers: Vec<String> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                for (from, to) in
                    [("folder", "spot"), ("spot", "folder"), ("link", "spot"), ("spot", "link")]
                {
                    fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
                }
            }
        });
        let answers = (0..300)
            .map(|_| client.call("read", json!({ "file_path": "spot/file" })).text)
            .collect();
        done.store(true, Ordering::Relaxed);
        answers
    });
    assert!(answers.iter().all(|answer| !answer.contains("theirs")));
}

#[test]
fn the_hosts_own_files_are_beyond_every_grant() {
    let sandbox = Sandbox::with_probe("fs.write = [\"/\"]");
    sandbox.probe(&["write ../home/free yes"]).ok();
    let binary = env!("CARGO_BIN_EXE_toolcell");
    let cache = fs::canonicalize(sandbox.path("../toolcell/cache")).unwrap().display().to_string();
    let steps = [
        "write ../toolcell/registry.toml x".to_owned(),
        "read ../toolcell/registry.toml".to_owned(),
        "write ../toolcell/tools/evil.wasm x".to_owned(),
        "read ../toolcell/state/audit.jsonl".to_owned(),
        "rename ../toolcell ../moved".to_owned(),
        "write ../home/.config/toolcell/registry.toml x".to_owned(),
        format!("write {cache}/x x"),
        format!("write {binary} x"),
    ];
    for step in &steps {
        assert_has(&sandbox.probe(&[step, "fail"]).err(), &["Refused", "toolcell's own files"]);
    }
}

#[test]
fn a_registry_or_plugin_kept_in_the_workspace_is_the_hosts_too() {
    let sandbox = Sandbox::new();
    sandbox.write("conf/mine.toml", "version = 1").write("conf/ceiling.toml", "version = 1");
    sandbox.write("built/x.wasm", "").write("../toolcell/tools/.keep", "");
    sandbox.symlink(sandbox.path("built/x.wasm"), "../toolcell/tools/x.wasm");
    for path in ["conf/mine.toml", "conf/ceiling.toml", "built/x.wasm"] {
        let flags = ["--registry", "conf/mine.toml", "--ceiling", "conf/ceiling.toml"];
        let answer =
            sandbox.run(&[&flags[..], &["call", "write", path, "--content", "x"]].concat());
        assert_has(&answer.err(), &["toolcell's own files"]);
    }
}

#[test]
fn a_link_in_the_workspace_cannot_move_a_grant() {
    let sandbox = Sandbox::with_probe("fs.write = [\"${workspace}/out\"]");
    sandbox.write("../home/secret", "hidden").symlink("../home", "out");
    assert_has(&sandbox.probe(&["read out/secret"]).err(), &["Refused"]);
}
