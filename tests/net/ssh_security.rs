//! The security settings of the ssh config: each is obeyed, or stops the connection.

use serde_json::json;

use super::sshd::{PASSWORD, Sshd};
use crate::harness::{Sandbox, assert_has};

const KNOWN: &str = "../home/.ssh/known_hosts";

/// Checks that toolcell and OpenSSH both connect, or both refuse and toolcell says `refusal`.
fn assert_verdict(sandbox: &Sandbox, case: &str, refusal: &str) {
    let answer = sandbox.run_on_box("true");
    let is_right = answer.is_error != refusal.is_empty() && answer.text.contains(refusal);
    assert!(is_right, "{case}: {}", answer.text);
    assert_eq!(sandbox.openssh_connects(), refusal.is_empty(), "{case}");
}

fn certified_server() -> (Sandbox, Sshd) {
    let (sandbox, sshd) = Sandbox::with_sshd("HostCertificate FOLDER/ed25519-cert.pub");
    for key in ["ca", "other"] {
        sandbox.new_key(key, "ed25519", "");
    }
    sandbox.ssh_keygen("-h -I web -z 1011 -n 127.0.0.1 -s ca ../server/ed25519.pub");
    (sandbox, sshd)
}

#[test]
fn a_revoked_host_key_is_refused_as_openssh_refuses_it() {
    let (sandbox, sshd) = certified_server();
    sandbox.ssh_config(&sshd, "RevokedHostKeys ROOT/work/revoked");
    assert_verdict(&sandbox, "no file", "a file is missing");
    assert!(!sandbox.exists(KNOWN));
    let [key, certificate, ca, other] =
        ["../server/ed25519", "../server/ed25519-cert", "ca", "other"]
            .map(|name| sandbox.text(&format!("{name}.pub")));
    let lists = [
        (String::new(), ""),
        (format!("# A note\n\n{other}"), ""),
        (format!("{other} {}", key.replace('\n', "\r\n")), "is revoked"),
        (certificate, "is revoked"),
        (ca.clone(), "is revoked"),
        (format!("{other}nonsense\n"), "line 2 is not a public key"),
    ];
    for (list, refusal) in lists {
        assert_verdict(sandbox.write("revoked", &list), &list, refusal);
    }
    // ssh-keygen stores scattered serial numbers as a bitmap.
    let every_other = |first| (first..1040).step_by(2).map(|n| format!("serial: {n}\n")).collect();
    let specifications = [
        ("ca", format!("key: {other}sha1: {other}sha256: {other}id: db\nserial: 1012-9999"), ""),
        ("ca", format!("key: {key}"), "is revoked"),
        ("ca", format!("sha1: {key}"), "is revoked"),
        ("ca", format!("sha256: {key}"), "is revoked"),
        ("ca", format!("key: {ca}"), "is revoked"),
        ("ca", "id: web".to_owned(), "is revoked"),
        ("ca", "serial: 1011".to_owned(), "is revoked"),
        ("ca", "serial: 5-1011".to_owned(), "is revoked"),
        ("ca", every_other(1001), "is revoked"),
        ("ca", every_other(1000), ""),
        ("other", "serial: 1011\nid: web".to_owned(), ""),
    ];
    for (signer, specification, refusal) in specifications {
        sandbox
            .write("wanted", &specification)
            .ssh_keygen(&format!("-k -f revoked -s {signer}.pub wanted"));
        assert_verdict(&sandbox, &specification, refusal);
    }
    let list = sandbox.bytes("revoked");
    assert_verdict(sandbox.write("revoked", &list[..list.len() - 1]), "cut short", "damaged");

    // It also holds for a connection that is open, and when known_hosts is not checked.
    sandbox.write("revoked", "").allow_ssh(&[sshd.port], "net.host_keys = 'off'");
    let mut client = sandbox.serve(&["--profile", "remote"]);
    client.call("ssh", json!({ "host": "box" })).ok();
    sandbox.write("revoked", format!("\u{FEFF}{key}"));
    assert_has(
        &client.call("ssh", json!({ "host": "box" })).err(),
        &["is revoked", "RevokedHostKeys"],
    );
    assert_has(&sandbox.run_on_box("true").err(), &["is revoked"]);
}

#[test]
fn limits_on_host_keys_and_logins_hold_as_in_openssh() {
    let (sandbox, sshd) = certified_server();
    sandbox.new_key("../server/rsa", "rsa -b 2048", "");
    sshd.reconfigure(&sandbox, "HostCertificate FOLDER/ed25519-cert.pub\nHostKey FOLDER/rsa");
    sshd.authorize(&sandbox, "../server/rsa");
    let authority = format!("@cert-authority * {}", sandbox.text("ca.pub"));
    let by_name = format!(
        "[localhost]:{0} {1}[127.0.0.1]:{0} {2}",
        sshd.port,
        sandbox.text("../server/ed25519.pub"),
        sandbox.text("other.pub")
    );
    let only_certified = "HostKeyAlgorithms ssh-ed25519-cert-v01@openssh.com";
    let rsa_user = "PubkeyAcceptedAlgorithms rsa*\nIdentityFile ROOT/server/rsa";
    let cases = [
        ("StrictHostKeyChecking yes", &*authority, ""),
        ("StrictHostKeyChecking yes\nCASignatureAlgorithms -ssh-ed25519", &authority, "strict"),
        (only_certified, &authority, ""),
        ("HostKeyAlgorithms rsa-sha2-256\nRequiredRSASize 2048", "", ""),
        ("HostKeyAlgorithms rsa-sha2-256\nRequiredRSASize 3072", "", "has 2048 bits"),
        (rsa_user, "", ""),
        (&format!("{rsa_user}\nRequiredRSASize 3072"), "", "has 2048 bits"),
        ("HostName localhost", &by_name, ""),
        ("StrictHostKeyChecking ask", "", "line 1: StrictHostKeyChecking ask"),
        ("StrictHostKeyChecking ye", "", "takes one of"),
        ("PubkeyAuthentication no", "", "rules out publickey"),
        ("PreferredAuthentications password", "", "rules out publickey"),
        ("RevokedHostKey /nothing", "", "line 1: RevokedHostKey is not a keyword"),
        ("IgnoreUnknown Use*\nUseTeleport yes", "", ""),
    ];
    for (lines, known, refusal) in cases {
        assert_verdict(sandbox.ssh_config(&sshd, lines).write(KNOWN, known), lines, refusal);
    }
    // OpenSSH makes an exception for loopback, so it cannot judge this case.
    sandbox.ssh_config(&sshd, "HostName localhost\nCheckHostIP yes").write(KNOWN, &by_name);
    assert_has(&sandbox.run_on_box("true").err(), &["another key for its address", "CheckHostIP"]);
    // Older releases of OpenSSH fall back to the plain key here, which the setting rules out.
    let unvouched = sandbox.ssh_config(&sshd, only_certified).write(KNOWN, "").run_on_box("true");
    assert_has(&unvouched.err(), &["no @cert-authority vouches"]);
}

#[test]
fn a_setting_that_cannot_be_obeyed_stops_the_connection_and_is_named() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    for line in [
        "KnownHostsCommand /bin/true",
        "BindAddress 127.0.0.1",
        "BindInterface lo",
        "RefuseConnection 'not today'",
        "ProxyUseFdpass yes\nProxyCommand true",
    ] {
        let named = format!("config line 1: {}", line.split(' ').next().unwrap());
        assert_has(&sandbox.ssh_config(&sshd, line).run_on_box("true").err(), &[&named]);
    }
    assert_eq!(sshd.connections(), 0);
    let by_dns = "VerifyHostKeyDNS yes";
    assert_has(&sandbox.ssh_config(&sshd, by_dns).run_on_box("true").err(), &[by_dns]);
    sandbox.ssh_config(&sshd, "Host other\nKnownHostsCommand /bin/true").run_on_box("true").ok();
    sandbox.ssh_config(&sshd, by_dns).run_on_box("true").ok();

    for line in ["PasswordAuthentication no", "NumberOfPasswordPrompts 0"] {
        sandbox.ssh_config(
            &sshd,
            &format!("PubkeyAuthentication no\nKbdInteractiveAuthentication no\n{line}"),
        );
        let answer = sandbox.call("ssh", json!({ "host": "box", "password": PASSWORD })).err();
        assert_has(&answer, &["rules out publickey and password"]);
    }
    assert!(!sandbox.text("../server/log").contains("password"));
}
