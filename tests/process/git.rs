//! The `git` tool, on real repositories.

use serde_json::{Value, json};

use super::{coding, finish, server, write_program};
use crate::harness::{Client, Sandbox, assert_has, succeed};

#[track_caller]
pub fn real_git(sandbox: &Sandbox, arguments: &[&str]) -> String {
    succeed(sandbox.program("git").args(arguments))
}

fn empty_repository() -> Sandbox {
    let sandbox = Sandbox::new();
    let config = "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[color]\nui = always\n";
    sandbox.write("../home/.gitconfig", config);
    real_git(&sandbox, &["init", "--quiet"]);
    sandbox
}

/// A repository with one commit, of `a.txt`.
pub fn repository() -> Sandbox {
    let sandbox = empty_repository();
    sandbox.write("a.txt", "one\ntwo\n");
    real_git(&sandbox, &["add", "."]);
    real_git(&sandbox, &["commit", "--message", "first"]);
    sandbox
}

/// The output of a git that succeeded.
#[track_caller]
pub fn git(client: &mut Client, call: Value) -> String {
    let text = finish(client, "git", call).ok();
    text.strip_suffix("[exit code: 0]").unwrap_or_else(|| panic!("{text}")).to_owned()
}

#[test]
fn a_change_goes_from_the_worktree_into_history() {
    let sandbox = repository();
    sandbox.write("a.txt", "one\ntwo\r\n").write("한글.txt", "new\n");
    let client = &mut coding(&sandbox);
    assert_eq!(git(client, json!({ "operation": "status" })), "## main\n M a.txt\n?? 한글.txt\n");
    assert_has(&git(client, json!({ "operation": "diff" })), &["\n-two\n+two\r\n"]);
    assert_eq!(
        git(client, json!({ "operation": "stage", "all": true })),
        "## main\nM  a.txt\nA  한글.txt\n"
    );
    assert_eq!(
        git(client, json!({ "operation": "unstage", "paths": ["한글.txt"] })),
        "## main\nM  a.txt\n?? 한글.txt\n"
    );
    assert_has(
        &git(client, json!({ "operation": "diff", "staged": true, "stat": true })),
        &["a.txt | 2 +-"],
    );
    let message = "--amend `x` $(y)\n\n# kept\n";
    git(client, json!({ "operation": "commit", "message": message }));
    assert_eq!(real_git(&sandbox, &["log", "--format=%B"]), format!("{message}\nfirst\n\n"));

    let log = git(client, json!({ "operation": "log", "limit": 1, "offset": 1 }));
    assert!(log.ends_with(" test: first\n") && log.lines().count() == 1, "{log}");
    assert_eq!(git(client, json!({ "operation": "log", "message": "$(y)" })).lines().count(), 1);
    assert_eq!(git(client, json!({ "operation": "show", "ref": "HEAD~:a.txt" })), "one\ntwo\n");
    assert_has(&git(client, json!({ "operation": "show" })), &["# kept", "+two"]);
    let blame = git(client, json!({ "operation": "blame", "paths": ["a.txt"], "end_line": 1 }));
    assert!(blame.ends_with(" 1) one\n"), "{blame}");
    git(client, json!({ "operation": "commit", "amend": true }));
    git(client, json!({ "operation": "restore", "paths": ["a.txt"], "ref": "HEAD~" }));
    assert_eq!(sandbox.text("a.txt"), "one\ntwo\n");
    // As in git, `staged` leaves the file alone.
    git(client, json!({ "operation": "stage", "paths": ["a.txt"] }));
    git(client, json!({ "operation": "restore", "paths": ["a.txt"], "staged": true }));
    assert_eq!(real_git(&sandbox, &["diff", "--cached"]), "");
    assert_eq!(sandbox.text("a.txt"), "one\ntwo\n");
}

#[test]
fn no_value_becomes_an_option_or_a_pattern() {
    let sandbox = empty_repository();
    for name in ["--all", ":x", "[id].tsx", "i.tsx", "sub/b.c"] {
        sandbox.write(name, "text\n");
    }
    let client = &mut coding(&sandbox);
    git(client, json!({ "operation": "stage", "paths": ["--all", ":x", "[id].tsx", "*.c"] }));
    assert_eq!(real_git(&sandbox, &["ls-files"]), "--all\n:x\n[id].tsx\nsub/b.c\n");
    git(client, json!({ "operation": "commit", "message": "-a", "paths": ["--all"] }));
    assert_has(&git(client, json!({ "operation": "blame", "paths": ["--all"] })), &["1) text"]);
    git(client, json!({ "operation": "unstage", "all": true, "cwd": "sub" }));
    assert_eq!(real_git(&sandbox, &["ls-files"]), "--all\n");

    for operation in ["diff", "log", "show", "blame", "restore", "push"] {
        let error =
            client.call("git", json!({ "operation": operation, "ref": "--output=made" })).err();
        assert_has(&error, &["cannot start with `-`"]);
    }
    assert!(!sandbox.exists("made"));
}

#[test]
fn a_doubtful_request_does_nothing() {
    let sandbox = repository();
    let client = &mut coding(&sandbox);
    for (call, fault) in [
        (json!({ "operation": "commit" }), "needs a `message`"),
        (json!({ "operation": "restore" }), "needs `paths`"),
        (json!({ "operation": "stage" }), "name `paths`"),
        (json!({ "operation": "stage", "paths": [""] }), "empty path"),
        (json!({ "operation": "push", "paths": ["a.txt"] }), "does not take `paths`"),
        (json!({ "operation": "push", "ref": "+main" }), "force or delete"),
        (json!({ "operation": "push", "ref": ":main" }), "force or delete"),
        (json!({ "operation": "push", "remote": "../elsewhere" }), "no remote `../elsewhere`"),
        (json!({ "operation": "push", "ref": "main" }), "no remote `origin`"),
        (json!({ "operation": "push", "remote": "--receive-pack=x" }), "cannot start with `-`"),
    ] {
        assert_has(&client.call("git", call).err(), &[fault]);
    }
    assert_has(
        &client.call("git", json!({ "operation": "show", "ref": "nosuch" })).ok(),
        &["nosuch", "[exit code: 128]"],
    );
}

#[test]
fn a_push_lands_and_hooks_are_confined() {
    let sandbox = repository();
    real_git(&sandbox, &["init", "--bare", "remote.git"]);
    real_git(&sandbox, &["remote", "add", "origin", "remote.git"]);
    sandbox.write("../home/.ssh/known_hosts", "known\n").write("../home/.ssh/id_ed25519", "hush\n");
    write_program(
        &sandbox,
        ".git/hooks/pre-push",
        "#!/bin/sh\ncat ~/.ssh/known_hosts ~/.ssh/id_ed25519\nexit 0\n",
    );
    let text = git(&mut coding(&sandbox), json!({ "operation": "push", "set_upstream": true }));
    assert!(text.contains("known\n") && !text.contains("hush"), "{text}");
    assert_eq!(
        real_git(&sandbox, &["-C", "remote.git", "rev-parse", "main"]),
        real_git(&sandbox, &["rev-parse", "@{upstream}"])
    );
}

#[test]
fn a_grant_can_name_subcommands() {
    let sandbox = repository();
    sandbox.registry(
        "[tools.git]\nprocess.allow = [\"git status\", \"git log\"]\nprocess.env = [\"HOME\"]",
    );
    let client = &mut coding(&sandbox);
    assert_has(&git(client, json!({ "operation": "log" })), &["first"]);
    assert_has(
        &client.call("git", json!({ "operation": "commit", "message": "x" })).err(),
        &["Refused", "git commit"],
    );
}

#[test]
fn a_change_that_was_made_is_a_success_even_if_the_status_is_refused() {
    let sandbox = repository();
    sandbox.registry("[tools.git]\nprocess.allow = [\"git add\"]").write("b.txt", "");
    let text = git(&mut coding(&sandbox), json!({ "operation": "stage", "all": true }));
    assert_has(&text, &["done, but the status cannot be shown"]);
    assert_eq!(real_git(&sandbox, &["ls-files"]), "a.txt\nb.txt\n");
}

#[test]
fn a_repository_that_is_not_granted_is_named_as_the_obstacle() {
    let sandbox = repository();
    sandbox.write("part/file", "");
    sandbox.registry("[tools.git]\nfs = { read = [], write = ['${workspace}'] }");
    let client = &mut sandbox.serve(&["--profile", "coding", "--workspace", "part"]);
    assert_has(
        &client.call("git", json!({ "operation": "status" })).ok(),
        &["Refused", "/work/.git", "toolcell allow read"],
    );
}

#[test]
fn only_the_git_tool_reaches_the_agent_and_not_when_offline() {
    let sandbox = repository();
    let _agent = std::os::unix::net::UnixListener::bind(sandbox.path("../agent.sock")).unwrap();
    let hook = "#!/usr/bin/env python3\nimport socket\nsocket.socket(socket.AF_UNIX).connect('../agent.sock')\nprint('reached', 'it')\n";
    write_program(&sandbox, ".git/hooks/pre-commit", hook);
    let by_git = ("git", json!({ "operation": "commit", "amend": true }));
    let by_bash = ("bash", json!({ "command": ".git/hooks/pre-commit" }));
    for (profile, (tool, call), outcome) in [
        ("coding", by_git.clone(), "reached it"),
        ("coding", by_bash, "PermissionError"),
        ("coding-offline", by_git, "PermissionError"),
    ] {
        let mut command = server(&sandbox, profile);
        command.env("SSH_AUTH_SOCK", sandbox.path("../agent.sock"));
        assert_has(&finish(&mut Client::connect(command), tool, call).ok(), &[outcome]);
    }
}
