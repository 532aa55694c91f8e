//! Hunks whose text fits in several places.

use serde_json::json;

use super::Session;

const TWINS: &str = "def a():\n    x = 1\n    return x\n\ndef b():\n    x = 1\n    return x\n";
const BODY: &str = "-    x = 1\n+    x = 2\n     return x\n";

/// The numbers of the lines that a patch changes, or `None` if it is refused.
fn changed(session: &mut Session, before: &str, patch: &str) -> Option<Vec<usize>> {
    let (answer, after) = session.on_file("patch", "f", before, json!({ "patch": patch }));
    let after = String::from_utf8(after).unwrap();
    assert_eq!(answer.is_error, after == before, "{}", answer.text);
    let lines = (1..).zip(before.lines().zip(after.lines()));
    (!answer.is_error).then(|| lines.filter(|(_, (a, b))| a != b).map(|it| it.0).collect())
}

#[test]
fn a_heading_picks_the_function() {
    let mut session = Session::new();
    let methods = "class A:\n  def m():\n    x = 1\n    return x\n  def n():\n    x = 1\n    return x\n\
                   class B:\n  def m():\n    x = 1\n    return x\n";
    let c =
        "int a(void)\n{\n    x = 1\n    return x\n}\nint b(void)\n{\n    x = 1\n    return x\n}\n";
    let sections = "## One\nText\n    x = 1\n    return x\n## Two\nText\n    x = 1\n    return x\n";
    let made = "def a():\n    x = 1\n    return x\n\ndef b():\n    x = 2\n    return x\n";
    for (before, title, expected) in [
        (TWINS, "@@ -1,2 +1,2 @@ def b():", Some(6)),
        (TWINS, "@@ -2,2 +2,2 @@ def b():", Some(6)),
        (TWINS, "@@ -6,2 +6,2 @@ def a():", Some(2)),
        (TWINS, "@@ -2,2 +2,2 @@ b", Some(6)),
        (TWINS, "@@ -2,2 +2,2 @@ def b(self):", Some(6)),
        (TWINS, "@@ def b():", Some(6)),
        (TWINS, "@@ ... @@ def a", Some(2)),
        (TWINS, "@@ -6,2 +6,2 @@ def renamed():", Some(6)),
        (TWINS, "@@", None),
        (&TWINS.replace('\n', "\r\n"), "@@ -2,2 +2,2 @@ def b():", Some(6)),
        (&format!("{TWINS}def c():\n    pass\n"), "@@ -2,2 +2,2 @@ def c():", None),
        (made, "@@ -1,2 +1,2 @@ def b():", None),
        (made, "@@ -6,2 +6,2 @@", None),
        (methods, "@@ -3,2 +3,2 @@ def n():", Some(6)),
        (methods, "@@ -3,2 +3,2 @@ class B:", Some(10)),
        (methods, "@@ -10,2 +10,2 @@ def m():", Some(10)),
        (methods, "@@ -6,2 +6,2 @@ def m():", None),
        (c, "@@ -3,2 +3,2 @@ int b(void)", Some(8)),
        (c, "@@ -8,2 +8,2 @@ int a(void)", Some(3)),
        (sections, "@@ -7,2 +7,2 @@ ## One", Some(3)),
    ] {
        let found = changed(&mut session, before, &format!("{title}\n{BODY}"));
        assert_eq!(found, expected.map(|line| vec![line]), "{title}\n{before}");
    }
    assert_eq!(changed(&mut session, TWINS, "@@ -1,0 +2 @@ def b():\n+    y = 1\n"), None);
}

#[test]
fn other_evidence_decides_or_the_hunk_is_refused() {
    let mut session = Session::new();
    let git = "diff --git a/f b/f\nindex 1234567..89abcde 100644\n--- a/f\n+++ b/f\n";
    let open = "\\ No newline at end of file\n";
    for (before, patch, expected) in [
        // Each of these shows that it ends the file.
        ("a\nk\nb\na\nk\n", format!("{git}@@ -1,2 +1,2 @@\n a\n-k\n+v\n"), Some(vec![5])),
        ("k\nb\nk", format!("@@ -1 +1 @@\n-k\n{open}+v\n{open}"), Some(vec![3])),
        ("x\na\nk\nb\nb\nb\na\nk\n", "@@ -1,2 +1,2 @@\n a\n-k\n+v\n".to_owned(), None),
        // The second hunk fits both at its own number and at the offset of the first.
        ("x\nx\na\nk\nx\nk\n", "@@ -1 +1 @@\n-a\n+b\n@@ -4 +4 @@\n-k\n+v\n".to_owned(), None),
        // The numbers say that the hunks are out of order.
        (
            "x\nk\nx\nx\na\nx\nx\nk\n",
            "@@ -5 +5 @@\n-a\n+b\n@@ -1 +1 @@\n-k\n+v\n".to_owned(),
            Some(vec![2, 5]),
        ),
        (TWINS, format!("{git}@@ -2,2 +2,2 @@ def b():\n{BODY}"), None),
    ] {
        assert_eq!(changed(&mut session, before, &patch), expected, "{patch}");
    }
}
