//! No tool that walks leaves out an unreadable file, an environment or a cache without saying so.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::{Value, json};

use super::{git, listed};
use crate::harness::{Client, Sandbox, assert_has, succeed};

const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

/// A call of each tool that searches a tree.
fn searches() -> [(&'static str, Value); 7] {
    [
        ("grep", json!({ "pattern": "hit" })),
        ("grep", json!({ "pattern": "nowhere" })),
        ("glob", json!({ "pattern": "*.py" })),
        ("listdir", json!({ "max_depth": 9, "counts_only": true })),
        ("sloc", json!({})),
        ("diagnostics", json!({})),
        ("regexreplace", json!({ "pattern": "hit", "replacement": "miss" })),
    ]
}

/// A server that file permissions bind. Root passes them only by two capabilities, so it loses those.
fn bound_server(sandbox: &Sandbox) -> Client {
    if sandbox.root.metadata().unwrap().uid() != 0 {
        return sandbox.serve(&["--profile", "full"]);
    }
    let mut command = sandbox.program("setpriv");
    let without = "-dac_override,-dac_read_search";
    command.args(["--bounding-set", without, "--inh-caps", without]);
    command.args([env!("CARGO_BIN_EXE_toolcell"), "--profile", "full"]);
    Client::connect(command)
}

/// Compiles a tool's plugin, so that a server's first call does not become a job.
fn warm(sandbox: &Sandbox, plugins: &[&str]) {
    for plugin in plugins {
        sandbox.run(&["plugin", "inspect", plugin]).ok();
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let sandbox = Sandbox::new();
    warm(&sandbox, &["grep", "edit", "inspect", "files", "archive"]);
    for path in ["p/a.py", "p/b.py", "p/closed.py", "p/locked/c.py"] {
        sandbox.write(path, "hit = 1\n");
    }
    let chmod = |path, mode| set_permissions(sandbox.path(path), Permissions::from_mode(mode));
    chmod("p/closed.py", 0).and(chmod("p/locked", 0)).unwrap();
    let mut client = bound_server(&sandbox);

    let first_page = client.call("grep", json!({ "pattern": "hit", "max_results": 1 })).ok();
    assert_has(&first_page, &["a.py\n1:hit", "unreadable: p/closed.py", "]\n[More results"]);
    let first_page = client.call("glob", json!({ "pattern": "*", "limit": 1 })).ok();
    assert_has(&first_page, &["unreadable: p/locked/", "]\n[More results"]);
    for (tool, arguments) in searches() {
        let answer = client.call(tool, arguments).ok();
        assert_has(&answer, &["unreadable", "p/locked/ (permission denied)"]);
        assert_eq!(answer.contains("closed.py (perm"), !["glob", "listdir"].contains(&tool));
    }
    assert_has(&client.call("overview", json!({})).ok(), &["1 unreadable"]);
    for path in ["p/closed.py", "p/locked"] {
        let refusal = client.call("grep", json!({ "pattern": "hit", "path": path })).err();
        assert_has(&refusal, &[path, "Permission denied"]);
    }

    let copies = [
        ("copy", json!({ "source": "p", "destination": "q" })),
        ("compress", json!({ "sources": ["p"], "output": "p.zip" })),
    ];
    for (tool, arguments) in copies.clone() {
        assert_has(&client.call(tool, arguments).err(), &["p/closed.py"]);
    }
    chmod("p/closed.py", 0o644).unwrap();
    for (tool, arguments) in copies {
        assert_has(&client.call(tool, arguments).text, &["locked"]);
    }
    chmod("p/locked", 0o755).unwrap();
}

#[test]
fn parallel_searches_find_everything_with_few_descriptors() {
    let sandbox = Sandbox::new();
    warm(&sandbox, &["grep"]);
    let deep = "d/".repeat(300);
    let paths = (0..400).map(|number| format!("{number:03}/f")).chain([format!("{deep}f")]);
    let paths: Vec<_> = paths.collect();
    for path in &paths {
        sandbox.write(path, "hit\n");
    }
    let mut command = sandbox.program("sh");
    command.args(["-c", "ulimit -n 256 && exec \"$0\"", env!("CARGO_BIN_EXE_toolcell")]);
    let mut client = Client::connect(command);
    let search =
        json!({ "pattern": "hit", "output_mode": "files_with_matches", "max_results": 999 });
    let calls: Vec<_> = (0..30).map(|_| client.start_call("grep", search.clone())).collect();
    for call in calls {
        assert_eq!(client.answer(call).ok(), paths.join("\n"));
    }
}

#[test]
fn environments_and_caches_are_skipped_and_named() {
    let sandbox = Sandbox::new();
    for path in ["a.py", ".venv/lib/b.py"] {
        sandbox.write(path, "hit = 1\n");
    }
    sandbox.write(".venv/pyvenv.cfg", "home = /usr/bin\n");
    let all = json!({ "pattern": "*.py", "include_ignored": true });
    assert_eq!(sandbox.call("glob", all).ok(), ".venv/lib/b.py\na.py");
    assert_eq!(listed(&sandbox, ".venv"), ".venv/lib/b.py");
    assert_eq!(sandbox.call("listdir", json!({})).ok(), ".venv/\na.py");
    for (tool, arguments) in searches() {
        let answer = sandbox.call(tool, arguments).ok();
        assert_has(&answer, &["environment or cache: .venv/ (has pyvenv.cfg)"]);
        assert!(!answer.contains("b.py"), "{answer}");
    }
    assert_eq!([sandbox.text("a.py"), sandbox.text(".venv/lib/b.py")], ["miss = 1\n", "hit = 1\n"]);

    sandbox.write("p/env/pyvenv.cfg", "").write("p/cache/CACHEDIR.TAG", CACHE_TAG);
    sandbox.call("copy", json!({ "source": "p", "destination": "q" })).ok();
    assert_eq!(sandbox.snapshot("q"), sandbox.snapshot("p"));
    sandbox.call("compress", json!({ "sources": ["p"], "output": "p.tar.gz" })).ok();
    let packed = succeed(sandbox.program("tar").args(["-tf", "p.tar.gz"]));
    assert_has(&packed, &["env/pyvenv.cfg", "cache/CACHEDIR.TAG"]);
}

#[test]
fn only_a_true_mark_makes_an_environment() {
    for (mark, contents, is_skipped) in [
        ("x/CACHEDIR.TAG", CACHE_TAG, true),
        ("x/conda-meta/history", "", true),
        ("node_modules/.package-lock.json", "{}", true),
        ("x/CACHEDIR.TAG", "A file about cache tags, which does not have the signature.", false),
        ("x/.package-lock.json", "{}", false),
        ("x/conda-meta", "", false),
    ] {
        let (sandbox, folder) = (Sandbox::new(), mark.split_once('/').unwrap().0);
        sandbox.write(mark, contents).write(&format!("{folder}/f"), "hit\n");
        let found = listed(&sandbox, ".");
        let seen = (found.contains("environment or cache"), found == format!("{folder}/f"));
        assert_eq!(seen, (is_skipped, !is_skipped), "{mark}: {found}");
    }
}

#[test]
fn sources_beside_an_environment_stay_and_an_ignored_one_needs_no_note() {
    let sandbox = Sandbox::new();
    sandbox.write("app/main.py", "hit\n").write("app/lib/dependency.py", "hit\n");
    sandbox.write("app/pyvenv.cfg", "");
    git(&sandbox, &["init"]);
    git(&sandbox, &["add", "app/main.py"]);
    assert!(listed(&sandbox, ".").starts_with("app/main.py [Skipped as an environment"));
    sandbox.write("app/.gitignore", "*\n");
    git(&sandbox, &["rm", "--cached", "app/main.py"]);
    assert_eq!(listed(sandbox.write("b", "hit\n"), "."), "b");
}
