//! What becomes of a commit whose server dies, or whose machine loses power.

use std::fs;

use serde_json::json;

use super::outsiders::{FILES, fill, pause_in_commit};
use crate::harness::{Sandbox, assert_has, succeed};

const JOURNAL: &str = "../toolcell/state/journal";
const OLD: &str = "old text\nmiddle\nend\n";

/// Kills a server that has changed the first file of `d` and not the last.
fn kill_half_way(sandbox: &Sandbox) {
    let is_old = |path: &str| fs::read(sandbox.path(path)).is_ok_and(|text| text == OLD.as_bytes());
    let call = ("regexreplace", json!({ "pattern": "old", "replacement": "new", "path": "d" }));
    pause_in_commit(
        sandbox,
        || fill(sandbox, "d", OLD),
        call,
        || !is_old("d/001"),
        || is_old("d/399"),
    );
}

/// How many files a folder holds, and how many of them have the old text.
fn count(sandbox: &Sandbox, folder: &str) -> (usize, usize) {
    let names = sandbox.snapshot(folder).into_keys();
    let are_old: Vec<bool> =
        names.map(|name| sandbox.text(&format!("{folder}/{name}")) == OLD).collect();
    (are_old.len(), are_old.into_iter().filter(|is_old| *is_old).count())
}

fn kept(sandbox: &Sandbox, name: &str) -> String {
    let path = sandbox.snapshot(JOURNAL).into_keys().find(|path| path.ends_with(name));
    sandbox.text(&format!("{JOURNAL}/{}", path.unwrap()))
}

#[test]
fn a_server_that_was_running_recovers_before_it_reads() {
    let sandbox = Sandbox::new();
    let mut other = sandbox.serve(&[]);
    other.call("listdir", json!({})).ok();
    kill_half_way(&sandbox);
    assert_has(&other.call("read", json!({ "file_path": "d/000" })).ok(), &["old text"]);
    assert_eq!(count(&sandbox, "d"), (FILES, FILES));
}

#[test]
fn damaged_old_contents_are_not_restored() {
    let sandbox = Sandbox::new();
    kill_half_way(&sandbox);
    let mut record = sandbox.bytes(&format!("{JOURNAL}/pending"));
    record[19..19 + OLD.len()].fill(0);
    let answer = sandbox.write(&format!("{JOURNAL}/pending"), record).run(&["tools"]).ok();
    assert_has(&answer, &["d/000 is damaged", "unsettled-"]);
    assert_eq!(sandbox.text("d/000"), OLD.replace("old", "new"));
    assert_eq!(count(&sandbox, "d"), (FILES, FILES - 1));
}

#[test]
fn a_workspace_that_has_moved_is_recovered_in_its_new_place() {
    let sandbox = Sandbox::new();
    kill_half_way(&sandbox);
    fs::rename(sandbox.path(""), sandbox.path("../moved")).unwrap();
    fs::create_dir(sandbox.path("")).unwrap();
    assert_has(&sandbox.run(&["call", "listdir"]).ok(), &["has been moved"]);
    assert_eq!(kept(&sandbox, "d/000"), OLD);
    assert!(sandbox.snapshot("").is_empty());

    assert_has(
        &sandbox.run(&["--workspace", "../moved", "call", "read", "d/000"]).ok(),
        &["old text"],
    );
    assert_eq!(count(&sandbox, "../moved/d"), (FILES, FILES));
    assert_eq!(Vec::from_iter(sandbox.snapshot(JOURNAL).into_keys()), ["lock"]);
}

#[test]
fn a_save_after_the_crash_is_kept_and_so_is_what_it_displaces() {
    let sandbox = Sandbox::new();
    kill_half_way(&sandbox);
    sandbox.write("d/000", "new text\nmiddle\nTHE END\n").write("d/001", "all mine\n");
    assert_has(&sandbox.run(&["tools"]).ok(), &["d/001 has changed since"]);
    assert_eq!(sandbox.text("d/000"), "old text\nmiddle\nTHE END\n");
    assert_eq!(
        (sandbox.text("d/001"), kept(&sandbox, "d/001")),
        ("all mine\n".to_owned(), OLD.to_owned())
    );
}

/// The syncs and renames of one call, each as its system call and the last name of its last path.
fn syncs_and_renames(sandbox: &Sandbox, words: &[&str]) -> Vec<String> {
    let mut strace = sandbox.program("strace");
    strace.args([
        "-fy",
        "-o",
        "../trace",
        "-e",
        "trace=/sync|rename",
        env!("CARGO_BIN_EXE_toolcell"),
    ]);
    succeed(strace.args(["--profile", "full", "call"]).args(words));
    let event = |line: &str| {
        let (call, rest) = line.split_once(' ')?.1.trim_start().split_once('(')?;
        let name = rest[..rest.rfind(['"', '>'])?].rsplit(['"', '/']).next()?;
        let call = if call.starts_with("rename") { "rename" } else { call };
        Some(format!("{call} {}", if name.starts_with(".toolcell-") { "temporary" } else { name }))
    };
    // strace cannot name the call of a thread that the process's end cuts off.
    sandbox.text("../trace").lines().filter(|it| !it.contains("???")).filter_map(event).collect()
}

#[test]
fn nothing_is_replaced_before_what_recovery_needs_is_on_the_disk() {
    let sandbox = Sandbox::new();
    sandbox.write("d/a", "1").write("d/b", "1");
    sandbox.call("regexreplace", json!({ "pattern": "1", "replacement": "2" })).ok();
    assert_eq!(
        syncs_and_renames(&sandbox, &["write", "d/a", "--content", "2 "]),
        ["rename pending", "fsync temporary", "rename a", "rename 2"]
    );
    assert_eq!(
        syncs_and_renames(&sandbox, &["regexreplace", "2", "--replacement", "3"]).join(", "),
        "rename pending, fsync pending, fsync journal, fsync temporary, fsync temporary, rename a, \
         rename b, fsync d, rename 3, fsync journal"
    );
    fill(&sandbox, "e", "4");
    let many = syncs_and_renames(&sandbox, &["regexreplace", "4", "--replacement", "5"]);
    assert_eq!(
        many[..5],
        ["rename pending", "fsync pending", "fsync journal", "syncfs e", "rename 000"]
    );
}

/// Puts the newest record back into the journal, as if its server had died just before keeping it.
fn unkeep(sandbox: &Sandbox) {
    let history = "../toolcell/state/history";
    let newest = sandbox.snapshot(history).into_keys().next_back().unwrap();
    fs::rename(
        sandbox.path(&format!("{history}/{newest}")),
        sandbox.path(&format!("{JOURNAL}/pending")),
    )
    .unwrap();
}

#[test]
fn the_next_call_tells_its_client_once_what_recovery_could_not_do() {
    let sandbox = Sandbox::new();
    sandbox
        .write("d/a", "a")
        .write("d/b", "b")
        .call("rename", json!({ "old_path": "d", "new_path": "e" }))
        .ok();
    unkeep(&sandbox);
    let mut client = sandbox.write("e/a", "edited").serve(&[]);
    assert_has(&client.call("listdir", json!({})).ok(), &["Warning", "e/a has changed since"]);
    assert!(!client.call("listdir", json!({})).ok().contains("Warning"));
    assert_eq!(sandbox.text("e/a") + &sandbox.text("d/b"), "editedb");
}

#[test]
fn a_torn_write_in_place_is_taken_back_and_a_save_since_is_not() {
    use sha2::{Digest, Sha256};
    for (found, left) in [("NEW text", "old text"), ("my save!", "my save!")] {
        let sandbox = Sandbox::new();
        fs::hard_link(sandbox.write("a", "old text").path("a"), sandbox.path("twin")).unwrap();
        sandbox.call("write", json!({ "file_path": "a", "content": "NEW TEXT" })).ok();
        unkeep(&sandbox);
        let record =
            String::from_utf8_lossy(&sandbox.bytes(&format!("{JOURNAL}/pending"))).into_owned();
        let temporary = &record[record.find(".toolcell-").unwrap()..][..30];
        let name =
            hex::encode(&Sha256::digest(sandbox.path("a").as_os_str().as_encoded_bytes())[..8]);
        sandbox.write(&format!("{JOURNAL}/{temporary}-{name}"), "NEW TEXT").write("a", found);
        sandbox.run(&["tools"]).ok();
        assert_eq!(sandbox.text("twin"), left);
    }
}
