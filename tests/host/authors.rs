//! docs/plugins.md, followed step by step.

use serde_json::json;

use crate::harness::{Sandbox, assert_has, python, repository, succeed};

/// Installs what a scaffold has built, and calls it on a server that was running before.
fn install_and_call(sandbox: &Sandbox, name: &str) {
    sandbox.write("poem.txt", "so much depends\nupon");
    let mut client = sandbox.serve(&[]);
    client.tools();
    sandbox.run(&["plugin", "install", &format!("{name}/{name}.wasm"), "--yes"]).ok();
    let tool = name.replace('-', "_");
    assert_eq!(client.call(&tool, json!({ "path": "poem.txt" })).ok(), "4 words");
    assert_has(&client.call(&tool, json!({ "path": "/etc/passwd" })).err(), &["Refused"]);
}

#[test]
fn rust() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.run(&["plugin", "new", "my-counter"]).ok(), &["toolcell plugin build"]);
    assert!(sandbox.text("my-counter/src/lib.rs").lines().count() < 20);
    succeed(sandbox.for_cargo("my-counter", &mut sandbox.command(&["plugin", "build"])));
    install_and_call(&sandbox, "my-counter");
    let imports = sandbox.run(&["plugin", "inspect", "my-counter/my-counter.wasm"]).ok();
    assert!(
        imports.contains("toolcell:plugin/fs@1.0.0") && !imports.contains("process"),
        "{imports}"
    );
    assert_has(&sandbox.run(&["plugin", "new", "my-counter"]).err(), &["exists already"]);
    assert_has(&sandbox.run(&["plugin", "build"]).err(), &["no Rust plugin"]);
}

#[test]
fn build_asks_before_it_installs_a_toolchain() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\nname = 'empty'");
    // This rustc lacks the target, and the one that this micromamba installs has it.
    let micromamba = r#"[ "$1" = create ] || exit 0
        while [ "$1" != -p ]; do shift; done
        echo "$2" >> installed; /bin/mkdir -p "$2/bin"; /bin/ln -s "$PWD/bin/with-target" "$2/bin/rustc""#;
    for (name, script) in [
        ("rustc", "echo /absent"),
        ("with-target", "echo /"),
        ("micromamba", micromamba),
        ("cargo", "echo \"compiling with $RUSTC\" >&2; exit 1"),
    ] {
        let file = format!("bin/{name}");
        sandbox.write("script", format!("#!/bin/sh\n{script}\n"));
        // A program that this process has written could still be open in a child of another test.
        succeed(sandbox.program("install").args(["-D", "script", &file]));
    }
    let build = |flags: &[&str]| {
        let mut command = sandbox.command(&[&["plugin", "build"], flags].concat());
        String::from_utf8(command.env("PATH", sandbox.path("bin")).output().unwrap().stderr)
            .unwrap()
    };
    let answer = |line| {
        let mut terminal = sandbox.program(python());
        terminal
            .arg(repository().join("tests/clients/terminal.py"))
            .env("PATH", sandbox.path("bin"));
        succeed(terminal.args([line, env!("CARGO_BIN_EXE_toolcell"), "plugin", "build"]))
    };
    assert_has(&build(&[]), &["conda-forge", "no terminal", "--yes", "rustup target add"]);
    assert_has(&answer("n"), &["conda-forge", "[y/N]", "nothing was installed", "exit 1"]);
    assert!(!sandbox.exists("installed") && !sandbox.exists("../home/.cache"));

    let screen = answer("y");
    let compiling = format!("compiling with {}/bin/rustc", sandbox.text("installed").trim());
    assert_has(&screen, &[&compiling]);
    assert_has(&build(&[]), &[&compiling]);
    assert_eq!(sandbox.text("installed").lines().count(), 1);
    std::fs::remove_dir_all(sandbox.path("../home/.cache")).unwrap();
    assert_has(&build(&["-y"]), &[&compiling]);
    assert_eq!(sandbox.text("installed").lines().count(), 2);
}

#[test]
fn python_with_componentize_py() {
    let sandbox = Sandbox::new();
    sandbox.run(&["plugin", "new", "snake", "--language", "python"]).ok();
    let path =
        format!("{}:{}", python().parent().unwrap().display(), std::env::var("PATH").unwrap());
    succeed(
        sandbox.program("sh").arg("build.sh").current_dir(sandbox.path("snake")).env("PATH", path),
    );
    install_and_call(&sandbox, "snake");
}

/// `scripts/test --all` installs jco and turns this on.
#[cfg(feature = "slow-tests")]
#[test]
fn javascript_with_jco() {
    let sandbox = Sandbox::new();
    sandbox.run(&["plugin", "new", "script", "--language", "javascript"]).ok();
    sandbox.symlink(
        crate::harness::repository().join("target/test-tools/jco/node_modules"),
        "script/node_modules",
    );
    succeed(
        sandbox
            .program("npm")
            .args(["run", "build", "--no-update-notifier"])
            .current_dir(sandbox.path("script")),
    );
    install_and_call(&sandbox, "script");
}
