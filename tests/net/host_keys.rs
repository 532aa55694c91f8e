//! known_hosts, with OpenSSH's own client as the judge of each case.

use serde_json::json;

use super::sshd::Sshd;
use crate::harness::{Answer, Sandbox, assert_has, succeed};

const FILE: &str = "../home/.ssh/known_hosts";

fn connect(sandbox: &Sandbox, sshd: &Sshd, check: &str) -> Answer {
    sandbox.call("ssh", sshd.with(json!({ "host_key_check": check })))
}

fn openssh_accepts(sandbox: &Sandbox, sshd: &Sshd) -> bool {
    let mut ssh = sandbox.program("ssh");
    ssh.args([
        "-F/dev/null",
        "-oBatchMode=yes",
        "-oStrictHostKeyChecking=yes",
        "-oUpdateHostKeys=no",
        "-oKexAlgorithms=curve25519-sha256",
    ]);
    ssh.arg(format!("-oUserKnownHostsFile={}", sandbox.path(FILE).display()))
        .arg("-i")
        .arg(sandbox.path("../home/.ssh/id_ed25519"));
    ssh.args(["-p", &sshd.port.to_string(), "-l", sshd.user, "127.0.0.1", "true"])
        .output()
        .unwrap()
        .status
        .success()
}

#[test]
fn judges_a_host_key_as_openssh_does() {
    let (sandbox, sshd) =
        Sandbox::with_sshd("HostKey FOLDER/ecdsa\nHostCertificate FOLDER/ed25519-cert.pub");
    for (name, kind) in
        [("ecdsa", "ecdsa"), ("wrong", "ed25519"), ("p384", "ecdsa -b 384"), ("ca", "ed25519")]
    {
        sandbox.new_key(&format!("../server/{name}"), kind, "");
    }
    succeed(
        sandbox
            .program("ssh-keygen")
            .args("-q -h -I id -n 127.0.0.1 -s ../server/ca ../server/ed25519.pub".split(' ')),
    );
    let cases = [
        ("HOST <ed25519>", ""),
        ("# note\r\nbroken line\r\nHOST <wrong>\r\n  other,HOST <ed25519>", ""),
        ("HOST <ecdsa>", ""),
        ("[127.0.?.*]:* <ed25519>", ""),
        ("127.0.0.1 <ed25519>", ""),
        ("@cert-authority * <ca>", ""),
        ("*,!HOST,!127.0.0.1 <ed25519>", "not in known_hosts"),
        ("[127.0.0.1]:1 <ed25519>", "not in known_hosts"),
        ("@cert-authority * <wrong>", "not in known_hosts"),
        ("HOST <wrong>", "has changed"),
        ("HOST <p384>", "a type that is not on record"),
        ("HOST <ed25519>\n@revoked * <ed25519>", "is revoked"),
        ("@cert-authority * <ca>\n@revoked * <ca>", "is revoked"),
    ];
    for (case, refusal) in cases {
        let text = ["ed25519", "ecdsa", "wrong", "p384", "ca"].iter().fold(
            case.to_owned(),
            |text, name| {
                text.replace(
                    &format!("<{name}>"),
                    sandbox.text(&format!("../server/{name}.pub")).trim(),
                )
            },
        );
        let text = text.replace("HOST", &format!("[127.0.0.1]:{}", sshd.port));
        sandbox.write(FILE, &text);
        // Only an unknown host depends on the mode: every other refusal must hold on first use too.
        let answer = connect(
            &sandbox,
            &sshd,
            if ["", "not in known_hosts"].contains(&refusal) { "strict" } else { "tofu" },
        );
        assert!(
            answer.is_error != refusal.is_empty() && answer.text.contains(refusal),
            "{case}: {}",
            answer.text
        );
        assert_eq!(openssh_accepts(&sandbox, &sshd), refusal.is_empty(), "{case}");
        assert_eq!(sandbox.text(FILE), text);
    }
}

#[test]
fn records_a_first_contact_and_only_the_registry_turns_the_check_off() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    sandbox
        .write(FILE, "# no line end")
        .write("../home/.ssh/config", "HashKnownHosts yes\nStrictHostKeyChecking no");
    assert_has(&connect(&sandbox, &sshd, "off").err(), &["can only tighten"]);
    sandbox.allow_ssh(&[sshd.port], "net.host_keys = 'strict'");
    assert_has(&connect(&sandbox, &sshd, "tofu").err(), &["strict", "SHA256:"]);
    sandbox.allow_ssh(&[sshd.port], "");
    assert_has(&connect(&sandbox, &sshd, "").ok(), &["First contact"]);
    assert!(
        sandbox.text(FILE).starts_with("# no line end\n|1|") && openssh_accepts(&sandbox, &sshd)
    );
    connect(&sandbox, &sshd, "strict").ok();

    std::fs::remove_file(sandbox.path(FILE)).unwrap();
    std::fs::create_dir(sandbox.path(FILE)).unwrap();
    assert_has(&connect(&sandbox, &sshd, "").err(), &["cannot check the host key", "known_hosts"]);
    sandbox.allow_ssh(&[sshd.port], "net.host_keys = 'off'");
    connect(&sandbox, &sshd, "").ok();
    assert_has(
        &sandbox.run(&["--profile", "remote", "check"]).ok(),
        &["ssh: net.host_keys = \"off\""],
    );
}

#[test]
fn another_spelling_of_a_host_is_no_first_contact() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    sandbox.new_key("wrong", "ed25519", "");
    let known =
        format!("[127.0.0.1]:{0},[localhost]:{0} {1}", sshd.port, sandbox.text("wrong.pub"));
    let mut client = sandbox.write(FILE, &known).serve(&["--profile", "remote"]);
    for host in ["127.1", "2130706433", "::ffff:127.0.0.1", "LOCALHOST.", "%6cocalhost"] {
        let refusal = client.call("ssh", sshd.with(json!({ "host": host }))).err();
        assert_has(&refusal, &["has changed"]);
    }
    assert_eq!(sandbox.text(FILE), known);

    sandbox.write(
        FILE,
        format!("[localhost.]:{} {}", sshd.port, sandbox.text("../server/ed25519.pub")),
    );
    client.call("ssh", sshd.with(json!({ "host": "localhost.", "host_key_check": "strict" }))).ok();
}
