//! `--json` gives programs the findings that the text gives people.

use serde_json::Value;

use crate::harness::{Sandbox, assert_has};

/// A command's text, and its standard output under `--json`. Both must end with `code`.
#[track_caller]
fn both(sandbox: &Sandbox, words: &[&str], code: i32) -> (String, Value) {
    let (text, json) = (sandbox.run(words), sandbox.command(words).arg("--json").output().unwrap());
    assert_eq!((text.raw.as_i64(), json.status.code()), (Some(code.into()), Some(code)));
    (text.text, serde_json::from_slice(&json.stdout).unwrap())
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn check() {
    let sandbox = Sandbox::new();
    assert_eq!(both(&sandbox, &["check"], 0).1["findings"], serde_json::json!([]));
    sandbox.registry("[tools.wirte]\nfs.write = []\n[profiles.a]\nextends = 'nosuch'");
    let (text, report) = both(&sandbox, &["check"], 1);
    let [error, warning] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!([&error["level"], &warning["level"]], ["error", "warning"]);
    let [error, warning] = [error, warning].map(|finding| string(&finding["message"]));
    assert!(text.starts_with(&format!("error: {error}\nwarning: {warning}\n")), "{text}");
    assert_has(&text, &[string(&report["registry"]), &format!("{} tools", report["tools"])]);

    sandbox.registry("[tools.read]\nfs.raed = []");
    let (_, report) = both(&sandbox, &["check"], 1);
    assert_has(string(&report["findings"][0]["message"]), &["registry.toml:3", "fs.read"]);
}

#[test]
fn explain() {
    let sandbox = Sandbox::new();
    let secret =
        "net.secrets = [{ origin = 'https://example.test', header = 'Key', value = 'hunter2' }]";
    sandbox.registry(&format!("[tools.httpreq]\n{secret}"));
    sandbox.write(".toolcell/registry.toml", "version = 1\n[defaults]\nlimits.timeout_sec = 5");
    let (text, found) = both(&sandbox, &["explain", "httpreq"], 0);
    assert_eq!([&found["standing"], &found["plugin"]["name"]], ["absent", "web"]);
    assert_eq!(found["ceilings"][0]["rule"], "limits.timeout_sec = 5");
    assert_has(string(&found["ceilings"][0]["source"]), &[".toolcell/registry.toml:3"]);
    for rule in found["grant"].as_array().unwrap() {
        assert_has(&text, &[string(&rule["source"])]);
    }
    let whole = found.to_string();
    assert!(whole.contains("net.secrets") && !whole.contains("hunter2"), "{whole}");
    assert!(both(&sandbox, &["explain", "toolbox"], 0).1["plugin"].is_null());
    assert_eq!(sandbox.run(&["explain", "eidt", "--json"]).raw, 2);
}

#[test]
fn doctor() {
    let sandbox = Sandbox::new();
    let (text, report) = both(sandbox.write("../home/.codex/config.toml", "["), &["doctor"], 1);
    let findings = report["findings"].as_array().unwrap();
    assert_eq!((&findings[0]["level"], &findings[0]["remedy"]), (&"ok".into(), &Value::Null));
    let errors: Vec<_> = findings.iter().filter(|finding| finding["level"] == "error").collect();
    let [error] = errors[..] else { panic!("{report}") };
    let [area, message, remedy] = ["area", "message", "remedy"].map(|key| string(&error[key]));
    assert_eq!(area, "codex");
    assert_has(&text, &["not TOML", &format!("FAIL  {area}: {message}\n      {remedy}\n")]);
}
