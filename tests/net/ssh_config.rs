//! What the ssh config asks of a connection and its commands, with OpenSSH's own client as the judge.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::sshd::Sshd;
use crate::harness::{Client, Sandbox, assert_has, succeed};

const REMOTE: &[&str] = &["--profile", "remote"];

#[test]
fn agrees_on_algorithms_where_openssh_does() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    sandbox.new_key("../server/rsa", "rsa -b 2048", "");
    let sha1_host = "HostKey FOLDER/rsa\nHostKeyAlgorithms ssh-rsa";
    let cases = [
        ("KexAlgorithms ecdh-sha2-nistp256", "", ""),
        ("KexAlgorithms ecdh-sha2-nistp521", "", ""),
        ("KexAlgorithms sntrup761x25519-sha512@openssh.com", "KexAlgorithms -ecdh*", ""),
        ("KexAlgorithms ecdh-sha2-nistp256", "KexAlgorithms -ecdh-*", "KexAlgorithms"),
        (
            "KexAlgorithms diffie-hellman-group1-sha1",
            "",
            "`KexAlgorithms +diffie-hellman-group1-sha1`",
        ),
        (
            "KexAlgorithms diffie-hellman-group1-sha1",
            "KexAlgorithms +diffie-hellman-group1-sha1",
            "",
        ),
        ("Ciphers aes192-ctr\nMACs hmac-sha1", "", ""),
        ("Ciphers aes128-ctr\nMACs hmac-sha1", "MACs +hmac-sha1", ""),
        ("Ciphers aes128-ctr\nMACs hmac-sha1", "MACs -*sha1*", "MACs"),
        ("Ciphers aes128-ctr", "MACs umac-128@openssh.com,hmac-sha2-512", ""),
        ("Ciphers aes256-cbc", "", "`Ciphers +aes256-cbc`"),
        ("Ciphers aes256-cbc", "Ciphers ^aes256-cbc", ""),
        ("Ciphers 3des-cbc", "Ciphers +3des-cbc", ""),
        ("Ciphers aes128-ctr", "Ciphers aes256-ctr", "Ciphers"),
        (sha1_host, "", "`HostKeyAlgorithms +ssh-rsa`"),
        (sha1_host, "HostKeyAlgorithms +ssh-rs?", ""),
        ("", "HostKeyAlgorithms ecdsa*", "HostKeyAlgorithms"),
        ("", "PubkeyAcceptedKeyTypes -ssh-ed*", "PubkeyAcceptedAlgorithms"),
        ("", "Ciphers none", "line 1: Ciphers leaves none"),
        ("", "RekeyLimit 1K 1h", ""),
    ];
    for (server, lines, refusal) in cases {
        sshd.reconfigure(&sandbox, server);
        sandbox.ssh_config(&sshd, lines).write("../home/.ssh/known_hosts", "");
        let answer = sandbox.run_on_box("seq 2000");
        let expected = if refusal.is_empty() { "2000\n" } else { refusal };
        assert!(answer.text.contains(expected), "{server} with {lines}: {}", answer.text);
        assert_eq!(sandbox.openssh_connects(), !answer.is_error, "{server} with {lines}");
    }

    sshd.reconfigure(&sandbox, "LogLevel DEBUG1\nPubkeyAcceptedAlgorithms ssh-rsa");
    sshd.authorize(&sandbox, "../server/rsa");
    let lines =
        "Ciphers ^aes192-ctr\nIdentityFile ROOT/server/rsa\nPubkeyAcceptedAlgorithms ssh-rsa";
    sandbox.ssh_config(&sshd, lines).run_on_box("true").ok();
    assert_has(&sandbox.text("../server/log"), &["cipher: aes192-ctr"]);
}

#[test]
fn a_command_gets_its_input_its_variables_and_a_forced_terminal() {
    let (sandbox, sshd) = Sandbox::with_sshd("AcceptEnv STAGE");
    let mut client = sandbox.ssh_config(&sshd, "SetEnv 'STAGE=a 5% b'").serve(REMOTE);
    client.call("ssh", json!({ "host": "box" })).ok();
    let mut run = |command: &str, input: &str| {
        client.call(
            "ssh",
            json!({ "host": "box", "command": command, "stdin": input, "result_only": true }),
        )
    };
    assert_eq!(run("echo \"$STAGE\"; cat", "é $(x)\r\n").ok(), "a 5% b\né $(x)\n[exit code: 0]");
    // This is more than a window holds, so the input must flow while the output is being read.
    let much = format!("{}\n", "x".repeat(999)).repeat(3000);
    assert_has(&run("tee got", &much).ok(), &["[exit code: 0]"]);
    assert!(sandbox.text("../server/home/got") == much);
    assert_eq!(run("exit 4", &much).text, "[exit code: 4]");
    assert_has(&run("", "a").err(), &["`stdin` needs a `command`"]);

    for setting in ["auto", "yes", "force"] {
        sandbox.ssh_config(&sshd, &format!("RequestTTY {setting}"));
        let theirs = sandbox.openssh().args(["box", "test -t 0"]).output().unwrap().status;
        assert_eq!(theirs.success(), setting == "force");
        assert_has(
            &run("test -t 0", "").text,
            &[&format!("[exit code: {}]", theirs.code().unwrap())],
        );
    }
    assert_eq!(run("cat; echo end", "").ok(), "end\n[exit code: 0]");
    assert_eq!(run("wc -c </dev/tty", "secret\nab").ok(), "9\n[exit code: 0]");
    assert_has(&run("cat", &"x".repeat(5000)).err(), &["4095 bytes"]);
    assert_has(&sandbox.call("sftp", json!({ "operation": "ls", "host": "box" })).ok(), &["got"]);
    sshd.reconfigure(&sandbox, "PermitTTY no");
    assert_has(&sandbox.run_on_box("touch ran").err(), &["RequestTTY force", "Nothing was run"]);
    assert!(!sshd.home.join("ran").exists());
}

#[test]
fn a_long_powershell_script_goes_through_standard_input() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    let program = sandbox
        .write("../recorder", "#!/bin/sh\necho \"$*\" >line; cat >input")
        .path("../recorder");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.allow_ssh(&[sshd.port], &format!("settings.powershell = {program:?}"));
    for lines in [200, 20_000] {
        let script = "Write-Output 'é 😀'\n".repeat(lines);
        sandbox
            .call("ssh", sshd.with(json!({ "powershell_script": script, "stdin": "more" })))
            .ok();
        let (line, input) =
            (sandbox.text("../server/home/line"), sandbox.text("../server/home/input"));
        assert!(line.len() < 8000);
        let encoded = input.strip_suffix("more").unwrap();
        assert!(BASE64_STANDARD.decode(encoded.replace('\n', "")).unwrap() == script.as_bytes());
        let loader = BASE64_STANDARD.decode(line.split_whitespace().last().unwrap()).unwrap();
        assert_has(&encoding_rs::UTF_16LE.decode(&loader).0, &[&format!("new({})", encoded.len())]);
    }
}

#[test]
fn tokens_includes_and_match_exec_give_what_openssh_prints() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    sandbox.write(
        "../home/.ssh/d/a.conf",
        "UserKnownHostsFile ../home/kh-%i-%l-%L-%C-%h-%k-%n-%p-%r-%%"
            .replace("..", sandbox.root.to_str().unwrap()),
    );
    fs::set_permissions(sandbox.path("../home/.ssh/d/a.conf"), fs::Permissions::from_mode(0o600))
        .unwrap();
    sandbox.ssh_config(
        &sshd,
        "Match exec false\nPort 1\nMatch host other exec \"touch ROOT/ran\"\nUser nobody\n\
         Match exec \"test %n = box\"\nInclude ROOT/home/.ssh/d/*.[c]onf",
    );
    let theirs = succeed(sandbox.openssh().args(["-G", "box"]));
    let file = theirs.lines().find_map(|line| line.strip_prefix("userknownhostsfile ")).unwrap();
    assert_has(file, &["/kh-"]);
    assert_has(&sandbox.run_on_box("true").ok(), &[&format!("is now in {file}]")]);
    assert!(!sandbox.exists("../ran"));
}

#[test]
fn canonicalizes_a_host_name_as_openssh_does() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    sandbox.write("../hosts", "127.0.0.1 web.corp.test\n").ssh_config(
        &sshd,
        "CanonicalizeHostname yes\nCanonicalDomains corp.test\nHost *.corp.test\nHostKeyAlias second-pass",
    );
    sandbox.registry(&format!("[tools.ssh]\nnet.ssh = ['web.corp.test:{}']", sshd.port));
    let (mut ssh, mut server) = (sandbox.openssh(), sandbox.command(REMOTE));
    for command in [&mut ssh, &mut server] {
        command
            .env("LD_PRELOAD", "libnss_wrapper.so")
            .env("NSS_WRAPPER_HOSTS", sandbox.path("../hosts"));
    }
    assert_has(&succeed(ssh.args(["-G", "web"])), &["hostname web.corp.test\n", "second-pass"]);
    let answer = Client::connect(server).call("ssh", json!({ "host": "web" })).ok();
    assert_has(&answer, &["@web.corp.test:", "First contact with second-pass"]);
}

#[test]
fn the_agent_signs_for_a_certificate_or_a_public_key_on_disk() {
    let sandbox = Sandbox::new();
    let sshd = Sshd::start(&sandbox, "server", "TrustedUserCAKeys FOLDER/ca.pub\nMaxAuthTries 2");
    for (key, kind) in [
        ("../server/ca", "ed25519"),
        ("other", "ed25519"),
        ("k", "ed25519"),
        ("signed", "rsa -b 2048"),
    ] {
        sandbox.new_key(key, kind, "");
    }
    let _agent = sandbox.agent_with(&["other", "k", "signed"]);
    sandbox.ssh_keygen(&format!("-s ../server/ca -I id -n {} signed.pub", sshd.user));
    sandbox.ssh_keygen("-p -a 1 -N words -f signed");
    sandbox.write("moved-cert", sandbox.bytes("signed-cert.pub"));
    fs::remove_file(sandbox.path("k")).unwrap();
    sshd.authorize(sandbox.allow_ssh(&[sshd.port], ""), "k");
    for lines in [
        "IdentityFile ROOT/work/signed",
        "IdentityFile ROOT/work/signed.pub\nCertificateFile ROOT/work/moved-cert",
        "IdentityFile ROOT/work/k",
        "IdentityFile ROOT/work/k.pub",
    ] {
        sandbox
            .ssh_config(&sshd, &format!("IdentityAgent ROOT/agent\nIdentitiesOnly yes\n{lines}"));
        assert!(sandbox.openssh_connects(), "{lines}");
        sandbox.run_on_box("true").ok();
    }
    sandbox.ssh_config(&sshd, "IdentitiesOnly yes\nIdentityFile ROOT/work/k");
    assert_has(&sandbox.run_on_box("true").err(), &["only the public half", "no agent holds"]);
}
