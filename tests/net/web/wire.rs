//! Answers that servers really send. curl says what each one means.

use std::io::{Read, Write};

use serde_json::json;

use super::serve;
use crate::harness::{Sandbox, assert_has, python, succeed};
use crate::net::servers::{Server, respond};

/// What curl makes of a URL, or none if it fails.
fn curl(sandbox: &Sandbox, url: &str) -> Option<String> {
    let mut command = sandbox.program("curl");
    let output = command.args(["-sL", "--compressed", "-b", "", url]).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

fn text() -> String {
    let mut rng = fastrand::Rng::with_seed(7);
    (0..40_000).map(|_| format!("{}\n", rng.u32(..))).collect()
}

/// `data` in each coding, with the coding's name.
fn coded(data: &str) -> Vec<(&'static str, Vec<u8>)> {
    let sandbox = Sandbox::new();
    sandbox.write("t", data);
    for (program, arguments) in [("gzip", "-kn t"), ("brotli", "-1 t t.gz"), ("zstd", "-q t")] {
        succeed(sandbox.program(program).args(arguments.split(' ')));
    }
    let script = "import zlib; open('t.z', 'wb').write(zlib.compress(open('t', 'rb').read()))";
    succeed(sandbox.program(python()).args(["-c", script]));
    let zlib = sandbox.bytes("t.z");
    vec![
        ("gzip", sandbox.bytes("t.gz")),
        ("deflate", zlib[2..zlib.len() - 4].to_vec()),
        ("deflate", zlib),
        ("br", sandbox.bytes("t.br")),
        ("zstd", sandbox.bytes("t.zst")),
        ("GZIP, br", sandbox.bytes("t.gz.br")),
    ]
}

#[test]
fn every_coding_is_undone_and_a_cut_one_is_an_error() {
    let text = text();
    let bodies = coded(&text);
    let count = bodies.len();
    let server = Server::http(move |path, _, stream| {
        let (number, form) = path[1..].split_once('/').unwrap();
        let (coding, body) = &bodies[number.parse::<usize>().unwrap()];
        let head = format!("200 OK\r\nContent-Encoding: {coding}");
        match form {
            "whole" => respond(stream, &head, body),
            "half" => respond(stream, &head, &body[..body.len() / 2]),
            "almost" => respond(stream, &head, &body[..body.len() - 1]),
            "empty" => respond(stream, &head, ""),
            _ => write!(stream, "HTTP/1.1 {head}\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
        }
    });
    let (sandbox, mut client) = serve(&server);
    let offset = text.len() - 500;
    for number in 0..count {
        let url = |form| server.url(&format!("/{number}/{form}"));
        assert!(curl(&sandbox, &url("whole")).is_some_and(|got| got == text), "{number}");
        let end = client.call("webfetch", json!({ "url": url("whole"), "offset": offset })).ok();
        assert_eq!(end.trim_end(), text[offset..].trim_end(), "{number}");
        for form in ["half", "almost"] {
            assert_has(&client.call("httpreq", json!({ "url": url(form) })).err(), &["broke off"]);
        }
        for form in ["empty", "no-chunks"] {
            assert_eq!(curl(&sandbox, &url(form)).as_deref(), Some(""));
            assert_has(
                &client.call("webfetch", json!({ "url": url(form) })).ok(),
                &["has no text"],
            );
        }
    }
}

#[test]
fn a_coding_that_the_caller_asked_for_is_shown_and_undone() {
    for (coding, body) in coded("twice ") {
        let is_repeatable = ["gzip", "zstd"].contains(&coding);
        let server = Server::http(move |_, _, stream| {
            let head = format!("200 OK\r\nContent-Encoding: {coding}");
            respond(stream, &head, body.repeat(1 + usize::from(is_repeatable)))
        });
        let (_sandbox, mut client) = serve(&server);
        let arguments = json!({ "url": server.url("/"), "headers": { "Accept-Encoding": coding } });
        let expected = if is_repeatable { "\n\ntwice twice" } else { "\n\ntwice" };
        assert_has(
            &client.call("httpreq", arguments).ok(),
            &[&format!("content-encoding: {coding}"), expected],
        );
        assert_has(&server.seen()[0], &[&format!("Accept-Encoding: {coding}\r\n")]);
    }
}

#[test]
fn a_body_in_an_unknown_coding_is_not_shown_as_text() {
    let server = Server::http(|path, _, stream| match path {
        "/mislabelled" => respond(stream, "200 OK\r\nContent-Encoding: UTF-8", "plain"),
        _ => respond(stream, "200 OK\r\nContent-Encoding: compress", b"\x1f\x9d\x90abc"),
    });
    let (_sandbox, mut client) = serve(&server);
    let mut fetch = |path| client.call("webfetch", json!({ "url": server.url(path) }));
    assert_eq!(fetch("/mislabelled").ok(), "plain");
    assert_has(&fetch("/").err(), &["in the coding compress"]);
}

#[test]
fn untidy_headers_are_read() {
    let many: String = (0..1500).map(|number| format!("X-{number}: v\r\n")).collect();
    let cases = [
        (many.into_bytes(), "x-1499: v".to_owned()),
        (b"X-Fold: one\r\n\ttwo\r\n".into(), "x-fold: one two".to_owned()),
        (b"X-Space : kept\r\n".into(), "x-space: kept".to_owned()),
        (b"Bad Name: lost\r\nX-Next: kept\n".into(), "x-next: kept".to_owned()),
        (
            b"X-Name: caf\xe9\r\nX-Also: caf\xc3\xa9\r\n".into(),
            "x-name: café\nx-also: café".to_owned(),
        ),
        (format!("X-Long: {}\r\nX-End: z\r\n", "y".repeat(20_000)).into(), "x-end: z".to_owned()),
    ];
    for (headers, expected) in cases {
        let server = Server::http(move |_, _, stream| {
            let start = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\n";
            stream.write_all(&[start, &headers[..], b"Content-Length: 4\r\n\r\nbody"].concat())
        });
        let (sandbox, mut client) = serve(&server);
        assert_eq!(curl(&sandbox, &server.url("/")).as_deref(), Some("body"), "{expected}");
        let answer = client.call("httpreq", json!({ "url": server.url("/") })).ok();
        assert_has(&answer, &["HTTP 200 OK", &expected, "\n\nbody"]);
    }
}

#[test]
fn a_body_that_breaks_off_is_never_taken_for_whole() {
    let server = Server::http(|path, _, stream| {
        let rest = match path {
            "/length" => "Content-Length: 9\r\n\r\nonly",
            "/chunk" => "Transfer-Encoding: chunked\r\n\r\n9\r\nonly",
            _ => "Transfer-Encoding: chunked\r\n\r\n4\r\nonly\r\n",
        };
        write!(stream, "HTTP/1.1 200 OK\r\n{rest}")
    });
    let (sandbox, mut client) = serve(&server);
    for url in ["/length", "/chunk", "/last-chunk"].map(|path| server.url(path)) {
        assert_eq!(curl(&sandbox, &url), None);
        assert_has(&client.call("webfetch", json!({ "url": url })).err(), &["broke off after 4"]);
        let arguments = json!({ "url": url, "output_path": "x" });
        assert_has(&client.call("download", arguments).err(), &["nothing was saved"]);
    }
}

#[test]
fn a_redirect_gets_its_cookies_and_no_other_request_does() {
    let other = Server::echo();
    let elsewhere = other.url("/");
    let server = Server::http(move |path, request, stream| {
        let cookies = "Set-Cookie: id=new; Path=/\r\nSet-Cookie: deep=1; Path=/deep\r\n\
                       Set-Cookie: alien=1; Domain=other.test\r\nSet-Cookie: old=1; Max-Age=0";
        let to = match path {
            "/" => "/end",
            "/away" => elsewhere.as_str(),
            _ => {
                let sent = request.lines().find_map(|line| line.strip_prefix("Cookie: "));
                return respond(stream, "200 OK", sent.unwrap_or("none"));
            }
        };
        respond(stream, &format!("302 Found\r\n{cookies}\r\nLocation: {to}"), "")
    });
    let sandbox = Sandbox::new();
    let mut client = sandbox.allow_http(&[&server, &other], "").serve(&["--profile", "full"]);
    let mut fetch = |path| client.call("webfetch", json!({ "url": server.url(path) })).ok();
    assert_eq!(curl(&sandbox, &server.url("/")).as_deref(), Some("id=new"));
    assert!(fetch("/").ends_with("\nid=new"));
    assert_eq!(fetch("/end"), "none");
    assert!(!fetch("/away").contains("Cookie"));
    let arguments = json!({ "url": server.url("/"), "headers": { "Cookie": "id=stale; mine=1" } });
    assert!(client.call("httpreq", arguments).ok().ends_with("\n\nmine=1; id=new"));
}

#[test]
fn a_location_keeps_its_bytes() {
    let server = Server::raw(|mut stream, _| {
        let mut request = [0; 4096];
        let length = stream.read(&mut request)?;
        match String::from_utf8_lossy(&request[..length]).split(' ').nth(1).unwrap() {
            "/" => stream.write_all(
                b"HTTP/1.1 301 Moved\r\nLocation: /caf\xe9 \xc3\xa9\r\nContent-Length: 0\r\n\r\n",
            ),
            path => respond(&mut stream, "200 OK", path.to_lowercase()),
        }
    });
    let (sandbox, mut client) = serve(&server);
    let expected = curl(&sandbox, &server.url("/")).unwrap();
    assert_eq!(expected, "/caf%e9%20%c3%a9");
    assert!(client.call("webfetch", json!({ "url": server.url("/") })).ok().ends_with(&expected));
}
