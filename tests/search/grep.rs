//! What `grep` shows, skips and refuses.

use serde_json::{Value, json};

use super::utf16;
use crate::harness::{Sandbox, assert_has, succeed};

#[track_caller]
fn grep(sandbox: &Sandbox, arguments: Value) -> String {
    sandbox.call("grep", arguments).ok()
}

#[track_caller]
fn files(sandbox: &Sandbox, mut arguments: Value) -> String {
    arguments["output_mode"] = "files_with_matches".into();
    grep(sandbox, arguments).replace('\n', " ")
}

#[test]
fn content_is_grouped_by_file_with_context() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "hit\r\nb\r\nhit\r\nd\r\ne\r\nf\r\nhit").write("b.txt", "a\nhit\n");
    assert_eq!(
        grep(&sandbox, json!({ "pattern": "^hit$", "context": 1 })),
        "a.txt\n1:hit\n2-b\n3:hit\n4-d\n--\n6-f\n7:hit\n\nb.txt\n1-a\n2:hit"
    );
    assert_eq!(
        grep(&sandbox, json!({ "pattern": "hit", "output_mode": "count" })),
        "a.txt:3\nb.txt:1"
    );
    let exact = grep(&sandbox, json!({ "pattern": "hit", "max_results": 4 }));
    assert_eq!(exact, "a.txt\n1:hit\n3:hit\n7:hit\n\nb.txt\n2:hit");
}

#[test]
fn context_gives_way_to_its_match() {
    let sandbox = Sandbox::new();
    let hay = "some line of hay\n".repeat(500);
    sandbox.write("a.txt", format!("{hay}needle\n{hay}"));
    let found =
        grep(&sandbox, json!({ "pattern": "needle", "context": 400, "max_output_chars": 1000 }));
    assert_has(&found, &["500-some", "501:needle", "502-some"]);
    assert!(found.ends_with("raise max_output_chars.]"), "{found}");
}

#[test]
fn patterns_are_never_options_and_globs_have_braces() {
    let sandbox = Sandbox::new();
    for path in ["a.c", "src/b.h", "src/c.rs", "src/deep/d.rs"] {
        sandbox.write(path, "run --fast\n");
    }
    let with = |path: &str, glob: &str| {
        files(&sandbox, json!({ "pattern": "--fast", "path": path, "glob": glob }))
    };
    assert_eq!(with(".", "*.{c,h}"), "a.c src/b.h");
    assert_eq!(with(".", "*.c, *.rs, !**/deep/**"), "a.c src/c.rs");
    assert_has(&with(".", "nosuch/**/*.rs"), &["No matches in 0 files.", "`glob` must"]);
    assert_eq!(with("src", "src/*.rs"), "src/c.rs");
    assert_eq!(with("src", "deep/*.rs"), "src/deep/d.rs");
    assert_eq!(with("src", ""), "src/b.h src/c.rs src/deep/d.rs");
    assert_eq!(with("a.c", "*.rs"), "a.c");
}

#[test]
fn every_encoding_is_searched() {
    let sandbox = Sandbox::new();
    let text = "le café est déjà prêt\r\n";
    sandbox
        .write("be", utf16(text, u16::to_be_bytes))
        .write("bom", format!("\u{feff}{text}"))
        .write("latin", b"le caf\xe9 est d\xe9j\xe0 pr\xeat\n")
        .write("le", utf16(&format!("\u{feff}{text}"), u16::to_le_bytes))
        .write("stray", [text.as_bytes(), b"\xff\n"].concat());
    let wide = format!("\u{feff}{text}")
        .chars()
        .flat_map(|it| u32::from(it).to_le_bytes())
        .collect::<Vec<_>>();
    sandbox.write("utf32", wide);
    for pattern in ["^le café.*prêt$", "(?i)DÉJÀ", "est"] {
        let shown = ["be", "bom", "latin", "le", "stray", "utf32"]
            .map(|it| format!("{it}\n1:{}", text.trim()));
        assert_eq!(grep(&sandbox, json!({ "pattern": pattern })), shown.join("\n\n"));
    }
}

#[test]
fn no_matches_says_what_was_skipped_and_naming_a_path_searches_it() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "build/\n").write("sub/.ignore", "*.log\n");
    for path in ["build/out.txt", "sub/a.log", ".env", ".git/HEAD"] {
        sandbox.write(path, "needle\n");
    }
    sandbox.write("a.bin", b"\0\0\x01needle\n").write("b.bin", b"\0\0\x01").symlink(".env", "link");
    succeed(sandbox.program("mkfifo").arg("pipe"));

    let none = grep(&sandbox, json!({ "pattern": "needle" }));
    assert_has(&none, &["No matches in 2 files", "2 ignored", "denied", "special", "2 binary"]);
    let all = files(&sandbox, json!({ "pattern": "needle", "include_ignored": true }));
    assert_eq!(all, "build/out.txt sub/a.log");
    for (path, found) in
        [("build", "build/out.txt"), ("sub/a.log", "sub/a.log"), ("a.bin", "a.bin")]
    {
        assert_eq!(files(&sandbox, json!({ "pattern": "needle", "path": path })), found);
    }
    for path in [".env", "link", "pipe", "../home"] {
        let refusal = sandbox.call("grep", json!({ "pattern": "needle", "path": path })).err();
        assert!(!refusal.contains("1:needle"), "{refusal}");
    }
}

#[test]
fn bad_arguments_name_their_cause() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve(&[]);
    for (arguments, cause) in [
        (json!({ "pattern": "call(" }), "unclosed group"),
        (json!({ "pattern": "a(?=b)" }), "look-around"),
        (json!({ "pattern": r"a\nb" }), "`multiline`"),
        (json!({ "pattern": "(a{2000}){2000}" }), "32 MB"),
        (json!({ "pattern": "a", "glob": "*.{c" }), "`glob`"),
        (json!({ "pattern": "a", "path": "nosuch" }), "nosuch"),
        (json!({ "pattern": "a", "path": "src/*.rs" }), "go in `glob`"),
        (json!({ "pattern": "a", "cursor": "page-2" }), "`cursor`"),
        (json!({ "pattern": "a", "context": 5000 }), "at most 1000"),
    ] {
        assert_has(&client.call("grep", arguments).err(), &[cause]);
    }
}

#[test]
fn a_stray_nul_does_not_hide_a_text_file() {
    let sandbox = Sandbox::new();
    let source =
        |lines| format!("const END = '\0';\n{}needle\n", "// some more text\n".repeat(lines));
    sandbox.write("large.js", source(70_000)).write("small.js", source(9));
    assert_eq!(files(&sandbox, json!({ "pattern": "needle" })), "large.js small.js");
}

#[test]
fn a_composed_letter_also_finds_its_decomposed_spelling() {
    let sandbox = Sandbox::new();
    sandbox.write("apart", "un cafe\u{301} noir\n").write("whole", "un café noir\n");
    sandbox.write("plain", "un cafe noir\n");
    for arguments in [
        json!({ "pattern": "café noir" }),
        json!({ "pattern": "CAFÉ+ ", "ignore_case": true }),
        json!({ "pattern": "é", "fixed_strings": true }),
    ] {
        assert_eq!(files(&sandbox, arguments), "apart whole");
    }
    assert_eq!(files(&sandbox, json!({ "pattern": r"caf\x{e9}" })), "whole");
}
