//! The `undo` tool and the history behind it. Every `Sandbox::call` is a restart.

mod clients;
mod later_work;
mod model;
mod outsiders;
mod programs;
mod recovery;
mod released;

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::harness::{Client, Sandbox, assert_has};

#[track_caller]
fn write(client: &mut Client, path: &str, content: &str) {
    client.call("write", json!({ "file_path": path, "content": content })).ok();
}

/// An answer's changes, each as its id and then `u` if it is marked as undone.
fn ids(answer: &str) -> String {
    let changes = answer.lines().filter(|line| line.starts_with(|it: char| it.is_ascii_digit()));
    let brief = |line: &str| {
        let mark = if line.contains(", undone)") { "u" } else { "" };
        format!("{}{mark}", line.split(' ').next().unwrap())
    };
    changes.map(brief).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn undo(client: &mut Client, arguments: Value) -> String {
    ids(&client.call("undo", arguments).ok())
}

#[test]
fn any_tools_changes_are_undone_and_redone_across_restarts() {
    let sandbox = Sandbox::new();
    sandbox.varied_tree("p");
    let calls = [
        ("edit", json!({ "file_path": "p/bin/run.sh", "old_string": "sh", "new_string": "bash" })),
        ("write", json!({ "file_path": "new/deep/a.txt", "content": "a" })),
        ("compress", json!({ "sources": ["p"], "output": "p.tgz" })),
        ("rename", json!({ "old_path": "p", "new_path": "new/q" })),
        ("decompress", json!({ "archive": "p.tgz" })),
        ("decompress", json!({ "archive": "p.tgz", "output": "new/r" })),
        ("copy", json!({ "source": "p/empty", "destination": "p/data.bin", "overwrite": true })),
        ("mkdir", json!({ "path": "private", "mode": "700" })),
        ("delete", json!({ "file_path": "new", "recursive": true })),
    ];
    let mut states = vec![sandbox.snapshot("")];
    for (tool, arguments) in &calls {
        sandbox.call(tool, arguments.clone()).ok();
        states.push(sandbox.snapshot(""));
    }
    for (index, (tool, _)) in calls.iter().enumerate().rev() {
        assert_has(&sandbox.call("undo", json!({})).ok(), &["Undid 1 change:", tool]);
        assert_eq!(sandbox.snapshot(""), states[index], "undoing {tool}");
    }
    assert_has(&sandbox.call("undo", json!({})).err(), &["no change to undo"]);
    for (index, (tool, _)) in calls.iter().enumerate() {
        sandbox.call("undo", json!({ "operation": "redo" })).ok();
        assert_eq!(sandbox.snapshot(""), states[index + 1], "redoing {tool}");
    }

    // The same again, with all steps in one call.
    assert_has(&sandbox.call("undo", json!({ "steps": 99 })).ok(), &["9 changes", "no more"]);
    assert_eq!(sandbox.snapshot(""), states[0]);
    sandbox.call("undo", json!({ "operation": "redo", "steps": 9 })).ok();
    assert_eq!(sandbox.snapshot(""), states[9]);
}

#[test]
fn changes_are_chosen_by_count_id_time_tool_and_path() {
    let sandbox = Sandbox::new();
    let client = &mut sandbox.serve(&["--profile", "full"]);
    assert_eq!(client.call("undo", json!({ "operation": "list" })).ok(), "There is no change.");
    write(client, "a", "1");
    client.call("mkdir", json!({ "path": "d" })).ok();
    write(client, "e/b", "1");
    write(client, "a", "2");
    write(client, "a", "3");

    assert_eq!(undo(client, json!({ "tool": "mkdir" })), "2");
    assert_eq!(undo(client, json!({ "path": "./e/" })), "3");
    assert_eq!(undo(client, json!({ "to": 4, "steps": 1 })), "5 4");
    assert_eq!(Vec::from_iter(sandbox.snapshot("").into_keys()), ["a"]);
    assert_eq!(sandbox.text("a"), "1");
    assert_eq!(undo(client, json!({ "operation": "list" })), "5u 4u 3u 2u 1");
    let some = client.call("undo", json!({ "operation": "list", "steps": 2, "path": "a" })).ok();
    assert_has(&some, &["5 write (", "ago, undone): a\n4 write", "[1 more change not shown.]"]);

    assert_eq!(undo(client, json!({ "operation": "redo", "to": 3 })), "4 5 3");
    assert_eq!(undo(client, json!({ "operation": "redo" })), "2");
    assert_has(&client.call("undo", json!({ "since": "1h", "dry_run": true })).ok(), &["-3"]);
    assert_eq!(undo(client, json!({ "operation": "list" })), "5 4 3 2 1");

    std::thread::sleep(Duration::from_millis(20));
    for (arguments, cause) in [
        (json!({ "since": "10ms" }), "no change to undo that fits"),
        (json!({ "tool": "nosuch" }), "no change to undo that fits"),
        (json!({ "operation": "redo" }), "no change to redo"),
        (json!({ "to": 99 }), "no change 99"),
        (json!({ "since": "300" }), "such as 90s"),
        (json!({ "since": "1h", "to": 1 }), "exclude each other"),
    ] {
        assert_has(&client.call("undo", arguments).err(), &[cause]);
    }
    assert_eq!(undo(client, json!({ "since": "2 Hours ago" })), "5 4 3 2 1");
    assert!(sandbox.snapshot("").is_empty());
}

#[test]
fn a_file_that_has_changed_since_refuses_the_whole_call() {
    let sandbox = Sandbox::new();
    let client = &mut sandbox.serve(&[]);
    write(client, "a", "ours");
    write(client, "b", "ours");
    sandbox.write("a", "mine");
    let before = sandbox.snapshot("");
    assert_has(&client.call("undo", json!({ "steps": 2 })).err(), &["a has changed since"]);
    assert_eq!(sandbox.snapshot(""), before);
    assert_eq!(undo(client, json!({ "operation": "list" })), "2 1");

    assert_eq!(undo(client, json!({})), "2");
    sandbox.write("b", "mine");
    assert_has(&client.call("undo", json!({ "operation": "redo" })).err(), &["b has changed"]);
    assert_eq!([sandbox.text("a"), sandbox.text("b")], ["mine", "mine"]);
}

#[test]
fn undo_sees_and_restores_only_what_its_own_grant_covers() {
    let sandbox = Sandbox::new();
    sandbox.registry(
        "[tools.undo]\nfs.read = [\"${workspace}/src\"]\nfs.write = [\"${workspace}/docs\"]\n",
    );
    sandbox.write("src/a", "old").write("docs/b", "old");
    let client = &mut sandbox.serve(&[]);
    for path in ["src/a", "docs/b", "unseen"] {
        write(client, path, "new");
    }
    assert_eq!(undo(client, json!({ "operation": "list" })), "2 1");
    assert_has(&client.call("undo", json!({ "steps": 2 })).err(), &["src/a", "fs.write"]);
    assert_eq!(sandbox.text("docs/b"), "new");
    assert_eq!(undo(client, json!({})), "2");
    assert_eq!(["src/a", "docs/b", "unseen"].map(|it| sandbox.text(it)), ["new", "old", "new"]);
}

#[test]
fn each_session_and_workspace_has_its_own_history() {
    let sandbox = Sandbox::new();
    for session in ["one", "two"] {
        write(&mut sandbox.serve(&["--session-id", session]), session, "text");
    }
    sandbox.call("undo", json!({})).err();
    sandbox.write("sub/file", "");
    sandbox.run(&["--workspace", "sub", "--session-id", "one", "call", "undo"]).err();
    sandbox.run(&["--session-id", "one", "call", "undo"]).ok();
    assert_eq!([sandbox.exists("one"), sandbox.exists("two")], [false, true]);
}

#[test]
fn the_oldest_changes_are_forgotten_past_either_limit() {
    let sandbox = Sandbox::new();
    sandbox.registry("[history]\nmax_mb = 1\nmax_days = 2\n");
    let listed = || ids(&sandbox.call("undo", json!({ "operation": "list" })).ok());
    for name in ["a", "b", "c"] {
        sandbox.write(name, name.repeat(400_000)).call("delete", json!({ "path": name })).ok();
    }
    assert_eq!(listed(), "3 2");

    let history = sandbox.path("../toolcell/state/history").read_dir().unwrap().next().unwrap();
    let record = File::open(history.unwrap().path().join("2")).unwrap();
    record.set_modified(SystemTime::now() - Duration::from_secs(3 * 86_400)).unwrap();
    sandbox.call("mkdir", json!({ "path": "d" })).ok();
    assert_eq!(listed(), "4 3");
    sandbox.call("undo", json!({ "steps": 4 })).ok();
    assert_eq!(Vec::from_iter(sandbox.snapshot("").into_keys()), ["c"]);
    assert_eq!(sandbox.text("c"), "c".repeat(400_000));
}

#[test]
fn going_back_and_forth_pushes_nothing_out_of_the_history() {
    let sandbox = Sandbox::new();
    sandbox.registry("[history]\nmax_mb = 10\n").write("../other/x", "");
    let elsewhere =
        |words: &[&str]| sandbox.run(&[&["--workspace", "../other", "call"], words].concat()).ok();
    elsewhere(&["write", "x", "--content", "new"]);
    sandbox.write("a", "old").write("big", vec![1; 6 << 20]).write("other", vec![2; 6 << 20]);
    sandbox.call("write", json!({ "file_path": "a", "content": "new" })).ok();
    for (source, redone) in [("big", 1), ("other", 2)] {
        let copy = json!({ "source": source, "destination": "copy", "overwrite": true });
        sandbox.call("copy", copy).ok();
        for operation in ["undo", "redo", "undo", "redo"] {
            sandbox.call("undo", json!({ "operation": operation })).ok();
        }
        assert!(sandbox.bytes("copy") == vec![redone; 6 << 20]);
    }
    assert_has(&sandbox.call("undo", json!({ "steps": 3 })).ok(), &["Undid 3"]);
    assert_eq!((sandbox.text("a"), sandbox.exists("copy")), ("old".to_owned(), false));
    assert_has(&elsewhere(&["undo"]), &["Undid 1"]);
}

#[test]
fn parallel_undos_each_take_the_next_change_once() {
    let sandbox = Sandbox::new();
    let client = &mut sandbox.write("n", "0").serve(&["--profile", "full"]);
    for number in 1..=60 {
        write(client, "n", &number.to_string());
    }
    for number in 0..20 {
        client.call("mkdir", json!({ "path": format!("d{number}") })).ok();
    }
    for (operation, left) in [("undo", 1), ("redo", 21)] {
        let calls = (0..80).map(|_| client.start_call("undo", json!({ "operation": operation })));
        let calls: Vec<u64> = calls.collect();
        let mut taken: Vec<u64> =
            calls.into_iter().map(|id| ids(&client.answer(id).ok()).parse().unwrap()).collect();
        taken.sort_unstable();
        assert_eq!(taken, Vec::from_iter(1..=80));
        assert_eq!(sandbox.snapshot("").len(), left);
    }
    assert_eq!(sandbox.text("n"), "60");
}

#[test]
fn a_damaged_record_is_named_and_never_passed_in_silence() {
    for length in [0, 10, 30] {
        let sandbox = Sandbox::new();
        let client = &mut sandbox.serve(&[]);
        write(client, "a", "1");
        write(client, "b", "1");
        let history = sandbox.path("../toolcell/state/history").read_dir().unwrap().next().unwrap();
        let record = File::options().write(true).open(history.unwrap().path().join("2")).unwrap();
        record.set_len(length).unwrap();
        for arguments in [json!({}), json!({ "path": "a" }), json!({ "id": 1 })] {
            assert_has(&client.call("undo", arguments).err(), &["change 2", "damaged"]);
        }
        assert!(sandbox.exists("a"));
        assert_has(&client.call("undo", json!({ "operation": "list" })).ok(), &["2 (damaged)"]);
        assert_has(&client.call("undo", json!({})).err(), &["operation=skip id=2"]);
        undo(client, json!({ "operation": "skip", "id": 2 }));
        assert_eq!(undo(client, json!({})), "1");
    }
}

#[test]
fn a_new_change_ends_the_redo_history() {
    let sandbox = Sandbox::new();
    let client = &mut sandbox.serve(&[]);
    write(client, "a", "1");
    undo(client, json!({}));
    write(client, "b", "1");
    assert_has(&client.call("undo", json!({ "operation": "redo" })).err(), &["no change to redo"]);
    undo(client, json!({}));
    assert_eq!(undo(client, json!({ "operation": "redo", "steps": 5 })), "3");
    assert_eq!(Vec::from_iter(sandbox.snapshot("").into_keys()), ["b"]);
}

#[test]
fn an_undone_change_gives_way_before_one_that_is_in_effect() {
    let sandbox = Sandbox::new();
    let client =
        &mut sandbox.registry("[history]\nmax_mb = 10\n").write("big", vec![1; 6 << 20]).serve(&[]);
    write(client, "a", "text");
    client.call("delete", json!({ "file_path": "big" })).ok();
    undo(client, json!({}));
    client.call("delete", json!({ "file_path": "big" })).ok();
    assert_eq!(undo(client, json!({ "steps": 2 })), "4 1");
}

#[test]
fn ids_stay_in_order_when_a_history_has_been_forgotten_whole() {
    let sandbox = Sandbox::new();
    let (a, b) = (&mut sandbox.serve(&[]), &mut sandbox.serve(&[]));
    ["1", "2", "3"].into_iter().for_each(|name| write(a, name, "text"));
    std::fs::remove_dir_all(sandbox.path("../toolcell/state/history")).unwrap();
    write(b, "4", "text");
    write(a, "5", "text");
    write(b, "6", "text");
    assert_eq!(undo(b, json!({ "client": "all", "steps": 3 })), "3 2 1");
}
