//! `glob` and `listdir`.

use serde_json::json;

use super::pages;
use crate::harness::{Sandbox, assert_has};

fn tree() -> Sandbox {
    let sandbox = Sandbox::new();
    for path in ["a.c", ".config/x.h", "out/z.c", "src/b.h", "src/lib/c.rs", "src/main.rs", ".env"]
    {
        sandbox.write(path, "");
    }
    sandbox.write(".gitignore", "out/\n").write(".git/HEAD", "");
    sandbox
}

#[test]
fn glob_has_the_full_syntax() {
    let sandbox = tree();
    let absolute = format!("{}/*.rs", sandbox.path("src").display());
    let mut client = sandbox.serve(&[]);
    for (pattern, expected) in [
        ("*.{c,h}", ".config/x.h a.c src/b.h"),
        ("./*.c", "a.c"),
        ("src/*", "src/b.h src/main.rs"),
        ("src/**", "src/b.h src/lib/c.rs src/main.rs"),
        ("*/*.h", ".config/x.h src/b.h"),
        ("**/lib/[a-c].r?", "src/lib/c.rs"),
        ("{src,.config}/**/[!b].h", ".config/x.h"),
        ("src/main.rs", "src/main.rs"),
        ("out/*.c", "out/z.c"),
        ("lib/", "src/lib/"),
        ("src/*/", "src/lib/"),
        ("./*/", ".config/ src/"),
        ("**/", ".config/ src/ src/lib/"),
        (&absolute, "src/main.rs"),
        ("nosuch/**/*.rs", "No files match: there is no folder nosuch."),
    ] {
        let found = client.call("glob", json!({ "pattern": pattern })).ok();
        assert_eq!(found.replace('\n', " "), expected, "{pattern}");
    }
    assert_eq!(
        client.call("glob", json!({ "pattern": "lib/*", "path": "src" })).ok(),
        "src/lib/c.rs"
    );
    assert_has(&client.call("glob", json!({ "pattern": "z.c" })).ok(), &["No files", "1 ignored"]);
    assert_eq!(
        client.call("glob", json!({ "pattern": "z.c", "include_ignored": true })).ok(),
        "out/z.c"
    );
    assert_has(&client.call("glob", json!({ "pattern": "[a" })).err(), &["`pattern`"]);
    client.call("glob", json!({ "pattern": "../*" })).err();
}

#[test]
fn listdir_filters_counts_and_says_what_it_left_out() {
    let sandbox = tree();
    sandbox.symlink("main.rs", "src/link");
    let mut client = sandbox.serve(&[]);
    let top = client.call("listdir", json!({})).ok();
    assert_eq!(top, ".config/\n.gitignore\na.c\nsrc/\n[Skipped: 1 ignored, 1 denied]");
    for (mut arguments, expected) in [
        (json!({}), "src/b.h,src/lib/,src/lib/c.rs,src/link -> main.rs,src/main.rs"),
        (json!({ "directories_only": true }), "src/lib/"),
        (json!({ "files_only": true, "name_pattern": "l*" }), "src/link -> main.rs"),
        (json!({ "name_pattern": "*.h", "include": ["lib/*"] }), "src/b.h,src/lib/c.rs"),
        (json!({ "name_pattern": "l*/" }), "src/lib/"),
        (json!({ "include": ["!*.rs", "!*/"] }), "src/b.h,src/link -> main.rs"),
        (json!({ "include": ["!main.*", "*.rs"] }), "src/lib/c.rs"),
        (json!({ "counts_only": true }), "files: 4, directories: 1"),
        (json!({ "name_pattern": "nosuch" }), "No entries."),
    ] {
        arguments["path"] = "src".into();
        arguments["max_depth"] = 2.into();
        assert_eq!(client.call("listdir", arguments).ok().replace('\n', ","), expected);
    }
    assert_has(&client.call("listdir", json!({ "path": "a.c" })).err(), &["not a directory"]);
}

#[test]
fn listdir_pages_through_a_tree() {
    let sandbox = tree();
    sandbox.write("src/lib.rs", "").write("src/lib-2/d.rs", "");
    let mut client = sandbox.serve(&[]);
    let whole = client.call("listdir", json!({ "path": "src", "max_depth": 9 })).ok();
    let single =
        pages(&mut client, "listdir", json!({ "path": "src", "max_depth": 9, "max_entries": 1 }));
    assert_eq!((single.len(), single.join("\n")), (7, whole));
}

#[test]
fn composed_and_decomposed_spellings_are_one_name() {
    let spellings = [("café", "보고"), ("cafe\u{301}", "\u{1107}\u{1169}\u{1100}\u{1169}")];
    for (folder, name) in spellings {
        let (sandbox, path) = (Sandbox::new(), format!("{folder}/{name}.md"));
        sandbox.write(&path, "hit\n").write("cafe/xy.txt", "hit\n");
        let mut client = sandbox.serve(&[]);
        for (cafe, report) in spellings {
            for glob in [format!("{report}*"), format!("**/{cafe}/*"), "[가-힣]?.md".to_owned()] {
                assert_eq!(client.call("glob", json!({ "pattern": glob })).ok(), path);
                let search = json!({ "pattern": "hit", "glob": glob, "output_mode": "count" });
                assert_eq!(client.call("grep", search).ok(), format!("{path}:1"));
                let listing = json!({ "name_pattern": glob, "max_depth": 2 });
                assert_eq!(client.call("listdir", listing).ok(), path);
            }
            let folders = client.call("glob", json!({ "pattern": format!("{cafe}/") })).ok();
            assert_eq!(folders, format!("{folder}/"));
            let below = json!({ "pattern": "hit", "path": folder, "glob": format!("{cafe}/*.md") });
            assert_eq!(client.call("grep", below).ok(), format!("{path}\n1:hit"));
            let others = json!({ "pattern": "hit", "glob": format!("!{cafe}/") });
            assert_eq!(client.call("grep", others).ok(), "cafe/xy.txt\n1:hit");
        }
    }
}

#[test]
fn an_alternative_in_braces_may_be_empty() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ts", "").write("b.tsx", "");
    assert_eq!(sandbox.call("glob", json!({ "pattern": "*.ts{,x}" })).ok(), "a.ts\nb.tsx");
}
