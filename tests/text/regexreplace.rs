use serde_json::json;

use super::{Session, encode, shown};
use crate::harness::assert_has;

#[test]
fn groups_anchors_and_line_ends() {
    let mut session = Session::new();
    for (before, pattern, replacement, expected) in [
        ("a=1 b=2", r"(\w)=(?<n>\d)", "${n}x$1$$", "1xa$ 2xb$"),
        ("a \r\nb\t\n", r"[ \t]+$", "", "a\r\nb\n"),
        ("a\r\nb\r\n", "^", "// ", "// a\r\n// b\r\n"),
        ("a\r\nb\r\n", "$", ";", "a;\r\nb;\r\n"),
        ("a\r\nb\r\nc\nd\n", r"(a|c)\n(.)", "$2\n-\n$1", "b\r\n-\r\na\r\nd\n-\nc\n"),
        ("a\r\nb\r\n", r"a[^b]", "", "b\r\n"),
        ("a\r\nb\r\n", r"\r\n", "\n", "a\nb\n"),
        ("a\rb\r", r"a\n", "a\nx\n", "a\rx\rb\r"),
        ("a\n", r"\z", "b\n", "a\nb\n"),
        ("éa", "", "", "éa"),
        ("éa", "x*", "-", "-é-a-"),
    ] {
        let arguments = json!({ "pattern": pattern, "replacement": replacement });
        let (answer, after) = session.on_file("regexreplace", "a", before, arguments);
        assert_eq!(shown(&after), shown(expected.as_bytes()), "{pattern}: {}", answer.text);
    }
}

#[test]
fn a_bad_pattern_or_group_changes_nothing() {
    let mut session = Session::new();
    for (pattern, replacement, cause) in [
        ("(a)", "$2", "group `2`"),
        ("(a)", "$1x", "group `1x`"),
        ("(a)", "${name}", "group `name`"),
        ("(a)", r"\1", "${1}"),
        ("(a", "b", "unclosed group"),
    ] {
        let arguments = json!({ "pattern": pattern, "replacement": replacement });
        let (answer, after) = session.on_file("regexreplace", "a", "a", arguments);
        assert_has(&answer.err(), &[cause]);
        assert_eq!(after, b"a");
    }
}

#[test]
fn a_tree_changes_whole_or_not_at_all() {
    let mut session = Session::new();
    let comment = encode("shift_jis", "// 設定ファイルを読み込んで、値を表示します。\r\n");
    let japanese = |name: &str| [&comment[..], b"\x87\x90 ", name.as_bytes()].concat();
    let large = |name: &str| "padding\n".repeat(200_000) + name;
    let untouched =
        [("a.txt", "old"), ("ignored.c", "old"), ("binary.c", "old\0\0"), (".env.c", "old")];
    for (name, text) in untouched {
        session.sandbox.write(name, text);
    }
    session
        .sandbox
        .write(".gitignore", "ignored.c")
        .write("a.c", "OLD")
        .write("large.c", large("old"));
    session.sandbox.write("d/b.h", encode("utf-16le", "old\n")).write("d/j.c", japanese("old"));
    let mut replace = |replacement: &str| {
        let arguments = json!({ "pattern": "old", "replacement": replacement, "glob": "*.{c,h}", "ignore_case": true });
        session.call("regexreplace", arguments)
    };
    assert_has(&replace("😀").err(), &["d/j.c", "U+1F600"]);
    assert_has(&replace("new").ok(), &["4 replacements in 4 files", "1 binary"]);
    assert_has(&replace("new").ok(), &["No matches in 4 files"]);
    assert_eq!(session.sandbox.text("a.c"), "new");
    assert_eq!(session.sandbox.bytes("d/b.h"), encode("utf-16le", "new\n"));
    assert_eq!(session.sandbox.bytes("d/j.c"), japanese("new"));
    assert!(session.sandbox.text("large.c") == large("new"));
    untouched.iter().for_each(|(name, text)| assert_eq!(session.sandbox.text(name), *text));
}

#[test]
fn an_empty_path_is_the_workspace_and_utf32_is_text() {
    let mut session = Session::new();
    let wide = |text: &str| Vec::from_iter(text.chars().flat_map(|c| u32::from(c).to_le_bytes()));
    session.sandbox.write("wide", wide("\u{FEFF}old\n"));
    session
        .call("regexreplace", json!({ "pattern": "old", "replacement": "new", "path": "" }))
        .ok();
    assert_eq!(session.sandbox.bytes("wide"), wide("\u{FEFF}new\n"));
}

#[test]
fn a_composed_letter_replaces_its_decomposed_spelling_but_not_part_of_another() {
    let mut session = Session::new();
    let longer = "\u{1112}\u{1161}\u{11ab}";
    session.sandbox.write("a.txt", format!("café cafe\u{301} \u{1112}\u{1161} {longer}\n"));
    session.call("regexreplace", json!({ "pattern": "(caf)é|하", "replacement": "<$1>" })).ok();
    assert_eq!(session.sandbox.text("a.txt"), format!("<caf> <caf> <> {longer}\n"));
}
