//! Patches that real programs print, applied by `patch` and by `git apply`.

use serde_json::json;

use super::Session;
use crate::harness::{Sandbox, assert_has, succeed};

/// `fill NAME` makes a file that is like no other, and large enough for `git diff -B`.
const PRELUDE: &str = r#"
    fill() { mkdir -p "$(dirname "$1")"; seq -f "line %g of ${2:-$1}" 1 80 >"$1"; }
    git() { command git -c user.name=test -c user.email=test@example.com "$@"; }
    commit() { git add -A; git commit -q --allow-empty --cleanup=verbatim -m "${1:-Change}"; }
"#;

#[track_caller]
fn shell(sandbox: &Sandbox, script: &str) -> String {
    succeed(sandbox.program("bash").args(["-ec", &format!("{PRELUDE}\n{script}")]))
}

/// Runs `before`, commits, and runs `change`, which prints a patch. From the same start, `patch` and
/// `git apply` must then give the same tree. Gives the patch.
#[track_caller]
fn check(session: &mut Session, before: &str, change: &str) -> String {
    let start = format!("find . -mindepth 1 -delete; git init -q; {before}; commit");
    let patch = shell(&session.sandbox, &format!("{start}; {change}"));
    session.sandbox.write("../home/patch", &patch);
    let reset = "git reset -q --hard $(git rev-list --max-parents=0 HEAD); git clean -qfd";
    let tree = "git add -A; git ls-files -s";
    let expected = shell(&session.sandbox, &format!("{reset}; git apply ~/patch; {tree}; {reset}"));
    let answer = session.call("patch", json!({ "patch": patch }));
    assert!(!answer.is_error, "{change}: {}\n{patch}", answer.text);
    assert_eq!(shell(&session.sandbox, tree), expected, "{change}\n{patch}");
    patch
}

#[test]
fn names_are_given_up_before_they_are_used_again() {
    let mut session = Session::new();
    for (before, change, sign) in [
        ("fill a", "mv a t; mkdir a; mv t a/b", "rename to a/b"),
        ("fill a/b", "mv a/b t; rmdir a; mv t a", "rename to a\n"),
        ("fill a; chmod +x a", "mv a t; mkdir a; cp t a/c; mv t a/b; echo x >>a/b", "copy to"),
        ("fill a; fill b", "mv a t; mv b a; mv t b", "rename from b"),
        ("fill a; fill b; fill c", "mv a t; mv b a; mv c b; mv t c; echo x >>b", "rename from c"),
        ("fill a; fill b", "mv b c; mv a b", "rename to c"),
        ("fill b; fill c", "mv b a; mv c b", "rename to a"),
        ("fill a", "mv a b; fill a other", "from a"),
        ("fill b", "mv b a; fill b other", "from b"),
        ("fill a", "fill a other; chmod +x a", "dissimilarity"),
        ("fill a", "cp a b; echo x >>a; chmod +x b", "copy to b"),
        ("fill a; fill t", "mv a b; ln -s t a", "120000"),
        ("fill t; ln -s t a", "rm a; fill a", "120000"),
        ("fill t; ln -s t a", "cp -P a b; cp -P a c; rm a", "copy to"),
        ("fill d/x; ln -s d a", "rm a; mkdir a; mv d/x a/x", "rename to a/x"),
        ("fill a/x", "mv a d; ln -s d a", "rename to d/x"),
        ("fill 'q \"\\\té'; fill 'a b'", "mv q* 'é b'; mv 'a b' 'a  b'", "\"a/q"),
        ("printf 'a\\rb\\r' >f", "printf 'a\\rc\\r' >f", "No newline"),
    ] {
        let print = "git add -A; git diff --cached -B -M -C";
        assert_has(&check(&mut session, before, &format!("{change}; {print}")), &[sign]);
    }
}

#[test]
fn a_message_may_say_anything() {
    let mut session = Session::new();
    let message = "Fix it\n\nBinary files are skipped.\nBinary files a/x and b/x differ\n\
                   GIT binary patch\n@@ marks a hunk\n***************\n*** Begin Patch\n```\n\
                   --- old\n+++ new\n- done";
    for print in
        ["format-patch --stdout -2", "format-patch --stdout -2 --attach", "log -p -2 --reverse"]
    {
        let change =
            format!("echo x >>a; commit '{message}'; fill b; commit '{message}'; git {print}");
        check(&mut session, "fill a", &change);
    }
    check(&mut session, "fill a", "echo x >>a; echo 'Binary files are skipped'; git diff");
    let mixed =
        "Binary files a/x and b/x differ\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-line 1 of a\n+x\n";
    assert_has(&session.call("patch", json!({ "patch": mixed })).err(), &["binary"]);
}

#[test]
fn only_the_epoch_itself_stands_for_a_missing_file() {
    let mut session = Session::new();
    for zone in ["UTC", "EST5", "IST-5:30"] {
        let change = format!(
            "cd ~; rm -rf a b; fill a/early; fill a/emptied; fill a/gone; : >a/filled; cp -r a b
             echo x >>b/early; : >b/emptied; rm b/gone; fill b/filled; fill b/new
             touch -d @1 a/early b/emptied; touch -d @0.5 a/filled; touch -d @3600 b/early
             TZ={zone} diff -urN a b || true"
        );
        let before = "fill early a/early; fill emptied a/emptied; fill gone a/gone; : >filled";
        check(&mut session, before, &change);
        assert!(session.sandbox.exists("emptied") && !session.sandbox.exists("gone"));
    }
    let spaces =
        "echo x >>'a b'; git diff | tail -n +3 | sed 's/\t$/   2024-01-01 10:00:00 +0000/'";
    check(&mut session, "fill 'a b'", spaces);
}

/// Git's rules for a language can name a heading that the default rule would not.
#[test]
fn a_diff_without_context_applies_where_git_made_it() {
    let mut session = Session::new();
    let before = "echo '*.rs diff=rust' >.gitattributes
                  printf 'pub fn a() {\\n    x();\\n}\\npub const B: u8 = {\\n    x();\\n};\\n' >f.rs";
    let patch = shell(
        &session.sandbox,
        &format!(
            "git init -q; {before}; commit; sed -i 5s/x/y/ f.rs; git diff -U0; git checkout -q ."
        ),
    );
    assert_has(&patch, &["@@ pub fn a() {"]);
    session.call("patch", json!({ "patch": patch })).ok();
    assert_has(&session.sandbox.text("f.rs"), &["x();\n}\n", "y();\n};\n"]);
}
