//! Connections through `net.proxy`, and HTTP through the proxy that the environment names.

use serde_json::json;

use crate::harness::{Answer, Client, Sandbox, assert_has};
use crate::net::servers::{Server, closed_port};

fn fetch(sandbox: &Sandbox, variables: &[(&str, &str)], url: &str) -> Answer {
    let mut command = sandbox.command(&["--profile", "full"]);
    command.envs(variables.iter().copied());
    Client::connect(command).call("httpreq", json!({ "url": url }))
}

#[test]
fn a_proxy_is_asked_only_for_what_the_gate_allows() {
    for (scheme, asked) in
        [("http", "bWU6Qy5VVEYtOEA= localhost"), ("socks5", "me:C.UTF-8@ 127.0.0.1")]
    {
        let (sandbox, server, outside, proxy) =
            (Sandbox::new(), Server::echo(), Server::echo(), Server::proxy());
        sandbox.allow_http(
            &[&server],
            &format!("net.proxy = '{scheme}://me:${{env:LANG}}%40@localhost:{}'", proxy.port),
        );
        let fetch =
            |server: &Server| fetch(&sandbox, &[], &format!("http://localhost:{}/x", server.port));
        assert_has(&fetch(&server).ok(), &["GET /x", "Host: localhost:"]);
        assert_has(&fetch(&outside).err(), &["Refused"]);
        assert_has(&fetch(&proxy).err(), &["Refused"]);
        assert_eq!(proxy.seen(), [format!("{asked}:{}", server.port)]);
        sandbox.write(".toolcell/registry.toml", "[defaults]\nnet.proxy = ''");
        assert_has(&fetch(&server).err(), &["a ceiling sets net.proxy"]);
    }
}

#[test]
fn the_environments_proxy_is_used_unless_something_says_otherwise() {
    // An echo stands for the proxy: a request for a proxy has the whole URL in its first line.
    let (sandbox, server, proxy) = (Sandbox::new(), Server::echo(), Server::echo());
    let (url, at) = (server.url("/x"), proxy.url(""));
    let is_proxied =
        |variables: &[(&str, &str)]| fetch(&sandbox, variables, &url).ok().contains("GET http://");
    sandbox.allow_http(&[&server], "");
    for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        assert!(is_proxied(&[(name, &at)]), "{name}");
    }
    assert!(is_proxied(&[("http_proxy", ""), ("HTTP_PROXY", &at[7..]), ("NO_PROXY", "a.test")]));
    assert!(!is_proxied(&[("HTTPS_PROXY", &at)]));
    assert!(!is_proxied(&[("HTTP_PROXY", &at), ("no_proxy", "a.test, 127.0.0.0/8")]));
    assert_has(&fetch(&sandbox, &[("HTTP_PROXY", &at)], &at).err(), &["Refused"]);

    let ceiling = |proxy: &str| {
        sandbox.write(".toolcell/registry.toml", format!("[defaults]\nnet.proxy = '{proxy}'"))
    };
    ceiling(&at);
    assert!(is_proxied(&[("HTTP_PROXY", &at)]));
    ceiling("");
    assert_has(&fetch(&sandbox, &[("HTTP_PROXY", &at)], &url).err(), &["a ceiling sets net.proxy"]);
    sandbox.allow_http(&[&server], "net.proxy = ''");
    assert!(!is_proxied(&[("HTTP_PROXY", &at)]));
}

#[test]
fn a_proxys_login_is_never_shown_and_a_bad_proxy_is_never_skipped() {
    let (sandbox, server, proxy) = (Sandbox::new(), Server::echo(), Server::echo());
    let (closed, _held) = closed_port();
    sandbox.allow_http(&[&server], "");
    let through = |scheme, port| {
        let at = format!("{scheme}://me:hunter2@127.0.0.1:{port}");
        fetch(&sandbox, &[("HTTP_PROXY", &at)], &server.url("/"))
    };
    assert_has(&through("http", proxy.port).ok(), &["Proxy-Authorization: Basic ****"]);
    assert_has(&proxy.seen()[0], &["Basic bWU6aHVudGVyMg=="]);
    let errors = [through("http", closed).err(), through("gopher", proxy.port).err()];
    assert_has(&errors[0], &[&format!("the proxy 127.0.0.1:{closed} (HTTP_PROXY)"), "refused"]);
    assert_has(&errors[1], &["HTTP_PROXY is not a proxy's URL"]);
    assert!(!errors.concat().contains("hunter2"), "{errors:?}");
    assert_eq!(server.seen().len(), 0);
}

#[test]
fn a_raw_connection_gives_the_proxy_an_allowed_address() {
    for (scheme, login) in [("http", "bWU6cEA="), ("socks5", "me:p@")] {
        let (sandbox, server, proxy) =
            (Sandbox::new(), Server::raw(|_, _| Ok(())), Server::proxy());
        let (port, at) = (server.port, proxy.port);
        sandbox.registry(&format!(
            "[tools.netcheck]\nnet.tcp = ['127.0.0.1:{port}']\nnet.proxy = '{scheme}://me:p%40@127.0.0.1:{at}'"
        ));
        let arguments = json!({ "operation": "port", "host": "localhost", "port": port });
        assert_has(&sandbox.call("netcheck", arguments).ok(), &["Open: 127.0.0.1"]);
        assert_eq!(proxy.seen(), [format!("{login} 127.0.0.1:{port}")]);
    }
}
