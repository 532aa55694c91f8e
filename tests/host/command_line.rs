//! `toolcell call` and `toolcell tools`.

use serde_json::{Value, json};

use crate::harness::plugins::echo;
use crate::harness::{Sandbox, assert_has};

#[test]
fn flags_come_from_the_schema() {
    let sandbox = Sandbox::new();
    let properties = json!({
        "max_count": { "type": "integer", "description": "How many." },
        "text": { "type": "string" },
        "all": { "type": "boolean" },
        "args": { "type": "array", "items": { "type": "string" } },
        "env": { "type": "object" },
        "session_id": { "type": "string" },
    });
    let tool = json!({ "name": "echo", "description": "Echoes.", "input_schema": { "properties": properties, "required": ["text"] } });
    sandbox.plugin("echo", &echo("1.0.0", json!([tool])));
    let cases: [(&[&str], Value); 14] = [
        (&["5", "--max-count", "5"], json!({ "text": "5", "max_count": 5 })),
        (&["--all", "x", "--max_count=-1"], json!({ "text": "x", "all": true, "max_count": -1 })),
        (&["--text", "--fast", "--all", "false"], json!({ "text": "--fast", "all": false })),
        (&["->x", "--all", "no"], json!({ "text": "->x", "all": false })),
        (&["--all", "false", "-5"], json!({ "text": "-5", "all": false })),
        (&["--all", "--", "no"], json!({ "text": "no", "all": true })),
        (&["--all=false", "yes"], json!({ "text": "yes", "all": false })),
        (&["--text", "--", "--args", "-h"], json!({ "text": "--", "args": ["-h"] })),
        (&["--text", "", "--max-count", "-2"], json!({ "text": "", "max_count": -2 })),
        (&["--", "--profile"], json!({ "text": "--profile" })),
        (
            &["x", "--args", "a b", "--args", "[\"c\"]"],
            json!({ "text": "x", "args": ["a b", "c"] }),
        ),
        (
            &["x", "--env", "A=1", "--env", "B=="],
            json!({ "text": "x", "env": { "A": "1", "B": "=" } }),
        ),
        (
            &["--input", "{\"text\": \"a\", \"all\": true}", "--text", "b"],
            json!({ "text": "b", "all": true }),
        ),
        (
            &["x", "--profile", "readonly", "--session-id=g", "--session_id", "t"],
            json!({ "text": "x", "session_id": "t" }),
        ),
    ];
    for (words, expected) in cases {
        let text = sandbox.run(&[&["call", "echo"], words].concat()).ok();
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected, "{words:?}");
    }
    let help = sandbox.run(&["call", "echo", "--help"]).ok();
    assert_has(
        &help,
        &["Echoes.", "call echo TEXT", "--max-count <integer>", "How many.", "--session_id"],
    );
    assert_eq!(sandbox.run(&["tools", "echo"]).ok(), help);
}

#[test]
fn a_list_takes_every_word_without_a_flag_in_order_whatever_its_neighbours_are_called() {
    let sandbox = Sandbox::new();
    let text = json!({ "type": "string" });
    let properties = json!({
        "items": { "type": "array", "items": text }, "help": text, "input": text, "first": text,
    });
    let tool = json!({ "name": "echo", "input_schema": { "properties": properties } });
    sandbox.plugin("echo", &echo("1.0.0", json!([tool])));
    let words = "call echo a b --items c d --first x --input {\"help\":\"y\"} -- -e";
    let text = sandbox.run(&words.split(' ').collect::<Vec<_>>()).ok();
    let expected = json!({ "items": ["a", "b", "c", "d", "-e"], "first": "x", "help": "y" });
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected);
}

#[test]
fn exit_codes_tell_errors_from_usage() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "text");
    let cases: [(&[&str], i32, &str); 15] = [
        (&["call", "read", "file"], 0, "text"),
        (&["call", "read", "--path", "file"], 0, "text"),
        (&["call", "multiread", "file", "--encodin=x", "file"], 2, "no flag --encodin."),
        (&["call", "read", "--limt", "1", "file"], 2, "Did you mean `--limit`?"),
        (&["call", "read", "file", "--limit"], 2, "--limit <VALUE> needs a value"),
        (&["call", "read", "file", "--file-path", "file"], 2, "--file-path is given twice"),
        (&["call", "read", "file", "-h"], 0, "Usage: toolcell call read FILE_PATH"),
        (&["call", "read", "missing"], 1, "missing does not exist"),
        (&["call", "read"], 2, "`file_path` is required"),
        (&["call", "read", "file", "--limt", "1"], 2, "Did you mean `--limit`?"),
        (&["call", "read", "file", "--limit", "x"], 2, "whole number"),
        (&["call", "read", "file", "extra"], 2, "\"extra\" needs a flag"),
        (&["call", "read", "--input", "{"], 2, "--input takes a JSON object"),
        (&["call", "nosuch"], 2, "no tool `nosuch`"),
        (
            &["call", "write", "x", "--content", "", "--profile", "readonly"],
            1,
            "--profile readonly+write",
        ),
    ];
    for (words, code, text) in cases {
        let answer = sandbox.run(words);
        assert_eq!(answer.raw, code, "{words:?}: {}", answer.text);
        assert_has(&answer.text, &[text]);
    }
}

#[test]
fn tools_shows_what_is_listed_and_what_is_behind_toolbox() {
    let sandbox = Sandbox::new();
    let text = sandbox.run(&["tools", "--profile", "core-lite"]).ok();
    let (listed, behind) = text.split_once("behind toolbox").unwrap();
    assert!(
        listed.contains("  grep ") && !listed.contains("  glob ") && behind.contains("  glob "),
        "{text}"
    );
}

#[test]
fn without_toolcell_home_files_go_to_the_usual_places() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "../home/.config/toolcell/registry.toml",
        "version = 1\ndefault_profile = \"readonly\"",
    );
    let output = sandbox.command(&["call", "write"]).env_remove("TOOLCELL_HOME").output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stderr), &["profile `readonly`"]);
    assert!(sandbox.exists("../home/.local/state/toolcell/audit.jsonl"));
}

#[test]
fn log_shows_only_the_calls_of_the_workspace_that_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("here.txt", "x").write("../work2/there.txt", "x").symlink("../work2", "link");
    sandbox.run(&["call", "read", "here.txt"]).ok();
    sandbox.run(&["call", "read", "there.txt", "--workspace", "../work2"]).ok();
    for (directory, shown, hidden) in [
        (".", "here.txt", "there.txt"),
        ("../work2/", "there.txt", " here.txt"),
        ("link", "there.txt", " here.txt"),
    ] {
        let log = sandbox.run(&["log", "--workspace", directory]).ok();
        assert!(log.contains(shown) && !log.contains(hidden) && !log.contains("warning"), "{log}");
    }
    assert_eq!(sandbox.run(&["log"]).ok().lines().count(), 2);
    assert_has(&sandbox.run(&["log", "--workspace", "../home"]).ok(), &["No such calls"]);
}

#[test]
fn a_global_flag_without_effect_is_accepted_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("org.toml", "version = 1");
    let cases: [(&[&str], &str); 6] = [
        (&["log", "--profile", "core"], "--profile has no effect on this `log`"),
        (&["--structured", "tools"], "--structured has no effect on this `tools`"),
        (&["completions", "bash", "--workspace", "."], "--workspace has no effect"),
        (&["token", "ci", "--profile", "core", "--ceiling", "org.toml"], "--ceiling has no effect"),
        (&["plugin", "list", "--session-id", "default"], "on this `plugin list`"),
        (&["check", "--schema", "--profile", "core"], "--profile has no effect"),
    ];
    for (words, warning) in cases {
        let output = sandbox.command(words).output().unwrap();
        let complaints = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && complaints.matches("warning").count() == 1, "{words:?}");
        assert_has(&complaints, &[warning]);
    }
    let inherited = sandbox.command(&["log"]).env("TOOLCELL_PROFILE", "core").output().unwrap();
    assert!(!String::from_utf8_lossy(&inherited.stderr).contains("warning"));
}

#[test]
fn ceilings_before_and_after_the_command_all_hold() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.toml", "version = 1\ndeny_tools = [\"grep\"]")
        .write("b.toml", "version = 1\ndeny_tools = [\"glob\"]");
    let tools = sandbox.run(&["--ceiling", "a.toml", "tools", "--ceiling=b.toml"]).ok();
    assert!(tools.contains("  read ") && !tools.contains("  grep ") && !tools.contains("  glob "));
}

#[test]
fn a_mistyped_command_or_flag_gets_only_a_near_suggestion() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.run(&["docter"]).err(), &["similar", "'doctor'"]);
    assert_has(&sandbox.run(&["log", "--folow"]).err(), &["similar", "'--follow'"]);
    for words in [&["log", "--format"][..], &["compile"], &["call", "read", "x", "--sort", "a"]] {
        let message = sandbox.run(words).err();
        assert!(!message.contains("similar") && !message.contains("Did you mean"), "{message}");
    }
}

#[test]
fn a_write_past_the_size_limit_is_an_error_and_programs_keep_the_usual_signal() {
    let sandbox = Sandbox::warm();
    sandbox.registry("[defaults]\nlimits.yield_after_sec = 600");
    sandbox.call("procexec", json!({ "command": "true" })).ok();
    let mut limited = sandbox.program("bash");
    limited.args(["-c", "ulimit -f 2048; exec \"$0\" --profile coding"]);
    limited.arg(env!("CARGO_BIN_EXE_toolcell"));
    let mut client = crate::harness::Client::connect(limited);
    let large = json!({ "file_path": "large", "content": "x".repeat(3 << 20) });
    assert_has(&client.call("write", large).err(), &["too large"]);
    client.call("write", json!({ "file_path": "small", "content": "x" })).ok();
    let script = "head -c 3000000 /dev/zero > out; kill -l $?";
    let run = json!({ "command": "sh", "args": ["-c", script] });
    assert_has(&client.call("procexec", run).ok(), &["XFSZ"]);
}

#[test]
fn a_tool_runs_under_a_size_limit_that_its_own_data_exceeds() {
    let sandbox = Sandbox::new();
    sandbox.plugin("echo", &echo("1.0.0", json!([{ "name": "echo" }])));
    let mut limited = sandbox.program("sh");
    limited.args(["-c", "ulimit -f 1; exec \"$0\" call echo", env!("CARGO_BIN_EXE_toolcell")]);
    assert_eq!(crate::harness::succeed(&mut limited), "{}\n");
}
