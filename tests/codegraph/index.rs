//! How the index follows the files.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{Bench, sites};
use crate::harness::{assert_has, repository, succeed};

impl Bench {
    /// Writes a file, and gives it this time.
    fn write_at(&self, path: &str, text: &str, time: SystemTime) {
        self.sandbox.write(path, text);
        std::fs::File::open(self.sandbox.path(path)).unwrap().set_modified(time).unwrap();
    }

    fn defined(&mut self) -> Vec<String> {
        sites(&self.ask("find", json!({"name": "*"}))).into_iter().map(str::to_owned).collect()
    }
}

#[test]
fn only_what_has_changed_is_parsed_again() {
    let mut bench = Bench::new();
    let old = |hours: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(hours * 3600);
    for name in ["a", "b", "c"] {
        bench.write_at(&format!("{name}.py"), &format!("def {name}(): pass"), old(1));
    }
    assert_has(&bench.ask("index", json!({})), &["Indexed 3 files (Python 3)", "parsed 3 files"]);
    bench.client = bench.sandbox.serve(&["--profile", "readonly"]);
    let index =
        json!({"operation": "call", "tool": "codegraph", "arguments": {"operation": "index"}});
    assert_has(&bench.client.call("toolbox", index).ok(), &["parsed 0 files"]);

    bench.client = bench.sandbox.serve(&["--profile", "analysis"]);
    bench.write_at("a.py", "def x(): pass", old(2));
    bench.write_at("b.py", "def b(): pass", old(2));
    std::fs::remove_file(bench.sandbox.path("c.py")).unwrap();
    assert_has(&bench.ask("index", json!({})), &["parsed 1 file and forgot 1"]);
    assert_eq!(bench.defined(), ["a.py:1 function x", "b.py:1 function b"]);
}

#[test]
fn a_second_change_within_one_tick_of_the_clock_is_seen() {
    let mut bench = Bench::new();
    // A time that has not come yet is as unsettled as this very moment, however slowly the test runs.
    let now = SystemTime::now() + Duration::from_secs(3600);
    for name in ["one", "two"] {
        bench.write_at("a.py", &format!("def {name}(): pass"), now);
        assert_eq!(bench.defined(), [format!("a.py:1 function {name}")]);
    }
}

#[test]
fn ignored_and_denied_files_stay_out_even_once_indexed() {
    let mut bench = Bench::new();
    bench
        .sandbox
        .write("a.py", "def a(): pass")
        .write("secret/b.py", "def b(): pass")
        .write("build/c.py", "def c(): pass");
    bench.sandbox.write(".gitignore", "build");
    assert_has(&bench.ask("symbols", json!({"path": "build/c.py"})), &["def c()"]);
    assert_eq!(bench.defined(), ["a.py:1 function a", "secret/b.py:1 function b"]);
    bench.sandbox.registry("[defaults]\nfs.deny = [\"secret/\"]");
    bench.client = bench.sandbox.serve(&["--profile", "analysis"]);
    assert_eq!(bench.defined(), ["a.py:1 function a"]);
}

#[test]
fn an_environment_is_left_out_and_named() {
    let mut bench = Bench::new();
    bench
        .sandbox
        .write("a.py", "def f(): pass")
        .write("env/lib/b.py", "from a import f\nf()")
        .write("env/pyvenv.cfg", "home = /usr/bin\n");
    let answer = bench.ask("callers", json!({"name": "f"}));
    assert_has(&answer, &["environment or cache: env/"]);
    assert!(!answer.contains("b.py"), "{answer}");
}

#[test]
fn files_are_read_as_people_save_them() {
    let mut bench = Bench::new();
    let source = "# café, déjà vu à la crème\ndef f():\n    return g('été')\n";
    let utf16 =
        [0xfeff].into_iter().chain(source.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [
        format!("\u{feff}{source}").into_bytes(),
        source.replace('\n', "\r\n").into_bytes(),
        source.replace('\n', "\r").into_bytes(),
        encoding_rs::WINDOWS_1252.encode(source).0.into_owned(),
        utf16,
    ] {
        bench.sandbox.write("a.py", bytes);
        assert_eq!(bench.ask("symbols", json!({"path": "a.py"})), "a.py\n  2-3 def f()");
        assert_has(&bench.ask("callers", json!({"name": "g"})), &["a.py:3 in f: return g('été')"]);
    }
    bench.sandbox.write(
        "OLD.CPP",
        "// A stray \0 does not make a source file binary, however old its name looks.\nint f() {}",
    );
    assert_has(&bench.ask("symbols", json!({"path": "OLD.CPP"})), &["2 int f()"]);
}

#[test]
fn a_file_that_does_not_parse_gives_what_can_be_found() {
    let mut bench = Bench::new();
    bench
        .sandbox
        .write("a.rs", "fn before() {}\nfn broken(x: {{ let = ;\nfn after() { before(); }\n");
    bench.sandbox.write(
        "b.py",
        "def before(): pass\n<<<<<<< ours\ndef broken(:\n=======\ndef after(): pass\n",
    );
    bench.sandbox.write(
        "deep.js",
        format!("function deep() {{ {}f(){} }}", "(".repeat(20_000), ")".repeat(20_000)),
    );
    bench
        .sandbox
        .write("video.ts", [0x47, 0, 0, 1].repeat(100))
        .write("bundle.js", "function m(){};".repeat(2000));
    let found = bench.defined().join("\n");
    assert_has(
        &found,
        &[
            "a.rs:1 function before",
            "a.rs:2 function broken",
            "a.rs:3 function ",
            "b.py:1 function before",
            "b.py:5 function ",
        ],
    );
    assert_has(
        &bench.ask("index", json!({})),
        &["Parsed only in part: a.rs, b.py", "video.ts (binary)", "bundle.js (minified)"],
    );
}

#[test]
fn seeded_damage_to_sources_never_fails_a_call() {
    let mut bench = Bench::new();
    let mut random = fastrand::Rng::with_seed(7);
    let originals = [
        "rust/src/main.rs",
        "rust/src/shapes.rs",
        "py/main.py",
        "go/geo/circle.go",
        "js/circle.js",
        "ts/main.tsx",
        "c/circle.h",
        "cpp/circle.h",
        "java/app/Circle.java",
        "cs/Main.cs",
    ];
    for (number, original) in originals.iter().cycle().take(300).enumerate() {
        let text =
            std::fs::read_to_string(repository().join("tests/codegraph/projects").join(original))
                .unwrap();
        let mut characters: Vec<char> = text.chars().collect();
        for _ in 0..4 {
            let at = random.usize(..characters.len() - 8);
            characters.splice(
                at..at + random.usize(..8),
                random.choice(Vec::from_iter("é(){}.:<\"\n!日".chars())),
            );
        }
        bench.sandbox.write(&format!("{number}/{original}"), String::from_iter(characters));
    }
    assert_has(&bench.ask("index", json!({})), &["Indexed 300 files"]);
    for (operation, name) in [
        ("call_tree", "main"),
        ("inherits", "Shape"),
        ("methods", "Circle"),
        ("references", "area"),
    ] {
        assert_has(&bench.ask(operation, json!({"name": name})), &["could mean"]);
    }
}

#[test]
fn a_damaged_index_is_rebuilt() {
    let mut bench = Bench::new();
    bench.sandbox.write("a.py", "def a(): pass");
    assert_eq!(bench.defined(), ["a.py:1 function a"]);
    let folder = bench.sandbox.path("../toolcell/state/databases/codegraph");
    let file = std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    for from in [0, 4096] {
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[from..].fill(0xaa);
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(bench.defined(), ["a.py:1 function a"]);
    }
}

#[test]
fn an_index_of_the_first_schema_is_rebuilt() {
    let mut bench = Bench::new();
    bench.write_at("a.py", "def a(): pass", SystemTime::UNIX_EPOCH + Duration::from_secs(3600));
    assert_eq!(bench.defined(), ["a.py:1 function a"]);
    let folder = bench.sandbox.path("../toolcell/state/databases/codegraph");
    let file = std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let earlier = "DROP TABLE links; DROP TABLE toolcell_cache; ALTER TABLE imports DROP COLUMN module; UPDATE files SET version = 2;
                   UPDATE definitions SET name = 'stale'; PRAGMA user_version = 1";
    succeed(bench.sandbox.program("sqlite3").arg(file).arg(earlier));
    assert_has(&bench.ask("index", json!({})), &["parsed 1 file"]);
    assert_has(&bench.ask("find", json!({"name": "a"})), &["a.py:1 function a"]);
}

#[test]
fn two_servers_can_make_the_first_index_at_once() {
    let bench = Bench::with_projects();
    let mut servers = [0, 1].map(|_| bench.sandbox.serve(&["--profile", "analysis"]));
    let question = json!({"operation": "find", "name": "Circle"});
    let calls = [0, 1, 0, 1]
        .map(|server| (server, servers[server].start_call("codegraph", question.clone())));
    for (server, call) in calls {
        assert_has(&servers[server].answer(call).ok(), &["could mean 9 definitions"]);
    }
}
