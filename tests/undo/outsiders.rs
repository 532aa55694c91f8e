//! Other programs that save, move or limit things while a commit is under way.

use std::fs;
use std::io::Write;
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::write;
use crate::harness::{Client, PATIENCE, Sandbox, assert_has, eventually};

pub const FILES: usize = 400;

pub fn fill(sandbox: &Sandbox, folder: &str, text: &str) {
    for index in 0..FILES {
        sandbox.write(&format!("{folder}/{index:03}"), text);
    }
}

fn signal(client: &Client, signal: Signal) {
    kill_process(Pid::from_raw(client.pid() as i32).unwrap(), signal).unwrap();
}

/// Starts a call and stops its server once `has_begun`, trying again until `is_unfinished` holds then.
pub fn pause_in_commit(
    sandbox: &Sandbox,
    prepare: impl Fn(),
    (tool, arguments): (&str, Value),
    has_begun: impl Fn() -> bool,
    is_unfinished: impl Fn() -> bool,
) -> (Client, u64) {
    for _ in 0..40 {
        prepare();
        let (mut client, began) = (sandbox.serve(&["--profile", "full"]), Instant::now());
        let id = client.start_call(tool, arguments.clone());
        while !has_begun() {
            assert!(began.elapsed() < PATIENCE);
            std::thread::yield_now();
        }
        signal(&client, Signal::STOP);
        let threads = fs::read_dir(format!("/proc/{}/task", client.pid())).unwrap();
        for status in threads.map(|thread| thread.unwrap().path().join("status")) {
            eventually("it stops", || {
                fs::read_to_string(&status).map_or(true, |it| it.contains("(stopped)"))
            });
        }
        if is_unfinished() {
            return (client, id);
        }
        signal(&client, Signal::CONT);
        client.answer(id);
    }
    panic!("the server was never stopped inside its commit");
}

#[test]
fn a_save_that_a_commit_has_not_reached_is_kept() {
    let replace = json!({ "pattern": "old", "replacement": "new", "path": "d" });
    let copy = json!({ "source": "s", "destination": "d", "overwrite": true });
    let delete = json!({ "file_path": "d", "recursive": true });
    // A removal goes through the names from the end.
    for (call, first, last, saves_by_rename) in [
        (("regexreplace", replace), "d/000", "d/399", false),
        (("copy", copy), "d/000", "d/399", true),
        (("delete", delete.clone()), "d/399", "d/000", false),
        (("delete", delete), "d/399", "d/000", true),
    ] {
        let sandbox = Sandbox::new();
        fill(&sandbox, "s", "new");
        let is_old = |path: &str| fs::read(sandbox.path(path)).is_ok_and(|text| text == b"old");
        let prepare = || fill(&sandbox, "d", "old");
        let (mut client, id) =
            pause_in_commit(&sandbox, prepare, call, || !is_old(first), || is_old(last));
        if saves_by_rename {
            fs::rename(sandbox.write("saved", "own").path("saved"), sandbox.path(last)).unwrap();
        } else {
            sandbox.write(last, "own");
        }
        signal(&client, Signal::CONT);
        assert_has(&client.answer(id).err(), &[last, "another program", "nothing was written"]);
        assert_eq!(sandbox.text(last), "own");
        let others = sandbox.snapshot("d").into_keys().filter(|name| is_old(&format!("d/{name}")));
        assert_eq!((others.count(), sandbox.snapshot("d").len()), (FILES - 1, FILES));
    }
}

#[test]
fn a_file_that_appears_where_a_commit_would_make_one_is_kept() {
    let copy = ("copy", json!({ "source": "s", "destination": "d" }));
    for call in [copy, ("rename", json!({ "old_path": "s", "new_path": "d" }))] {
        let sandbox = Sandbox::new();
        let prepare = || {
            let _ = fs::remove_dir_all(sandbox.path("d"));
            fill(&sandbox, "s", "old");
        };
        let (mut client, id) = pause_in_commit(
            &sandbox,
            prepare,
            call,
            || sandbox.exists("d/000"),
            || !sandbox.exists("d/399"),
        );
        sandbox.write("d/399", "own");
        signal(&client, Signal::CONT);
        assert_has(&client.answer(id).err(), &["d/399", "another program"]);
        assert_eq!(Vec::from_iter(sandbox.snapshot("d").into_keys()), ["399"]);
        assert_eq!((sandbox.text("d/399"), sandbox.snapshot("s").len()), ("own".to_owned(), FILES));
    }
}

#[test]
fn a_program_that_keeps_a_file_open_goes_on_writing_to_it() {
    let sandbox = Sandbox::new();
    let mut log =
        fs::File::options().append(true).open(sandbox.write("log", "one\n").path("log")).unwrap();
    sandbox
        .call("edit", json!({ "file_path": "log", "old_string": "one", "new_string": "1" }))
        .ok();
    log.write_all(b"two\n").unwrap();
    assert_eq!(sandbox.text("log"), "1\ntwo\n");
    sandbox.call("delete", json!({ "file_path": "log" })).ok();
}

#[test]
fn a_workspace_that_has_moved_is_not_made_again() {
    let sandbox = Sandbox::new();
    let client = &mut sandbox.serve(&["--profile", "full"]);
    write(client, "src/a", "text");
    fs::rename(sandbox.path(""), sandbox.path("../moved")).unwrap();
    for (tool, arguments) in [
        ("write", json!({ "file_path": "src/b", "content": "text" })),
        ("write", json!({ "file_path": sandbox.path("b"), "content": "text" })),
        ("mkdir", json!({ "path": "." })),
        ("read", json!({ "file_path": "src/a" })),
        ("undo", json!({})),
    ] {
        assert_has(&client.call(tool, arguments).err(), &["has been moved or removed"]);
    }
    assert!(!sandbox.exists(""));
}

#[test]
fn a_write_past_the_limit_on_file_size_is_an_error() {
    let sandbox = Sandbox::warm();
    // So small a limit keeps code out of the compile cache, so the first call is slow.
    sandbox.registry("[defaults]\nlimits.yield_after_sec = 600\n");
    let mut command = sandbox.write("a", "old").program("sh");
    command.args(["-c", r#"ulimit -f 1000; exec "$0""#, env!("CARGO_BIN_EXE_toolcell")]);
    let client = &mut Client::connect(command);
    for size in [900_000, 3_000_000] {
        let large = json!({ "file_path": "a", "content": "x".repeat(size) });
        assert_has(&client.call("write", large).err(), &["too large"]);
        assert_eq!((sandbox.text("a"), sandbox.snapshot("").len()), ("old".to_owned(), 1));
    }
    write(client, "a", "new");
}

#[test]
fn a_call_ends_when_its_grant_narrows_and_not_when_it_widens() {
    let wide = "net.tcp = [\"example.com:80\"]\nsqlite = { notes = \"read-write\" }";
    let narrowings = [
        format!("{wide}\nfs.write = [\"${{workspace}}/docs\"]"),
        format!("{wide}\nfs.deny = [\"a\"]"),
        wide.replace("80", "443"),
        wide.replace("read-write", "read"),
        // This one stands for a ceiling that appears in the workspace.
        wide.to_owned(),
    ];
    for narrow in narrowings {
        let sandbox = Sandbox::with_probe(wide);
        let mut client = sandbox.serve(&[]);
        let job = client.probe_job(&["write a 1", "emit ready", "await never"]);
        sandbox.grant_probe(&narrow);
        if narrow == wide {
            sandbox.write(".toolcell/registry.toml", "version = 1\n[defaults]\nnet.tcp = []\n");
        }
        assert_has(&client.collect(&job).err(), &["its grant was narrowed"]);
        assert!(!sandbox.exists("a"));
    }

    let sandbox = Sandbox::with_probe("");
    let mut client = sandbox.serve(&[]);
    let job = client.probe_job(&["write a 1", "emit ready", "await go"]);
    sandbox.grant_probe(&format!("{wide}\nsettings = {{ mark = 1 }}"));
    eventually("the reload", || client.probe(&["settings"]).ok().contains("mark"));
    sandbox.write("go", "");
    client.collect(&job).ok();
    assert_eq!(sandbox.text("a"), "1");
}
