//! `convert_encoding` and `diff`.

use serde_json::json;

use super::{LANGUAGES, Session, encode};
use crate::harness::assert_has;

#[test]
fn every_encoding_converts_to_utf8_and_back() {
    let mut session = Session::new();
    for (label, sentence, _) in LANGUAGES {
        let text = format!("{sentence}\r\n\tx\n");
        let to = |label: &str| json!({ "to_encoding": label });
        let (_, unicode) =
            session.on_file("convert_encoding", "a", encode(label, &text), to("utf-8-bom"));
        assert_eq!(unicode, format!("\u{FEFF}{text}").as_bytes(), "{label}");
        assert_eq!(
            session.on_file("convert_encoding", "a", unicode, to(label)).1,
            encode(label, &text)
        );
    }
}

#[test]
fn a_conversion_loses_nothing() {
    let mut session = Session::new();
    for (before, label, parts) in [
        ("a\né 😀\n".as_bytes(), "windows-1252", ["line 2", "U+1F600"]),
        ("é\n".as_bytes(), "ascii", ["line 1", "U+00E9"]),
        (b"\xC3\xA9\xC3\xA9\n\n\xFF", "utf-16", ["line 3", "not valid UTF-8"]),
        (b"\0\x01\x02\0\0", "utf-8", ["a", "binary"]),
    ] {
        let (answer, after) =
            session.on_file("convert_encoding", "a", before, json!({ "to_encoding": label }));
        assert_has(&answer.err(), &parts);
        assert_eq!(after, before);
    }
    let (answer, _) =
        session.on_file("convert_encoding", "a", "œ", json!({ "to_encoding": "macintosh" }));
    assert_has(&answer.ok(), &["will not be detected"]);
    let back = json!({ "file_path": "a", "to_encoding": "utf-8", "from_encoding": "macintosh" });
    session.call("convert_encoding", back).ok();
    assert_eq!(session.sandbox.text("a"), "œ");
}

#[test]
fn diff_prints_unified_hunks_and_names_what_lines_cannot_show() {
    let mut session = Session::new();
    let mut diff = |a: &[u8], b: &[u8], context: u32| {
        session.sandbox.write("a", a).write("b", b);
        session.call("diff", json!({ "file_a": "a", "file_b": "b", "context_lines": context })).ok()
    };
    assert_eq!(
        diff(b"1\n2\n3\n4\n5\n6\n7\n", b"1\nx\n3\n4\n5\n6\n7", 1).trim_end(),
        "--- a\n+++ b\n@@ -1,3 +1,3 @@\n 1\n-2\n+x\n 3\n@@ -6,2 +6,2 @@\n 6\n-7\n+7\n\\ No newline at end of file"
    );
    assert_has(&diff(b"1\n", b"1\n2\n", 0), &["@@ -1,0 +2 @@\n+2"]);
    assert_has(
        &diff(b"a\rb\nc\r", b"a\rb\nd\n", u32::MAX),
        &["@@ -1,2 +1,2 @@\n a\rb\n-c\r\n\\ No newline at end of file\n+d"],
    );
    assert_has(&diff(b"a\n", b"a\n", 3), &["identical"]);
    assert_has(&diff(b"a\r\n", b"a\n", 3), &["Line ends differ: CRLF and LF", "same text"]);
    assert_has(
        &diff(&encode("utf-16le", "é 1\n"), "é 2\n".as_bytes(), 3),
        &["UTF-16LE and UTF-8", "-é 1\n+é 2"],
    );
    assert_has(&diff(b"a\r\nb\r\n", b"a\nc\n", 3), &["CRLF and LF", "@@\n a\n-b\n+c"]);
    assert_has(&diff(b"\0\0\x01", b"\0\0\x02", 3), &["Binary", "offset 2"]);
}

#[test]
fn patch_applies_what_diff_prints() {
    let mut session = Session::new();
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let pieces = ["a\n", "b\n", "\n", "-- a\n", "++ b\n", "@@\n", " c\r\n", "d"];
        let mut text = || {
            "top\n".to_owned()
                + &(0..rng.usize(0..25)).map(|_| rng.choice(pieces).unwrap()).collect::<String>()
        };
        let (a, b) = (text(), text());
        session.sandbox.write("b", &b).write("a", &a);
        let patch = session
            .call("diff", json!({ "file_a": "a", "file_b": "b", "context_lines": 1 + seed % 3 }))
            .ok();
        if patch.contains("@@ -") {
            let answer = session.call("patch", json!({ "patch": patch, "file_path": "a" }));
            assert_eq!(session.sandbox.text("a"), b, "seed {seed}: {}\n{patch}", answer.text);
        }
    }
}
