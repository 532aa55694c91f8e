//! Where a ceiling refuses, the advice is about that ceiling.

use serde_json::json;

use super::{changes, follow, mended, web_server};
use crate::harness::{Answer, Sandbox, assert_has, succeed};

const NARROW: &str =
    "version = 1\n[defaults]\nfs.write = ['${workspace}/src']\nfs.deny = ['*.lock']\n";

#[test]
fn a_servers_and_a_projects_ceiling_are_named_and_lifted_for_one_file() {
    for (file, flags) in [
        ("../ceiling.toml", &["--ceiling", "../ceiling.toml"][..]),
        (".toolcell/registry.toml", &[]),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, NARROW).write("src/keep", "").write("old", "").write("other", "");
        let call = |words: &[&str]| {
            sandbox.run(&[flags, &["--profile", "coding", "call"], words].concat())
        };
        let write = |path| call(&["write", path, "--content", "x"]);
        for refusal in [
            write("a"),
            write("../home/a"),
            call(&["bash", "echo x > old"]),
            call(&["bash", "touch ~/a"]),
        ] {
            let refusal = refusal.err();
            assert_has(&refusal, &["ceiling", file.trim_start_matches("../")]);
            assert!(
                !refusal.contains("[tools.") && !refusal.contains("toolcell allow"),
                "{refusal}"
            );
            assert_eq!(refusal.contains("restarts"), flags.is_empty(), "{refusal}");
        }
        for path in ["a", "src/a.lock", "b.lock"] {
            mended(|| write(path));
        }
        mended(|| call(&["bash", "echo x > old"]));
        write("src/b").ok();
        for refused in [write("b"), write("src/b.lock"), call(&["bash", "echo x > other"])] {
            refused.err();
        }
        // The tool's own grant is the second obstacle outside the workspace.
        follow(&write("../home/a").err());
        mended(|| write("../home/a"));
    }
}

#[test]
fn an_organisations_ceiling_is_named_and_lifted_for_one_file() {
    let sandbox = Sandbox::new();
    sandbox.write("../etc/toolcell/registry.toml", NARROW);
    // In a mount namespace of its own, the sandbox's folder stands in for /etc.
    let write = |path: &str| {
        let script =
            r#"mount --bind ../etc /etc && { "$0" call write "$1" --content x 2>&1 || true; }"#;
        let mut command = sandbox.program("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]);
        succeed(command.args([env!("CARGO_BIN_EXE_toolcell"), path]))
    };
    let refusal = write("a");
    assert_eq!(changes(&refusal)[0].0, "/etc/toolcell/registry.toml");
    follow(&refusal.replace("/etc/", &format!("{}/", sandbox.path("../etc").display())));
    write("a");
    write("b");
    assert!(sandbox.exists("a") && !sandbox.exists("b"));
}

#[test]
fn every_ceiling_in_the_way_is_named_at_once() {
    let sandbox = Sandbox::new();
    sandbox.write(".toolcell/registry.toml", NARROW);
    sandbox.write("../ceiling.toml", format!("{NARROW}[tools.write]\nfs.write = []"));
    let write = |path| {
        sandbox.run(&["--ceiling", "../ceiling.toml", "call", "write", path, "--content", "x"])
    };
    mended(|| write("a"));
    write("b").err();
}

#[test]
fn a_ceiling_on_hosts_programs_limits_or_tools_is_named() {
    let (sandbox, port) = (Sandbox::with_probe(""), web_server());
    sandbox.registry("[[allow]]\nhost = '127.0.0.1'");
    let ceiling =
        |lines: &str| sandbox.write(".toolcell/registry.toml", format!("version = 1\n{lines}"));
    let url = format!("http://127.0.0.1:{port}/");
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{port}");
    for (line, tool, arguments) in [
        ("net.http = []", "httpreq", json!({ "url": url })),
        ("process.allow = ['ls']", "procexec", json!({ "command": "true" })),
        ("process.deny = ['true']", "procexec", json!({ "command": "true" })),
        ("process.network = 'none'", "bash", json!({ "command": connect })),
    ] {
        ceiling(&format!("[defaults]\n{line}"));
        mended(|| sandbox.call(tool, arguments.clone()));
    }
    ceiling("[defaults]\nlimits.memory_mb = 16");
    follow(&sandbox.probe(&["hog"]).err());
    assert_has(&sandbox.probe(&["hog"]).err(), &["32 MiB"]);

    let list = || -> Answer { sandbox.call("listdir", json!({ "path": "." })) };
    ceiling("[defaults]\napproval = 'always'");
    assert_has(&list().err(), &[".toolcell/registry.toml can change or remove line 3"]);
    ceiling("deny_tools = ['listdir']");
    assert_has(&list().err(), &[".toolcell/registry.toml:2", "take it out of the list"]);
    ceiling("deny_tools = []");
    list().ok();
}
