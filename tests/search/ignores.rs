//! Which files a walk sees: those that git does, and whatever is asked for by name.

use serde_json::json;

use super::{git, listed, utf16};
use crate::harness::{Sandbox, assert_has, python, repository, succeed};

fn with_files(paths: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for path in paths {
        sandbox.write(path, "hit\n");
    }
    sandbox
}

#[test]
fn generated_trees_agree_with_git() {
    let sandbox = Sandbox::new();
    let mut oracle = sandbox.program(python());
    oracle.arg(repository().join("scripts/oracles/ignore.py")).args(["--trees", "15"]);
    oracle.arg("--toolcell-home").arg(sandbox.path("../toolcell"));
    let tally = succeed(oracle.env("TOOLCELL_BINARY", env!("CARGO_BIN_EXE_toolcell")));
    assert_has(&tally, &["15 of 15 trees agree"]);
}

#[test]
fn a_nested_repository_has_its_own_rules() {
    let sandbox = with_files(&["lib/out.py", "inner/lib/m.py", "inner/x.tmp", "inner/x.min"]);
    sandbox.write(".gitignore", "lib/\n").write("inner/.gitignore", "*.tmp\n");
    sandbox.write(".ignore", "*.{min,map}\n");
    git(&sandbox, &["init"]);
    git(&sandbox, &["init", "inner"]);
    assert_eq!(listed(&sandbox, "."), "inner/lib/m.py");
    assert_eq!(listed(&sandbox, "inner"), "inner/lib/m.py");
}

#[test]
fn tracked_files_are_seen_whatever_matches_them() {
    let sandbox = with_files(&["a.log", "b.log", "out/deep/kept", "out/deep/made", "out/made"]);
    sandbox.write(".gitignore", "*.log\nout/\n");
    git(&sandbox, &["init"]);
    git(&sandbox, &["add", "-f", "a.log", "out/deep/kept"]);
    assert_eq!(listed(&sandbox, "."), "a.log out/deep/kept");

    let index = sandbox.bytes(".git/index");
    sandbox.write(".git/index", &index[..100]);
    assert_has(&listed(&sandbox, "."), &["unreadable: .git/index (damaged"]);
}

#[test]
fn braces_are_plain_characters_to_git() {
    let sandbox = with_files(&["a.js", "a.map", "a.{js,map}"]);
    sandbox.write(".gitignore", "*.{js,map}\n");
    assert_eq!(listed(&sandbox, "."), "a.js a.map");
}

#[test]
fn the_users_global_ignore_file_applies() {
    let sandbox = with_files(&["a.one", "a.two"]);
    git(&sandbox, &["init"]);
    sandbox.write("../home/.config/git/ignore", "*.one\n");
    assert_eq!(listed(&sandbox, "."), "a.two");
    sandbox.write("../home/dotfiles/config", "[include]\npath = ~/more\npath = .gitconfig\n");
    sandbox.symlink("dotfiles/config", "../home/.gitconfig");
    sandbox.write("../home/more", "[core]\nexcludesFile = ~/rules\n");
    sandbox.write("../home/rules", "*.two\n");
    assert_eq!(listed(&sandbox, "."), "a.one");
}

#[test]
fn a_denied_file_is_never_read_as_rules() {
    let sandbox = with_files(&["guess"]);
    git(&sandbox, &["init"]);
    git(&sandbox, &["config", "core.excludesFile", "link"]);
    sandbox.write(".env", "guess\n").symlink(".env", "link").symlink(".env", ".ignore");
    assert_eq!(listed(&sandbox, "."), "guess");
}

#[test]
fn a_folder_that_is_named_is_searched() {
    let sandbox = with_files(&["gen/a", "gen/deep/b", "gen/keep", "src/c", "src/c.o"]);
    git(&sandbox, &["init"]);
    for (file, rules) in [
        (".gitignore", "gen/*\n"),
        (".gitignore", "gen/**\n"),
        (".gitignore", "/gen/*\n!/gen/keep\n"),
        (".gitignore", "a\ndeep\nkeep\n"),
        (".ignore", "gen/*\n"),
        (".git/info/exclude", "gen/*\n"),
        ("gen/.gitignore", "*\n!.gitignore\n"),
    ] {
        sandbox.write(file, format!("{rules}*.o\n"));
        assert_eq!(listed(&sandbox, "gen"), "gen/a gen/deep/b gen/keep", "{rules}");
        assert!(!listed(&sandbox, ".").contains("gen/a"), "{rules}");
        std::fs::remove_file(sandbox.path(file)).unwrap();
    }
    sandbox.write(".gitignore", "/*\n!/src\n*.o\n");
    assert_eq!([listed(&sandbox, "."), listed(&sandbox, "src")], ["src/c", "src/c"]);
}

#[test]
fn an_ignore_file_may_be_saved_in_any_way() {
    let sandbox = with_files(&["a.log", "b.txt", "café"]);
    let text = "*.log\r\ncafé\r\n";
    for name in [".gitignore", ".ignore"] {
        for saved in [
            format!("\u{feff}{text}").into_bytes(),
            text.replace('\n', "").into_bytes(),
            format!("{text}\u{1a}").into_bytes(),
            [b"# \xe9\n", text.as_bytes()].concat(),
            utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
            utf16(text, u16::to_be_bytes),
            format!("{}{text}", "# padding\n".repeat(120_000)).into_bytes(),
        ] {
            sandbox.write(name, saved);
            assert_eq!(listed(&sandbox, "."), "b.txt");
        }
        sandbox.write(name, "");
    }
    sandbox.write(".gitignore", vec![b'#'; 17 << 20]);
    assert_has(&sandbox.call("glob", json!({ "pattern": "*" })).err(), &[".gitignore", "16 MiB"]);
}

#[test]
fn a_large_index_is_read_in_each_form_and_again_when_it_changes() {
    let names: Vec<_> = (0..400).map(|number| format!("{number:03}.log")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let sandbox = with_files(&names);
    sandbox.write(".gitignore", "*.log\n");
    git(&sandbox, &["init"]);
    git(&sandbox, &["config", "splitIndex.maxPercentChange", "100"]);
    git(&sandbox, &["add", "-f", "*.log"]);
    // Only an index that has settled is kept between calls.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    let mut client = sandbox.serve(&[]);
    let mut check = |expected: &[&str]| {
        let found = client.call("glob", json!({ "pattern": "*.log", "limit": 999 })).ok();
        assert_eq!(found, expected.join("\n"));
    };
    check(&names);
    check(&names);
    git(&sandbox, &["update-index", "--index-version=4", "--force-remove", names[0]]);
    check(&names[1..]);
    git(&sandbox, &["update-index", "--split-index"]);
    git(&sandbox, &["rm", "--cached", "[012]*.log"]);
    check(&names[300..]);
}
