//! Letting git reach its remotes over ssh, with the user's own settings and without the user's keys.
//!
//! The `ssh` that git starts reads its config and known hosts, and signs through an agent. If the user's
//! agent has no key, the broker starts one of its own and loads into it the keys that `ssh` asks for.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use toolcell_fs::real_path;
use toolcell_policy::Access;
use toolcell_policy::net::matches_wildcard;

use super::call::Call;
use super::resolve::Target;
use super::substitutes::{contents, in_memory};
use super::{Broker, Outcome, processes};

/// The first value of a setting wins. A shared connection would be one that no gate has judged.
const PROLOGUE: &str = "ControlMaster no\nControlPath none\nUpdateHostKeys no\n";
/// The settings whose values are files that `ssh` goes on to open.
const NAMING: [&str; 5] =
    ["include", "identityfile", "certificatefile", "userknownhostsfile", "identityagent"];
const AGENT_START: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Ssh {
    /// The patterns of the paths that the user's config names.
    named: Vec<String>,
    agent: Option<Agent>,
}

enum Agent {
    Users(PathBuf),
    /// It ends when the process's input closes, and its folder goes with it.
    Own {
        socket: PathBuf,
        keys: HashSet<PathBuf>,
        process: Child,
        _folder: tempfile::TempDir,
    },
}

fn ssh_add(socket: &Path, argument: &Path) -> bool {
    let mut command = Command::new("/usr/bin/ssh-add");
    // With no terminal it cannot ask for a passphrase, so it leaves out a key that has one.
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            Ok(rustix::process::setsid().map(drop)?)
        })
    };
    command.arg(argument).env_clear().env("SSH_AUTH_SOCK", socket).stdin(Stdio::null());
    command.output().is_ok_and(|output| output.status.success())
}

impl Agent {
    fn find() -> Option<Self> {
        let users = std::env::var_os("SSH_AUTH_SOCK").map(|socket| real_path(Path::new(&socket)));
        if let Some(socket) = users.filter(|socket| ssh_add(socket, Path::new("-l"))) {
            return Some(Self::Users(socket));
        }
        let folder = tempfile::Builder::new()
            .prefix("toolcell-agent-")
            .tempdir_in(real_path(Path::new("/tmp")))
            .ok()?;
        let socket = folder.path().join("socket");
        let mut command = Command::new("/usr/bin/ssh-agent");
        command.arg("-a").arg(&socket).arg("/bin/cat").env_clear();
        let process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let start = Instant::now();
        while !socket.exists() && start.elapsed() < AGENT_START {
            std::thread::sleep(Duration::from_millis(2));
        }
        Some(Self::Own { socket, keys: HashSet::new(), process, _folder: folder })
    }

    fn socket(&self) -> &Path {
        let (Self::Users(socket) | Self::Own { socket, .. }) = self;
        socket
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if let Self::Own { process, .. } = self {
            // Waiting closes its input first.
            let _ = process.wait();
        }
    }
}

impl Ssh {
    fn names(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        let key = path.strip_suffix(".pub").map(|key| key.trim_end_matches("-cert"));
        self.named.iter().any(|it| {
            [Some(&*path), key].into_iter().flatten().any(|path| matches_wildcard(it, path))
        })
    }

    /// Notes the paths that a config names.
    fn read(&mut self, config: &str, home: &Path) {
        for line in config.lines() {
            let mut words = line.split([' ', '\t', '=', '"']).filter(|word| !word.is_empty());
            let keyword = words.next().unwrap_or_default().to_lowercase();
            for word in words
                .take_while(|word| !word.starts_with('#'))
                .filter(|_| NAMING.contains(&&*keyword))
            {
                let inside = word.strip_prefix("~/").or(word.strip_prefix("%d/"));
                let path =
                    inside.map_or_else(|| home.join(".ssh").join(word), |rest| home.join(rest));
                let tokens = ["%h", "%r", "%p", "%u", "%n", "%C"];
                let pattern = tokens
                    .iter()
                    .fold(real_path(&path).to_string_lossy().into_owned(), |it, token| {
                        it.replace(token, "*")
                    });
                self.named.extend((!self.named.contains(&pattern)).then_some(pattern));
            }
        }
    }
}

impl Broker {
    /// Whether the caller is an `ssh` that git has started, for a tool that works on the repository.
    fn is_gits_ssh(&self, call: &Call) -> bool {
        let mut callers = processes::ancestors(call.thread).take_while(|it| *it != self.supervisor);
        self.judge.rules.keeps_repository()
            && self.judge.rules.grant().has_network()
            && processes::program(call.thread) == "ssh"
            && callers.any(|it| processes::program(it) == "git")
    }

    /// Whether a socket is the agent's, and the caller may use that.
    pub(super) fn is_agent(&self, call: &Call, socket: &Path) -> bool {
        let is_it = self.ssh.agent.as_ref().is_some_and(|agent| agent.socket() == socket)
            || self.ssh.names(socket);
        is_it && !self.watch.rules.has_socket_ceiling() && self.is_gits_ssh(call)
    }

    /// What such an `ssh` reads in place of one of its files, if anything.
    pub(super) fn for_ssh(&mut self, call: &Call, target: &Target) -> Outcome<Option<File>> {
        let (rules, path) = (self.judge.rules.clone(), &target.path);
        let spelt = target.spellings.first().unwrap_or(path);
        let Some(home) = &rules.places().home else { return Ok(None) };
        let in_folder =
            spelt.parent().is_some_and(|it| it.ends_with(".ssh") && it.parent() == Some(home));
        if !(in_folder || self.ssh.names(path)) || !self.is_gits_ssh(call) {
            return Ok(None);
        }
        // Only the default patterns give way.
        if rules.judge_own_files(Access::Read, path).is_err()
            || !rules.is_within_ceilings(Access::Read, path)
            || rules
                .judge_name_for_program(Access::Read, path, false, Some(Path::new("/")))
                .is_err()
        {
            return Ok(None);
        }
        let name = spelt.file_name().unwrap_or_default().to_string_lossy();
        if in_folder && name == "config" {
            let text = String::from_utf8_lossy(&contents(path).unwrap_or_default()).into_owned();
            // A config that programs can write must not name more for them.
            if !self.reaches(Access::Write, path) {
                self.ssh.read(&text, home);
            }
            if self.ssh.agent.is_none() && !self.watch.rules.has_socket_ceiling() {
                self.ssh.agent = Agent::find();
            }
            let agent = self
                .ssh
                .agent
                .as_ref()
                .map(|it| format!("Match all\nIdentityAgent \"{}\"\n", it.socket().display()));
            return in_memory(
                format!("{PROLOGUE}{text}\n{}", agent.unwrap_or_default()).as_bytes(),
            )
            .map(Some);
        }
        if !target.is_file() {
            return Ok(None);
        }
        let bytes = contents(path)?;
        if let Err(refusal) = rules.judge_content_for_program(path, &bytes, false) {
            if let Some(Agent::Own { socket, keys, .. }) = &mut self.ssh.agent
                && keys.insert(path.clone())
            {
                ssh_add(socket, path);
            }
            // It goes on to the public half, and to the agent.
            self.watch.find(|findings| findings.suspect(refusal));
            return Err(Errno::ACCESS.into());
        }
        if self.ssh.names(path) && !self.reaches(Access::Write, path) {
            self.ssh.read(&String::from_utf8_lossy(&bytes), home);
        }
        let is_for_ssh =
            self.ssh.names(path) || name.starts_with("known_hosts") || name.ends_with(".pub");
        is_for_ssh.then(|| in_memory(&bytes)).transpose()
    }
}
