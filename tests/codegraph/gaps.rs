//! Code that a grammar cannot take as it stands, and what an answer says of what it may have missed.

use serde_json::json;

use super::Bench;
use crate::harness::assert_has;

#[test]
fn braces_under_conditionals_lose_no_function() {
    let later = "void second(int x) {\n  first(x);\n}\n";
    for body in [
        "if (x) {\none();\n} else {\n#ifdef WIDE\nif (x > 2) {\ntwo();\n} else {\n#endif\nthree();\n}\n#ifdef WIDE\n}\n#endif\n",
        "#if A /* { */\nif (one()) {\n#elif B\nif (two()) {\n#else\nif (three()) {\n#endif\n}\n",
        "#ifdef A\nif (one('{')) {\n#endif\n#if !defined(A)\nif (two()) {\n#endif\nthree();\n}\n",
        "#if 0\nwhile (it's dead) {\n#endif\none();\n#ifdef A\nif (x) two(); else\n#endif\nthree();\n",
        "if (one()\n#ifdef A\n#  ifdef B\n&& two()\n#  else\n&& three()\n#  endif\n#endif\n) {}\n",
    ] {
        for (file, line_end) in [("a.c", "\n"), ("a.cpp", "\r\n")] {
            let source = format!("void first(int x) {{\n{body}}}\n{later}").replace('\n', line_end);
            let mut bench = Bench::with(&[(file, &source)]);
            let end = body.lines().count() + 2;
            assert_eq!(
                bench.ask("symbols", json!({"path": file})),
                format!(
                    "{file}\n  1-{end} void first(int x)\n  {}-{} void second(int x)",
                    end + 1,
                    end + 3
                ),
                "{source}"
            );
            assert_has(
                &bench.ask("callees", json!({"name": "first"})),
                &[": one [", ": two [", ": three ["],
            );
        }
    }
}

#[test]
fn each_branch_may_open_its_own_function() {
    let mut bench = Bench::with(&[
        (
            "a.c",
            "#ifdef _WIN32\nint wmain(void) {\n#else\nint main(void) {\n#endif\n  run();\n}\nvoid run(void) {}\n",
        ),
        (
            "a.cs",
            "class A {\nvoid F() {\n#if DEBUG\nif (a) {\n#else\nif (G()) {\n#endif\n}\n}\nbool G() {}\n}",
        ),
    ]);
    assert_eq!(
        bench.ask("symbols", json!({"path": "a.c"})),
        "a.c\n  2-7 int wmain(void)\n  4-7 int main(void)\n  8 void run(void)"
    );
    assert_has(&bench.ask("callees", json!({"name": "main"})), &["6: run (a.c:8)"]);
    bench.assert_callers("G", "a.cs", &["a.cs:6 in A.F"]);
}

#[test]
fn calls_in_the_body_of_a_macro_are_found() {
    let source = "void job(int);\n#define RUN(x, other) \\\n  do { job(x); other(\"job()\"); } while (0)\nvoid other(void) {}\n";
    let mut bench = Bench::with(&[("a.c", source)]);
    bench.assert_callers("job", "a.c", &["a.c:3 in RUN"]);
    bench.assert_callers("other", "a.c", &[]);
}

#[test]
fn go_types_satisfy_interfaces_without_naming_them() {
    let source = "package a\ntype Shape interface { Area(); Name() }\ntype Disc struct{}\nfunc (d Disc) Area() {}\n\
                  func (d Disc) Name() {}\ntype Farm struct{}\nfunc (f Farm) Area() {}\nfunc total(s Shape) { s.Area() }\n";
    let mut bench = Bench::with(&[("a.go", source)]);
    let heirs = bench.ask("inherits", json!({"name": "Shape"}));
    assert!(heirs.ends_with("by:\n  Disc (a.go:3) [by the names of its methods]"), "{heirs}");
    bench.assert_callers("Disc.Area", "a.go", &["a.go:8 in total [through Shape.Area]"]);
    bench.assert_callers("Farm.Area", "a.go", &[]);
}

#[test]
fn an_answer_says_what_it_may_have_missed() {
    let mut bench = Bench::with(&[
        ("m.js", "export function job() {}\nlater(job);"),
        ("broken.js", "function ( { = job"),
        ("View.vue", "<script>import { job } from './m'; job()</script>"),
        ("Other.vue", "<script>jobs()</script>"),
    ]);
    assert_has(
        &bench.ask("callers", json!({"name": "job"})),
        &[
            "only in part, so there may be more in: broken.js.",
            "may hold `job`: View.vue.",
            "`references` lists",
        ],
    );
    assert_has(
        &bench.ask("importers", json!({"path": "m.js"})),
        &["broken.js", "may hold `m`: View.vue."],
    );
    assert_has(
        &bench.ask("find", json!({"name": "absent"})),
        &["broken.js", "2 files could not be indexed"],
    );
    assert_has(&bench.ask("index", json!({})), &["not read: Other.vue, View.vue."]);
}
