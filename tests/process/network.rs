//! The network of programs is a list. Every server here is the test's own, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::git::{real_git, repository};
use super::{bash, coding, finish, follow_advice, last_record, server, word_after, works};
use crate::harness::{Client, Sandbox, assert_has};

/// A web server or proxy that answers everything with `served`, and keeps the heads of its requests.
pub fn listen() -> (u16, Arc<Mutex<String>>) {
    let (listener, heard) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<String>>::default());
    let (port, log) = (listener.local_addr().unwrap().port(), heard.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            log.lock()
                .unwrap()
                .extend(lines.take_while(|line| !line.is_empty()).map(|line| line + "\n"));
            let _ = stream.write_all(
                b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\nConnection: close\r\n\r\nserved\n",
            );
        }
    });
    (port, heard)
}

#[test]
fn a_port_is_refused_by_every_way_until_it_is_allowed() {
    let (sandbox, (port, heard)) = (Sandbox::new(), listen());
    let ways = [
        format!("curl -sf http://127.0.0.1:{port}/"),
        format!("curl -sf --noproxy '' http://127.0.0.1:{port}/"),
        format!("curl -sf --noproxy '' --proxytunnel http://127.0.0.1:{port}/"),
        format!("curl -sf 'http://[::ffff:127.0.0.1]:{port}/' --noproxy '*'"),
    ];
    let client = &mut coding(&sandbox);
    for way in &ways {
        assert_has(
            &bash(client, way),
            &[&format!("may not reach 127.0.0.1:{port}"), "process.network"],
        );
        assert_has(&last_record(&sandbox)["refused"].to_string(), &["process.network"]);
    }
    let fast = format!(
        "import socket; socket.socket().sendto(b'x\\n\\n', socket.MSG_FASTOPEN, ('127.0.0.1', {port}))"
    );
    assert_has(&bash(client, &format!("python3 -c \"{fast}\"")), &["not supported"]);
    assert_has(&bash(client, &format!("echo x > /dev/udp/127.0.0.1/{port}")), &["may not use UDP"]);
    assert_eq!(*heard.lock().unwrap(), "");

    follow_advice(&sandbox, &bash(client, &ways[0]));
    let client = &mut coding(&sandbox);
    for way in &ways {
        assert_eq!(bash(client, way), "served\n[exit code: 0]");
    }
    assert_has(&last_record(&sandbox)["reached"].to_string(), &[&format!("127.0.0.1:{port}")]);
    let (other, _) = listen();
    assert_has(&bash(client, &format!("curl -s http://127.0.0.1:{other}/")), &["Refused"]);
}

#[test]
fn a_name_that_is_not_listed_is_not_even_looked_up() {
    let sandbox = Sandbox::new();
    let client = &mut coding(&sandbox);
    for command in [
        "curl -sf https://unlisted.invalid/",
        "getent ahosts unlisted.invalid",
        "curl -sf --noproxy '*' http://unlisted.invalid/",
    ] {
        let text = bash(client, command);
        assert_has(
            &text,
            &["may not reach unlisted.invalid", "toolcell allow host unlisted.invalid"],
        );
        assert!(!text.ends_with("[exit code: 0]"), "{text}");
    }
}

#[test]
fn the_users_proxy_is_used_for_what_is_listed_and_its_login_stays_hidden() {
    let (sandbox, (proxy, heard)) = (Sandbox::new(), listen());
    let (listed, _) = listen();
    sandbox.registry(&format!("[tools.bash]\nprocess.network = ['http://127.0.0.1:{listed}']"));
    let mut command = server(&sandbox, "coding");
    command.env("http_proxy", format!("http://me:hunter2@127.0.0.1:{proxy}"));
    let client = &mut Client::connect(command);
    let text = bash(
        client,
        &format!("env; curl -s --noproxy '' http://127.0.0.1:{listed}/a http://unlisted.invalid/b"),
    );
    assert!(
        text.contains("served")
            && text.contains("may not reach unlisted")
            && !text.contains("hunter2"),
        "{text}"
    );
    assert_has(
        &bash(
            client,
            &format!("curl -s -x 127.0.0.1:{proxy} --noproxy '' http://unlisted.invalid/"),
        ),
        &["Refused"],
    );
    let heard = heard.lock().unwrap();
    assert!(
        heard.contains(&format!("GET http://127.0.0.1:{listed}/a "))
            && heard.contains("Proxy-Authorization")
            && !heard.contains("unlisted"),
        "{heard}"
    );
}

#[test]
fn a_private_index_is_used_and_its_token_is_not_readable() {
    let (sandbox, (port, heard)) = (Sandbox::new(), listen());
    let npmrc = format!(
        "registry=http://127.0.0.1:{port}/npm/\n//127.0.0.1:{port}/npm/:_authToken=hunter2\n"
    );
    sandbox.write("../home/.npmrc", npmrc + "fetch-retries=0\nupdate-notifier=false\n");
    let (pip_port, pip_heard) = listen();
    let start = || {
        let mut command = server(&sandbox, "coding");
        command.env("PIP_INDEX_URL", format!("http://me:hunter2@127.0.0.1:{pip_port}/simple"));
        Client::connect(command)
    };
    let client = &mut start();
    let text = bash(client, "npm view private-package; false");
    assert_has(&text, &[".npmrc with its tokens", "toolcell allow read"]);
    assert_has(&heard.lock().unwrap(), &["GET /npm/private-package"]);
    let shown = bash(client, "cat ~/.npmrc; env; cp ~/.npmrc c; cat c; curl -s $PIP_INDEX_URL/x/");
    assert!(
        shown.contains("/npm/")
            && !shown.contains("hunter2")
            && !heard.lock().unwrap().contains("hunter2"),
        "{shown}"
    );
    assert_has(&pip_heard.lock().unwrap(), &["GET /simple/x/"]);
    assert_has(&bash(client, "echo registry=http://x.invalid >> ~/.npmrc"), &["Refused"]);

    follow_advice(&sandbox, &text);
    bash(&mut start(), "npm view private-package");
    assert_has(&heard.lock().unwrap(), &["Bearer hunter2"]);
}

#[test]
fn only_the_remotes_of_the_first_sight_count_even_after_a_restart() {
    let (sandbox, (first, _), (later, heard)) = (repository(), listen(), listen());
    real_git(&sandbox, &["remote", "add", "origin", &format!("http://127.0.0.1:{first}/x.git")]);
    let add = format!(
        "git remote add later http://127.0.0.1:{later}/ && git worktree add -q tree && git init -q nested
         git -C nested remote add origin http://127.0.0.1:{later}/; echo registry=http://127.0.0.1:{later}/ > .npmrc"
    );
    works(&mut coding(&sandbox), &add);
    for folder in ["", "tree", "nested"] {
        let mut command = server(&sandbox, "coding");
        command.current_dir(sandbox.path(folder));
        let client = &mut Client::connect(command);
        assert_has(&works(client, &format!("curl -s 127.0.0.1:{first}")), &["served"]);
        assert_has(&bash(client, &format!("curl -s 127.0.0.1:{later}")), &["Refused"]);
    }
    assert_eq!(*heard.lock().unwrap(), "");
}

const SERVE: &str = "python3 -u -m http.server 0 --bind 127.0.0.1";

#[test]
fn a_clients_programs_and_web_tools_reach_its_own_servers_and_no_one_else_does() {
    let sandbox = Sandbox::new();
    sandbox.write("page", "own page\n");
    for profile in ["coding-offline", "full"] {
        let client = &mut Client::connect(server(&sandbox, profile));
        let job = client.call("bash", json!({ "command": SERVE, "background": true })).ok();
        let wait = json!({ "operation": "wait", "job_id": word_after(&job, "job_id="), "until": r"port \d+ " });
        let mut port = String::new();
        crate::harness::eventually("it listens", || {
            let text = client.call("toolbox", wait.clone()).ok();
            text.contains(" port ").then(|| port = word_after(&text, " port ").to_owned()).is_some()
        });
        let url = format!("http://localhost:{port}/page");
        assert_has(&works(client, &format!("curl -s {url}")), &["own page"]);
        assert_has(&bash(&mut coding(&sandbox), &format!("curl -s {url}")), &["Refused"]);
        if profile == "full" {
            for tool in ["httpreq", "webfetch"] {
                assert_has(&finish(client, tool, json!({ "url": url })).ok(), &["own page"]);
                assert_has(&sandbox.call(tool, json!({ "url": url })).err(), &["Refused"]);
            }
        }
    }
}

#[test]
fn programs_reach_their_own_unix_sockets_and_a_closed_port_is_no_refusal() {
    let sandbox = Sandbox::new();
    let code = r"import os, socket
for name in ['own.sock', '\0toolcell-test-%d' % os.getpid(), '/tmp/toolcell-test-%d' % os.getpid()]:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(name); listener.listen(); socket.socket(socket.AF_UNIX).connect(name)
    name[0] == '\0' or os.unlink(name)
with socket.create_server(('127.0.0.1', 0)) as listener:
    address = listener.getsockname()
print(os.strerror(socket.socket().connect_ex(address)))";
    let client = &mut Client::connect(server(&sandbox, "coding-offline"));
    assert_eq!(
        super::procexec(client, &["python3", "-c", code]).ok(),
        "Connection refused\n[exit code: 0]"
    );
}

#[test]
fn a_udp_socket_can_listen_and_list_addresses_but_never_send() {
    let sandbox = Sandbox::new();
    let listener = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let script = format!(
        "import socket\ns = socket.socket(type=socket.SOCK_DGRAM); s.bind(('', 0)); print(socket.if_nametoindex('lo'))\n\
         to = ('127.0.0.1', {})\n\
         try: s.sendmsg([b'x'], [], socket.MSG_MORE, to)\nexcept OSError: print('no sendmsg')\ns.sendto(b'x', to)",
        listener.local_addr().unwrap().port()
    );
    sandbox.write("udp.py", script);
    let client = &mut coding(&sandbox);
    assert_has(&bash(client, "python3 udp.py"), &["1\nno sendmsg", "may not use UDP"]);
    assert!(listener.recv(&mut [0]).is_err());
    works(client, "getent hosts localhost");
}
