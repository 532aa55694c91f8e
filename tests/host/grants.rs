//! `[grants.NAME]`, `use` and the list entry `"..."`.

use serde_json::json;

use crate::harness::plugins::echo;
use crate::harness::{Sandbox, assert_has};

fn explain(sandbox: &Sandbox, registry: &str, tool: &str) -> String {
    sandbox.registry(registry).run(&["explain", tool]).ok()
}

#[test]
fn lists_of_several_grants_are_joined_and_a_tables_own_key_wins() {
    let sandbox = Sandbox::new();
    let grants = "[grants.a]\nfs.read = ['/a']\nfs.deny = ['a']\nlimits.memory_mb = 100\n\
                  [grants.b]\nfs.read = ['/b', '/a']\nlimits.memory_mb = 200\n\
                  [grants.more]\nfs.read = ['...', '/c']";
    for (table, expected) in [
        ("use = ['a', 'b']", &[r#"fs.read = ["/b", "/a"]"#, "limits.memory_mb = 200"][..]),
        ("use = ['a', 'more']", &[r#"fs.read = ["/a", "${workspace}", "${scratch}", "/c"]"#]),
        ("fs.read = ['/own']\nuse = ['a', 'more']", &[r#"fs.read = ["/own"]"#]),
        ("use = ['a']\nfs.read = ['...', '/own']", &[r#"fs.read = ["/a", "/own"]"#]),
        (
            "use = ['more']\nfs.read = ['...', '/own']",
            &[r#"["${workspace}", "${scratch}", "/c", "/own"]"#],
        ),
        ("use = ['a']\nfs.deny = ['...', 'own']", &[r#"fs.deny = ["a", "own"]"#, "\".env\""]),
        ("use = ['a']\nlimits.memory_mb = 300", &["limits.memory_mb = 300"]),
    ] {
        assert_has(
            &explain(&sandbox, &format!("[tools.read]\n{table}\n{grants}"), "read"),
            expected,
        );
    }
}

#[test]
fn the_dots_stand_for_the_earlier_list_in_every_kind_of_list() {
    let sandbox = Sandbox::new();
    let secret =
        |name: &str| format!("{{ origin = 'https://{name}.test', header = 'x', value = 'v' }}");
    let registry = format!(
        "[defaults]\nnet.secrets = [{}]\n[tools.httpreq]\nnet.http = ['a.test', '...']\nnet.secrets = ['...', {}]\n\
         [profiles.core]\nlist = ['...', 'httpreq']\n[profiles.core.defaults]\nnet.http = ['...', 'b.test']",
        secret("first"),
        secret("second")
    );
    let expected = [r#"net.http = ["a.test", "*", "b.test"]"#, "first.test", "second.test"];
    assert_has(&explain(&sandbox, &registry, "httpreq"), &expected);
    let listed = sandbox.serve(&[]).tool_names().join(" ");
    assert_has(&listed, &["patch undo httpreq"]);
    assert!(!sandbox.run(&["check"]).ok().contains("`...`"));
}

#[test]
fn what_would_mean_nothing_does_not_parse() {
    let sandbox = Sandbox::new();
    for (registry, expected) in [
        ("[tools.read]\nuse = ['toolchains']", ":3: this file has no [grants.toolchains]"),
        ("[grants.data]\n[tools.read]\nuse = ['date']", "Did you mean `data`?"),
        ("[tools.read]\nuse = 'a'", "`use` takes a list"),
        ("[grants.a]\nuse = ['a']", "cannot use another"),
        ("[grants.a]\nplugin = 'x'", "belongs in [tools.NAME]"),
        ("[grants.a]\nfs.raed = []", "unknown key `fs.raed` in [grants.a]"),
        ("[[allow]]\nread = '/a'\nhost = 'b'", "exactly one of"),
        ("[[allow]]\nread = 'a'", "starts with ${workspace}"),
        ("[defaults]\nfs.deny = ['${home}/a']", "only an exception"),
        ("[defaults]\nfs.no_undo = 'yes'", "true or false"),
    ] {
        assert_has(&sandbox.registry(registry).run(&["check"]).err(), &[expected]);
    }
    sandbox.registry("").write("../c.toml", "version = 1\n[defaults]\nfs.write = ['...', '/a']");
    assert_has(
        &sandbox.run(&["--ceiling", "../c.toml", "check"]).err(),
        &["c.toml:3", "stands for nothing"],
    );
}

#[test]
fn a_manifest_can_hold_neither_use_nor_the_dots() {
    let sandbox = Sandbox::new();
    let tools = json!([
        { "name": "plain" },
        { "name": "uses", "grant": { "use": ["toolchains"] } },
        { "name": "dots", "grant": { "process.allow": ["..."] } },
        { "name": "waives", "grant": { "fs.no_undo": true } },
    ]);
    let report = sandbox.plugin("greedy", &echo("1.0.0", tools)).run(&["check"]).ok();
    assert_has(
        &report,
        &["no key `use`", "cannot ask for \"...\"", "only an admin can set `fs.no_undo`"],
    );
}

#[test]
fn check_warns_when_a_list_drops_the_workspace() {
    let sandbox = Sandbox::new();
    for (table, drops) in [
        ("[tools.read]\nfs.read = ['${home}/data']", true),
        ("[tools.bash]\nfs.write = ['${home}/data']", true),
        ("[profiles.remote.defaults]\nfs.write = ['/srv']", true),
        ("[tools.read]\nfs.read = ['...', '${home}/data']", false),
        ("[tools.bash]\nfs.read = ['${home}/data']", false),
        ("[tools.write]\nfs.write = ['${workspace}/notes']", false),
        ("[tools.write]\nfs.write = []", false),
        ("[tools.bash]\nfs.write = []", false),
    ] {
        let report = sandbox.registry(table).run(&["check"]).ok();
        assert_eq!(report.contains("drops the workspace"), drops, "{table}\n{report}");
    }
}
