//! The `ssh` tool: commands, the pool, logging in and jump hosts.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::servers::{Server, closed_port};
use super::sshd::{PASSWORD, Sshd};
use crate::harness::plugins::word_after;
use crate::harness::{Client, Sandbox, assert_has, eventually, succeed};

const REMOTE: &[&str] = &["--profile", "remote"];

#[test]
fn runs_commands_on_one_pooled_connection() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    let mut client = sandbox.serve(REMOTE);
    let first = client.call("ssh", sshd.with(json!({ "command": "echo out; echo err >&2" }))).ok();
    assert_has(&first, &["First contact", "out\n", "err\n", "[exit code: 0]"]);
    let id = word_after(&first, "connection_id: ");
    let mut run = |command: &str| {
        client
            .call("ssh", json!({ "connection_id": id, "command": command, "result_only": true }))
            .text
    };
    assert_eq!(
        run("cat; printf '\\033[1m\\303'; sleep 0.1; printf '\\251\\377'; exit 3"),
        "é\u{FFFD}\n[exit code: 3]"
    );
    assert_eq!(run("kill -9 $$"), "[ended by signal KILL]\n[exit code: 137]");
    assert_eq!(run("sleep 600 & echo $! >pid; echo started"), "started\n[exit code: 0]");
    assert!(!sshd.has_ended("pid"));
    run("kill $(cat pid)");
    let narrowed = client
        .call("ssh", sshd.with(json!({ "command": "seq 50000", "grep": "^4999", "tail": 2 })))
        .ok();
    assert!(narrowed.starts_with("49998\n49999\n") && narrowed.contains(&id), "{narrowed}");
    assert_eq!(sshd.connections(), 1);

    sshd.drop_connections();
    assert_has(
        &client.call("ssh", json!({ "connection_id": id, "command": "echo again" })).ok(),
        &["again"],
    );
    assert_has(
        &client.call("ssh", json!({ "connection_id": id, "host": "localhost" })).err(),
        &["`host` cannot be changed"],
    );
    assert_eq!(
        client.call("ssh", json!({ "connection_id": id, "disconnect": true })).ok(),
        "Disconnected."
    );
    assert_has(
        &client.call("ssh", json!({ "connection_id": id, "command": "true" })).err(),
        &["no connection"],
    );
}

#[test]
fn output_that_trails_the_exit_arrives_unless_it_has_no_end() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    sandbox.write("../server/home/block", format!("{}\n", "x".repeat(1023)).repeat(32));
    let run =
        |command| sandbox.call("ssh", sshd.with(json!({ "command": command, "tail": 1 }))).ok();
    // As on a slow link, full packets keep coming long after the exit status.
    let slow = run("(for n in $(seq 16); do cat block; sleep 0.2; done; echo last) &");
    assert_has(&slow, &["last\n", "[exit code: 0]"]);
    assert_has(&run("yes $(head -1 block) &"), &["[exit code: 0]"]);
}

#[test]
fn more_commands_at_once_than_a_connection_takes_all_run() {
    let (sandbox, sshd) = Sandbox::with_sshd("MaxSessions 2");
    let mut client = sandbox.serve(REMOTE);
    let wait = |number| {
        format!(
            "touch {number}; until [ $(ls | wc -l) = 4 ]; do sleep 0.1; done; echo done {number}"
        )
    };
    let calls: Vec<_> = (0..4)
        .map(|number| client.start_call("ssh", sshd.with(json!({ "command": wait(number) }))))
        .collect();
    for (number, call) in calls.into_iter().enumerate() {
        assert_has(&client.answer(call).ok(), &[&format!("done {number}")]);
    }
}

#[test]
fn a_long_command_is_a_job_and_a_timeout_or_cancel_stops_it() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    let mut client = sandbox.serve(REMOTE);
    let start = |client: &mut Client, name: &str| {
        let command = format!("trap '' TERM; sleep 600 & echo $! >new; mv new {name}; wait");
        let job =
            client.call("ssh", sshd.with(json!({ "command": command, "background": true }))).ok();
        eventually("the command starts", || sshd.home.join(name).exists());
        word_after(&job, "job_id=")
    };
    let job = start(&mut client, "cancelled");
    client.call("toolbox", json!({ "operation": "cancel", "job_id": job }));
    eventually("a cancel stops it", || sshd.has_ended("cancelled"));

    client.call("ssh", sshd.with(json!({ "command": "true" }))).ok();
    let late = json!({ "command": "echo go; sleep 600 & echo $! >late; wait", "timeout_sec": 4 });
    assert_has(&client.call("ssh", sshd.with(late)).err(), &["go\n", "timed out"]);
    eventually("a timeout stops it", || sshd.has_ended("late"));

    let job = start(&mut client, "lost");
    sshd.drop_connections();
    assert_has(&client.collect(&job).err(), &["was lost", "may still run"]);
    client.call("ssh", sshd.with(json!({ "command": "kill -9 $(cat lost)" }))).ok();
}

#[test]
fn stopping_a_forced_command_does_not_run_it_again() {
    let (sandbox, sshd) =
        Sandbox::with_sshd("ForceCommand echo run >>runs; echo $$ >pid; exec sleep 600");
    let mut client = sandbox.serve(REMOTE);
    client.call("ssh", sshd.with(json!({}))).ok();
    let late = client.call("ssh", sshd.with(json!({ "command": "true", "timeout_sec": 3 }))).err();
    succeed(sandbox.program("sh").args(["-c", "kill $(cat ../server/home/pid)"]));
    assert_has(&late, &["may still run"]);
    assert_eq!(sandbox.text("../server/home/runs"), "run\n");
}

#[test]
fn a_bad_server_gets_a_clear_error_and_the_next_call_works() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    let ((closed, _held), silent) = (closed_port(), Server::silent());
    let web = Server::raw(|mut stream, _| stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n"));
    let liar = Server::raw(|mut stream, _| {
        stream.write_all(b"SSH-2.0-x\r\n\xff\xff\xff\xffnonsense, and more of it")
    });
    let cases = [
        (closed, 100, "refused"),
        (silent.port, 1, "timed out"),
        (web.port, 100, "not speak SSH"),
        (liar.port, 100, "not speak SSH"),
    ];
    let mut client =
        sandbox.allow_ssh(&[sshd.port, closed, silent.port, web.port, liar.port], "").serve(REMOTE);
    for (port, seconds, expected) in cases {
        let arguments =
            sshd.with(json!({ "port": port, "command": "true", "timeout_sec": seconds }));
        assert_has(&client.call("ssh", arguments).err(), &[expected]);
    }
    assert_has(
        &client.call("ssh", sshd.with(json!({ "command": "yes", "timeout_sec": 2 }))).err(),
        &["timed out"],
    );
    assert_has(&client.call("ssh", sshd.with(json!({ "command": "echo fine" }))).ok(), &["fine"]);
}

#[test]
fn logs_in_with_a_password_or_a_key_in_any_form() {
    let sandbox = Sandbox::new();
    let sshd = Sshd::start(&sandbox, "server", "");
    let mut client = sandbox.allow_ssh(&[sshd.port], "").serve(REMOTE);
    let mut log_in = |more| client.call("ssh", sshd.with(more));
    assert_has(
        &log_in(json!({})).err(),
        &["no key, agent or `password`", "publickey", "First contact"],
    );
    assert_has(&log_in(json!({ "password": "wrong" })).err(), &["the password was rejected"]);
    log_in(json!({ "password": PASSWORD })).ok();
    assert_has(&log_in(json!({ "password": "wrong" })).err(), &["rejected"]);

    for (name, kind, passphrase) in [
        ("new", "ed25519", "words"),
        ("pem", "ecdsa -m PEM", "words"),
        ("p8", "rsa -b 2048 -m PKCS8", ""),
    ] {
        sandbox.new_key(name, kind, passphrase);
        sshd.authorize(&sandbox, name);
        log_in(json!({ "key_file": name, "passphrase": "words" })).ok();
    }
    succeed(sandbox.program("sh").args([
        "-c",
        "echo words >old; puttygen new --old-passphrase old -P --new-passphrase /dev/null -o k.ppk",
    ]));
    log_in(json!({ "key_file": "k.ppk" })).ok();
    assert_has(
        &log_in(json!({ "key_file": "new" })).err(),
        &["is encrypted and no agent holds it"],
    );
    assert_has(
        &log_in(json!({ "key_file": "pem", "passphrase": "other" })).err(),
        &["the passphrase is wrong"],
    );
    assert_has(&log_in(json!({ "key_file": "nothing" })).err(), &["no key file"]);
    assert!(!sandbox.run(&["log"]).ok().contains(PASSWORD));
}

#[test]
fn uses_the_agent_and_only_the_identities_that_are_lent() {
    let sandbox = Sandbox::new();
    let sshd = Sshd::start(&sandbox, "server", "");
    for key in ["held", "other"] {
        sandbox.new_key(key, "ed25519", "");
    }
    sshd.authorize(&sandbox, "held");
    let socket = sandbox.path("../agent");
    let _agent = sandbox.agent_with(&["held"]);
    let log_in = |lent: &str, more| {
        let mut command = sandbox
            .allow_ssh(&[sshd.port], &format!("net.ssh_identities = [{lent}]"))
            .command(REMOTE);
        command.env("SSH_AUTH_SOCK", &socket);
        Client::connect(command).call("ssh", sshd.with(more))
    };
    log_in("'agent'", json!({})).ok();
    assert_has(
        &log_in("", json!({})).err(),
        &["may not use the ssh agent", "net.ssh_identities = [\"agent\"]"],
    );
    assert_has(
        &log_in("'agent'", json!({ "key_file": "held" })).err(),
        &["may not use the key held"],
    );
    log_in("'${workspace}/held'", json!({ "key_file": "held" })).ok();
    sandbox.write(
        "../home/.ssh/config",
        format!("IdentitiesOnly yes\nIdentityFile {}", sandbox.path("other").display()),
    );
    assert_has(&log_in("'*'", json!({})).err(), &["other was rejected"]);
}

#[test]
fn a_profiles_credentials_go_only_to_its_host() {
    let sandbox = Sandbox::new();
    let (sshd, other) = (Sshd::start(&sandbox, "server", ""), Sshd::start(&sandbox, "other", ""));
    let profile = sshd.with(json!({ "password": PASSWORD }));
    let profiles = json!({ "connections": { "lent": profile, "kept": profile, "bad": { "host": "localhost", "password": 12345 } } });
    sandbox.write("../toolcell/connections.json", format!("\u{FEFF}{profiles}"));
    let mut client = sandbox
        .allow_ssh(&[sshd.port, other.port], "net.ssh_identities = ['lent', 'bad']")
        .serve(REMOTE);
    let id = word_after(
        &client.call("ssh", json!({ "connection_profile": "lent" })).ok(),
        "connection_id: ",
    );
    for (name, value) in [
        ("port", json!(other.port)),
        ("host", json!("localhost")),
        ("jump_host", json!(format!("127.0.0.1:{}", other.port))),
    ] {
        assert_has(
            &client.call("ssh", json!({ "connection_profile": "lent", name: value })).err(),
            &["cannot be changed"],
        );
        assert_has(
            &client.call("ssh", json!({ "connection_id": id, name: value })).err(),
            &["cannot be changed"],
        );
    }
    assert_has(
        &client.call("ssh", json!({ "connection_profile": "kept" })).err(),
        &["Refused", "net.ssh_identities"],
    );
    let fault = client.call("ssh", json!({ "connection_profile": "bad" })).err();
    assert!(
        fault.contains("`password` of \"bad\" must be a string") && !fault.contains("12345"),
        "{fault}"
    );
    assert_eq!(other.connections(), 0);
}

#[test]
fn a_connection_serves_only_a_grant_that_could_have_made_it() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    let rule = format!("net.ssh = ['127.0.0.1:{}']", sshd.port);
    let mut client = sandbox
        .registry(&format!("[tools.ssh]\n{rule}\n[tools.sftp]\n{rule}\nnet.ssh_identities = []"))
        .serve(REMOTE);
    let id = word_after(&client.call("ssh", sshd.with(json!({}))).ok(), "connection_id: ");
    assert_has(
        &client.call("sftp", json!({ "operation": "ls", "connection_id": id })).err(),
        &["Refused: `sftp` may not use the key"],
    );
    client.call("ssh", json!({ "connection_id": id, "command": "true" })).ok();
    sandbox.allow_ssh(&[], "");
    eventually("the reload ends it", || {
        client.call("ssh", json!({ "connection_id": id })).text.contains("no connection")
    });
}

#[test]
fn each_jump_hop_has_its_own_key_host_key_and_verdict() {
    let sandbox = Sandbox::new();
    let (jump, inner, proxy) =
        (Sshd::start(&sandbox, "jump", ""), Sshd::start(&sandbox, "inner", ""), Server::proxy());
    let mut config = String::new();
    for (name, sshd, more) in [("gate", &jump, ""), ("box", &inner, "ProxyJump gate")] {
        let key = format!("../home/.ssh/{name}");
        sandbox.new_key(&key, "ed25519", "");
        sshd.authorize(&sandbox, &key);
        config += &format!(
            "Host {name}\nHostName 127.0.0.1\nPort {}\nUser {}\nIdentityFile ~/.ssh/%n\n{more}\n",
            sshd.port, sshd.user
        );
    }
    sandbox
        .write("../home/.ssh/config", "Include hosts.d/*")
        .write("../home/.ssh/hosts.d/all", config);
    let run = |ports: &[u16], lines: &str| {
        sandbox.allow_ssh(ports, lines).call("ssh", json!({ "host": "box", "command": "pwd" }))
    };
    for port in [jump.port, inner.port] {
        assert_has(&run(&[port], "").err(), &["Refused"]);
    }
    assert_eq!(jump.connections() + inner.connections(), 0);
    let answer =
        run(&[jump.port, inner.port], &format!("net.proxy = 'http://127.0.0.1:{}'", proxy.port))
            .ok();
    assert_eq!(answer.matches("First contact").count(), 2, "{answer}");
    assert_has(&answer, &[inner.home.to_str().unwrap()]);
    assert_eq!(proxy.seen(), [format!(" 127.0.0.1:{}", jump.port)]);

    sandbox
        .write("../jump/ed25519", sandbox.bytes("../inner/ed25519"))
        .write("../jump/ed25519.pub", sandbox.bytes("../inner/ed25519.pub"));
    assert_has(&run(&[jump.port, inner.port], "").err(), &[&format!("{} has changed", jump.port)]);
    assert_eq!(inner.connections(), 1);
}

#[test]
fn reaches_ipv6_and_sends_powershell_encoded() {
    let sandbox = Sandbox::new();
    let has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
    // Without IPv6 on loopback, the mapped spelling still passes through the same parsing.
    let (address, host) =
        if has_ipv6 { ("[::1]:0", "[::1]") } else { ("127.0.0.1:0", "[::ffff:127.0.0.1]") };
    let sshd = Sshd::start_at(address, &sandbox, "server", "");
    sandbox.registry(&format!(
        "[tools.ssh]\nnet.ssh = ['{host}:{}']\nsettings.powershell = 'echo'",
        sshd.port
    ));
    let script = "Write-Output \"it's $(1 + 1) é\"; `x` | y";
    let host = format!("{}@{host}:{}", sshd.user, sshd.port);
    let answer = sandbox
        .call("ssh", json!({ "host": host, "password": PASSWORD, "powershell_script": script }))
        .ok();
    let encoded = BASE64_STANDARD
        .decode(answer.split_once("-EncodedCommand ").unwrap().1.lines().next().unwrap())
        .unwrap();
    assert_has(&encoding_rs::UTF_16LE.decode(&encoded).0, &[script]);
}

#[test]
fn one_token_cannot_use_the_connections_of_another() {
    let sandbox = Sandbox::new();
    let sshd = Sshd::start(&sandbox, "server", "");
    sandbox.allow_ssh(&[sshd.port], "limits.yield_after_sec = 600");
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    let [owner, other] =
        ["a", "b"].map(|name| server.stateless(&sandbox.token(&[name, "--profile", "remote"])));
    // The shell's parent is the sshd process of its connection.
    let log_in = sshd.with(json!({ "password": PASSWORD, "command": "echo $PPID >sshd" }));
    let id = word_after(&owner.call("ssh", log_in).ok(), "connection_id: ");

    let by_id = json!({ "connection_id": id, "command": "true" });
    assert_has(&other.call("ssh", by_id.clone()).err(), &["no connection"]);
    let list = json!({ "connection_id": id, "operation": "ls" });
    assert_has(&other.call("sftp", list).err(), &["no connection"]);
    assert_has(&other.call("ssh", sshd.with(json!({}))).err(), &["cannot log in"]);
    for mut target in [json!({ "connection_id": id }), sshd.with(json!({}))] {
        target["disconnect"] = true.into();
        assert_eq!(other.call("ssh", target).ok(), "There was no such connection.");
    }
    let before = sshd.connections();
    owner.call("ssh", by_id.clone()).ok();
    let own = other.call("ssh", sshd.with(json!({ "password": PASSWORD }))).ok();
    assert!(!own.contains(&id), "{own}");
    assert_eq!(sshd.connections(), before + 1);

    assert!(!sshd.has_ended("sshd"));
    let successor = server.stateless(&sandbox.token(&["a", "--rotate"]));
    assert_has(&successor.call("ssh", by_id).err(), &["no connection"]);
    eventually("the rotated token's connection is closed", || sshd.has_ended("sshd"));
}
