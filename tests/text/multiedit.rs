use serde_json::{Value, json};

use super::{Session, shown};
use crate::harness::assert_has;

fn lines(start: usize, end: usize, new: &str) -> Value {
    json!({ "start_line": start, "end_line": end, "new_string": new })
}

#[test]
fn edits_build_on_each_other_across_files_and_spellings() {
    let mut session = Session::new();
    session.sandbox.write("a", "one\r\n").write("d/b", "x x\n").symlink("a", "link");
    let edits = json!([
        { "old_string": "one", "new_string": "one\ntwo" },
        { "file_path": "d/b", "old_string": "x", "new_string": "y", "replace_all": true },
        { "file_path": "d/../link", "old_string": "two", "new_string": "three" },
    ]);
    let answer = session.call("multiedit", json!({ "file_path": "a", "edits": edits })).ok();
    assert_has(&answer, &["Edited a: 2 replacements", "2\tthree", "Edited d/b: 2 replacements"]);
    assert_eq!(session.sandbox.text("a") + &session.sandbox.text("d/b"), "one\r\nthree\r\ny y\n");
}

#[test]
fn one_failure_changes_nothing() {
    let mut session = Session::new();
    session.sandbox.write("a", "a\n").write("b", "b\nb\nc\n");
    for (item, cause) in [
        (json!({ "old_string": "zzz" }), "not found"),
        (json!({ "old_string": "b" }), "lines 1, 2"),
        (json!({ "start_line": 3, "end_line": 4 }), "1 to 3"),
        (json!({ "start_line": 0 }), "exactly one of"),
        (json!({ "start_line": 1, "old_string": "c" }), "exactly one of"),
        (json!({}), "exactly one of"),
        (json!({ "after": "b" }), "several lines"),
        (json!({ "after": "c", "before": "b" }), "below line 3"),
        (json!({ "file_path": "nosuch", "old_string": "c" }), "nosuch"),
    ] {
        let mut item = item;
        item["new_string"] = "x".into();
        let edits = json!([{ "file_path": "a", "old_string": "a", "new_string": "x" }, item]);
        let error = session.call("multiedit", json!({ "file_path": "b", "edits": edits })).err();
        assert_has(&error, &["edit 2", cause]);
        assert_eq!(session.sandbox.text("a") + &session.sandbox.text("b"), "a\nb\nb\nc\n");
    }
}

#[test]
fn lines_and_markers() {
    const FIVE: &str = "1\r\n2\r\n3\r\n4\r\n5";
    const MARKED: &str = "f {\n\t// BEGIN\n\tif {\n\t}\n\t// END\n}\n";
    let mut session = Session::new();
    for (before, edits, expected) in [
        (FIVE, json!([lines(2, 3, "x")]), "1\r\nx\r\n4\r\n5"),
        (FIVE, json!([lines(2, 3, "")]), "1\r\n4\r\n5"),
        (FIVE, json!([lines(5, 5, "x\ny\n")]), "1\r\n2\r\n3\r\n4\r\nx\r\ny"),
        (
            FIVE,
            json!([lines(1, 1, "1\na\nb"), lines(2, 2, ""), lines(4, 4, "x")]),
            "1\r\na\r\nb\r\n3\r\nx\r\n5",
        ),
        (FIVE, json!([lines(4, 4, "x\n4"), lines(3, 3, "y")]), "1\r\n2\r\ny\r\nx\r\n4\r\n5"),
        (
            FIVE,
            json!([{ "old_string": "1", "new_string": "0\n1" }, lines(2, 2, "x")]),
            "0\r\n1\r\nx\r\n3\r\n4\r\n5",
        ),
        (FIVE, json!([{ "after": "5", "new_string": "6" }]), "1\r\n2\r\n3\r\n4\r\n5\r\n6"),
        (FIVE, json!([{ "before": "1", "new_string": "0" }]), "0\r\n1\r\n2\r\n3\r\n4\r\n5"),
        ("a\rb\r", json!([lines(1, 2, "a\nx\nb")]), "a\rx\rb\r"),
        (
            MARKED,
            json!([{ "after": "BEGIN", "before": "END", "new_string": "    x" }]),
            "f {\n\t// BEGIN\n\tx\n\t// END\n}\n",
        ),
        (MARKED, json!([{ "after": "f {", "before": "}", "new_string": "" }]), "f {\n}\n"),
    ] {
        let (answer, after) = session.on_file("multiedit", "a", before, json!({ "edits": edits }));
        assert_eq!(shown(&after), shown(expected.as_bytes()), "{edits}: {}", answer.text);
    }
    for (first, cause) in [
        (lines(1, 2, "x"), "overlap"),
        (json!({ "old_string": "2", "new_string": "x" }), "earlier edit"),
    ] {
        let (answer, _) =
            session.on_file("multiedit", "a", FIVE, json!({ "edits": [first, lines(2, 3, "y")] }));
        assert_has(&answer.err(), &[cause]);
    }
}
