//! HTTPS: certificates that users make themselves, servers that hang up, and connections that are kept.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use serde_json::json;

use crate::harness::{Answer, Client, Sandbox, assert_has, python, succeed};
use crate::net::servers::{Daemon, Server};

const REQUEST: &str = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem";

struct Site {
    sandbox: Sandbox,
    port: u16,
    _daemon: Daemon,
}

impl Site {
    /// Serves the `cert.pem` that these OpenSSL commands make.
    fn new(commands: &[&str]) -> Self {
        Self::served_by(&python(), &["-c", include_str!("tls_server.py")], commands)
    }

    fn served_by(program: &Path, arguments: &[&str], commands: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        for command in commands {
            succeed(sandbox.program("openssl").args(command.split(' ')));
        }
        let mut command = sandbox.program(program);
        command.args(arguments).args(["cert.pem", "key.pem"]);
        let mut daemon = Daemon(command.stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(daemon.0.stdout.as_mut().unwrap()).lines().next().unwrap();
        let port = line.unwrap().parse().unwrap();
        let table = |tool| format!("[tools.{tool}]\nnet.http = ['127.0.0.1:{port}']\n");
        sandbox.registry(&["webfetch", "httpreq"].map(table).concat());
        Self { sandbox, port, _daemon: daemon }
    }

    fn local() -> Self {
        Self::new(&[&format!("{REQUEST} -subj /CN=localhost")])
    }

    fn client(&self, variables: &[(&str, &str)]) -> Client {
        let mut command = self.sandbox.command(&["--profile", "full"]);
        command.env("SSL_CERT_FILE", self.sandbox.path("cert.pem")).envs(variables.iter().copied());
        Client::connect(command)
    }

    fn url(&self, path: &str) -> String {
        format!("https://localhost:{}{path}", self.port)
    }

    fn fetch(&self, client: &mut Client, path: &str) -> Answer {
        client.call("webfetch", json!({ "url": self.url(path) }))
    }

    fn curl_succeeds(&self, path: &str) -> bool {
        let mut curl = self.sandbox.program("curl");
        curl.args(["-s", "--cacert", "cert.pem", &self.url(path)])
            .output()
            .unwrap()
            .status
            .success()
    }
}

#[test]
fn a_self_signed_certificate_is_trusted_where_curl_trusts_it() {
    let cases = [
        ("-subj /CN=localhost", None),
        ("-subj /O=Me/CN=x -addext subjectAltName=DNS:localhost", None),
        ("-subj /CN=localhost -addext basicConstraints=CA:FALSE", None),
        ("-subj /CN=other/O=localhost", Some("subjectAltName")),
        ("-subj /CN=localhost -addext subjectAltName=DNS:other", Some("not valid for name")),
    ];
    for (options, fault) in cases {
        let site = Site::new(&[&format!("{REQUEST} {options}")]);
        assert_eq!(site.curl_succeeds("/"), fault.is_none(), "{options}");
        let answer = site.fetch(&mut site.client(&[]), "/");
        assert_eq!(answer.is_error, fault.is_some(), "{options}: {}", answer.text);
        assert_has(&answer.text, &[fault.unwrap_or("connection")]);
    }
}

#[test]
fn a_self_signed_certificate_must_be_the_trusted_one_and_in_date() {
    let (site, other) = (Site::local(), Site::local());
    let trusted = other.sandbox.path("cert.pem");
    let mut client = site.client(&[("SSL_CERT_FILE", trusted.to_str().unwrap())]);
    assert_has(&site.fetch(&mut client, "/").err(), &["self-signed", "SSL_CERT_FILE"]);

    let expired = Site::new(&[
        &format!("{REQUEST} -subj /CN=localhost").replace("cert.pem", "fresh.pem"),
        "x509 -in fresh.pem -key key.pem -days -1 -out cert.pem",
    ]);
    assert!(!expired.curl_succeeds("/"));
    assert_has(&expired.fetch(&mut expired.client(&[]), "/").err(), &["xpired"]);
}

#[test]
fn hanging_up_ends_only_a_body_that_has_no_other_end() {
    let site = Site::local();
    let mut client = site.client(&[]);
    assert_eq!(site.fetch(&mut client, "/unframed").ok(), "all of it");
    assert!(site.curl_succeeds("/unframed"));
    for path in ["/short", "/chunks"] {
        assert_has(&site.fetch(&mut client, path).err(), &["broke off"]);
        assert!(!site.curl_succeeds(path));
    }
}

#[test]
fn http2_takes_many_headers_and_no_broken_stream() {
    const SERVER: &str = "
        const [cert, key] = process.argv.slice(1).map(name => fs.readFileSync(name));
        const server = http2.createSecureServer({ cert, key, maxSendHeaderBlockLength: 1 << 20 });
        server.on('stream', (stream, request) => {
            stream.on('error', () => {});
            const names = Array.from({ length: 900 }, (_, number) => ['x-' + number, 'v'.repeat(30)]);
            stream.respond(Object.fromEntries(names));
            if (request[':path'] == '/') stream.end('whole');
            else stream.write('part', () => stream.destroy(new Error()));
        });
        server.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));";
    let certificate = format!("{REQUEST} -subj /CN=localhost");
    let site = Site::served_by(Path::new("node"), &["-e", SERVER], &[&certificate]);
    let mut client = site.client(&[]);
    assert!(site.curl_succeeds("/") && !site.curl_succeeds("/broken"));
    assert_eq!(site.fetch(&mut client, "/").ok(), "whole");
    assert_has(&site.fetch(&mut client, "/broken").err(), &["stream error"]);
}

#[test]
fn a_kept_connection_serves_only_its_tool_and_only_while_it_is_allowed() {
    let site = Site::local();
    let mut client = site.client(&[]);
    let mut send = |method| {
        let answer = client.call("httpreq", json!({ "url": site.url("/"), "method": method })).ok();
        answer.lines().last().unwrap().to_owned()
    };
    let answers = ["GET", "GET", "POST"].map(&mut send);
    assert_eq!(answers, ["connection 1", "connection 1", "connection 2"]);
    assert_eq!(site.fetch(&mut client, "/").ok(), "connection 3");
    // The server drops the kept connection instead of answering.
    assert_eq!(site.fetch(&mut client, "/only-first").ok(), "connection 4");
    let download = json!({ "url": site.url("/"), "output_path": "x" });
    assert_has(&client.call("download", download).err(), &["Refused"]);
    site.sandbox.registry("");
    crate::harness::eventually("the grant narrows", || {
        site.fetch(&mut client, "/").text.contains("Refused")
    });
}

#[test]
fn https_is_tunnelled_through_the_environments_proxy() {
    let (site, proxy) = (Site::local(), Server::proxy());
    let address = format!("me:p%40ss@127.0.0.1:{}", proxy.port);
    for scheme in ["http", "socks5", "socks5h"] {
        let mut client = site.client(&[("HTTPS_PROXY", &format!("{scheme}://{address}"))]);
        assert_has(&site.fetch(&mut client, "/").ok(), &["connection"]);
    }
    site.fetch(&mut site.client(&[("HTTP_PROXY", &address)]), "/").ok();
    let expected = ["bWU6cEBzcw== localhost", "me:p@ss 127.0.0.1", "me:p@ss localhost"];
    assert_eq!(proxy.seen(), expected.map(|start| format!("{start}:{}", site.port)));
}
