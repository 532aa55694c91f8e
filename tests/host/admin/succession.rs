//! What a component takes over from the plugin that had its name.

use serde_json::{Value, json};

use super::REGISTRY;
use crate::harness::plugins::{constant, echo_for_abi};
use crate::harness::{Answer, Sandbox, assert_has};

const INSTALLED: &str = "../toolcell/tools/linter.wasm";
const SECRET: &str =
    "net.secrets = [{ origin = 'https://api.example', header = 'X-Key', value = 'hunter2' }]\n";

fn component(name: &str, version: &str, tool: &str, grant: Value) -> Vec<u8> {
    let tools = json!([{ "name": tool, "grant": grant }]);
    echo_for_abi("1.0.0", &json!({ "name": name, "version": version, "tools": tools }).to_string())
}

fn linter(version: &str, grant: Value) -> Vec<u8> {
    component("linter", version, "lint", grant)
}

fn install(sandbox: &Sandbox, component: &[u8], flags: &[&str]) -> Answer {
    sandbox.write("linter.wasm", component);
    sandbox.run(&[&["plugin", "install", "linter.wasm", "-y"], flags].concat())
}

fn online() -> Value {
    json!({ "net.http": ["https://api.example"] })
}

/// A sandbox with version 2 of the plugin, and with `lines` after its table.
fn installed_with(lines: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    install(&sandbox, &linter("2.0.0", online()), &[]).ok();
    sandbox.write(REGISTRY, sandbox.text(REGISTRY) + lines);
    sandbox
}

#[test]
fn another_plugin_under_the_same_file_name_inherits_nothing() {
    let sandbox = installed_with(SECRET);
    let before = (sandbox.text(REGISTRY), sandbox.bytes(INSTALLED));
    let stranger = component("stranger", "9.0.0", "lint", json!({}));
    for (other, cause) in [
        (&stranger, "calls itself `stranger`"),
        (&component("linter", "3.0.0", "other", json!({})), "none of the installed one's tools"),
        (&constant("lint", 1), "calls itself `component`"),
    ] {
        let message = install(&sandbox, other, &[]).err();
        assert_has(&message, &["another plugin", cause, "--replace"]);
        assert_eq!((sandbox.text(REGISTRY), sandbox.bytes(INSTALLED)), before);
    }
    // The record of what was installed outlives a file that was replaced by hand.
    sandbox.write(INSTALLED, &stranger);
    assert_has(&install(&sandbox, &stranger, &[]).err(), &["calls itself `stranger`"]);
    std::fs::remove_dir_all(sandbox.path("../toolcell/state/plugins")).unwrap();
    assert_has(&install(&sandbox, &stranger, &[]).err(), &["--keep-grant"]);

    assert_has(&install(&sandbox, &stranger, &["--replace"]).ok(), &["lint can only compute"]);
    assert!(!sandbox.text(REGISTRY).contains("api.example"));
}

#[test]
fn a_claim_to_be_the_same_plugin_does_not_bring_its_secrets() {
    let in_profile = format!("[profiles.core.tools.lint]\n{SECRET}");
    for (lines, shown) in [
        (SECRET, "X-Key"),
        (&in_profile, "[profiles.core.tools.lint]"),
        ("settings = { api_token = 'hunter2' }\n", "the settings api_token"),
    ] {
        let sandbox = installed_with(lines);
        install(&sandbox, &linter("2.0.0", online()), &[]).ok();
        let (before, claimant) = (sandbox.bytes(INSTALLED), linter("2.1.0", online()));
        let message = install(&sandbox, &claimant, &[]).err();
        assert_has(&message, &[shown, "would get secrets", "--keep-grant"]);
        assert!(!message.contains("hunter2") && sandbox.bytes(INSTALLED) == before, "{message}");
        install(&sandbox, &claimant, &["--keep-grant"]).ok();
        assert!(sandbox.text(REGISTRY).contains("hunter2") && sandbox.bytes(INSTALLED) == claimant);
    }
}

#[test]
fn a_file_swapped_by_hand_does_not_get_the_secrets_of_an_unpinned_plugin() {
    for secret in [SECRET, "settings.github.apiKey = 'hunter2'"] {
        let (sandbox, swapped) = (Sandbox::new(), linter("1.0.1", json!({})));
        sandbox.registry(&format!("[tools.lint]\nplugin = 'linter'\n{secret}"));
        sandbox.plugin("linter", &linter("1.0.0", json!({}))).call("lint", json!({})).ok();
        let message = sandbox.plugin("linter", &swapped).call("lint", json!({})).err();
        assert_has(&message, &["given to another file", "plugin install --keep-grant"]);
        sandbox.run(&["plugin", "install", "--keep-grant", "-y", INSTALLED]).ok();
        sandbox.call("lint", json!({})).ok();
    }
}

#[test]
fn a_downgrade_and_grants_that_are_not_asked_for_are_shown() {
    let sandbox = installed_with("");
    assert_has(
        &install(&sandbox, &linter("1.9.0", json!({})), &[]).ok(),
        &[
            "downgrade, from 2.0.0 to 1.9.0",
            "No longer asked for",
            "  lint: net.http \"https://api.example\"",
        ],
    );
}

#[test]
fn an_upgrade_offers_only_what_is_newly_asked_for() {
    let sandbox = Sandbox::new();
    let wide = json!({ "fs.read": ["${workspace}"], "sqlite": { "notes": "read-write" } });
    install(&sandbox, &linter("1.0.0", wide.clone()), &[]).ok();
    let narrowed = sandbox.text(REGISTRY).replace("${workspace}", "${workspace}/docs");
    sandbox.write(REGISTRY, narrowed.replace("read-write", "read"));
    let grant = || sandbox.text(REGISTRY).split_once("[tools.lint]").unwrap().1.to_owned();
    let narrow = grant();
    for (version, asked) in [
        ("1.0.0", wide.clone()),
        ("1.1.0", wide.clone()),
        ("1.2.0", json!({})),
        ("1.3.0", json!({ "fs": { "read": ["${workspace}/"] } })),
    ] {
        assert_has(&install(&sandbox, &linter(version, asked), &[]).ok(), &["Nothing widens."]);
        assert_eq!(grant(), narrow, "{version}");
    }
    let more = linter("2.0.0", json!({ "fs.read": ["${workspace}", "/opt"] }));
    assert_has(
        &install(&sandbox, &more, &[]).ok(),
        &["widens:\n  lint: fs.read \"/opt\"\nAsked for and not granted"],
    );
    assert_has(&grant(), &["[\"${workspace}/docs\", \"/opt\"]"]);
    install(&sandbox, &more, &["--grant-all"]).ok();
    assert_has(&grant(), &["\"${workspace}\""]);

    let sandbox = Sandbox::new();
    install(&sandbox, &linter("1.0.0", wide.clone()), &["--no-grant"]).ok();
    assert_has(&install(&sandbox, &linter("1.1.0", wide), &[]).ok(), &["can only compute"]);
}

#[test]
fn a_broken_registry_is_not_quoted() {
    let sandbox = installed_with("settings = { token = 'hunter2 }\n");
    let message = sandbox.run(&["plugin", "remove", "linter"]).err();
    assert!(message.contains("not TOML") && !message.contains("hunter2"), "{message}");
}

#[test]
fn what_was_allowed_to_a_plugin_goes_with_it() {
    let allow = "[[allow]]\nread = '/opt/theirs'\ntool = 'lint'\nplugin = 'linter'\n\
                 [[allow]]\nread = '/opt/general'\n";
    let sandbox = installed_with(allow);
    let stranger = component("stranger", "1.0.0", "lint", json!({}));
    assert_has(&install(&sandbox, &stranger, &["--replace"]).ok(), &["lint can only compute"]);
    let registry = sandbox.text(REGISTRY);
    assert!(registry.contains("/opt/general") && !registry.contains("/opt/theirs"), "{registry}");
}
