//! Each kind of advice in a refusal, followed to the letter. The call must then succeed, with nothing
//! else lost or opened.

mod allow;
mod ceilings;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item};

use crate::harness::plugins::PROBE;
use crate::harness::{Answer, Sandbox, assert_has};

/// Each file that a refusal names, with the lines of TOML that it gives for it.
#[track_caller]
fn changes(refusal: &str) -> Vec<(String, String)> {
    let (mut changes, mut is_open) = (Vec::<(String, String)>::new(), false);
    for line in refusal.lines() {
        if let Some(file) = line.strip_suffix(':').filter(|line| line.ends_with(".toml")) {
            changes.push((file.rsplit(' ').next().unwrap().to_owned(), String::new()));
            is_open = true;
        } else if is_open && line.parse::<DocumentMut>().is_ok() {
            changes.last_mut().unwrap().1 += &format!("{line}\n");
        } else {
            is_open = false;
        }
    }
    assert!(!changes.is_empty(), "there is no advice in:\n{refusal}");
    changes
}

/// Makes the changes as a person would. Lines are pasted at the end of the file, unless the advice says
/// that their table is there; then each goes into that table, in place of any line with its key.
#[track_caller]
fn follow(refusal: &str) {
    fn set(old: &mut Item, new: &Item) {
        match new.as_table() {
            Some(table) => table.iter().for_each(|(key, new)| set(&mut old[key], new)),
            None => *old = Item::Value(new.as_value().unwrap().clone().decorated(" ", "")),
        }
    }
    for (file, lines) in changes(refusal) {
        let old = std::fs::read_to_string(&file).unwrap_or_else(|_| "version = 1".to_owned());
        let new = if lines.contains("is there already") || refusal.contains("That is a ceiling") {
            let mut document: DocumentMut = old.parse().unwrap();
            set(document.as_item_mut(), lines.parse::<DocumentMut>().unwrap().as_item());
            document.to_string()
        } else {
            format!("{old}\n{lines}")
        };
        std::fs::write(file, new).unwrap();
    }
}

/// A call that is refused, and succeeds once the advice is followed.
#[track_caller]
pub(super) fn mended(call: impl Fn() -> Answer) -> String {
    follow(&call().err());
    call().ok()
}

fn call(sandbox: &Sandbox, profile: &str, tool: &str, arguments: Value) -> Answer {
    let command = ["--profile", profile, "call", tool, "--input", "-"];
    sandbox.run_with_input(&command, &arguments.to_string())
}

fn read(sandbox: &Sandbox, path: &str) -> Answer {
    sandbox.call("read", json!({ "file_path": path }))
}

fn write(sandbox: &Sandbox, path: &str) -> Answer {
    sandbox.call("write", json!({ "file_path": path, "content": "new" }))
}

fn bash(sandbox: &Sandbox, command: &str) -> Answer {
    sandbox.call("bash", json!({ "command": command }))
}

fn fetch(sandbox: &Sandbox, profile: &str, port: u16) -> Answer {
    call(sandbox, profile, "httpreq", json!({ "url": format!("http://127.0.0.1:{port}/") }))
}

/// The port of a web server on loopback.
pub(super) fn web_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let answer =
                "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 6\r\n\r\nserved";
            drop(stream.write_all(answer.as_bytes()));
        }
    });
    port
}

#[test]
fn reading_opens_one_file_whatever_the_registry_holds_already() {
    for (registry, kept) in [
        ("", "inside"),
        ("[tools.read]\nlimits.memory_mb = 500", "inside"),
        ("[tools.read]\nfs.read = ['...', '${home}/kept']", "../home/kept"),
        ("[tools]\nread = { fs = { read = ['${home}/kept'] } }", "../home/kept"),
        (
            "[grants.g]\nfs.read = ['...', '${home}/kept']\n[tools.read]\nuse = ['g']",
            "../home/kept",
        ),
        ("[profiles.core.defaults]\nfs.read = ['${home}/kept']", "../home/kept"),
        ("[profiles.full.tools.read]\nfs.read = ['${home}/kept']", "../home/kept"),
    ] {
        let sandbox = Sandbox::new();
        let (first, second) = ("../home/data/it's \"a\"", "../home/data/b");
        for path in [kept, first, second, "../home/data/c"] {
            sandbox.registry(registry).write(path, "text");
        }
        mended(|| read(&sandbox, first));
        mended(|| read(&sandbox, second));
        for path in [kept, first] {
            read(&sandbox, path).ok();
        }
        read(&sandbox, "../home/data/c").err();
    }
}

#[test]
fn writing_opens_one_file_or_the_folder_that_it_needs_made() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/old", "old").write("../home/other", "old");
    for path in ["../home/old", "../home/new", "../home/notes/deep/x", "../home/.ssh/config"] {
        mended(|| write(&sandbox, path));
        assert_eq!(sandbox.text(path), "new");
    }
    write(&sandbox, "inside").ok();
    for path in ["../home/other", "../home/.ssh/authorized_keys"] {
        write(&sandbox, path).err();
    }
}

#[test]
fn a_source_is_opened_only_for_reading() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/source", "text").write("inside", "");
    let copy = |from: &str, to: &str| {
        sandbox.call("copy", json!({ "source": from, "destination": to, "overwrite": true }))
    };
    mended(|| copy("../home/source", "copied"));
    copy("inside", "../home/source").err();
    mended(|| copy("inside", "../home/target"));
}

#[test]
fn a_denied_file_is_opened_alone() {
    let sandbox = Sandbox::new();
    let opened =
        [".env.local", ".env.[a]*", ".ssh/config", "../home/app/.env", "../elsewhere/.env"];
    let closed =
        [".env", ".env.prod", "app/.env.local", ".env.a", ".ssh/id", "../home/app/.env.local"];
    for path in opened.iter().chain(&closed) {
        sandbox.write(path, "TOKEN=hidden");
    }
    for path in opened {
        assert_has(&mended(|| read(&sandbox, path)), &["hidden"]);
    }
    for path in closed {
        read(&sandbox, path).err();
    }
    write(&sandbox, ".env.local").err();
}

#[test]
fn a_protected_file_is_opened_alone() {
    let sandbox = Sandbox::with_probe("");
    for (opened, closed) in [
        (".vscode/settings.json", ".vscode/tasks.json"),
        (".husky/pre-commit", ".husky/pre-push"),
        (".git/info/exclude", ".git/hooks/pre-commit"),
        (".claude/hooks/a.sh", ".claude/hooks/b.sh"),
    ] {
        mended(|| write(&sandbox, opened));
        write(&sandbox, closed).err();
        write(&sandbox, &format!("app/{opened}")).err();
    }
    sandbox.write("settings/x", "");
    mended(|| sandbox.probe(&["link settings .cargo"]));
    sandbox.probe(&["link settings .yarn"]).err();
}

#[test]
fn a_profiles_own_rule_is_changed_in_that_profile() {
    let sandbox = Sandbox::new();
    let write = |path| {
        call(&sandbox, "readonly+write", "write", json!({ "file_path": path, "content": "x" }))
    };
    assert!(!write("a").err().contains("toolcell allow"));
    mended(|| write("a"));
    write("b").err();
    self::write(&sandbox, "b").ok();

    let (port, other) = (web_server(), web_server());
    assert_has(&mended(|| fetch(&sandbox, "coding-offline+httpreq", port)), &["served"]);
    fetch(&sandbox, "coding-offline+httpreq", other).err();
    fetch(&sandbox, "full", port).err();
}

#[test]
fn a_tool_outside_the_profile_is_added_alone() {
    let sandbox = Sandbox::new();
    let run = |profile: &str, tool| call(&sandbox, profile, tool, json!({ "command": "true" }));
    let refusal = run("core", "procexec").err();
    let profile = refusal.split_once("`--profile ").unwrap().1.split('`').next().unwrap();
    run(profile, "procexec").ok();
    assert_has(&run(profile, "bash").err(), &["no tool `bash`"]);
}

#[test]
fn a_program_or_variable_is_allowed_alone() {
    let sandbox = Sandbox::new();
    sandbox.registry(
        "[tools.procexec]\nprocess.allow = ['true']\nprocess.deny = ['true a', 'true b']",
    );
    let run = |program: &str, argument: &str| {
        sandbox.call("procexec", json!({ "command": program, "args": [argument] }))
    };
    assert_has(&mended(|| run("echo", "said")), &["said"]);
    mended(|| run("true", "a"));
    assert_has(&run("true", "b").err(), &["process.deny"]);
    assert_has(&run("ls", ".").err(), &["process.allow"]);

    let set =
        |name: &str| sandbox.call("procexec", json!({ "command": "true", "env": { name: "1" } }));
    mended(|| set("COLOUR"));
    set("LANG").ok();
    set("SHAPE").err();
}

#[test]
fn what_confinement_stops_is_opened_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .write("../home/a", "first")
        .write("../home/b", "second")
        .write("../home/.gitconfig", "");
    sandbox.write("../home/out/keep", "");
    for command in ["cat ~/a", "echo x >> ~/.gitconfig", "touch ~/out/new", "mkdir -p ~/made/deep"]
    {
        let refusal = bash(&sandbox, command).err();
        let line = refusal.split("`toolcell ").nth(1).and_then(|rest| rest.split('`').next());
        sandbox.run(&line.expect(&refusal).split(' ').collect::<Vec<_>>()).ok();
        bash(&sandbox, command).ok();
    }
    bash(&sandbox, "touch inside && cat ~/a ~/.gitconfig").ok();
    for command in ["cat ~/b", "echo x > ~/a", "touch ~/c"] {
        bash(&sandbox, command).err();
    }
    let connect = json!({ "command": format!("exec 3<>/dev/tcp/127.0.0.1/{}", web_server()) });
    mended(|| call(&sandbox, "coding-offline", "bash", connect.clone()));
}

#[test]
fn one_port_of_one_host_is_opened() {
    let sandbox = Sandbox::new();
    let (first, second, third) = (web_server(), web_server(), web_server());
    let probe = |port: u16| {
        sandbox.call("netcheck", json!({ "operation": "port", "host": "127.0.0.1", "port": port }))
    };
    for port in [first, second] {
        assert_has(&mended(|| fetch(&sandbox, "full", port)), &["served"]);
        mended(|| probe(port));
    }
    fetch(&sandbox, "full", first).ok();
    assert_has(&fetch(&sandbox, "full", third).err(), &["Refused", "net.http = [\"*\", "]);
    assert_has(&probe(third).err(), &["Refused", "net.tcp = [\"*\", "]);
}

#[test]
fn one_ssh_host_and_one_key_are_opened() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    let ssh = |arguments| sandbox.call("ssh", sshd.with(arguments));
    let log_in = || ssh(json!({ "command": "echo inside" }));
    sandbox.registry("");
    assert_has(&mended(log_in), &["inside"]);
    assert_has(
        &ssh(json!({ "command": "true", "port": web_server() })).err(),
        &["Refused", "net.ssh"],
    );
    sandbox.allow_ssh(&[sshd.port], "net.ssh_identities = []");
    assert_has(&mended(log_in), &["inside"]);
    let identities = "net.ssh_identities = [\"${home}/.ssh/id_ed25519\"]";
    assert_has(&sandbox.run(&["explain", "ssh"]).ok(), &[identities]);
}

#[test]
fn a_database_and_a_library_are_opened_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("a.py", "def lonely():\n    pass\n");
    let find = || sandbox.call("codegraph", json!({ "operation": "find", "name": "lonely" }));
    sandbox.registry("[tools.codegraph]\nnative = []");
    assert_has(&mended(find), &["a.py"]);
    assert_has(&sandbox.run(&["explain", "codegraph"]).ok(), &["native = [\"syntax\"]"]);
    sandbox.registry("[tools.codegraph]\nsqlite = { codegraph = 'read', notes = 'read' }");
    assert_has(&mended(find), &["a.py"]);
    assert_has(&sandbox.run(&["explain", "codegraph"]).ok(), &["notes = \"read\""]);
}

#[test]
fn a_limit_or_an_approval_is_eased_for_one_tool() {
    let sandbox = Sandbox::with_probe("limits.memory_mb = 16");
    let hog = || sandbox.probe(&["hog"]).err();
    follow(&hog());
    assert_has(&hog(), &["32 MiB"]);

    sandbox.grant_probe("limits.staged_mb = 2");
    let flood = || sandbox.probe(&["stage-flood big"]).err();
    follow(&flood());
    assert_has(&flood(), &["4 MiB"]);

    sandbox.grant_probe("limits.timeout_sec = 1");
    let wait = || sandbox.probe(&["await never"]).err();
    follow(&wait());
    assert_has(&wait(), &["after 2 s"]);

    sandbox.registry("[defaults]\napproval = 'always'");
    mended(|| write(&sandbox, "a"));
    assert_has(&read(&sandbox, "a").err(), &["approval"]);
}

#[test]
fn a_custom_tool_is_bound_and_given_one_file() {
    for registry in
        ["", "[tools.probe]\nfs.read = ['${workspace}/docs']", "[tools.probe]\nplugin = 'probe'"]
    {
        let sandbox = Sandbox::new();
        sandbox.plugin("probe", &PROBE).registry(registry).write("a", "text").write("b", "");
        assert_has(&mended(|| sandbox.probe(&["read a"])), &["text"]);
        mended(|| sandbox.probe(&["write c 1"]));
        for step in ["read b", "write a 1"] {
            sandbox.probe(&[step]).err();
        }
    }
}
