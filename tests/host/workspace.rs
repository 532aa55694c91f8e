//! The workspace follows the client: its roots, their changes, and the worktrees that it enters.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Answer, Client, Sandbox, assert_has, succeed};

fn listing(roots: &[String]) -> Value {
    json!({ "roots": Vec::from_iter(roots.iter().map(|root| json!({ "uri": root }))) })
}

fn uri(folder: impl AsRef<Path>) -> String {
    format!("file://{}", folder.as_ref().display())
}

/// A client with roots. Like Cursor, it starts the server in the home directory.
fn connect(sandbox: &Sandbox) -> Client {
    let mut command = sandbox.command(&["--profile", "coding"]);
    command.current_dir(sandbox.path("../home"));
    Client::connect_with(command, json!({ "roots": { "listChanged": true } }))
}

/// A call during which the server asks for the roots.
fn call_with(client: &mut Client, roots: &[String], tool: &str, arguments: Value) -> Answer {
    client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/roots/list_changed" }));
    let id = client.start_call(tool, arguments);
    let request = client.receive(|message| message["method"] == "roots/list");
    client.send(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": listing(roots) }));
    client.answer(id)
}

fn new(path: impl AsRef<Path>) -> Value {
    json!({ "file_path": path.as_ref(), "content": "new" })
}

/// A repository whose `a.txt` says "main", and a linked worktree beside it.
fn with_worktree() -> Sandbox {
    let sandbox = Sandbox::warm();
    sandbox.write("a.txt", "main").write("package/keep", "");
    let script = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a \
                  && git worktree add -q ../linked && git init -q ../stranger";
    succeed(sandbox.program("sh").args(["-c", script]));
    sandbox
}

#[test]
fn a_root_is_understood_in_each_form() {
    let sandbox = Sandbox::warm();
    sandbox.write("../a b#c/where", "found").write("../50%25/where", "found");
    let top = sandbox.root.display();
    let useless = ["untitled:x".to_owned(), uri(sandbox.path("../home")), uri("/no/such")];
    for root in [
        format!("file://{top}/a%20b%23c/"),
        format!("file://localhost{top}/a%20b%23c"),
        format!("file:{top}/a%20b%23c"),
        format!("file://{top}/a b#c"),
        format!("file://{top}/50%25"),
        format!("{top}/a b#c"),
        format!("vscode-remote://wsl+Debian{top}/a%20b%23c"),
    ] {
        let (roots, read) = ([&useless[..], &[root]].concat(), json!({ "file_path": "where" }));
        assert_has(&call_with(&mut connect(&sandbox), &roots, "read", read).ok(), &["found"]);
    }
    let refusal = call_with(&mut connect(&sandbox), &useless[..1], "write", new("a")).err();
    assert_has(&refusal, &["untitled:x", "--workspace"]);
}

#[test]
fn further_roots_are_open_until_they_go_and_a_new_first_root_is_followed() {
    let sandbox = Sandbox::warm();
    sandbox
        .write("../second/.env", "A=1")
        .write("../bounded/.toolcell/registry.toml", "version = 1");
    let [first, second, bounded] = ["", "../second", "../bounded"].map(|it| uri(sandbox.path(it)));
    let client = &mut connect(&sandbox);
    call_with(client, &[first.clone(), second.clone(), bounded], "write", new("../second/a")).ok();
    client.call("read", json!({ "file_path": "../second/.env" })).err();
    client.call("write", new("../bounded/a")).err();
    client.call("write", new("../third")).err();
    let there = json!({ "file_path": "there", "content": "", "_cwd": sandbox.path("../second") });
    client.call("write", there).ok();
    assert!(sandbox.exists("../second/there"));
    call_with(client, &[second.clone(), first.clone()], "write", new("b")).ok();
    assert!(sandbox.exists("b"), "a change of order alone moves nothing");
    call_with(client, &[first], "write", new("../second/c")).err();

    client.call("bash", json!({ "command": "sleep 999", "background": true })).ok();
    assert_has(&call_with(client, &[second], "write", new("d")).ok(), &["The workspace is"]);
    assert!(sandbox.exists("../second/d") && !sandbox.exists("d"));
    client.call("write", new(sandbox.path("e"))).err();
    assert!(!client.call("toolbox", json!({ "operation": "jobs" })).ok().contains("running"));
    assert_has(&call_with(client, &[], "write", new("f")).err(), &["closed all its roots"]);
}

#[test]
fn late_roots_are_waited_for_and_a_failure_to_give_them_writes_nothing() {
    let sandbox = Sandbox::warm();
    sandbox.write("../root/keep", "");
    let client = &mut Client::connect_with(sandbox.command(&[]), json!({ "roots": {} }));
    let mut write = |key: &str, value: Value, seconds| {
        let id = client.start_call("write", new("a"));
        let request = client.receive(|message| message["method"] == "roots/list");
        std::thread::sleep(std::time::Duration::from_secs(seconds));
        client.send(&json!({ "jsonrpc": "2.0", "id": request["id"], key: value }));
        client.answer(id)
    };
    let busy = json!({ "code": -32603, "message": "busy" });
    assert_has(&write("error", busy, 0).err(), &["busy", "--workspace"]);
    write("result", listing(&[uri(sandbox.path("../root"))]), 3).ok();
    assert!(sandbox.exists("../root/a") && !sandbox.exists("a"));
}

#[test]
fn a_stateless_client_is_asked_for_its_roots_at_each_call() {
    let sandbox = Sandbox::warm();
    let client = &mut Client::stateless(sandbox.command(&[]), json!({ "roots": {} }));
    for root in ["../one", "../two"] {
        sandbox.write(&format!("{root}/keep"), "");
        let mut call = json!({ "name": "write", "arguments": new("a") });
        let asked = client.request("tools/call", call.clone());
        assert_eq!(asked["result"]["inputRequests"]["roots"]["method"], "roots/list", "{asked}");
        call["inputResponses"] = json!({ "roots": listing(&[uri(sandbox.path(root))]) });
        let id = client.start("tools/call", call);
        client.answer(id).ok();
        assert!(sandbox.exists(&format!("{root}/a")) && !sandbox.exists("a"));
    }
    assert_eq!(sandbox.text("../toolcell/state/audit.jsonl").lines().count(), 2);
}

#[test]
fn each_agent_works_in_its_own_checkout_with_its_own_shell_and_history() {
    let sandbox = with_worktree();
    let client = &mut sandbox.serve(&["--profile", "coding"]);
    let mut call = |place: &str, tool: &str, mut arguments: Value| {
        arguments["_cwd"] = json!(sandbox.path(place));
        client.call(tool, arguments)
    };
    call("", "bash", json!({ "command": "cd package; WHERE=main" })).ok();
    call("../linked/package", "write", new("a.txt")).ok();
    assert_eq!(
        (sandbox.text("a.txt"), sandbox.text("../linked/a.txt")),
        ("main".into(), "new".into())
    );
    call("../linked", "write", new(sandbox.path("b.txt"))).err();
    let show = json!({ "command": "echo ${PWD##*/}-$WHERE-" });
    assert_has(&call("../linked", "bash", show.clone()).ok(), &["linked--"]);
    assert_has(&call("package", "bash", show).ok(), &["package-main-"]);
    call("../linked", "undo", json!({})).ok();
    assert_eq!(sandbox.text("../linked/a.txt"), "main");

    assert_has(&call("../stranger", "write", new("c.txt")).err(), &["stranger", "unclear"]);
    let read = call("../stranger", "read", json!({ "file_path": "a.txt" })).ok();
    assert_has(&read, &["main", "The workspace is"]);
    sandbox.write("../forged/.git", format!("gitdir: {}", sandbox.path(".git").display()));
    call("../forged", "write", new("c.txt")).err();
    call(".claude/worktrees/removed", "write", new("c.txt")).err();
    assert!(!sandbox.exists("c.txt") && !sandbox.exists("../forged/c.txt"));
}

#[test]
fn a_worktree_gives_no_more_than_the_place_that_was_left() {
    let sandbox = with_worktree();
    sandbox.write(".toolcell/registry.toml", "version = 1\n[defaults]\nfs.deny = ['/package/own']");
    let client = &mut sandbox.serve(&["--workspace", "package"]);
    let mut write = |path: &str| {
        let arguments =
            json!({ "file_path": path, "content": "new", "_cwd": sandbox.path("../linked") });
        client.call("write", arguments)
    };
    write("b").ok();
    assert!(sandbox.exists("../linked/package/b"));
    assert_has(&write("../a.txt").err(), &["Refused"]);
    assert_has(&write("own").err(), &["/package/own"]);
}

#[test]
fn a_root_in_another_worktree_is_taken_as_it_is() {
    let sandbox = with_worktree();
    let client = &mut connect(&sandbox);
    call_with(client, &[uri(sandbox.path(""))], "write", new("b")).ok();
    call_with(client, &[uri(sandbox.path("../linked/package"))], "write", new("../b")).err();
    call_with(client, &[uri(sandbox.path(""))], "write", new("c")).ok();
    assert!(sandbox.exists("c"));
}
