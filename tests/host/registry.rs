//! The user's registry, profiles and ceilings.

use serde_json::json;

use crate::harness::{Answer, Sandbox, assert_has};

fn write(sandbox: &Sandbox, flags: &[&str], path: &str) -> Answer {
    sandbox.run(&[flags, &["call", "write", path, "--content", "x"]].concat())
}

#[test]
fn a_registry_that_does_not_parse_stops_the_start_and_says_where() {
    let sandbox = Sandbox::new();
    let cases = [
        (
            "[tools.read]\nfs.raed = []",
            ":3: unknown key `fs.raed` in [tools.read]. Did you mean `fs.read`?",
        ),
        (
            "defualt_profile = \"core\"",
            ":2: unknown key `defualt_profile`. Did you mean `default_profile`?",
        ),
        ("[defaults]\nlimits.timeout_sec = 0", ":3: `limits.timeout_sec` takes a whole number"),
        ("[tools.read]\nfs.read = \"/x\"", ":3: `fs.read` takes a list"),
        ("[tools.read]\nfs.read = [\"docs\"]", "starts with ${workspace}"),
        ("[tools.read]\napproval = \"alway\"", "Did you mean `always`?"),
        ("[profiles.a]\neffects = [\"raeds\"]", "Did you mean `reads`?"),
        ("[profiles.a]\nkeeps = [\"fs.read\"]", ":3: `keeps` needs `effects`"),
        ("[tools.read\n", ":2: not valid TOML"),
        ("[plugins.x]\nsha256 = \"abc\"", ":3: `sha256`"),
        ("default_profile = \"a\"\n[profiles.a]\nextends = \"a\"", "extends itself"),
    ];
    for (text, expected) in cases {
        assert_has(&sandbox.registry(text).run(&[]).err(), &["registry.toml", expected]);
    }
    sandbox.write("../toolcell/registry.toml", "version = 2");
    assert_has(&sandbox.run(&[]).err(), &["version = 1"]);
    assert_has(&sandbox.run(&["--registry", "absent.toml"]).err(), &["absent.toml does not exist"]);
}

#[test]
fn a_registry_is_read_as_editors_save_it() {
    let sandbox = Sandbox::new();
    let text = "# caf\u{e9}\r\nversion = 1\r\ndefault_profile = 'readonly'";
    let wide: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        text.into(),
        format!("\u{feff}{text}").into_bytes(),
        text.replace("\r\n", "\r").into_bytes(),
        wide,
    ] {
        assert_has(
            &sandbox.write("../toolcell/registry.toml", bytes).run(&["tools"]).ok(),
            &["`readonly`"],
        );
    }
    assert_has(
        &sandbox
            .write("../toolcell/registry.toml", b"version = 1\n# caf\xe9")
            .run(&["tools"])
            .err(),
        &[":2:", "UTF-8"],
    );
}

#[test]
fn later_tables_win_and_deny_lists_accumulate() {
    let sandbox = Sandbox::new();
    sandbox.registry(
        r#"[defaults]
        fs.deny = ["*.key"]
        [profiles.review]
        extends = "readonly"
        allow = ["write"]
        [profiles.review.tools.write]
        fs.write = ["${workspace}/notes"]"#,
    );
    assert_has(&write(&sandbox, &[], "a.key").err(), &["\"*.key\""]);
    assert_has(&write(&sandbox, &[], ".env").err(), &["\".env\""]);
    let review = ["--profile", "review"];
    write(&sandbox, &review, "notes/a").ok();
    assert_has(&write(&sandbox, &review, "a").err(), &["[profiles.review.tools.write]"]);
    assert_eq!(
        sandbox.serve(&review).tool_names(),
        ["read", "multiread", "grep", "glob", "listdir", "toolbox"]
    );
}

#[test]
fn a_profiles_effects_take_every_key_that_has_another() {
    let sandbox = Sandbox::new();
    sandbox.registry("[profiles.files]\nextends = 'full'\neffects = ['reads', 'writes']");
    let files = ["--profile", "files"];
    write(&sandbox, &files, "a").ok();
    let run = sandbox.run(&["--profile", "files", "call", "bash", "--command", "true"]);
    assert_has(&run.err(), &["process.allow = []", "registry.toml:4"]);
    let explained = sandbox.run(&["--profile", "files", "explain", "webfetch"]).ok();
    assert_has(&explained, &["net.http = []"]);
}

#[test]
fn a_profile_takes_additions_and_refuses_unknown_parts() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox.serve(&["--profile", "core-lite+glob"]).tool_names().contains(&"glob".to_owned())
    );
    for (profile, expected) in [
        ("cor", "Did you mean `core`?"),
        ("core+", "empty part"),
        ("core+gerp", "Did you mean `grep`?"),
    ] {
        assert_has(&sandbox.run(&["--profile", profile]).err(), &[expected]);
    }
    let output = sandbox.command(&["tools"]).env("TOOLCELL_PROFILE", "readonly").output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stdout), &["`readonly`"]);
}

#[test]
fn custom_tools_are_in_every_profile_that_does_not_say_otherwise() {
    let sandbox = Sandbox::with_probe(
        "settings = { locale = \"en\" }\n[profiles.closed]\nextends = \"core\"\ncustom = false",
    );
    assert_eq!(
        sandbox.serve(&["--profile", "core-lite"]).probe(&["settings"]).ok(),
        r#"{"locale":"en"}"#
    );
    assert_has(
        &sandbox.serve(&["--profile", "readonly"]).probe(&["write a 1"]).err(),
        &["Refused"],
    );
    assert_has(&sandbox.serve(&["--profile", "closed"]).probe(&[]).err(), &["no tool `probe`"]);
    sandbox.serve(&["--profile", "closed+probe"]).probe(&[]).ok();
}

#[test]
fn a_ceiling_only_takes_away() {
    let sandbox = Sandbox::with_probe("fs.deny = [\"!*.pem\"]\nlimits.output_chars = 5000");
    sandbox.write(
        "../ceiling.toml",
        r#"version = 1
        deny_tools = ["grep"]
        [defaults]
        fs.deny = ["*.pem"]
        limits.output_chars = 1000
        [tools.probe]
        fs.write = ["${workspace}/src", "${home}"]"#,
    );
    let mut client = sandbox.serve(&["--ceiling", "../ceiling.toml"]);
    client.probe(&["write src/a 1"]).ok();
    assert_has(&client.probe(&["write a 1"]).err(), &["ceiling", "ceiling.toml:7"]);
    assert_has(&client.probe(&["write src/a.pem 1"]).err(), &["ceiling", "*.pem"]);
    assert_has(&client.probe(&["write ../home/a 1"]).err(), &["Refused"]);
    assert!(
        client
            .call("probe", json!({ "steps": ["flood 9000"], "max_output_chars": 9000 }))
            .ok()
            .chars()
            .count()
            <= 1000
    );
    assert!(!client.tool_names().contains(&"grep".to_owned()));
    assert_has(&client.call("grep", json!({ "pattern": "x" })).err(), &["deny_tools"]);
}

#[test]
fn a_workspace_file_cannot_widen_anything() {
    let sandbox = Sandbox::new();
    let widening = "version = 1\n[defaults]\nfs.write = [\"/\"]\nfs.deny = [\"!.env\"]\n[tools.write]\nfs.write = [\"/\"]";
    sandbox.write(".toolcell/registry.toml", widening).write("registry.toml", widening);
    write(&sandbox, &[], "inside").ok();
    assert_has(&write(&sandbox, &[], "../home/x").err(), &["Refused"]);
    assert_has(&write(&sandbox, &[], ".env").err(), &["Refused"]);
    for table in [
        "default_profile = \"full\"",
        "[profiles.core]\nallow = [\"bash\"]",
        "[tools.write]\nsettings = { a = 1 }",
    ] {
        sandbox.write(".toolcell/registry.toml", format!("version = 1\n{table}"));
        assert_has(
            &write(&sandbox, &[], "inside").err(),
            &["No tool runs", "a ceiling only takes away"],
        );
    }
}

#[test]
fn the_workspaces_ceiling_only_tightens_until_restart() {
    let sandbox = Sandbox::new();
    let ceiling = "../.toolcell/registry.toml";
    let mut client = sandbox.serve(&[]);
    let (before, call) = (client.tools(), json!({ "file_path": "a", "content": "x" }));
    client.call("write", call.clone()).ok();
    sandbox.write(ceiling, "version = 1\nnonsense = 1");
    assert_has(&client.call("write", call.clone()).err(), &["registry.toml:2", "nonsense"]);
    sandbox.write(ceiling, "version = 1\ndeny_tools = [\"edit\"]\n[defaults]\nfs.write = []");
    assert_has(&client.call("write", call.clone()).err(), &["ceiling"]);
    sandbox.write(ceiling, "version = 1");
    assert_has(&client.call("write", call.clone()).err(), &["ceiling"]);
    assert_has(
        &client.call("edit", json!({ "path": "a", "old_string": "x", "new_string": "y" })).err(),
        &["deny_tools"],
    );
    assert_eq!(client.tools(), before);
    sandbox.serve(&[]).call("write", call).ok();
}

#[test]
fn a_projects_ceiling_holds_in_its_subfolders_and_through_a_link() {
    let sandbox = Sandbox::new();
    sandbox
        .write("policy.toml", "version = 1\n[defaults]\nfs.deny = [\"app/prod.yml\", \"/vault\"]");
    sandbox.write("vault/inner/x", "").write("app/x", "").write(".toolcell/keep", "");
    sandbox.symlink("../policy.toml", ".toolcell/registry.toml");
    assert_has(&write(&sandbox, &["--workspace", "app"], "prod.yml").err(), &["app/prod.yml"]);
    assert_has(&write(&sandbox, &["--workspace", "vault/inner"], "x").err(), &["\"/vault\""]);
    write(&sandbox, &["--workspace", "app"], "vault").ok();
    assert_has(&write(&sandbox, &[], "policy.toml").err(), &["the project's ceiling"]);
}

#[test]
fn a_projects_ceiling_is_out_of_reach_of_a_tool_that_it_does_not_name() {
    let sandbox = Sandbox::new();
    sandbox.write(".toolcell/registry.toml", "version = 1\ndeny_tools = ['delete']\n");
    sandbox.run(&["allow", "write", ".toolcell"]).ok();
    write(&sandbox, &[], ".toolcell/scripts.toml").ok();
    assert_has(&write(&sandbox, &[], ".toolcell/registry.toml").err(), &["the project's ceiling"]);
}

#[test]
fn a_table_that_names_no_plugin_bounds_a_custom_tool_and_loosens_nothing() {
    let sandbox = Sandbox::with_probe("");
    sandbox.write("docs/a", "doc").write("b", "");
    sandbox.registry("[defaults]\nfs.read = [\"${workspace}\"]\n[tools.probe]\nfs.read = [\"${workspace}/docs\"]");
    assert_eq!(sandbox.probe(&["read docs/a"]).ok(), "doc");
    assert_has(&sandbox.probe(&["read b"]).err(), &["Refused"]);
    sandbox.registry("[defaults]\napproval = \"always\"\n[tools.probe]\napproval = \"auto\"");
    assert_has(&sandbox.probe(&[]).err(), &["approval"]);
}

#[test]
fn a_restriction_that_would_do_nothing_is_pointed_out() {
    let sandbox = Sandbox::new();
    assert_has(
        &sandbox.registry("[defaults]\nfs.deny = [\"./secret\"]").run(&["check"]).err(),
        &["would match nothing"],
    );
    assert_has(
        &sandbox.registry("[tools.toolbox]\napproval = \"always\"").run(&["check"]).err(),
        &["toolbox takes no rules"],
    );
    sandbox
        .registry(&format!("[defaults]\nfs.write = []\nfs.deny = [{:?}]", sandbox.path("secret")));
    assert_has(&sandbox.run(&["check"]).ok(), &["loses to the built-in tables", "matches nothing"]);
}
