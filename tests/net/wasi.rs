//! `wasi:http`, from a component that knows nothing of toolcell.

use serde_json::json;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use super::servers::{Server, respond};
use crate::harness::{Sandbox, assert_has, unpacked_crate};

/// Its one function gives the first piece of the body at a path, or the index of WASI's error code.
fn component() -> Vec<u8> {
    let mut resolve = wit_parser::Resolve::default();
    resolve.push_dir(unpacked_crate("wasmtime-wasi-http").join("wit")).unwrap();
    let mut packages =
        resolve.package_names.keys().filter(|name| name.name == "http" && name.namespace == "wasi");
    let version = packages.next().unwrap().version.clone().unwrap().to_string();
    let world = format!(
        "package test:fetch; world fetch {{ import wasi:http/outgoing-handler@{version}; \
         export fetch: func(authority: string, path: string, blocks: u32) -> result<string, u8>; }}"
    );
    let package = resolve.push_str("fetch.wit", &world).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    let mut module =
        wat::parse_str(include_str!("fetch.wat").replace("VERSION", &version)).unwrap();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

#[test]
fn wasi_http_passes_the_same_gate() {
    const DENIED: &str = "15";
    let (sandbox, outside) = (Sandbox::new(), Server::echo());
    let server =
        Server::http(|_, request, stream| respond(stream, "200 OK", request.replace("\r\n", " ")));
    let fetch = |server: &Server, path: &str| {
        sandbox.call(
            "fetch",
            json!({ "authority": format!("127.0.0.1:{}", server.port), "path": path, "blocks": 0 }),
        )
    };
    sandbox.plugin("fetcher", &component());
    assert!(fetch(&server, "/").err().starts_with(DENIED));
    let origin = server.url("");
    sandbox.registry(&format!(
        "[tools.fetch]\nplugin = 'fetcher'\nnet.http = ['{origin}']\n\
         net.secrets = [{{ origin = '{origin}', header = 'X-Key', value = '${{env:LANG}}' }}]"
    ));
    assert_has(&fetch(&server, "/a?b").ok(), &["GET /a?b HTTP/1.1", "X-Key: *******"]);
    assert!(fetch(&outside, "/").err().starts_with(DENIED));
    assert!(fetch(&server, &format!("/?ghp_{}", "a1B".repeat(12))).err().starts_with(DENIED));
    assert_eq!((server.seen().len(), outside.seen().len()), (1, 0));
    assert_has(&server.seen()[0], &["X-Key: C.UTF-8"]);
}

#[test]
fn a_body_is_capped_and_counts_against_the_calls_memory() {
    const TOO_LARGE: &str = "17";
    const INTERNAL: &str = "38";
    let (sandbox, server) =
        (Sandbox::new(), Server::http(|_, _, stream| respond(stream, "200 OK", "taken")));
    sandbox.plugin("fetcher", &component());
    let send = |memory_mb: u32, body_mb: u32| {
        let authority = format!("127.0.0.1:{}", server.port);
        sandbox.registry(&format!(
            "[tools.fetch]\nplugin = 'fetcher'\nnet.http = ['{authority}']\nlimits.memory_mb = {memory_mb}"
        ));
        sandbox
            .call("fetch", json!({ "authority": authority, "path": "/", "blocks": body_mb * 256 }))
    };
    assert_has(&send(8, 1).ok(), &["taken"]);
    assert!(send(8, 9).err().starts_with(INTERNAL));
    assert!(send(64, 17).err().starts_with(TOO_LARGE));
    assert_eq!(server.seen().len(), 1);
}
