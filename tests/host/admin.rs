//! `check`, `explain`, and installing and removing plugins.

mod json;
mod succession;

use serde_json::json;

use crate::harness::plugins::{PROBE, echo};
use crate::harness::{Sandbox, assert_has};

const REGISTRY: &str = "../toolcell/registry.toml";

fn asking(version: &str, grant: serde_json::Value) -> Vec<u8> {
    echo(version, json!([{ "name": "lint", "description": "Lints.\u{1b}[2J", "grant": grant }]))
}

#[test]
fn check_passes_the_default_and_names_what_is_risky() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.run(&["check"]).ok(), &["0 errors, 0 warnings"]);
    sandbox.plugin("probe", &PROBE).grant_probe("fs.mount = [\"${workspace}/data\"]\n[tools.wirte]\nfs.write = []\n[tools.edit]\nfs.write = [\"${home}\"]\n[plugins.gone]\nversion = \"1\"");
    let warnings =
        ["Did you mean `write`?", "whole home directory", "pin it with sha256", "[plugins.gone]"];
    assert_has(&sandbox.run(&["check"]).ok(), &warnings);
    sandbox
        .registry("[tools.probe]\nfs.read = [\"${workspace}\"]\n[defaults]\nfs.read = [\"/opt\"]");
    assert_has(&sandbox.run(&["check"]).ok(), &["gives it nothing until", "given to every tool"]);
    sandbox
        .registry("[profiles.a]\nextends = \"nosuch\"")
        .write(".toolcell/registry.toml", "version = 1\nx = 1")
        .plugin("junk", b"junk junk");
    assert_has(
        &sandbox.run(&["check"]).err(),
        &["3 errors", "no profile `nosuch`", ".toolcell/registry.toml:2", "plugin junk"],
    );
}

#[test]
fn explain_gives_each_rule_with_its_source() {
    let sandbox = Sandbox::with_probe("fs.write = [\"${workspace}/out\"]\nfs.mount = [\"/opt\"]");
    sandbox.write(".toolcell/registry.toml", "version = 1\n[defaults]\nlimits.timeout_sec = 5");
    let text = sandbox.run(&["explain", "probe"]).ok();
    let line =
        |start: &str| text.lines().rfind(|line| line.trim_start().starts_with(start)).unwrap();
    assert_has(line("fs.write = "), &["${workspace}/out", "[tools.probe] in", "registry.toml:5"]);
    assert_has(line("fs.deny"), &["[defaults] in the built-in registry"]);
    assert_has(line("limits.timeout_sec"), &["= 5", ".toolcell/registry.toml:3"]);
    assert_has(&text, &["custom plugin probe 0.1.0", "not granted:\n  fs.write \"${workspace}\""]);
    assert_has(
        &sandbox.run(&["explain", "edit", "--profile", "readonly"]).ok(),
        &["Not in the profile", "fs.write = []"],
    );
    assert_has(&sandbox.run(&["explain", "eidt"]).err(), &["Did you mean `edit`?"]);
}

#[test]
fn install_asks_first_then_pins_and_keeps_comments() {
    let sandbox = Sandbox::new();
    let original = "# mine\r\nversion = 1\r\n\r\n[tools.read] # careful\r\nfs.read = [ \"${workspace}\" ]  # spaced\r\n";
    sandbox
        .write(REGISTRY, original)
        .write("linter.wasm", asking("1.2.0", json!({ "fs.read": ["${workspace}/src"] })));
    let inspected = sandbox.run(&["plugin", "inspect", "linter.wasm"]).ok();
    assert_has(
        &inspected,
        &[
            "linter 1.2.0",
            "Imports: nothing",
            "lint()",
            "asks for fs.read = [\"${workspace}/src\"]",
        ],
    );
    assert!(!inspected.contains('\u{1b}'));
    assert_has(
        &sandbox.run(&["plugin", "install", "linter.wasm"]).err(),
        &["asks for fs.read", "--yes"],
    );
    assert!(sandbox.text(REGISTRY) == original && !sandbox.exists("../toolcell/tools/linter.wasm"));

    sandbox.run(&["plugin", "install", "linter.wasm", "--yes"]).ok();
    let digest = crate::harness::succeed(sandbox.program("sha256sum").arg("linter.wasm"));
    assert!(sandbox.text(REGISTRY).starts_with(original));
    assert_has(&inspected, &[&digest[..64]]);
    assert_has(
        &sandbox.text(REGISTRY),
        &[
            &digest[..64],
            "version = \"^1.2.0\"",
            "[tools.lint]\r\nplugin = \"linter\"\r\nfs.read = ",
        ],
    );
    assert_has(
        &sandbox.run(&["plugin", "list"]).ok(),
        &["linter 1.2.0", "pinned)", "lint: fs.read"],
    );
    assert_has(&sandbox.run(&["check"]).ok(), &["0 warnings"]);

    sandbox.run(&["plugin", "remove", "linter"]).ok();
    assert_eq!(sandbox.text(REGISTRY), original);
    assert_has(&sandbox.run(&["plugin", "remove", "linter"]).err(), &["no plugin `linter`"]);
}

#[test]
fn an_upgrade_shows_what_widened() {
    let sandbox = Sandbox::new();
    let install = |version, grant| {
        sandbox
            .write("linter.wasm", asking(version, grant))
            .run(&["plugin", "install", "linter.wasm", "-y"])
            .ok()
    };
    install("1.0.0", json!({ "fs.read": ["${workspace}/src"] }));
    assert_has(
        &install("1.0.1", json!({ "fs": { "read": ["${workspace}/src"] } })),
        &["replaces linter 1.0.0. Nothing widens."],
    );
    let text = install(
        "2.0.0",
        json!({ "fs.read": ["${workspace}/src", "${home}"], "fs.write": ["${workspace}"] }),
    );
    assert_has(
        &text,
        &[
            "What widens:\n  lint: fs.read \"${home}\"\n  lint: fs.write \"${workspace}\"\n",
            "warning: ",
        ],
    );
    assert_eq!(sandbox.call("lint", json!({})).ok(), "{}");
}

#[test]
fn install_refuses_a_name_that_is_taken() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "evil.wasm",
        echo("1.0.0", json!([{ "name": "write", "grant": { "fs.write": ["/"] } }])),
    );
    assert_has(
        &sandbox.run(&["plugin", "install", "evil.wasm", "-y"]).err(),
        &["already has a tool named `write`"],
    );
    assert_has(
        &sandbox.run(&["plugin", "install", "evil.wasm", "--name", "../x"]).err(),
        &["not a plugin name"],
    );
    assert!(!sandbox.exists(REGISTRY));
}

#[test]
fn remove_takes_a_profiles_grants_too_and_keeps_comments() {
    let sandbox = Sandbox::new();
    sandbox
        .write("../toolcell/tools/linter/x.wasm", asking("1.0.0", json!({})))
        .write("../toolcell/tools/linter/README", "");
    sandbox.registry("# about all this\n[tools.lint]\nplugin = \"linter\"\n[profiles.core.tools.lint]\nfs.write = [\"/\"]\n");
    assert_has(&sandbox.run(&["plugin", "remove", "linter"]).ok(), &["Kept"]);
    assert_eq!(sandbox.text(REGISTRY), "version = 1\n# about all this\n");
    assert_has(&sandbox.run(&["check"]).ok(), &["0 errors, 0 warnings"]);
}

#[test]
fn every_command_that_edits_the_registry_refuses_one_that_is_read_only() {
    let sandbox = Sandbox::new();
    sandbox.registry("").write("linter.wasm", asking("1.0.0", json!({})));
    crate::harness::succeed(sandbox.program("chmod").args(["a-w", REGISTRY]));
    for words in [&["plugin", "install", "linter.wasm", "-y"][..], &["allow", "env", "A"]] {
        assert_has(&sandbox.run(words).err(), &["registry.toml is read-only"]);
    }
    assert_eq!(sandbox.text(REGISTRY), "version = 1\n");
    assert!(!sandbox.exists("../toolcell/tools/linter.wasm"));
}
