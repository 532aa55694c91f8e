//! Files that are read in pieces, and trees that are shared between instances.

use std::io::Write;

use serde_json::json;

use super::{pages, ungrouped, utf16};
use crate::harness::{Sandbox, assert_has};

#[test]
fn a_200_mb_log_takes_under_100_mb() {
    let sandbox = Sandbox::new();
    sandbox.registry("[tools.grep]\nlimits = { timeout_sec = 300, yield_after_sec = 300 }\n");
    let megabyte = format!("{:<99}\n", "INFO request served").repeat(10_000);
    let mut log = std::fs::File::create(sandbox.path("app.log")).unwrap();
    (0..200).for_each(|_| log.write_all(megabyte.as_bytes()).unwrap());
    log.write_all(b"FATAL disk full\n").unwrap();
    // Another process compiles the plugin, so that the peak below is the search's own.
    sandbox.call("glob", json!({ "pattern": "*" })).ok();

    let mut client = sandbox.serve(&[]);
    for arguments in
        [json!({ "pattern": "FATAL" }), json!({ "pattern": "(?i)fatal", "path": "app.log" })]
    {
        assert_eq!(client.call("grep", arguments).ok(), "app.log\n2000001:FATAL disk full");
    }
    let first = client.call("grep", json!({ "pattern": "INFO", "context": 2 })).ok();
    assert_has(&first, &["\n100:INFO", "next_cursor"]);
    assert!(client.memory_mb("VmHWM") < 100, "{} MB", client.memory_mb("VmHWM"));
}

#[test]
fn context_that_cannot_be_on_the_page_is_not_kept() {
    let sandbox = Sandbox::new();
    sandbox.registry("[tools.grep]\nlimits = { memory_mb = 32 }\n");
    let stretch = format!("needle\n{}", format!("{:<499}\n", "hay").repeat(1000));
    sandbox.write("app.log", stretch.repeat(80));
    let found = sandbox.call("grep", json!({ "pattern": "needle", "after": 1000 })).ok();
    assert_has(&found, &["app.log\n1:needle\n2-hay", "next_cursor"]);
}

#[test]
fn a_50_mb_line_shows_a_window_and_its_column() {
    let sandbox = Sandbox::new();
    let half = "é".repeat(12_500_000);
    sandbox.write("min.js", format!("first\n{half}needle{half}\nneedle again\n"));
    let found = sandbox.call("grep", json!({ "pattern": "needle" })).ok();
    assert_has(&found, &["\n2:…éé", "éneedleé", "é… [", "column 12499904;", "\n3:needle again"]);
    assert!(found.len() < 1000);
}

#[test]
fn large_files_are_decoded_and_keep_their_context_between_pieces() {
    let sandbox = Sandbox::new();
    // 64 bytes a line, so that line 16385 starts the second megabyte.
    let numbered: String = (1..=20_000).map(|number| format!("{number:063}\n")).collect();
    sandbox.write("numbers.txt", &numbered);
    let wide = format!("\u{feff}{numbered}한글 done\r\n");
    sandbox.write("wide.txt", utf16(&wide, u16::to_be_bytes));
    let japanese =
        b"\x90\xdd\x92\xe8\x83\x74\x83\x40\x83\x43\x83\x8b\x82\xf0\x95\x5c\x8e\xa6 done\n";
    sandbox.write("late.txt", [numbered.as_bytes(), japanese].concat());

    let mut client = sandbox.serve(&[]);
    let found = client.call("grep", json!({ "pattern": "(한글|表示) done$" })).ok();
    assert_eq!(found, "late.txt\n20001:設定ファイルを表示 done\n\nwide.txt\n20001:한글 done");
    for line in 16_383..=16_386 {
        let arguments =
            json!({ "pattern": format!("0{line}$"), "path": "numbers.txt", "context": 2 });
        let shown = (line - 2..=line + 2)
            .map(|at| format!("\n{at}{}{at:063}", if at == line { ':' } else { '-' }));
        let expected = format!("numbers.txt{}", shown.collect::<String>());
        assert_eq!(client.call("grep", arguments).ok(), expected);
    }
    let across = json!({ "pattern": r"16384\n0+16385", "multiline": true, "output_mode": "count" });
    assert_eq!(client.call("grep", across).ok(), "late.txt:2\nnumbers.txt:2\nwide.txt:2");
}

#[test]
fn a_tree_that_instances_share_keeps_its_order() {
    let sandbox = Sandbox::new();
    let paths: Vec<_> = (0..3000).map(|index| format!("{:02}/{index:04}", index / 100)).collect();
    for path in &paths {
        sandbox.write(path, "hay\n".repeat(500) + "needle\n");
    }
    let arguments = json!({ "pattern": "needle", "max_results": 700 });
    let found = ungrouped(&pages(&mut sandbox.serve(&[]), "grep", arguments));
    assert!(found.into_iter().eq(paths.iter().map(|path| format!("{path}:501:needle"))));
}
