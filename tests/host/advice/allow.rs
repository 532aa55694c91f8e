//! `toolcell allow`, the line that refusals give for it, and `--add-dir`.

use std::path::Path;

use serde_json::json;

use super::{bash, call, fetch, read, web_server, write};
use crate::harness::plugins::{PROBE, echo};
use crate::harness::{Answer, Sandbox, assert_has, eventually, succeed};

const REGISTRY: &str = "../toolcell/registry.toml";

fn allow(sandbox: &Sandbox, words: &str) -> Answer {
    sandbox.run(&[&["allow"][..], &words.split(' ').collect::<Vec<_>>()].concat())
}

/// A call that is refused, and succeeds once its `toolcell allow` line has run in a shell elsewhere.
#[track_caller]
fn allowed(sandbox: &Sandbox, call: impl Fn() -> Answer) -> String {
    let refusal = call().err();
    let line = refusal.split('`').find(|part| part.starts_with("toolcell allow"));
    let line = line.unwrap_or_else(|| panic!("there is no command in:\n{refusal}"));
    let folder = Path::new(env!("CARGO_BIN_EXE_toolcell")).parent().unwrap();
    let mut shell = sandbox.program("/bin/sh");
    succeed(shell.args(["-c", line]).env("PATH", folder).current_dir(sandbox.path("../home")));
    call().ok()
}

#[test]
fn the_line_in_a_refusal_opens_just_what_was_refused() {
    let sandbox = Sandbox::new();
    let opened =
        [".env", "../home/it's $(a); b", "../home/.ssh/config", "-x/.env", "../home/app/.env"];
    for path in opened.into_iter().chain([".env.local", "app/.env", "../home/.ssh/id", "../home/c"])
    {
        sandbox.write(path, "TOKEN=hidden");
    }
    for path in opened {
        assert_has(&allowed(&sandbox, || read(&sandbox, path)), &["hidden"]);
        write(&sandbox, path).err();
    }
    for path in [".env.local", "app/.env", "../home/.ssh/id", "../home/c"] {
        read(&sandbox, path).err();
    }
    let found = sandbox.call("grep", json!({ "pattern": "hidden" })).ok();
    assert!(found.contains("-x/.env") && !found.contains(".env.local"), "{found}");
    assert_has(&allowed(&sandbox, || bash(&sandbox, "cat ~/c")), &["hidden"]);

    for path in [".vscode/settings.json", "../home/notes/a"] {
        allowed(&sandbox, || write(&sandbox, path));
        read(&sandbox, path).ok();
        sandbox.call("undo", json!({})).ok();
        assert!(!sandbox.exists(path));
    }
    write(&sandbox, ".vscode/tasks.json").err();
    write(&sandbox, "inside").ok();

    let (port, other) = (web_server(), web_server());
    assert_has(&allowed(&sandbox, || fetch(&sandbox, "full", port)), &["served"]);
    fetch(&sandbox, "full", other).err();
    fetch(&sandbox, "coding-offline+httpreq", port).err();
}

#[test]
fn the_line_works_through_a_link_and_with_a_named_registry() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/shared", "text").symlink("../home/shared", ".env");
    sandbox.write("../mine.toml", "version = 1");
    allow(&sandbox, "read .env").ok();
    read(&sandbox, ".env").ok();
    allowed(&sandbox, || {
        sandbox.run(&["--registry", "../mine.toml", "call", "read", "../home/shared"])
    });
}

#[test]
fn a_rule_holds_in_one_workspace_or_all_and_for_one_tool_or_all() {
    let sandbox = Sandbox::new();
    sandbox
        .write("../home/a", "")
        .write("../home/b", "")
        .write("../home/c", "")
        .write("../other/x", "");
    let elsewhere = |path| sandbox.run(&["--workspace", "../other", "call", "read", path]);
    let info = |path: &str| sandbox.call("file_info", json!({ "file_path": path }));
    allow(&sandbox, "read ../home/a").ok();
    allow(&sandbox, "read ../home/b --global").ok();
    allow(&sandbox, "read ../home/c --tool read").ok();
    for answer in [info("../home/a"), elsewhere("../home/b"), read(&sandbox, "../home/c")] {
        answer.ok();
    }
    for answer in [elsewhere("../home/a"), info("../home/c")] {
        assert_has(&answer.err(), &["Refused"]);
    }
    assert_has(&sandbox.run(&["explain", "webfetch"]).ok(), &["net.http"]);
    assert!(!sandbox.run(&["explain", "webfetch"]).ok().contains("${home}/a"));

    allow(&sandbox, "write ../home/new --tool write").ok();
    call(&sandbox, "readonly+write", "write", json!({ "file_path": "../home/new", "content": "" }))
        .err();
    write(&sandbox, "../home/new").ok();
}

#[test]
fn a_custom_tool_gets_only_what_names_it_and_its_plugin() {
    let sandbox = Sandbox::new();
    sandbox.plugin("probe", &PROBE).write("a", "text");
    allow(&sandbox, "read a").ok();
    assert_has(&allowed(&sandbox, || sandbox.probe(&["read a"])), &["text"]);
    std::fs::remove_file(sandbox.path("../toolcell/tools/probe.wasm")).unwrap();
    sandbox.plugin("other", &echo("1.0.0", json!([{ "name": "probe" }])));
    assert!(!sandbox.run(&["explain", "probe"]).ok().contains("fs.read"));
}

#[test]
fn a_running_server_follows_and_remove_restores_the_file() {
    let sandbox = Sandbox::warm();
    let original = "# Mine.\r\nversion = 1\r\n\r\n[tools.read] # Careful.\r\napproval = 'auto'\r\n# The end.\r\n";
    sandbox.write(REGISTRY, original).write(".env", "A=1");
    let mut client = sandbox.serve(&[]);
    let mut is_readable = || !client.call("read", json!({ "file_path": ".env" })).is_error;
    assert!(!is_readable());
    allow(&sandbox, "read .env").ok();
    assert_has(&allow(&sandbox, "read ./.env").ok(), &["already"]);
    eventually("the server follows", &mut is_readable);
    allow(&sandbox, "host example.test:8080 --global").ok();
    let listed = allow(&sandbox, "--list").ok();
    assert_has(&listed, &["read ${workspace}/.env", "host example.test:8080", "every workspace"]);
    assert_eq!(listed.lines().count(), 2);

    assert_has(&allow(&sandbox, "--remove host example.test:8080").err(), &["--global"]);
    allow(&sandbox, "host example.test:8080 --remove --global").ok();
    allow(&sandbox, "--remove read .env").ok();
    eventually("the server follows again", || !is_readable());
    assert_eq!(sandbox.text(REGISTRY), original);
}

#[test]
fn commands_that_run_at_once_lose_no_rule() {
    let sandbox = &Sandbox::new();
    std::thread::scope(|scope| {
        for index in 0..8 {
            scope.spawn(move || allow(sandbox, &format!("env V{index}")).ok());
        }
    });
    assert_eq!(allow(sandbox, "--list").ok().lines().count(), 8);
}

#[test]
fn a_variable_reaches_programs_once_it_is_allowed() {
    let sandbox = Sandbox::new();
    let show = || {
        let mut command =
            sandbox.command(&["--profile", "coding", "call", "bash", "echo \"<$ONE$TWO>\""]);
        succeed(command.env("ONE", "1").env("TWO", "2"))
    };
    assert_has(&show(), &["<>"]);
    allow(&sandbox, "env ONE").ok();
    assert_has(&show(), &["<1>"]);
}

#[test]
fn nothing_passes_a_ceiling_and_no_program_can_allow_anything() {
    let sandbox = Sandbox::new();
    sandbox.registry("").write(".env", "A=1").write("../home/data/a", "hidden");
    let binary = env!("CARGO_BIN_EXE_toolcell");
    std::fs::copy(binary, sandbox.path("toolcell")).unwrap();
    let own = format!("TOOLCELL_HOME={}", sandbox.path("../toolcell").display());
    assert_has(&bash(&sandbox, &format!("{own} ./toolcell allow read .env")).err(), &["denied"]);
    let nested = "TOOLCELL_HOME=$TMPDIR ./toolcell --add-dir ~/data call checksum ~/data/a";
    assert_has(&bash(&sandbox, nested).err(), &["denied"]);
    read(&sandbox, ".env").err();

    assert_has(&allow(&sandbox, "write ../toolcell/tools").err(), &["toolcell's own files"]);
    allow(&sandbox, "read .env").ok();
    let ceiling = "version = 1\n[defaults]\nfs.read = ['${workspace}']\nfs.deny = ['.env']";
    sandbox.write(".toolcell/registry.toml", ceiling);
    assert_has(&read(&sandbox, ".env").err(), &["ceiling"]);
    assert_has(&allow(&sandbox, "read ../home/data").err(), &["ceiling"]);
    let added = sandbox.run(&["--add-dir", "../home/data", "call", "read", "../home/data/a"]);
    assert_has(&added.err(), &["ceiling"]);
    sandbox.write(".toolcell/registry.toml", "version = 1\n[[allow]]\nread = '/'");
    assert_has(&read(&sandbox, ".env").err(), &["a ceiling only takes away"]);
}

#[test]
fn bad_input_is_refused_and_writes_nothing() {
    let sandbox = Sandbox::new();
    for (words, expected) in [
        ("read", "<VALUE>"),
        ("reed a", "read"),
        ("read src/*.rs", "no wildcards"),
        ("host https://example.test", "no scheme"),
        ("host example.test:0", "port"),
        ("env A=1", "variable's name"),
        ("read a --tool raed", "Did you mean `read`?"),
        ("--remove read a", "no such rule"),
    ] {
        assert_has(&allow(&sandbox, words).err(), &[expected]);
    }
    assert!(!sandbox.exists(REGISTRY));
}

#[test]
fn an_added_directory_is_part_of_the_workspace_for_one_run() {
    let sandbox = Sandbox::new();
    sandbox.write("../lib/a", "text").write("../lib/.env", "A=1").write("../library/a", "");
    let with = |words: &[&str]| {
        sandbox.run(&[&["--profile", "coding", "call"], words, &["--add-dir", "../lib"]].concat())
    };
    assert_has(&with(&["read", "../lib/a"]).ok(), &["text"]);
    with(&["write", "../lib/b", "--content", "x"]).ok();
    with(&["bash", "touch ../lib/c inside"]).ok();
    with(&["read", "../lib/.env"]).err();
    with(&["read", "../library/a"]).err();
    with(&["write", "../lib/.git/config", "--content", "x"]).err();
    read(&sandbox, "../lib/a").err();
    let mut client = sandbox.serve(&["--profile", "readonly+write", "--add-dir", "../lib"]);
    client.call("read", json!({ "file_path": "../lib/a" })).ok();
    client.call("write", json!({ "file_path": "../lib/d", "content": "" })).err();
    assert_has(
        &sandbox.run(&["--add-dir", "absent", "check"]).err(),
        &["absent", "not a directory"],
    );
}
