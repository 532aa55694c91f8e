//! The gateway tool.

use serde_json::json;

use crate::harness::plugins::{echo, word_after};
use crate::harness::{Sandbox, assert_has};

#[test]
fn it_lists_describes_and_calls_what_is_not_listed() {
    let sandbox = Sandbox::new();
    sandbox.write("a.rs", "");
    let mut client = sandbox.serve(&["--profile", "core-lite"]);
    assert!(!client.tool_names().contains(&"glob".to_owned()));
    let list = client.call("toolbox", json!({})).ok();
    assert!(
        list.lines().any(|line| line.starts_with("glob: ")) && !list.contains("bash"),
        "{list}"
    );
    let described = client.call("toolbox", json!({ "operation": "describe", "tool": "glob" })).ok();
    assert_has(&described, &["\"required\":[\"pattern\"]"]);
    let again = json!({ "operation": "describe", "tool": "glob", "schema_handle": word_after(&described, "schema_handle: ") });
    assert_has(&client.call("toolbox", again).ok(), &["unchanged"]);
    let compact = client
        .call("toolbox", json!({ "operation": "describe", "tool": "glob", "compact": true }))
        .ok();
    assert_has(&compact, &["glob(pattern*: string, "]);
    let call =
        json!({ "operation": "call", "tool": "glob", "arguments": "{\"pattern\": \"*.rs\"}" });
    assert_has(&client.call("toolbox", call).ok(), &["a.rs"]);
}

#[test]
fn it_is_no_way_round_a_profile_a_grant_or_a_dry_run() {
    let sandbox = Sandbox::new();
    let write = |path: &str| json!({ "operation": "call", "tool": "write", "arguments": { "path": path, "content": "x" } });
    assert_has(
        &sandbox.serve(&["--profile", "readonly"]).call("toolbox", write("a")).err(),
        &["no tool `write`"],
    );
    let mut client = sandbox.serve(&[]);
    assert_has(&client.call("toolbox", write(".env")).err(), &["Refused: `write`"]);
    let mut beside = write("a");
    beside["dry_run"] = true.into();
    assert_has(&client.call("toolbox", beside).ok(), &["nothing was written"]);
    assert!(!sandbox.exists("a"));
    assert_has(
        &client.call("toolbox", json!({ "tool": "write" })).err(),
        &["`operation` is required"],
    );
    assert_has(
        &client.call("toolbox", json!({ "operation": "call", "tool": "toolbox" })).err(),
        &["itself"],
    );
}

#[test]
fn describe_narrows_to_one_operation() {
    let sandbox = Sandbox::new();
    let properties = json!({ "operation": { "enum": ["push", "pull"] }, "force": { "type": "boolean" }, "rebase": { "type": "boolean" } });
    let tool = json!({ "name": "sync", "input_schema": { "properties": properties }, "operations": { "pull": ["rebase"] } });
    sandbox.plugin("sync", &echo("1.0.0", json!([tool])));
    let describe = |operation| {
        sandbox.call(
            "toolbox",
            json!({ "operation": "describe", "tool": "sync", "tool_operation": operation }),
        )
    };
    let text = describe("pull").ok();
    assert!(text.contains("rebase") && !text.contains("force") && !text.contains("push"), "{text}");
    assert_has(&describe("pul").err(), &["Did you mean `pull`?"]);
}

#[test]
fn a_cut_is_visible_and_paging_gives_every_character() {
    let sandbox = Sandbox::with_probe("");
    let mut client = sandbox.serve(&[]);
    let first = client.probe(&["say start", "flood 100000", "say end"]).ok();
    assert!(first.chars().count() <= 32_000);
    let (id, mut page, mut whole) = (word_after(&first, "output_id="), first, String::new());
    loop {
        whole += page.rsplit_once("\n[").unwrap().0;
        if page.ends_with("That is all.]") {
            break;
        }
        let next = json!({ "operation": "output", "output_id": id, "output_offset": word_after(&page, "output_offset=") });
        page = client.call("toolbox", next).ok();
    }
    assert!(whole == format!("start{}end", "é".repeat(100_000)));
    let mut length = |budget: u64| {
        let flood = json!({ "steps": ["flood 200000"], "max_output_chars": budget });
        client.call("probe", flood).ok().len() * 6 / 7
    };
    assert!((800..=1000).contains(&length(1000)));
    assert!((127_000..=128_000).contains(&length(9_999_999)));
    assert_has(
        &client.call("toolbox", json!({ "operation": "output", "output_id": "x" })).err(),
        &["30 minutes"],
    );
}
