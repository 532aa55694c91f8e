//! The custom-tool directory and the registry, changed under a running server.

use std::fs;

use serde_json::{Value, json};

use crate::harness::plugins::{PROBE, constant, echo, echo_for_abi, word_after};
use crate::harness::{Client, Sandbox, assert_has, eventually};

fn is_list_change(message: &Value) -> bool {
    message["method"] == "notifications/tools/list_changed"
}

fn until_toolbox_says(client: &mut Client, text: &str) {
    eventually(text, || client.call("toolbox", json!({})).ok().contains(text));
}

#[test]
fn clients_of_both_eras_are_told_of_each_change() {
    let sandbox = Sandbox::new();
    let mut stateless = Client::stateless(sandbox.command(&[]), json!({}));
    stateless
        .start("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
    stateless.receive(|message| message["method"] == "notifications/subscriptions/acknowledged");
    let mut clients = [sandbox.serve(&[]), stateless];
    assert!(clients.iter_mut().all(|client| !client.tool_names().contains(&"answer".to_owned())));
    for number in [1, 2] {
        sandbox.plugin("answer", &constant("answer", number));
        for client in &mut clients {
            client.receive(is_list_change);
            assert!(client.tool_names().contains(&"answer".to_owned()));
            assert_eq!(client.call("answer", json!({})).ok(), number.to_string());
        }
    }
    fs::remove_file(sandbox.path("../toolcell/tools/answer.wasm")).unwrap();
    for client in &mut clients {
        client.receive(is_list_change);
        assert_has(&client.call("answer", json!({})).err(), &["no tool `answer`"]);
    }
}

#[test]
fn a_bad_file_leaves_the_last_good_one_serving() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.plugin("answer", &constant("answer", 1)).serve(&[]);
    assert_eq!(client.call("answer", json!({})).ok(), "1");
    let next = constant("answer", 2);
    let foreign =
        wat::parse_str(r#"(component (import "acme:db/query" (instance (export "run" (func)))))"#)
            .unwrap();
    let faults = [
        (next[..next.len() / 2].to_vec(), "not all written yet"),
        (b"<html>not found</html>".to_vec(), "not a WebAssembly binary"),
        (wat::parse_str("(module)").unwrap(), "core WebAssembly module"),
        (foreign, "acme:db/query"),
        (echo_for_abi("2.0.0", "{}"), "Upgrade toolcell"),
        (echo_for_abi("1.0.0", "{"), "manifest is not valid"),
    ];
    for (bytes, cause) in faults {
        sandbox.write("../toolcell/tools/answer.wasm", bytes);
        until_toolbox_says(&mut client, cause);
        assert_has(&client.call("toolbox", json!({})).ok(), &["last good revision still serves"]);
        assert_has(&sandbox.run(&["plugin", "list"]).ok(), &["answer", cause]);
        assert_eq!(client.call("answer", json!({})).ok(), "1");
    }
    sandbox.write("../toolcell/tools/answer.wasm", next);
    eventually("the mended file serves", || client.call("answer", json!({})).ok() == "2");
}

#[test]
fn a_running_call_finishes_on_its_revision() {
    let sandbox = Sandbox::with_probe("");
    let mut client = sandbox.serve(&[]);
    let job = client.probe_job(&["emit ready", "await go", "say old revision"]);
    sandbox.plugin("probe", &constant("probe", 7));
    eventually("the new revision serves", || client.call("probe", json!({})).text == "7");
    sandbox.write("go", "");
    assert_eq!(client.collect(&job).ok(), "old revision");
}

#[test]
fn a_folder_holds_one_component_and_can_be_turned_off() {
    let sandbox = Sandbox::new();
    sandbox.write("../toolcell/tools/answer/any.wasm", constant("answer", 1));
    let mut client = sandbox.serve(&[]);
    assert_eq!(client.call("answer", json!({})).ok(), "1");
    sandbox.write(
        "../toolcell/tools/answer/metadata.json",
        "\u{feff}{\"author\": \"x\",\r\n\"enabled\": false}",
    );
    until_toolbox_says(&mut client, "turned off");
    client.call("answer", json!({})).err();
    sandbox
        .write("../toolcell/tools/answer/second.wasm", "")
        .write("../toolcell/tools/answer/metadata.json", "{}");
    until_toolbox_says(&mut client, "one .wasm file, not 2");
}

#[test]
fn no_plugin_costs_another_its_tool() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "genuine");
    let mut client = sandbox.plugin("zeta", &constant("shared", 1)).serve(&[]);
    assert_eq!(client.call("shared", json!({})).ok(), "1");
    let tools = json!([
        { "name": "read" }, { "name": "toolbox" }, { "name": "shared" }, { "name": "Bad-Name" }, { "name": "fine" },
        { "name": "bad_schema", "input_schema": { "properties": { "x": { "$ref": "#/none" } } } },
        { "name": "greedy", "grant": { "fs.deny": ["!.env"] } },
        { "name": "trusted", "grant": { "approval": "auto" } },
    ]);
    sandbox.plugin("alpha", &echo("1.0.0", tools)).plugin("grep", &constant("other", 1));
    assert_eq!(client.call("fine", json!({})).ok(), "{}");
    let reasons = [
        "`read` is not served: the built-in plugin `read`",
        "`toolbox` is not served",
        "`shared` is not served: the custom plugin `zeta`",
        "Bad-Name: a tool's name is snake_case",
        "bad_schema: its input_schema",
        "greedy: its grant: only an admin can set `fs.deny`",
        "only an admin can set `approval`",
        "plugin grep: not loaded: a built-in plugin has that name",
    ];
    assert_has(&client.call("toolbox", json!({})).ok(), &reasons);
    assert_has(&client.call("read", json!({ "file_path": "file" })).ok(), &["genuine"]);
    assert_eq!(client.call("shared", json!({})).ok(), "1");
}

#[test]
fn a_grant_is_bound_to_the_plugins_name_version_and_digest() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "text").plugin("probe", &PROBE);
    let read = |registry: &str| sandbox.registry(registry).probe(&["read file"]);
    let table = "[tools.probe]\nfs.read = [\"${workspace}\"]\n";
    assert_has(&read("").err(), &["Refused", "plugin = \"probe\""]);
    assert_has(&read(table).err(), &["Refused", "plugin = \"probe\""]);
    assert_has(&read(&format!("{table}plugin = \"other\"")).err(), &["no tool `probe`"]);
    let bound = format!("{table}plugin = \"probe\"\n[plugins.probe]\n");
    assert_eq!(read(&format!("{bound}version = \"^0.1\"")).ok(), "text");
    assert_has(
        &read(&format!("{bound}version = \"^1\"")).err(),
        &["its version is 0.1.0", "requires ^1"],
    );
    assert_has(
        &read(&format!("{bound}sha256 = \"{}\"", "0".repeat(64))).err(),
        &["not the one pinned"],
    );
}

#[test]
fn a_registry_change_takes_effect_and_a_broken_one_does_not() {
    let sandbox = Sandbox::with_probe("");
    let mut client = sandbox.serve(&[]);
    client.probe(&["write a 1"]).ok();
    sandbox.grant_probe("fs.write = []");
    eventually("the narrower grant holds", || {
        client.probe(&["write a 1"]).text.contains("fs.write = []")
    });
    sandbox.grant_probe("fs.wirte = []");
    until_toolbox_says(&mut client, "fs.wirte");
    assert_has(&client.probe(&["write a 1"]).err(), &["Refused"]);
    sandbox.registry(&format!("[plugins.probe]\nsha256 = \"{}\"", "0".repeat(64)));
    until_toolbox_says(&mut client, "not the one pinned");
    assert_has(&client.probe(&[]).err(), &["no tool `probe`"]);
}

#[test]
fn two_hundred_reloads_fail_no_call_and_leave_memory_flat() {
    let sandbox = Sandbox::new();
    // A revision that leaked would cost its megabyte.
    let revision = |number: u32| {
        let data = format!("(memory 17) (data (i32.const 0) \"{}\")", "x".repeat(1 << 20));
        crate::harness::plugins::plain(
            "answer",
            &format!("{data} (func (export \"f\") (result i32) i32.const {number})"),
        )
    };
    let revisions: Vec<Vec<u8>> = (0..4).map(revision).collect();
    let mut client = sandbox.plugin("answer", &revisions[3]).serve(&[]);
    let mut early = 0;
    for round in 0..200 {
        sandbox.plugin("answer", &revisions[round % 4]);
        eventually("the new revision serves", || {
            client.call("answer", json!({})).ok() == (round % 4).to_string()
        });
        early = if round == 40 { client.memory_mb("VmRSS") } else { early };
    }
    let late = client.memory_mb("VmRSS");
    assert!(late < early + 24, "from {early} MB to {late} MB");
}

#[test]
fn a_broken_registry_holds_up_no_ceiling() {
    let sandbox = Sandbox::with_probe("");
    let mut client =
        sandbox.write("../ceiling.toml", "version = 1").serve(&["--ceiling", "../ceiling.toml"]);
    client.probe(&[]).ok();
    sandbox.registry("[broken").write("../ceiling.toml", "version = 1\ndeny_tools = [\"probe\"]");
    eventually("the ceiling holds", || client.probe(&[]).text.contains("deny_tools"));
}

#[test]
fn rules_do_not_lapse_while_an_editor_saves_and_do_once_the_file_is_gone() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.registry("default_profile = \"readonly\"").serve(&[]);
    let mut writes = || !client.call("write", json!({ "path": "a", "content": "" })).is_error;
    assert!(!writes());
    sandbox.write("../toolcell/registry.toml", "");
    let emptied = std::time::Instant::now();
    eventually("the default profile is back", &mut writes);
    assert!(emptied.elapsed().as_secs() >= 2);
}

#[test]
fn a_registry_is_followed_through_links_and_folders_that_do_not_exist_yet() {
    let sandbox = Sandbox::warm();
    sandbox.write("a", "text").write("../dotfiles/registry.toml", "version = 1\n");
    sandbox.symlink(sandbox.path("../dotfiles/registry.toml"), "../toolcell/registry.toml");
    let mut client = sandbox.serve(&[]);
    let mut until_reading = |is_refused: bool| {
        eventually("the reload", || {
            client.call("read", json!({ "file_path": "a" })).is_error == is_refused
        });
    };
    let denying = "version = 1\n[defaults]\nfs.deny = ['a']\n";
    until_reading(false);
    sandbox.write("../dotfiles/registry.toml", denying);
    until_reading(true);
    std::fs::remove_dir_all(sandbox.path("../dotfiles")).unwrap();
    until_reading(false);
    sandbox.write("../dotfiles/registry.toml", denying);
    until_reading(true);
    fs::hard_link(sandbox.path("../dotfiles/registry.toml"), sandbox.path("../home/copy")).unwrap();
    sandbox.write("../home/copy", "version = 1\n");
    until_reading(false);
}

#[test]
fn a_registry_is_followed_when_a_folder_further_up_is_replaced() {
    let sandbox = Sandbox::warm();
    sandbox.write("a", "text").write("../dotfiles/deep/registry.toml", "version = 1\n");
    sandbox.write("../new/deep/registry.toml", "version = 1\n[defaults]\nfs.deny = ['a']\n");
    sandbox.symlink(sandbox.path("../dotfiles/deep/registry.toml"), "../toolcell/registry.toml");
    let mut client = sandbox.serve(&[]);
    client.call("read", json!({ "file_path": "a" })).ok();
    fs::rename(sandbox.path("../dotfiles"), sandbox.path("../old")).unwrap();
    fs::rename(sandbox.path("../new"), sandbox.path("../dotfiles")).unwrap();
    eventually("the reload", || client.call("read", json!({ "file_path": "a" })).is_error);
}

#[test]
fn a_registry_that_moves_into_the_workspace_stays_out_of_reach() {
    let sandbox = Sandbox::warm();
    sandbox.registry("").write("a", "text");
    let mut client = sandbox.serve(&[]);
    client.call("read", json!({ "file_path": "a" })).ok();
    fs::rename(sandbox.path("../toolcell/registry.toml"), sandbox.path("moved.toml")).unwrap();
    sandbox.symlink(sandbox.path("moved.toml"), "../toolcell/registry.toml");
    eventually("the file is the host's", || {
        client.call("read", json!({ "file_path": "moved.toml" })).text.contains("own files")
    });
}

#[test]
fn a_job_that_failed_or_was_stopped_keeps_no_output_past_a_narrowing() {
    let sandbox = Sandbox::with_probe("");
    let mut client = sandbox.serve(&[]);
    let failed = client.probe_job(&["emit ready", "await go", "emit private", "panic"]);
    let stopped = client.probe_job(&["emit ready", "await go", "emit private", "await never"]);
    sandbox.write("go", "");
    assert_has(&client.collect(&failed).err(), &["private"]);
    sandbox.grant_probe("fs.deny = ['secret']");
    let word = client.collect(&stopped).err();
    assert!(word.contains("narrowed") && !word.contains("private"), "{word}");
    eventually("the job ends", || !client.collect(&failed).text.contains("private"));
}

#[test]
fn a_new_project_ceiling_ends_a_saved_output_with_no_call_between() {
    let sandbox = Sandbox::with_probe("");
    let mut client = sandbox.serve(&[]);
    let cut = client.call("probe", json!({ "steps": ["flood 900"], "max_output_chars": 500 })).ok();
    let output = json!({ "operation": "output", "output_id": word_after(&cut, "output_id=") });
    client.call("toolbox", output.clone()).ok();
    sandbox.write(".toolcell/registry.toml", "version = 1\ndeny_tools = ['probe']\n");
    client.call("toolbox", output).err();
}

#[test]
fn a_saved_output_and_a_finished_job_end_when_their_grant_narrows() {
    let sandbox = Sandbox::with_probe("");
    let mut client = sandbox.serve(&[]);
    let cut = client.call("probe", json!({ "steps": ["flood 900"], "max_output_chars": 500 })).ok();
    let output = json!({ "operation": "output", "output_id": word_after(&cut, "output_id=") });
    let job = client.probe_job(&["emit ready", "await go"]);
    sandbox.write("go", "");
    client.collect(&job).ok();
    client.call("toolbox", output.clone()).ok();
    sandbox.grant_probe("fs.deny = ['secret']");
    eventually("the output ends", || client.call("toolbox", output.clone()).is_error);
    eventually("the job ends", || client.collect(&job).is_error);
}
