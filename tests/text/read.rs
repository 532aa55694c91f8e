use serde_json::{Value, json};

use super::{Session, encode, footer_value, replacing};
use crate::harness::assert_has;

/// The numbers of the lines in an answer.
fn numbers(answer: &str) -> Vec<i64> {
    answer.lines().filter_map(|line| line.split_once('\t')?.0.trim().parse().ok()).collect()
}

#[test]
fn lines_are_numbered_like_cat() {
    let mut session = Session::new();
    let mut read = |bytes: &[u8]| session.on_file("read", "a", bytes, json!({})).0.ok();
    // The hash is the start of what `sha256sum` prints.
    assert_eq!(read(b"a\n"), "     1\ta\n[lines 1-1 of 1; hash=87428fc52280]");
    assert_has(
        &read(b"a\r\n\r\nb"),
        &["     1\ta\n     2\t\n     3\tb\n[lines 1-3 of 3; CRLF; hash="],
    );
    assert_has(&read(b"a\rb\r"), &["     1\ta\n     2\tb\n[lines 1-2 of 2; CR; hash="]);
    assert_has(&read(b"a\rb\nc\r\n"), &["     1\ta\rb\n     2\tc\n", "mixed (1 CRLF, 1 LF)"]);
    assert_has(&read(&encode("utf-16be", "\u{FEFF}é\n")), &["     1\té\n", "UTF-16BE with BOM"]);
    assert_has(&read(b""), &["[empty file"]);
    assert_has(&read(b"\x7FELF\x02\x01\x01\0\0\0secret"), &["binary (ELF program), 16 bytes"]);
    for (start, name) in [
        (&b"PK\x03\x04"[..], "zip archive"),
        (b"\0asm\x0d\0\x01\0", "WebAssembly"),
        (b"II*\0", "TIFF image"),
        (b"SQLite format 3\0", "application/vnd.sqlite3"),
        (b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "OLE compound file (MSI or Office)"),
        (b"\x50\x2A\x4D\x18\xF8\xFF\xFF\xFF", "zstd or LZ4 data"),
    ] {
        assert_has(&read(&[start, &[0; 64]].concat()), &[&format!("binary ({name})")]);
    }
}

#[test]
fn ranges() {
    let mut session = Session::new();
    for text in ["a\nb\nc\nd\ne\n", "a\r\nb\r\nc\r\nd\r\ne"] {
        let mut read = |arguments: Value| session.on_file("read", "a", text, arguments).0;
        for (arguments, expected) in [
            (json!({ "tail": 1 }), 5..=5),
            (json!({ "tail": 99 }), 1..=5),
            (json!({ "offset": 3, "end_line": 4 }), 3..=4),
            (json!({ "start_line": 2, "limit": 2 }), 2..=3),
            (json!({ "offset": -2 }), 4..=5),
            (json!({ "offset": -3, "limit": 1 }), 3..=3),
            (json!({ "offset": -4, "end_line": 3 }), 2..=3),
            (json!({ "offset": i64::MIN, "limit": u32::MAX }), 1..=5),
            (json!({ "offset": 0, "end_line": 99 }), 1..=5),
        ] {
            let answer = read(arguments.clone()).ok();
            assert_eq!(answer.contains("next_offset"), *expected.end() < 5, "{answer}");
            assert_eq!(numbers(&answer), expected.collect::<Vec<_>>(), "{arguments}");
        }
        assert_has(&read(json!({ "offset": 6 })).err(), &["past the end", "last line is 5"]);
        assert_has(&read(json!({ "offset": 3, "end_line": 2 })).err(), &["end_line 2"]);
        assert_has(&read(json!({ "offset": 3, "tail": 2 })).err(), &["tail"]);
        assert_has(&read(json!({ "column": 9 })).err(), &["column 9"]);
    }
}

#[test]
fn following_the_footer_gives_every_character_once() {
    let mut session = Session::new();
    let lines: Vec<String> = (0..40).map(|n| "é😀x".repeat(n * n % 311)).collect();
    session.sandbox.write("a", lines.join("\r\n") + "\r\n");
    let (mut seen, mut offset, mut column) = (vec![String::new(); 40], 1, 1);
    loop {
        let arguments = json!({ "file_path": "a", "offset": offset, "column": column, "max_output_chars": 700 });
        let answer = session.call("read", arguments).ok();
        assert!(answer.chars().count() <= 700);
        for (number, text) in answer.lines().filter_map(|line| line.split_once('\t')) {
            seen[number.trim().parse::<usize>().unwrap() - 1] += text;
        }
        if !answer.contains("next_offset=") {
            break;
        }
        offset = footer_value(&answer, "next_offset").parse().unwrap();
        column = if answer.contains("column=") {
            footer_value(&answer, "column").parse().unwrap()
        } else {
            1
        };
    }
    assert_eq!(seen, lines);
}

#[test]
fn at_gives_a_whole_block() {
    const RUST: &str = "// parse is here\nfn main() { parse(); }\nfn parse_all() {}\n\n#[inline]\nfn parse<'a>(\n    \
        x: &'a str,\n) -> u8\nwhere\n    u8: Copy,\n{\n    let c = '}'; // }\n    \"\\\"}\";\n\n}\n\nstruct S;\n";
    const PYTHON: &str = "class A:\n    @cached\n    def f(\n        self,\n    ):\n        s = '''\nmargin\n'''\n# note\n        \
        return g(a // b)\n\n    # next\n    def h(self): pass\n\nx = 1\n";
    const C: &str = "int f(void);\nint f(void)\n{\n#if X\nout:\n  g();\n#endif\n}\nint g;\n";
    let mut session = Session::new();
    for (name, text, at, expected) in [
        ("a.rs", RUST, "parse", 6..=15),
        ("a.rs", RUST, "#[inline]", 5..=15),
        ("a.rs", RUST, "fn main", 2..=2),
        ("a.rs", RUST, "struct S", 17..=17),
        ("a.py", PYTHON, "def f", 3..=10),
        ("a.py", PYTHON, "class A", 1..=13),
        ("a.c", C, "f(void)", 2..=8),
        ("a.js", "function f() {\n  s.split(/[(]+\\(/, /{/);\n}\nlet x;\n", "function f", 1..=3),
        ("a.rb", "def f\n  x\nrescue\n  y\nend\ndef g\nend\n", "def f", 1..=5),
        ("a.md", "see Use\n## Use\n```\n# no\n```\n### Sub\nx\n\n## Next\n", "Use", 2..=7),
        ("a.toml", "[a]\nx = [\n  [1],\n]\n\n[b]\n", "[a]", 1..=4),
        ("a.yml", "a:\n- 1\n- b: 2\n  c: 3\nd: 4\n", "a:", 1..=4),
        ("a.json", "{\n  \"a\": {\n    \"b\": 1\n  },\n  \"c\": 2\n}\n", "\"a\"", 2..=4),
    ] {
        let answer = session.on_file("read", name, text, json!({ "at": at })).0.ok();
        assert_eq!(numbers(&answer), expected.collect::<Vec<_>>(), "{name} {at}");
    }
    let mut read =
        |arguments| session.on_file("read", "b.py", "def f():\n  1\ndef f():\n  2\n", arguments).0;
    assert_has(&read(json!({ "at": "def f" })).ok(), &["lines 1-2", "also at line 3"]);
    assert_has(&read(json!({ "at": "def f", "offset": 2 })).ok(), &["lines 3-4"]);
    assert_has(&read(json!({ "at": "def g()" })).err(), &["no line", "def f():"]);
}

#[test]
fn at_prefers_the_body_to_a_declaration_or_a_mention() {
    const OVERLOADS: &str = "@overload\ndef f(x: int) -> int: ...\n@typing.overload\ndef f(\n    x: str,\n\
        ) -> str:\n    pass\ndef f(x):\n    return x\n";
    let mut session = Session::new();
    for (name, text, at, expected, note) in [
        ("a.py", OVERLOADS, "def f", 8..=9, "declared at line 2, 4"),
        (
            "a.py",
            "class P:\n    def f(self):\n        'Doc.'\n        ...\nclass C:\n    def f(self):\n        g()\n",
            "def f",
            6..=7,
            "declared at line 2",
        ),
        ("a.pyi", "def f(x: int): ...\ndef f(x: str): ...\n", "def f", 1..=1, "also at line 2"),
        (
            "a.py",
            "\"\"\"Use:\ndef f():\n\"\"\"\nx = 'def f' #def f\ndef f():\n    g()\n",
            "def f",
            5..=6,
            "6; hash",
        ),
        ("a.py", "#def f():\nx = 1\n", "def f", 1..=1, "only in comments"),
        (
            "a.ts",
            "function f(a: string): { b: 1 };\nfunction f(\n  a: number,\n): () => void\nfunction f(a) {\n  g();\n}\n",
            "function f",
            5..=7,
            "declared at line 1, 2",
        ),
        (
            "a.ts",
            "interface I {\n  f(): void\n}\nclass C {\n  f(): void {\n    g()\n  }\n}\n",
            "f()",
            5..=7,
            "8; hash",
        ),
        (
            "a.js",
            "const t = `\nfunction f() {}\n`;\n/*\nfunction f() {}\n*/\nfunction f() {\n}\n",
            "function f",
            7..=8,
            "8; hash",
        ),
        (
            "a.c",
            "struct s *f(int a,\n  int b); /* c */\nstruct s *\nf(int a, int b)\n{\n}\n",
            "f(",
            4..=6,
            "declared at line 1",
        ),
        (
            "a.c",
            "struct s;\nstruct s *make(void) {\n}\nstruct s {\n  int a;\n};\n",
            "struct s",
            4..=6,
            "declared at line 1",
        ),
        (
            "a.cc",
            "class A {\n  const T& f() const;\n};\nconst T& A::f() const {\n}\n",
            "f()",
            4..=5,
            "declared at line 2",
        ),
        (
            "a.rs",
            "trait T {\n    fn f(&self);\n}\nimpl T for A {\n    fn f(&self) {}\n}\nimpl T for B {\n    fn f(&self) {}\n}\n",
            "fn f",
            5..=5,
            "also at line 8",
        ),
        (
            "a.rs",
            "const S: &str = \"\nfn f() {}\n\";\nfn f() {\n    g('\"');\n}\n",
            "fn f",
            4..=6,
            "6; hash",
        ),
        (
            "a.go",
            "type R interface {\n\tRead(p []byte) error\n}\nfunc (f F) Read(p []byte) error {\n}\n",
            "Read",
            4..=5,
            "5; hash",
        ),
        (
            "A.java",
            "interface I {\n  void run();\n}\nclass A {\n  void run() {\n  }\n}\n",
            "void run",
            5..=6,
            "7; hash",
        ),
        ("a.md", "```\n# Use\n```\n# Use\ntext\n", "Use", 4..=5, "5; hash"),
    ] {
        let answer = session.on_file("read", name, text, json!({ "at": at })).0.ok();
        assert_eq!(numbers(&answer), expected.collect::<Vec<_>>(), "{text}");
        assert_has(&answer, &[note]);
    }
}

#[test]
fn a_name_typed_plainly_finds_its_one_look_alike() {
    let mut session = Session::new();
    session.sandbox.write("cafe\u{301}/at 9\u{202F}AM.txt", "odd\n");
    let typed = "café/at 9 AM.txt";
    assert_has(
        &session.call("read", json!({ "file_path": typed })).ok(),
        &["odd", "look-alike", "\\u202f"],
    );
    let mut edit = replacing("odd", "even");
    edit["file_path"] = typed.into();
    assert_has(&session.call("edit", edit).ok(), &["look-alike"]);
    assert_eq!(session.sandbox.text("cafe\u{301}/at 9\u{202F}AM.txt"), "even\n");

    session.sandbox.write("a\u{A0}b", "1").write("a\u{202F}b", "2");
    assert_has(
        &session.call("read", json!({ "file_path": "a b" })).err(),
        &["several", "\\u00a0", "\\u202f"],
    );
    let exact = session.on_file("read", "a b", "exact", json!({})).0.ok();
    assert!(exact.starts_with("     1\texact"), "{exact}");
}

#[test]
fn multiread_shares_the_budget_and_survives_a_bad_file() {
    let mut session = Session::new();
    session.sandbox.write("long", "line\n".repeat(5000)).write("short", "a\nb\nc\n");
    let arguments = json!({ "paths": ["long", "nosuch", "short"], "max_output_chars": 4000 });
    let answer = session.call("multiread", arguments).ok();
    assert_has(
        &answer,
        &["==> long <==", "next_offset=", "==> nosuch <==\n[error:", "3\tc\n[lines 1-3 of 3"],
    );
    assert!((3000..=4000).contains(&answer.len()), "{}", answer.len());
    let parts = json!({ "ranges": [{ "path": "long", "offset": -1 }, { "file_path": "short", "offset": 2, "limit": 1 }] });
    assert_eq!(numbers(&session.call("multiread", parts).ok()), [5000, 2]);
    assert_has(&session.call("multiread", json!({ "file_paths": ["nosuch"] })).err(), &["nosuch"]);
    assert_has(&session.call("multiread", json!({})).err(), &["file_paths"]);
}

#[test]
fn file_info() {
    let mut session = Session::new();
    let text = encode("shift_jis", "// 設定ファイルを表示します\r\nf {\r\n  g\r\n}");
    let answer = session.on_file("file_info", "d/a.c", text, json!({})).0.ok();
    let facts = [
        "mode: 06",
        "size: 40 bytes",
        "encoding: Shift_JIS",
        "line ends: CRLF",
        "indentation: 2 spaces",
    ];
    assert_has(&answer, &facts);
    assert_has(&answer, &["lines: 4", "final newline: no"]);
    assert_has(
        &session.call("file_info", json!({ "path": "d" })).ok(),
        &["directory", "entries: 1"],
    );
}
