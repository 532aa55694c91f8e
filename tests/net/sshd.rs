//! A real OpenSSH server. The test owns the socket and starts `sshd -i` for each connection, and
//! nss_wrapper gives it an account of its own, with a password and a temporary home.

use std::fs;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::servers::Daemon;
use crate::harness::{Answer, Sandbox, eventually, succeed};

pub const CONFIG: &str = "../home/.ssh/config";
pub const PASSWORD: &str = "open sesame";
const USUAL: &str = "# The usual settings";

pub struct Sshd {
    pub port: u16,
    pub user: &'static str,
    /// The account's home.
    pub home: PathBuf,
    /// Its own files, as the sandbox spells their folder.
    pub folder: String,
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

impl Sandbox {
    /// Makes a key pair, and gives the private file.
    pub fn new_key(&self, relative: &str, kind: &str, passphrase: &str) -> Vec<u8> {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        let mut command = self.program("ssh-keygen");
        command
            .args(["-q", "-a", "1", "-C", "a comment", "-N", passphrase, "-t"])
            .args(kind.split(' '));
        succeed(command.arg("-f").arg(self.path(relative)));
        self.bytes(relative)
    }

    /// Lets `ssh` and `sftp` reach these ports of 127.0.0.1. `lines` go in each tool's table.
    pub fn allow_ssh(&self, ports: &[u16], lines: &str) -> &Self {
        let rules: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        self.registry(
            &["ssh", "sftp"]
                .map(|tool| format!("[tools.{tool}]\nnet.ssh = {rules:?}\n{lines}\n"))
                .concat(),
        )
    }

    /// Writes an ssh config in which `box` and `hop` are this server. `lines` come first, and `ROOT` in
    /// them is the folder that holds the home and the workspace.
    pub fn ssh_config(&self, sshd: &Sshd, lines: &str) -> &Self {
        let config = format!(
            "{lines}\nHost box hop\nHostName 127.0.0.1\nHost *\nPort {}\nUser {}\n\
             IdentityFile ROOT/home/.ssh/id_ed25519\nUserKnownHostsFile ROOT/home/.ssh/known_hosts\n\
             StrictHostKeyChecking accept-new\nUpdateHostKeys no\nBatchMode yes\nKexAlgorithms -sntrup*\n",
            sshd.port, sshd.user
        );
        self.write(CONFIG, config.replace("ROOT", self.root.to_str().unwrap()));
        fs::set_permissions(self.path(CONFIG), fs::Permissions::from_mode(0o600)).unwrap();
        self
    }

    /// OpenSSH's own client with that config, ready for a host and a command.
    pub fn openssh(&self) -> Command {
        let mut ssh = self.program("ssh");
        ssh.arg("-F").arg(self.path(CONFIG)).stdin(Stdio::null());
        ssh
    }

    pub fn openssh_connects(&self) -> bool {
        self.openssh().args(["box", "true"]).output().unwrap().status.success()
    }

    pub fn run_on_box(&self, command: &str) -> Answer {
        self.call("ssh", json!({ "host": "box", "command": command, "result_only": true }))
    }

    /// Starts an agent that holds these keys and listens at `ROOT/agent`.
    pub fn agent_with(&self, keys: &[&str]) -> Daemon {
        let socket = self.path("../agent");
        let mut agent = self.program("ssh-agent");
        let agent = Daemon(agent.arg("-Da").arg(&socket).stdout(Stdio::null()).spawn().unwrap());
        eventually("the agent listens", || {
            let mut add = self.program("ssh-add");
            add.args(keys).env("SSH_AUTH_SOCK", &socket).output().unwrap().status.success()
        });
        agent
    }

    pub fn ssh_keygen(&self, arguments: &str) {
        succeed(self.program("ssh-keygen").arg("-q").args(arguments.split(' ')));
    }

    /// A sandbox whose default key opens a server that its registry allows.
    pub fn with_sshd(config: &str) -> (Self, Sshd) {
        let sandbox = Self::new();
        let sshd = Sshd::start(&sandbox, "server", config);
        sandbox.new_key("../home/.ssh/id_ed25519", "ed25519", "");
        sshd.authorize(sandbox.allow_ssh(&[sshd.port], ""), "../home/.ssh/id_ed25519");
        (sandbox, sshd)
    }
}

impl Sshd {
    pub fn start(sandbox: &Sandbox, name: &str, config: &str) -> Self {
        Self::start_at("127.0.0.1:0", sandbox, name, config)
    }

    /// `config` outranks the usual settings, and `FOLDER` in it is the server's own folder.
    pub fn start_at(address: &str, sandbox: &Sandbox, name: &str, config: &str) -> Self {
        let folder = format!("../{name}");
        let (path, owner) = (sandbox.path(&folder), sandbox.root.metadata().unwrap());
        let (home, uid, gid) = (path.join("home"), owner.uid(), owner.gid());
        fs::create_dir_all(&home).unwrap();
        if uid == 0 {
            fs::create_dir_all("/run/sshd").unwrap();
        }
        sandbox.new_key(&format!("{folder}/ed25519"), "ed25519", "");
        let user = if uid == 0 { "root" } else { "tester" };
        let hash = succeed(Command::new("openssl").args(["passwd", "-6", PASSWORD]));
        let config = format!(
            "{config}\n{USUAL}\nHostKey FOLDER/ed25519\nAuthorizedKeysFile FOLDER/authorized\nStrictModes no\nUsePAM no\n\
             PermitRootLogin yes\n{}",
            if config.contains("Subsystem") {
                ""
            } else {
                "Subsystem sftp /usr/lib/openssh/sftp-server"
            }
        );
        let files = [
            (
                "passwd",
                format!(
                    "{user}:x:{uid}:{gid}::{}:/bin/sh\nsshd:x:65000:65000::/run/sshd:/bin/false\n",
                    home.display()
                ),
            ),
            ("shadow", format!("{user}:{}:19000:0:99999:7:::\n", hash.trim())),
            ("group", format!("{user}:x:{gid}:\n")),
            ("authorized", String::new()),
            ("config", config.replace("FOLDER", path.to_str().unwrap())),
        ];
        for (name, text) in files {
            fs::write(path.join(name), text).unwrap();
        }
        assert!(fs::exists("/usr/sbin/sshd").unwrap(), "sshd is missing: run scripts/setup");
        let listener = TcpListener::bind(address).unwrap();
        let sshd = Self {
            port: listener.local_addr().unwrap().port(),
            user,
            home,
            folder,
            connections: Arc::default(),
        };
        let connections = sshd.connections.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let end = || OwnedFd::from(stream.try_clone().unwrap());
                let mut command = Command::new("/usr/sbin/sshd");
                command.arg("-if").arg(path.join("config")).arg("-E").arg(path.join("log"));
                command.env_clear().env("LD_PRELOAD", "libnss_wrapper.so");
                for name in ["passwd", "shadow", "group"] {
                    command.env(format!("NSS_WRAPPER_{}", name.to_uppercase()), path.join(name));
                }
                connections.lock().unwrap().push(stream.try_clone().unwrap());
                let mut child = command.stdin(end()).stdout(end()).spawn().unwrap();
                std::thread::spawn(move || child.wait().and(stream.shutdown(Shutdown::Both)));
            }
        });
        sshd
    }

    /// Replaces the settings that outrank the usual ones, for later connections.
    pub fn reconfigure(&self, sandbox: &Sandbox, config: &str) {
        let file = format!("{}/config", self.folder);
        let old = sandbox.text(&file);
        let usual = &old[old.find(USUAL).unwrap()..];
        let config = config.replace("FOLDER", sandbox.path(&self.folder).to_str().unwrap());
        sandbox.write(&file, format!("{config}\n{usual}"));
    }

    pub fn authorize(&self, sandbox: &Sandbox, key: &str) {
        let list = format!("{}/authorized", self.folder);
        sandbox.write(&list, sandbox.text(&list) + &sandbox.text(&format!("{key}.pub")));
    }

    /// The arguments that reach this server, with `more`.
    pub fn with(&self, more: Value) -> Value {
        let mut arguments = json!({ "host": "127.0.0.1", "port": self.port, "user": self.user });
        arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        arguments
    }

    pub fn connections(&self) -> usize {
        self.connections.lock().unwrap().len()
    }

    pub fn drop_connections(&self) {
        self.connections
            .lock()
            .unwrap()
            .iter()
            .for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    /// Whether the process whose id is in this file of the home has ended.
    pub fn has_ended(&self, pid_file: &str) -> bool {
        let pid = fs::read_to_string(self.home.join(pid_file)).unwrap();
        fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
            .map_or(true, |stat| stat.contains(") Z "))
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.drop_connections();
    }
}
