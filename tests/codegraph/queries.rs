//! What each operation answers.

use serde_json::json;

use super::{Bench, sites};
use crate::harness::assert_has;

#[test]
fn callers_are_found_through_aliases_and_never_in_comments_or_strings() {
    let mut bench = Bench::with_projects();
    for (project, name, callers) in [
        (
            "rust",
            "square",
            &["rust/src/main.rs:6 in main", "rust/src/shapes.rs:20 in Circle.area"][..],
        ),
        ("py", "square", &["py/main.py:8 in main", "py/shapes/circle.py:18 in Circle.area"]),
        ("go", "Square", &["go/geo/circle.go:15 in Circle.Area", "go/main.go:11 in main"]),
        ("js", "square", &["js/circle.js:8 in Circle.area", "js/main.jsx:5 in main"]),
        ("ts", "square", &["ts/circle.ts:9 in Circle.area", "ts/main.tsx:5 in main"]),
        ("c", "square", &["c/circle.c:9 in area"]),
        ("cpp", "geo::square", &["cpp/circle.cpp:3 in Circle.area", "cpp/circle.cpp:9 in main"]),
        (
            "java",
            "square",
            &["java/Main.java:7 in Main.main", "java/app/Circle.java:14 in Circle.area"],
        ),
        ("cs", "Square", &["cs/Circle.cs:13 in Circle.Area", "cs/Main.cs:9 in Program.Main"]),
        // A variable's type tells a method from the others of its name.
        (
            "rust",
            "Circle::area",
            &["rust/src/main.rs:7 in main", "rust/src/main.rs:12 in total [through Shape.area]"],
        ),
        ("py", "Circle.area", &["py/main.py:8 in main"]),
        ("py", "Shape.area", &[]),
        ("go", "Circle.Area", &["go/main.go:11 in main"]),
        ("ts", "Circle.area", &["ts/main.tsx:5 in main"]),
        ("cpp", "Circle::area", &["cpp/circle.cpp:9 in main"]),
        ("java", "Circle.area", &["java/Main.java:7 in Main.main"]),
        ("cs", "Circle.Area", &["cs/Main.cs:9 in Program.Main"]),
        ("c", "printf", &["c/circle.c:9 in area"]),
    ] {
        let answer = bench.ask("callers", json!({"path": project, "name": name}));
        assert_eq!(sites(&answer), callers, "{answer}");
    }
}

#[test]
fn an_outline_has_ranges_and_signatures() {
    let mut bench = Bench::with_projects();
    assert_eq!(
        bench.ask("symbols", json!({"path": "rust/src/shapes.rs"})),
        "rust/src/shapes.rs
  1-3 pub trait Shape: Send
    2 fn area(&self) -> f64
  6-8 pub struct Circle
  10-16 impl Circle
    11-15 pub fn new(radius: f64) -> Self
  18-22 impl Shape for Circle
    19-21 fn area(&self) -> f64
  24-26 pub fn square(x: f64) -> f64"
    );
    assert_has(
        &bench.ask("symbols", json!({"path": "."})),
        &[
            "\n  6-10 static const char * area(const Circle *circle)\n",
            "\n  4 typedef struct circle {...} Circle\n",
            "\n    7-12 class GEO_API Circle : public Shape\n      9 Circle()\n",
            "\n      13 public double Area()\n",
            "\n  14-16 func (c *Circle) Area() float64\n",
            "\n    13-15 public double area()\n",
            "\n  13 Shape.prototype.name = function ()\n",
            "\n    13-14 def unit()\n    16-18 def area(self) -> float\n",
            "\n  7-11 class Circle<T> implements Shape\n",
        ],
    );
    assert!(!bench.ask("symbols", json!({"path": "py", "depth": 1})).contains("def area"));
}

#[test]
fn types_have_methods_bases_and_heirs() {
    let mut bench = Bench::with_projects();
    for (project, method) in [
        ("rust", "area"),
        ("py", "area"),
        ("go", "Area"),
        ("js", "area"),
        ("ts", "area"),
        ("cpp", "area"),
        ("java", "area"),
        ("cs", "Area"),
    ] {
        let methods = bench.ask("methods", json!({"path": project, "name": "Circle"}));
        assert_eq!(methods.matches(&format!(" method Circle.{method}")).count(), 1, "{methods}");
        let above = bench.ask("inherits", json!({"path": project, "name": "Circle"}));
        assert_has(above.lines().nth(1).unwrap(), &[&format!("Shape ({project}/")]);
        let below = bench.ask("inherits", json!({"path": project, "name": "Shape"}));
        assert_has(below.lines().last().unwrap(), &["  ", &format!("Circle ({project}/")]);
    }
    assert_eq!(
        bench.ask("inherits", json!({"name": "ABC"})),
        "ABC [not defined here] is inherited by:\n  Shape (py/shapes/circle.py:6)\n    Circle (py/shapes/circle.py:11)"
    );
}

#[test]
fn importers_are_found_by_file_and_by_name() {
    let mut bench = Bench::with_projects();
    for (question, importers) in [
        (json!({"path": "rust/src/shapes.rs"}), &["rust/src/main.rs:1", "rust/src/main.rs:2"][..]),
        (json!({"path": "py/shapes/circle.py"}), &["py/main.py:2"]),
        (json!({"path": "go/geo/circle.go"}), &["go/main.go:4"]),
        (json!({"path": "js/circle.js"}), &["js/main.jsx:1"]),
        (json!({"path": "ts/circle.ts"}), &["ts/main.tsx:1"]),
        (json!({"path": "c/circle.h"}), &["c/circle.c:1"]),
        (json!({"path": "java/app/Circle.java"}), &["java/Main.java:1"]),
        (json!({"name": "App.Geo"}), &["cs/Main.cs:1"]),
        (json!({"name": "circle.h"}), &["c/circle.c:1", "cpp/circle.cpp:1"]),
        (json!({"name": "json"}), &["py/main.py:1"]),
        (json!({"name": "son"}), &[]),
    ] {
        assert_eq!(sites(&bench.ask("importers", question.clone())), importers, "{question}");
    }
}

#[test]
fn a_file_stands_for_its_folder_only_as_its_own_language_has_it() {
    let mut bench = Bench::new();
    for (path, source) in [
        ("py/lib.py", "def f(): pass"),
        ("py/main.py", "import lib\nlib.f()"),
        ("js/lib.js", "export function g() {}"),
        ("js/index.js", "export function h() {}"),
        ("js/main.js", "import {g} from './lib'\nimport {h} from './index'"),
        ("src/lib.rs", "mod index;\nmod domain;"),
        ("src/index.rs", ""),
        ("src/domain.rs", "mod user;"),
        ("src/domain/user.rs", ""),
    ] {
        bench.sandbox.write(path, source);
    }
    assert_eq!(sites(&bench.ask("callers", json!({"name": "f"}))), ["py/main.py:2"]);
    for (path, importer) in [
        ("py/lib.py", "py/main.py:1"),
        ("js/lib.js", "js/main.js:1"),
        ("src/index.rs", "src/lib.rs:1"),
        ("src/domain/user.rs", "src/domain.rs:1"),
    ] {
        assert_eq!(sites(&bench.ask("importers", json!({"path": path}))), [importer], "{path}");
    }
}

#[test]
fn names_and_paths_are_taken_as_people_type_them() {
    let mut bench = Bench::new();
    let source = "struct A {\nint operator()() {}\nbool operator!() {}\nvoid run() {} };";
    bench.sandbox.write("my\u{a0}app/a.cpp", source);
    for (name, line) in [("A::operator()", 2), ("operator!", 3), ("A::run()", 4)] {
        let found = bench.ask("find", json!({"name": name, "path": "my app"}));
        assert_has(&found, &["look-alike", &format!("/a.cpp:{line} method A.")]);
    }
}

#[test]
fn a_name_with_several_meanings_says_so() {
    let mut bench = Bench::new();
    bench.sandbox.write(
        "a.py",
        "class A:\n  def run(self): pass\n  def go(self): self.run()\n  def stop(self): pass\n",
    );
    bench.sandbox.write(
        "b.py",
        "class B:\n  def run(self): pass\ndef main(x):\n  x.run()\n  x.stop()\n  return B.run\n",
    );
    let answer = bench.ask("callers", json!({"name": "run"}));
    assert_has(&answer, &["`run` could mean 2 definitions: A.run (a.py:2), B.run (b.py:2)"]);
    assert_eq!(
        sites(&answer),
        ["a.py:3 in A.go -> A.run (a.py:2)", "b.py:4 in main [ambiguous: one of 2]"]
    );
    let answer = bench.ask("callers", json!({"name": "run", "path": "b.py"}));
    assert_eq!(sites(&answer), ["b.py:4 in main [ambiguous: one of 2]"]);
    assert_has(&answer, &["Left out: 1 call"]);
    assert_has(
        &bench.ask("callees", json!({"name": "main"})),
        &["4: run [ambiguous: A.run (a.py:2), B.run (b.py:2)]", "5: A.stop (a.py:4) [by name]"],
    );
    assert_has(
        &bench.ask("find", json!({"name": "run"})),
        &["could mean 2", "a.py:2 method A.run: def run(self)"],
    );
    assert_has(
        &bench.ask("find", json!({"name": "Stop"})),
        &["No definition", "Similar: A.stop (a.py:4)"],
    );
    let references = bench.ask("references", json!({"name": "B.run"}));
    assert_eq!(sites(&references), ["b.py:2 definition", "b.py:4 in main", "b.py:6 in main"]);
}

#[test]
fn a_fields_type_tells_methods_apart() {
    let mut bench = Bench::new();
    for (file, source) in [
        (
            "a.rs",
            "impl A { fn run(&self) {} } impl B { fn run(&self) {} } struct C { b: B }\nimpl C { fn go(&self) { self.b.run() } }",
        ),
        (
            "a.go",
            "func (a A) run() {}; func (b B) run() {}; type C struct { b *B }\nfunc (c C) go1() { c.b.run() }",
        ),
        (
            "a.js",
            "class A { run() {} } class B { run() {} } class C { constructor() { this.b = new B() }\ngo() { this.b.run() } }",
        ),
        (
            "a.py",
            "class A:\n def run(s): 0\nclass B:\n def run(s): 0\nclass C:\n def go(self):\n  self.b = B()\n  self.b.run()",
        ),
    ] {
        bench.sandbox.write(file, source);
        let mut callers =
            |name| sites(&bench.ask("callers", json!({"name": name, "path": file}))).len();
        assert_eq!((callers("A.run"), callers("B.run")), (0, 1), "{file}");
    }
}

#[test]
fn what_cannot_be_meant_is_ruled_out() {
    let mut bench = Bench::new();
    bench.sandbox.write("lib.py", "def open(path): pass");
    bench.sandbox.write("plain.py", "open('x')").write("star.py", "from lib import *\nopen('x')");
    assert_eq!(sites(&bench.ask("callers", json!({"name": "open"}))), ["star.py:2"]);

    let java = "class A { void f() {}\nvoid f(int x) {}\nvoid g() { f(1 /* one */); } }";
    bench.sandbox.write("A.java", java);
    assert_has(&bench.ask("callees", json!({"name": "g"})), &["3: A.f (A.java:2)"]);
    let rust = "impl A { type Err = u8; fn take(&self, n: u8) {} fn len() {} }\nfn h() { x().take(); x().len(); Err(1); }";
    bench.sandbox.write("a.rs", rust);
    assert_has(
        &bench.ask("callees", json!({"name": "h"})),
        &["take [not defined here]", "len [not defined here]", "Err [not defined here]"],
    );
}

#[test]
fn roots_keep_projects_apart() {
    let mut bench = Bench::new();
    for project in ["one", "one/vendor", "two"] {
        bench.sandbox.write(&format!("{project}/lib.c"), "void init(void) {}");
        bench.sandbox.write(&format!("{project}/main.c"), "int main(void) { init(); }");
    }
    assert_has(&bench.ask("callers", json!({"name": "init"})), &["could mean 3", "ambiguous"]);
    let apart =
        bench.ask("callers", json!({"name": "init", "roots": ["one", "two", "one/vendor"]}));
    assert_eq!(
        sites(&apart),
        ["one/main.c:1 in main", "two/main.c:1 in main", "one/vendor/main.c:1 in main"]
    );
    assert_has(&apart, &["[two]\nCallers of init (two/lib.c:1):\ntwo/main.c"]);
}

#[test]
fn a_call_tree_stops_at_cycles_and_at_its_depth() {
    let mut bench = Bench::new();
    bench.sandbox.write(
        "a.c",
        "void a() { b(); puts(0); }\nvoid b() { a(); c(); }\nvoid c() { d(); }\nvoid d() {}",
    );
    assert_eq!(
        bench.ask("call_tree", json!({"name": "a", "depth": 2, "direction": "callees"})),
        "a (a.c:1) calls:\n  b (a.c:2)\n    a (a.c:1) [recursive]\n    c (a.c:3)"
    );
    assert_eq!(
        bench.ask("call_tree", json!({"name": "d"})),
        "d (a.c:4) calls:\n  nothing that is defined here\nd (a.c:4) is called by:\n  c (a.c:3)\n    b (a.c:2)\n      a (a.c:1)"
    );
    let classes = (0..30).map(|number| format!("class C{number}:\n def run(self): pass\n"));
    bench.sandbox.write("a.py", classes.collect::<String>());
    let many = bench.ask("call_tree", json!({"name": "run"}));
    assert_has(&many, &["could mean 30", "Only the first 20"]);
    assert_eq!(many.matches(" is called by:").count(), 20);
}

#[test]
fn pages_join_up_and_bad_questions_name_their_fault() {
    let mut bench = Bench::with_projects();
    let whole = bench.ask("find", json!({"name": "*"}));
    let (mut lines, mut offset) = (Vec::new(), Some(0));
    while let Some(start) = offset {
        let page = bench.ask(
            "find",
            json!({"name": "*", "offset": start, "max_results": 20, "max_output_chars": 1500}),
        );
        offset = page
            .rsplit_once("offset=")
            .map(|(_, rest)| rest.trim_end_matches(".]").parse::<usize>().unwrap());
        lines.extend(page.lines().filter(|line| !line.starts_with('[')).map(str::to_owned));
    }
    assert!(lines.len() > 60);
    assert_eq!(lines.join("\n"), whole);

    bench.sandbox.write("notes.txt", "");
    for (question, cause) in [
        (json!({"operation": "callers"}), "needs a `name`"),
        (json!({"operation": "symbols"}), "needs the `path`"),
        (json!({"operation": "symbols", "path": "notes.txt"}), "not a source file"),
        (json!({"operation": "index", "path": "nowhere"}), "does not exist"),
        (json!({"operation": "index", "roots": ["../home"]}), "Refused"),
        (json!({"operation": "call_tree", "name": "main", "depth": 11}), "10 at most"),
    ] {
        assert_has(&bench.client.call("codegraph", question).err(), &[cause]);
    }
}
