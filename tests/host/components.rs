//! A plain Python component: WIT values, WASI and mounts.

use std::net::TcpListener;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::{Client, Sandbox, assert_has, eventually, python, succeed};

static PLAIN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    sandbox
        .write("world.wit", include_str!("plain/world.wit"))
        .write("app.py", include_str!("plain/app.py"));
    let mut build = sandbox.program(python().with_file_name("componentize-py"));
    succeed(build.args([
        "--wit-path",
        "world.wit",
        "--world",
        "plain",
        "componentize",
        "app",
        "-o",
        "plain.wasm",
    ]));
    sandbox.bytes("plain.wasm")
});

fn serve(sandbox: &Sandbox) -> Client {
    let mut client = sandbox.plugin("plain", &PLAIN).serve(&[]);
    eventually("it is compiled", || client.tool_names().contains(&"divide".to_owned()));
    client
}

#[test]
fn every_value_type_goes_both_ways() {
    let sandbox = Sandbox::new();
    let mut client = serve(&sandbox);
    let value = json!({
        "truth": true, "bytes": [255, -128, 65535, -32768, 4294967295u32, -2147483648], "largest": u64::MAX,
        "smallest": i64::MIN, "ratio": 0.1, "letter": "\u{1f980}", "text": "5", "pair": [1, 2], "colour": "dark-blue",
        "rights": ["may-write"], "shapes": [{ "point": true }, { "circle": 0.1 }], "maybe": [1, null],
        "twice": { "some": 3 }, "outcome": { "err": "no" },
    });
    let answer = client.call("same_again", json!({ "value": value })).ok();
    assert_eq!(serde_json::from_str::<Value>(&answer).unwrap(), value);
    assert_eq!(client.call("divide", json!({ "a": "7", "b": 2 })).ok(), "3");
    assert_eq!(client.call("divide", json!({ "a": 7, "b": 0 })).err(), "division by zero");
    assert_has(
        &client.call("divide", json!({ "a": 1u64 << 31, "b": 1 })).err(),
        &["2147483647 at most"],
    );
}

#[test]
fn what_it_prints_never_reaches_the_protocol() {
    let sandbox = Sandbox::new();
    let mut client = serve(&sandbox);
    assert_eq!(
        client.call("shout", json!({ "text": "not JSON-RPC" })).ok(),
        "not JSON-RPC\naside\n"
    );
}

#[test]
fn wasi_lends_only_the_mounts_and_only_to_read() {
    let sandbox = Sandbox::new();
    sandbox.write("data/file", "mounted").write("other", "hidden").symlink("../other", "data/link");
    let mount = |path: &str| {
        sandbox.registry(&format!("[tools.attempt]\nplugin = \"plain\"\nfs.mount = [\"{path}\"]"))
    };
    let mut client = serve(&sandbox);
    let mut attempt = |action: &str, path: &str| {
        client.call("attempt", json!({ "action": action, "path": path })).text
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_has(
        &attempt("connect", &listener.local_addr().unwrap().port().to_string()),
        &["failed"],
    );
    assert_eq!(attempt("environment", ""), "[]");
    assert_has(&attempt("r", "data/file"), &["failed"]);
    mount("${workspace}/data");
    eventually("the mount is there", || attempt("r", "data/file") == "mounted");
    assert_eq!(attempt("r", &sandbox.path("data/file").display().to_string()), "mounted");
    for (action, path) in [
        ("w", "data/file"),
        ("w", "data/new"),
        ("r", "data/../other"),
        ("r", "data/link"),
        ("r", "/etc/passwd"),
    ] {
        assert_has(&attempt(action, path), &["failed"]);
    }
    sandbox.write("data/.env", "hidden").write("data/.ssh/id", "hidden").write("data/a/b", "deep");
    sandbox.write("data/a/.npmrc", "_authToken=hidden").write("data/.npmrc", "fund=false");
    sandbox.symlink(".env", "data/notes").symlink(".ssh", "data/keys").symlink("a/b", "data/near");
    for path in [".env", ".ssh/id", "a/../.env", "notes", "keys/id", "a/.npmrc"] {
        assert_has(&attempt("r", &format!("data/{path}")), &["failed", "Permission denied"]);
    }
    assert_has(&sandbox.run(&["log", "--denied"]).ok(), &["data/.env"]);
    assert_eq!(attempt("r", "data/near") + &attempt("r", "data/.npmrc"), "deepfund=false");
    mount(&sandbox.root.display().to_string());
    eventually("the mount is refused", || attempt("r", "other").contains("toolcell's own files"));
}

#[test]
fn a_large_plugin_holds_up_nothing_while_it_compiles() {
    let sandbox = Sandbox::new();
    // With a section of its own, it is in no cache.
    let mut unique = PLAIN.clone();
    unique.extend([0, 17, 16]);
    unique.extend(format!("{:016x}", fastrand::u64(..)).bytes());
    let mut client = sandbox
        .plugin("plain", &unique)
        .plugin("small", &crate::harness::plugins::constant("small", 1))
        .serve(&[]);
    assert_eq!(client.call("small", json!({})).ok(), "1");
    assert!(client.tool_names().contains(&"read".to_owned()));
    assert_has(&client.call("toolbox", json!({})).ok(), &["plugin plain: still compiling"]);
}
