//! The programs that the ssh config names: `ProxyCommand` and `Match exec`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::servers::closed_port;
use super::sshd::{CONFIG, Sshd};
use crate::harness::{Sandbox, assert_has, eventually};

const REMOTE: &[&str] = &["--profile", "remote"];
const LEAVES_A_MARK: &str = "ProxyCommand sh -c 'touch ROOT/ran; echo no way to %r@%h:%p >&2'";

#[test]
fn a_proxy_command_carries_the_connection_and_ends_with_it() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    sandbox.ssh_config(
        &sshd,
        "Host box\nHostName localhost\nProxyCommand sh -c 'echo $$ >ROOT/server/home/pid; exec ssh -F ROOT/home/.ssh/config -W 127.0.0.1:%p hop'",
    );
    let mut client = sandbox.write("file", "text").serve(REMOTE);
    let upload =
        json!({ "operation": "upload", "host": "box", "local_path": "file", "remote_path": "f" });
    client.call("sftp", upload).ok();
    assert_has(&client.call("ssh", json!({ "host": "box", "command": "cat f" })).ok(), &["text"]);
    assert!(!sshd.has_ended("pid"));
    // One connection is the program's own, and the other passes through it.
    assert_eq!(sshd.connections(), 2);
    client.call("ssh", json!({ "host": "box", "disconnect": true })).ok();
    eventually("the program ends", || sshd.has_ended("pid"));

    let inner = Sshd::start(&sandbox, "inner", "");
    inner.authorize(sandbox.allow_ssh(&[sshd.port, inner.port], ""), "../home/.ssh/id_ed25519");
    let beyond = inner.with(json!({ "jump_host": "box", "command": "pwd" }));
    assert_has(&sandbox.call("ssh", beyond).ok(), &["inner/home"]);

    let said = format!("ProxyCommand said: no way to {}@127.0.0.1:{}", sshd.user, sshd.port);
    assert_has(&sandbox.ssh_config(&sshd, LEAVES_A_MARK).run_on_box("true").err(), &[&said]);
}

#[test]
fn no_program_runs_for_a_refused_host_or_for_a_name_that_is_not_plain() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    let (mut client, (closed, _held)) = (sandbox.serve(REMOTE), closed_port());
    for lines in [LEAVES_A_MARK, "Match exec \"touch ROOT/ran; test %n = %r\""] {
        sandbox.ssh_config(&sshd, &format!("HostName 127.0.0.1\n{lines}"));
        let refused = client.call("ssh", json!({ "host": "box", "port": closed })).err();
        assert_has(&refused, &["Refused", "net.ssh"]);
        for name in ["-v", "a;b", "$(a)", "`a`", "a'b", "a%h", "a=b", "é"] {
            for arguments in [
                json!({ "host": name }),
                json!({ "host": "box", "user": name }),
                json!({ "host": format!("{name}@box") }),
            ] {
                assert_has(&client.call("ssh", arguments).err(), &["may not start with `-`"]);
            }
        }
        assert!(!sandbox.exists("../ran"), "{lines}");
    }
    sandbox.ssh_config(&sshd, &format!("Host hop\n{LEAVES_A_MARK}"));
    let hop = json!({ "host": "box", "jump_host": "a;b@hop" });
    assert_has(&client.call("ssh", hop).err(), &["the user of a call may hold only"]);
    assert!(!sandbox.exists("../ran"));
    // Where nothing is expanded, such a name only goes to the server, which may well know it.
    let domain_user = json!({ "host": "box", "user": "CORP\\me@corp" });
    assert_has(&client.call("ssh", domain_user).err(), &["cannot log in as CORP\\me@corp@"]);
}

#[test]
fn no_program_runs_from_a_file_that_others_can_write_or_round_a_proxy() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    let (closed, _held) = closed_port();
    sandbox.ssh_config(&sshd, LEAVES_A_MARK);
    sandbox.allow_ssh(&[sshd.port], &format!("net.proxy = 'http://127.0.0.1:{closed}'"));
    assert_has(&sandbox.run_on_box("true").err(), &["ProxyCommand", "net.proxy"]);
    sandbox.allow_ssh(&[sshd.port], "");

    fs::set_permissions(sandbox.path(CONFIG), fs::Permissions::from_mode(0o666)).unwrap();
    assert_has(&sandbox.run_on_box("true").err(), &["chmod go-w"]);
    sandbox.write("hosts", sandbox.bytes(CONFIG)).ssh_config(&sshd, "Include ROOT/work/hosts");
    assert_has(
        &sandbox.run_on_box("true").err(),
        &["ProxyCommand was not run", "in the workspace"],
    );
    assert!(!sandbox.exists("../ran"));
}
