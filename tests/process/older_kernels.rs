//! Systems that offer less, which a filter on the test's own server stands in for.

use std::os::unix::process::CommandExt;
use std::process::Command;

use super::network::listen;
use super::{bash, procexec, server, works};
use crate::harness::{Client, Sandbox, assert_has, succeed};

/// The server's command, on a kernel that lacks one system call.
pub fn without(call: libc::c_long, sandbox: &Sandbox) -> Command {
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, call as u32, 1),
        step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let install = move || {
        let program = libc::sock_fprog { len: 4, filter: steps.as_mut_ptr() };
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the kernel copies the program, which outlives the call.
        match unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const program)
        } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    };
    let mut command = server(sandbox, "coding");
    // SAFETY: the closure makes two system calls and allocates nothing.
    unsafe { command.pre_exec(install) };
    command
}

#[test]
fn where_confinement_has_a_gap_nothing_runs_until_that_is_accepted() {
    for (call, gap) in [
        (libc::SYS_landlock_create_ruleset, "no-landlock"),
        (libc::SYS_process_vm_readv, "no-broker"),
    ] {
        let sandbox = Sandbox::new();
        let touch = || procexec(&mut Client::connect(without(call, &sandbox)), &["touch", "made"]);
        let line = format!("process.accept = [\"{gap}\"]");
        assert_has(&touch().err(), &["Refused", &line]);
        assert_has(
            &succeed(without(call, &sandbox).arg("check")),
            &["bash: it runs nothing here", gap],
        );
        sandbox.registry("[defaults]\nprocess.accept = ['no-seccomp']");
        assert_has(&touch().err(), &["Refused", gap]);
        assert!(!sandbox.exists("made"));

        for lines in [&*line, "process.confine = 'if-available'", "process.confine = 'off'"] {
            sandbox.registry(&format!("[defaults]\n{lines}"));
            assert_has(&touch().ok(), &["[exit code: 0]"]);
        }
        sandbox.registry(&format!("[defaults]\n{line}"));
        assert_has(&succeed(without(call, &sandbox).arg("check")), &["bash: on this system"]);
        sandbox.write(
            ".toolcell/registry.toml",
            "version = 1\n[defaults]\nprocess.confine = 'required'",
        );
        assert_has(&touch().err(), &["Refused", "a ceiling"]);
    }
}

#[test]
fn without_a_broker_landlock_still_holds() {
    let sandbox = Sandbox::new();
    sandbox.registry("[defaults]\nprocess.accept = ['no-broker']").write("../home/notes", "hush");
    let client = &mut Client::connect(without(libc::SYS_process_vm_readv, &sandbox));
    works(client, "mkdir a && touch a/f $TMPDIR/f && mv a/f . && echo x > /dev/null");
    for command in ["cat ~/notes", "touch ../new"] {
        assert_has(&bash(client, command), &["Permission denied", "toolcell allow"]);
    }
}

/// Ubuntu 22.04's Landlock cannot allow a move between folders. The broker makes it in any case.
#[test]
fn without_landlock_the_broker_still_holds_and_moves_files() {
    let sandbox = Sandbox::new();
    sandbox.registry("[defaults]\nprocess.accept = ['no-landlock']").write(".env", "hush");
    let client = &mut Client::connect(without(libc::SYS_landlock_create_ruleset, &sandbox));
    works(client, "mkdir a b && touch a/f && python3 -c 'import os; os.rename(\"a/f\", \"b/f\")'");
    assert_has(&bash(client, "cat .env"), &["Refused"]);
    assert_has(&bash(client, &format!("kill -0 {}", std::process::id())), &["not permitted"]);
}

#[test]
fn a_container_that_forbids_borrowing_a_socket_needs_no_acceptance() {
    let (sandbox, (granted, _), (other, _)) = (Sandbox::new(), listen(), listen());
    sandbox.registry(&format!("[tools.bash]\nprocess.network = ['127.0.0.1:{granted}']"));
    let client = &mut Client::connect(without(libc::SYS_pidfd_getfd, &sandbox));
    let own = "import socket as k; s = k.socket(k.AF_UNIX); s.bind(\"s\"); s.listen(); k.socket(k.AF_UNIX).connect(\"s\")";
    let node = format!(
        "node -e 'fetch(\"http://127.0.0.1:{granted}\").then(it => it.text()).then(console.log)'"
    );
    let text = works(
        client,
        &format!(
            "curl -s 127.0.0.1:{granted} && curl -s --noproxy '' 127.0.0.1:{granted} && {node} && python3 -c '{own}'"
        ),
    );
    assert!(text.starts_with("served\nserved\nserved\n"), "{text}");
    assert_has(&bash(client, &format!("curl -s 127.0.0.1:{other}")), &["Refused"]);
}
