//! Changes that need more than staging: those of git, and private keys.

use std::fs;

use serde_json::json;

use crate::harness::{Sandbox, assert_has, succeed};

fn shell(sandbox: &Sandbox, script: &str) -> String {
    succeed(sandbox.program("sh").args(["-ec", script]))
}

fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("../home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n");
    for name in ["edited", "removed", "gone/inner", "folder", "sub/[id]", "sub/unwatched", "same"] {
        sandbox.write(name, "one\n");
    }
    shell(&sandbox, "git init -q; git add .; git commit -qm first");
    shell(
        &sandbox,
        "git update-index --assume-unchanged sub/unwatched; rm -r removed gone folder; mkdir folder
         for name in edited folder/own 'sub/[id]' sub/unwatched; do echo work >\"$name\"; done; chmod +x edited",
    );
    sandbox
}

fn work(sandbox: &Sandbox) -> Vec<(String, String)> {
    sandbox.snapshot("").into_iter().filter(|(path, _)| !path.starts_with(".git")).collect()
}

#[test]
fn a_git_restore_is_undone_and_redone() {
    for (grant, arguments) in [
        ("", json!({ "paths": ["."] })),
        ("", json!({ "paths": ["../edited", "[id]"], "cwd": "sub", "ref": "HEAD" })),
        (r#"process.allow = ["git restore"]"#, json!({ "paths": ["edited", "sub/*"] })),
    ] {
        let (sandbox, mut arguments) = (repository(), arguments);
        arguments["operation"] = "restore".into();
        let before = work(sandbox.registry(&format!("[tools.git]\n{grant}")));
        assert_has(&sandbox.call("git", arguments).ok(), &["[exit code: 0]"]);
        assert_eq!(sandbox.text("edited") + &sandbox.text("sub/[id]"), "one\none\n");
        let after = work(&sandbox);
        assert_has(&sandbox.run(&["log", "--tool", "git"]).ok(), &["changed edited"]);
        assert_has(&sandbox.call("undo", json!({})).ok(), &["1 git"]);
        assert_eq!(work(&sandbox), before);
        sandbox.call("undo", json!({ "operation": "redo" })).ok();
        assert_eq!(work(&sandbox), after);
    }
}

#[test]
fn a_git_restore_that_could_not_be_undone_is_refused_and_one_that_fails_leaves_no_change() {
    let sandbox = repository();
    shell(&sandbox, "echo A=1 >.env; git add .env; echo A=2 >.env");
    let restore = |paths| sandbox.call("git", json!({ "operation": "restore", "paths": paths }));
    assert_has(&restore(json!(["."])).err(), &["nothing was restored", ".env"]);
    assert_has(&restore(json!(["edited", "nosuch"])).err(), &["nosuch"]);
    assert_eq!(sandbox.text(".env") + &sandbox.text("edited"), "A=2\nwork\n");
    assert_eq!(sandbox.call("undo", json!({ "operation": "list" })).ok(), "There is no change.");
}

#[test]
fn no_copy_of_a_converted_key_stays_in_the_state_directory() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "ssh-keygen -qt ed25519 -N '' -f key; ssh-keygen -qt ed25519 -N '' -f other");
    let (other, state) = (sandbox.text("other"), sandbox.path("../toolcell/state"));
    let keys_in_state = || {
        let files = sandbox.snapshot("../toolcell/state").into_keys();
        let texts = files.filter_map(|name| fs::read(state.join(name)).ok());
        texts
            .map(|bytes| {
                String::from_utf8_lossy(&bytes).replace(&other, "").matches("PRIVATE KEY").count()
            })
            .sum::<usize>()
    };
    let convert = |output: &str, passphrase: &str| {
        let arguments = json!({
            "input_path": "key", "output_path": output, "output_format": "openssh",
            "output_passphrase": passphrase, "overwrite": true,
        });
        sandbox.call("ssh_key", arguments).ok();
    };
    for output in ["new", "other"] {
        convert(output, "");
        sandbox.call("undo", json!({})).ok();
        assert_has(&sandbox.call("undo", json!({ "operation": "redo" })).err(), &["no copy"]);
    }
    assert_eq!((sandbox.exists("new"), sandbox.text("other")), (false, other.clone()));
    convert("first", "");
    sandbox.call("rename", json!({ "old_path": "first", "new_path": "second" })).ok();
    sandbox.call("undo", json!({ "steps": 2 })).ok();
    convert("key", "a passphrase");
    assert_has(&sandbox.call("undo", json!({})).err(), &["no copy", "operation=skip"]);
    assert_eq!(keys_in_state(), 0);
}

#[test]
fn a_git_restore_loses_nothing_that_git_diff_does_not_show() {
    let sandbox = repository();
    shell(
        &sandbox,
        "git checkout -qf; git config filter.strip.clean 'grep -v output'; echo 'same filter=strip' >.git/info/attributes
         echo output >>same; rm -r gone; echo precious >gone",
    );
    let before = work(&sandbox);
    sandbox.call("git", json!({ "operation": "restore", "paths": ["."] })).ok();
    assert_eq!(sandbox.text("same") + &sandbox.text("gone/inner"), "one\none\n");
    sandbox.call("undo", json!({})).ok();
    assert_eq!(work(&sandbox), before);
}

#[test]
fn neither_an_undo_nor_a_temporary_file_lets_a_secret_out() {
    let (sandbox, secret) = (Sandbox::new(), "API_TOKEN=hunter2a8Kq0zXw7LmN4vBc\n");
    sandbox
        .write("a.txt", "")
        .call("rename", json!({ "old_path": "a.txt", "new_path": "prod.env" }))
        .ok();
    sandbox.write("prod.env", secret).call("delete", json!({ "file_path": "prod.env" })).ok();
    assert_has(&sandbox.call("undo", json!({ "steps": 2 })).err(), &["where it could be read"]);
    let temporary = ".toolcell-0123456789abcdef.tmp0";
    sandbox.write(temporary, secret).call("read", json!({ "file_path": temporary })).err();
    assert!(!sandbox.call("grep", json!({ "pattern": "API_TOKEN" })).ok().contains("hunter2"));
}
