//! What a program can reach. Every file and listener here is the test's own.

use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;

use serde_json::json;

use super::{PATH, bash, coding, procexec, server, works, write_program};
use crate::harness::{Client, Sandbox, assert_has};

const HINT: &str = "[Refused: ";

fn python(client: &mut Client, code: &str) -> String {
    procexec(client, &["python3", "-c", &format!("import os, socket\n{code}")]).ok()
}

#[test]
fn the_home_directory_is_out_of_reach_and_the_answer_names_the_key() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/notes.txt", "hush").write("../home/.cargo/credentials.toml", "hush");
    sandbox.write("../home/.ssh/id_ed25519", "hush").symlink("../home/notes.txt", "link");
    let client = &mut coding(&sandbox);
    for path in
        ["~/notes.txt", "../home/notes.txt", "~/.cargo/credentials.toml", "~/.ssh/id_ed25519"]
    {
        let text = bash(client, &format!("cat {path}"));
        assert_has(
            &text,
            &["Permission denied", HINT, "fs.read", "toolcell allow read", "[exit code: 1]"],
        );
    }
    assert!(
        !bash(client, "cat link; ln ~/notes.txt hard; cat hard; grep -r hush ~").contains("hush")
    );
    write_program(&sandbox, "../home/tool", "#!/bin/sh\n");
    assert_has(&procexec(client, &["../home/tool"]).err(), &[HINT, "fs.read"]);

    sandbox.write("my project/plain", "");
    let inner = &mut sandbox.serve(&["--profile", "coding", "--workspace", "my project"]);
    let innocent = bash(inner, "./plain; \"$PWD/plain\"");
    assert!(innocent.contains("Permission denied") && !innocent.contains(HINT), "{innocent}");
    sandbox.registry("[tools.bash]\nfs.read = [\"${home}/notes.txt\"]");
    assert_eq!(bash(&mut coding(&sandbox), "cat ~/notes.txt"), "hush\n[exit code: 0]");
}

#[test]
fn only_the_workspace_caches_and_scratch_are_writable() {
    let sandbox = Sandbox::new();
    let kept = [
        "../outside",
        "../home/.gitconfig",
        "../home/.cargo/config.toml",
        "../home/.cargo/bin/cargo",
        "../home/.npm/bin/x",
    ];
    for path in kept {
        sandbox.write(path, "kept");
    }
    sandbox.write("../home/.npm/_cacache/index", "");
    let mut command = server(&sandbox, "coding");
    command.env("PATH", format!("{PATH}:{}", sandbox.path("../home/.npm/bin").display()));
    let mut client = Client::connect(command);
    for path in kept {
        let tries = format!("echo x >> {path}; truncate -s 0 {path}; mv {path} .; rm -f {path}");
        assert_has(&bash(&mut client, &tries), &[HINT, "fs.write"]);
        assert_eq!(sandbox.text(path), "kept");
    }
    assert_has(&bash(&mut client, "touch ../new ../work-sibling"), &[HINT]);
    assert!(!sandbox.exists("../new"));

    let allowed = "mkdir -p a/b && touch a/b/f ~/.cargo/registry/f ~/.npm/_cacache/f && mv a/b/f a && stat -c %a $TMPDIR && mktemp";
    let text = bash(&mut client, allowed);
    assert!(text.starts_with("700\n") && text.ends_with("[exit code: 0]"), "{text}");
    let scratch = text.lines().nth(1).unwrap();
    bash(&mut client, "mkdir -p $TMPDIR/locked/below; chmod 0 $TMPDIR/locked");
    client.close();
    assert!(!std::path::Path::new(scratch).parent().unwrap().exists());
}

#[test]
fn a_grant_is_split_around_the_hosts_own_files() {
    let sandbox = Sandbox::new();
    sandbox
        .registry(&format!("[tools.bash]\nfs.write = [{:?}]", sandbox.root))
        .write("../home/notes.txt", "");
    let (client, registry) = (&mut coding(&sandbox), sandbox.text("../toolcell/registry.toml"));
    works(client, "echo ok > ~/notes.txt && touch new ../beside");
    for command in [
        "cat ../toolcell/registry.toml",
        "echo >> ../toolcell/registry.toml",
        "cat ../toolcell/state/audit.jsonl",
    ] {
        assert_has(&bash(client, command), &["Permission denied", "toolcell's own files"]);
    }
    assert_has(
        &bash(client, "mv ../toolcell ../moved; touch ../toolcell/cache/planted"),
        &["[exit code: 1]"],
    );
    assert_eq!(sandbox.text("../toolcell/registry.toml"), registry);
}

#[test]
fn a_moved_toolchain_directory_is_granted_as_its_usual_place_is() {
    let sandbox = Sandbox::new();
    sandbox.write("../cargo/config.toml", "[alias]\n").write("../cargo/credentials.toml", "hush");
    let mut command = server(&sandbox, "coding");
    command.env("CARGO_HOME", sandbox.path("../cargo"));
    let text = bash(
        &mut Client::connect(command),
        "cd $CARGO_HOME; touch registry/f; cat config.toml credentials.toml",
    );
    assert!(text.starts_with("[alias]\n") && !text.contains("hush"), "{text}");
    assert!(sandbox.exists("../cargo/registry/f"));
}

#[test]
fn offline_programs_cannot_reach_a_listener_on_loopback() {
    let sandbox = Sandbox::new();
    let (tcp, udp) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    let open = |kind, port: u16| format!("echo hello > /dev/{kind}/127.0.0.1/{port}");
    let commands = [
        open("tcp", tcp.local_addr().unwrap().port()),
        open("udp", udp.local_addr().unwrap().port()),
    ];

    let client = &mut Client::connect(server(&sandbox, "coding-offline"));
    for command in &commands {
        assert_has(&bash(client, command), &[HINT, "process.network", "[exit code: 1]"]);
    }
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(udp.recv(&mut [0; 16]).unwrap_err().kind(), ErrorKind::WouldBlock);

    sandbox.registry("[tools.bash]\nprocess.network = 'any'");
    let client = &mut coding(&sandbox);
    for command in &commands {
        assert_eq!(bash(client, command), "[exit code: 0]");
    }
    crate::harness::eventually("both arrive", || {
        udp.peek(&mut [0; 16]).is_ok() && tcp.accept().is_ok()
    });
}

#[test]
fn a_program_connects_only_to_granted_sockets_and_its_own() {
    let sandbox = Sandbox::new();
    let _listeners = ["../agent.sock", "../other.sock", "inside.sock"]
        .map(|path| UnixListener::bind(sandbox.path(path)).unwrap());
    let connect = |path: &str| format!("socket.socket(socket.AF_UNIX).connect({path:?})");
    assert_has(
        &python(&mut coding(&sandbox), &connect("../agent.sock")),
        &["PermissionError", "process.sockets"],
    );

    sandbox
        .registry("[tools.procexec]\nprocess.sockets = [\"$AGENT\"]")
        .symlink("../other.sock", "link.sock");
    let mut command = server(&sandbox, "coding");
    command.env("AGENT", sandbox.path("../agent.sock"));
    let client = &mut Client::connect(command);
    assert_eq!(python(client, &connect("../agent.sock")), "[exit code: 0]");
    for path in ["../other.sock", "inside.sock", "link.sock"] {
        assert_has(&python(client, &connect(path)), &["PermissionError"]);
    }
    assert_has(
        &python(client, "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)"),
        &["PermissionError"],
    );
    let own = "import threading
path = os.environ['TMPDIR'] + '/own'
listener = socket.socket(socket.AF_UNIX); listener.bind(path); listener.listen()
def send(): client = socket.socket(socket.AF_UNIX); client.connect(path); client.send(b'own')
threading.Thread(target=send, daemon=True).start()
listener.settimeout(120); print(listener.accept()[0].recv(3), len(socket.socketpair()))";
    assert_eq!(python(client, own), "b'own' 2\n[exit code: 0]");
}

#[test]
fn a_program_can_neither_signal_nor_inspect_the_server() {
    let sandbox = Sandbox::new();
    let client = &mut coding(&sandbox);
    for pid in [client.pid().to_string(), "$PPID".to_owned()] {
        for command in [
            "kill -0 PID",
            "cat /proc/PID/environ",
            "ls /proc/PID/cwd/",
            "prlimit --pid PID --core=0",
        ] {
            let text = bash(client, &command.replace("PID", &pid));
            assert!(
                text.contains("not permitted") || text.contains("Permission denied"),
                "{command}: {text}"
            );
        }
    }
    assert_eq!(
        bash(client, "sleep 99 & kill $!; wait $! 2>/dev/null; ulimit -c 0"),
        "[exit code: 0]"
    );
}

#[test]
fn confinement_can_be_turned_off_but_not_under_a_ceiling() {
    let sandbox = Sandbox::new();
    sandbox
        .registry("[tools.procexec]\nprocess.confine = \"off\"")
        .write("../home/notes.txt", "hush");
    let read = json!({ "command": "cat", "args": ["../home/notes.txt"] });
    assert_eq!(coding(&sandbox).call("procexec", read.clone()).ok(), "hush\n[exit code: 0]");
    sandbox.write(
        ".toolcell/registry.toml",
        "version = 1\n[defaults]\nprocess.confine = \"required\"\nfs.write = []",
    );
    let client = &mut coding(&sandbox);
    assert_has(&client.call("procexec", read).ok(), &["Permission denied"]);
    assert_has(&procexec(client, &["touch", "made"]).ok(), &["Permission denied"]);
}
