//! `copy`, `rename`, `delete`, `mkdir` and `checksum`.

use serde_json::json;

use crate::harness::{Sandbox, assert_has, succeed};

#[test]
fn a_folder_is_copied_exactly_and_every_change_can_be_undone() {
    let sandbox = Sandbox::new();
    sandbox.varied_tree("a");
    let original = sandbox.snapshot("a");
    let copied = sandbox.call("copy", json!({ "source": "a", "destination": "new/b" })).ok();
    assert_eq!(copied, "Copied a to new/b (6 files).");
    assert_eq!(sandbox.snapshot("new/b"), original);

    sandbox.call("rename", json!({ "old_path": "new/b", "new_path": "c" })).ok();
    assert_eq!((sandbox.exists("new/b"), sandbox.snapshot("c")), (false, original.clone()));
    assert_has(&sandbox.call("delete", json!({ "file_path": "a" })).err(), &["`recursive`"]);
    sandbox.call("delete", json!({ "file_path": "a", "recursive": true })).ok();
    assert!(!sandbox.exists("a"));

    sandbox.call("undo", json!({ "steps": 3 })).ok();
    assert_eq!(sandbox.snapshot("a"), original);
    assert!(!sandbox.exists("c") && !sandbox.exists("new"));
}

#[test]
fn a_read_only_folder_is_copied_moved_and_deleted_with_its_mode() {
    let sandbox = Sandbox::new();
    succeed(sandbox.write("a/sealed/file", "").program("chmod").args(["555", "a/sealed"]));
    let original = sandbox.snapshot("a");
    sandbox.call("copy", json!({ "source": "a", "destination": "b" })).ok();
    sandbox.call("rename", json!({ "old_path": "a", "new_path": "c" })).ok();
    assert_eq!(sandbox.snapshot("c"), original);
    sandbox.call("undo", json!({ "steps": 2 })).ok();
    assert_eq!((sandbox.snapshot("a"), sandbox.exists("b")), (original, false));
    sandbox.call("delete", json!({ "file_path": "a", "recursive": true })).ok();
    assert!(sandbox.snapshot("").is_empty());
}

#[test]
fn nothing_is_replaced_unasked() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "A").write("b", "B").write("d/x", "X").write("e/x", "old").write("e/y", "Y");
    let before = sandbox.snapshot("");
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (tool, arguments, cause) in [
        ("copy", json!({ "source": "a", "destination": "b" }), "`overwrite`"),
        ("copy", json!({ "source": "d", "destination": "e" }), "`overwrite`"),
        ("copy", json!({ "source": "a", "destination": "./a", "overwrite": true }), "itself"),
        ("copy", json!({ "source": "d", "destination": "d/in" }), "itself"),
        ("copy", json!({ "source": "nosuch", "destination": "z" }), "nosuch"),
        ("rename", json!({ "old_path": "a", "new_path": "b" }), "exists"),
        ("rename", json!({ "old_path": "d", "new_path": "d/in" }), "itself"),
        ("delete", json!({ "file_path": ".", "recursive": true }), "workspace"),
        ("delete", json!({ "file_path": "", "recursive": true }), "workspace"),
        ("delete", json!({ "file_path": "nosuch" }), "nosuch"),
        ("mkdir", json!({ "path": "a" }), "exists"),
        ("mkdir", json!({ "path": "z", "mode": "rwx" }), "octal"),
    ] {
        assert_has(&client.call(tool, arguments).err(), &[cause]);
    }
    client.call("delete", json!({ "file_path": "d", "recursive": true, "dry_run": true })).ok();
    assert_eq!(sandbox.snapshot(""), before);

    client.call("copy", json!({ "source": "d", "destination": "e", "overwrite": true })).ok();
    client.call("copy", json!({ "source": "a", "destination": "e" })).ok();
    client.call("rename", json!({ "old_path": "b", "new_path": "f/" })).ok();
    assert_eq!(["e/x", "e/y", "e/a", "f/b"].map(|path| sandbox.text(path)), ["X", "Y", "A", "B"]);
}

#[test]
fn a_denied_file_stays_under_its_rule() {
    let sandbox = Sandbox::new();
    sandbox.registry("[defaults]\nfs.deny = [\"/app/secret.txt\"]\n");
    sandbox.write("app/secret.txt", "key").write("app/main.c", "").write("app/.git/HEAD", "");
    sandbox.symlink("secret.txt", "app/to-secret").symlink("../../home", "app/to-home");
    let copied = sandbox.call("copy", json!({ "source": "app", "destination": "copy" })).ok();
    assert_has(&copied, &["(1 file)", "denied", "1 .git", "app/to-home"]);
    assert_eq!(Vec::from_iter(sandbox.snapshot("copy").into_keys()), ["main.c", "to-secret"]);
    assert!(!sandbox.path("copy/to-secret").exists(), "the copied link must lead nowhere");

    std::fs::remove_dir_all(sandbox.path("app/.git")).unwrap();
    sandbox.call("copy", json!({ "source": "app/to-secret", "destination": "leak" })).err();
    sandbox.call("rename", json!({ "old_path": "app", "new_path": "moved" })).err();
    sandbox.call("delete", json!({ "file_path": "app", "recursive": true })).err();
    assert_eq!(sandbox.text("app/secret.txt"), "key");
}

#[test]
fn a_link_is_moved_and_deleted_without_its_target() {
    let sandbox = Sandbox::new();
    sandbox.write("real/a", "A").symlink("real", "link");
    sandbox.call("rename", json!({ "old_path": "link", "new_path": "other" })).ok();
    sandbox.call("delete", json!({ "file_path": "other/", "recursive": true })).ok();
    assert_eq!(Vec::from_iter(sandbox.snapshot("").into_keys()), ["real", "real/a"]);
}

#[test]
fn a_link_stays_a_link_however_its_path_is_spelt() {
    let sandbox = Sandbox::new();
    let grant = "fs.write = [\"${workspace}\", \"${home}/shared\"]";
    sandbox.registry(&format!("[tools.delete]\n{grant}\n[tools.rename]\n{grant}\n"));
    for folder in ["v1..v2", "../home/shared"] {
        sandbox.write(&format!("{folder}/real"), "A").symlink("real", &format!("{folder}/link"));
        let [link, other] = ["link", "other"].map(|name| format!("{folder}/{name}"));
        sandbox.call("rename", json!({ "old_path": link, "new_path": other })).ok();
        assert_eq!(sandbox.snapshot(folder)["other"], "link to real");
        sandbox.call("delete", json!({ "file_path": other })).ok();
        assert_eq!(Vec::from_iter(sandbox.snapshot(folder).into_keys()), ["real"]);
    }
}

#[test]
fn a_merge_loses_neither_its_source_nor_what_a_skipped_link_would_replace() {
    let sandbox = Sandbox::new();
    sandbox.write("a/b/x", "outer").write("a/b/b/x", "inner");
    sandbox.write("new/keep", "").symlink("../../home", "new/x").write("old/x", "X");
    let before = sandbox.snapshot("");
    for (source, destination, cause) in [("a/b", "a", "inside a/b"), ("new", "old", "link new/x")] {
        let arguments = json!({ "source": source, "destination": destination, "overwrite": true });
        assert_has(&sandbox.call("copy", arguments).err(), &[cause]);
    }
    assert_eq!(sandbox.snapshot(""), before);
}

#[test]
fn a_delete_too_large_to_undo_needs_no_undo() {
    let sandbox = Sandbox::new();
    sandbox.registry("[history]\nmax_mb = 1\n").write("big/data", vec![7; 3 << 20]);
    let mut arguments = json!({ "file_path": "big", "recursive": true });
    assert_has(&sandbox.call("delete", arguments.clone()).err(), &["no_undo"]);
    assert!(sandbox.exists("big/data"));
    arguments["no_undo"] = true.into();
    let refusal = sandbox.call("delete", arguments.clone()).err();
    assert_has(&refusal, &["cannot be undone", "[tools.delete]\nfs.no_undo = true"]);
    assert!(sandbox.exists("big/data"));
    sandbox.registry("[history]\nmax_mb = 1\n[tools.delete]\nfs.no_undo = true\n");
    sandbox.call("delete", arguments).ok();
    assert!(!sandbox.exists("big"));
    let trail = sandbox.text("../toolcell/state/audit.jsonl");
    let marked = trail.lines().map(|line| line.contains(r#""no_undo":true"#));
    assert_eq!(Vec::from_iter(marked), [false, false, true]);
}

#[test]
fn mkdir_makes_parents_and_sets_the_mode() {
    let sandbox = Sandbox::new();
    sandbox.call("mkdir", json!({ "path": "a/b", "mode": "0710" })).ok();
    assert_has(&sandbox.call("mkdir", json!({ "path": "a/b", "mode": "777" })).ok(), &["exists"]);
    assert_eq!(sandbox.snapshot("a")["b"], "folder 710");
}

#[test]
fn checksums_agree_with_coreutils() {
    let sandbox = Sandbox::new();
    sandbox.write("data", (0..2_500_000_u32).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    for algorithm in ["sha256", "sha1", "md5"] {
        let ours = sandbox.call("checksum", json!({ "file_path": "data", "algorithm": algorithm }));
        let theirs = succeed(sandbox.program(format!("{algorithm}sum")).arg("data"));
        assert_eq!(ours.ok(), theirs.trim_end());
    }
}

#[test]
fn a_name_typed_plainly_finds_its_look_alike_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("cafe\u{301}/a\u{a0}b.json", "{}");
    let (folder, file) = ("caf\u{e9}", "caf\u{e9}/a b.json");
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (tool, arguments, result) in [
        ("grep", json!({ "pattern": "}", "path": file }), "1:{}"),
        ("glob", json!({ "pattern": format!("{folder}/*") }), "b.json"),
        ("listdir", json!({ "path": folder }), "b.json"),
        ("query", json!({ "file_path": file, "query": "length" }), "\n0"),
        ("sloc", json!({ "path": folder }), "JSON"),
        ("checksum", json!({ "file_path": file }), "44136fa3"),
        ("compress", json!({ "sources": [folder], "output": "x\u{a0}y.zip" }), "Packed 1 file"),
        ("decompress", json!({ "archive": "x y.zip", "output": "out" }), "Unpacked 1 file"),
        ("copy", json!({ "source": file, "destination": "copy" }), "Copied"),
        ("rename", json!({ "old_path": file, "new_path": "moved" }), "Moved"),
        ("delete", json!({ "file_path": folder }), "Deleted"),
    ] {
        assert_has(&client.call(tool, arguments).ok(), &["look-alike", result]);
    }
}

#[test]
fn a_tilde_is_the_home_unless_the_workspace_has_that_very_path() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/.gitconfig", "[user]\n").write("~/stray", "here");
    let read = |path: &str| sandbox.call("read", json!({ "file_path": path }));
    assert_has(&read("~/.gitconfig").err(), &["Refused", "${home}/.gitconfig"]);
    sandbox.registry("[tools.read]\nfs.read = [\"${workspace}\", \"${home}/.gitconfig\"]\n");
    assert_has(&read("~/.gitconfig").ok(), &["[user]"]);
    assert_has(&read("~/stray").ok(), &["here"]);

    assert_has(&sandbox.call("mkdir", json!({ "path": "~/new" })).err(), &["Refused"]);
    sandbox.call("copy", json!({ "source": "~/stray", "destination": "./~/new" })).ok();
    assert_eq!(sandbox.text("~/new"), "here");
    sandbox.call("delete", json!({ "file_path": "~", "recursive": true })).ok();
    assert!(!sandbox.exists("~") && sandbox.exists("../home/.gitconfig"));
}

#[test]
fn composed_and_decomposed_spellings_are_one_name() {
    let (composed, decomposed) = ("caf\u{e9}", "cafe\u{301}");
    for (stored, typed) in [(decomposed, composed), (composed, decomposed)] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("{stored}/{stored}"), "old\n");
        let patch =
            format!("--- a/{typed}/{typed}\n+++ b/{typed}/{typed}\n@@ -1 +1 @@\n-old\n+new\n");
        sandbox.call("patch", json!({ "patch": patch })).ok();
        sandbox.call("write", json!({ "file_path": format!("{typed}/more"), "content": "" })).ok();
        sandbox.call("mkdir", json!({ "path": typed })).ok();
        let names = Vec::from_iter(sandbox.snapshot("").into_keys());
        assert_eq!(
            names,
            [stored.to_owned(), format!("{stored}/{stored}"), format!("{stored}/more")]
        );
        assert_eq!(sandbox.text(&format!("{stored}/{stored}")), "new\n");

        // Only a rename can change the spelling itself.
        sandbox.call("rename", json!({ "old_path": stored, "new_path": typed })).ok();
        assert!(sandbox.exists(&format!("{typed}/more")) && !sandbox.exists(stored));
    }
}

#[test]
fn a_file_with_a_secret_is_left_out_of_a_folders_copy_and_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("p/.npmrc", "//npm.test/:_authToken=hunter2\n").write("p/a", "a");
    let copied = sandbox.call("copy", json!({ "source": "p", "destination": "q" })).ok();
    let packed = sandbox.call("compress", json!({ "sources": ["p"], "output": "p.tar" })).ok();
    assert!([copied, packed].iter().all(|answer| answer.contains("1 with a secret")));
    assert_eq!(Vec::from_iter(sandbox.snapshot("q").into_keys()), ["a"]);
    assert!(!String::from_utf8_lossy(&sandbox.bytes("p.tar")).contains("hunter2"));
}
