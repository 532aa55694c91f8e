//! A host's settings from the ssh config, as `ssh -G` gives them.

mod algorithms;
mod keywords;
mod line;
mod questions;
mod reader;
#[cfg(test)]
mod tests;
mod tokens;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) use algorithms::Algorithms;
pub(super) use line::Line;
use questions::{Answers, Stop};
use reader::Reader;
pub(super) use reader::matches_list;
use russh::MethodKind;
use toolcell_policy::net::{Endpoint, Host, Protocol};

use super::program::Program;
use super::target::Destination;
use crate::{Error, Result, os};

const DEFAULT_KEYS: [&str; 3] = ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"];

/// Where the configuration is.
pub(super) struct Files {
    pub home: Option<PathBuf>,
    /// The directory of the system's `ssh_config`.
    pub system: PathBuf,
}

impl Files {
    pub fn expand_tilde(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), &self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => path.into(),
        }
    }
}

/// The settings that bear on how toolcell connects.
#[derive(Debug, PartialEq)]
pub(super) struct Settings {
    pub host_name: String,
    pub port: u16,
    pub user: String,
    pub proxy_jump: Option<String>,
    pub proxy_command: Option<Program>,
    pub connect_timeout: Option<Duration>,
    pub algorithms: Algorithms,
    pub rekey_bytes: Option<u64>,
    pub rekey_time: Option<Duration>,

    /// The ways to log in that are allowed, the preferred one first.
    pub methods: Vec<MethodKind>,
    pub identity_files: Vec<PathBuf>,
    /// Whether those are the defaults, whose absence is no news.
    pub has_default_identities: bool,
    pub certificate_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,

    /// The line that forbids trusting a host on first contact, if one does.
    pub strict_because: Option<String>,
    pub host_key_alias: Option<String>,
    /// The user's first, which is where a new key is recorded.
    pub known_hosts: Vec<PathBuf>,
    pub global_known_hosts: Vec<PathBuf>,
    pub hash_known_hosts: bool,
    pub check_host_ip: bool,
    pub revoked_host_keys: Vec<PathBuf>,

    pub wants_terminal: bool,
    pub environment: Vec<(String, String)>,
}

/// The `host:port` to which `ssh` would connect first for an alias, as far as its config tells without
/// running or asking anything.
pub fn first_hop(alias: &str, port: Option<u16>, home: Option<&Path>) -> Option<String> {
    let files = Files { home: home.map(Path::to_owned), system: os::ssh_directory() };
    let read =
        |destination: &Destination| Settings::read(&files, destination, None, &Answers::new()).ok();
    let mut destination = Destination::parse(alias, false).ok()?;
    destination.port = port;
    let Some(settings) = read(&destination) else {
        return Some(format!("{alias}:{}", port.unwrap_or(22)));
    };
    let jump = settings.proxy_jump.as_ref().and_then(|jumps| jumps.split(',').next());
    let jump = jump.and_then(|jump| read(&Destination::parse(jump, false).ok()?));
    Some(jump.unwrap_or(settings).endpoint().ok()?.to_string())
}

impl Settings {
    pub fn endpoint(&self) -> Result<Endpoint> {
        let host = Host::parse(&self.host_name).map_err(Error::Invalid)?;
        Ok(Endpoint { protocol: Protocol::Ssh, host, port: self.port })
    }

    fn read(
        files: &Files,
        destination: &Destination,
        jumps: Option<&str>,
        answers: &Answers,
    ) -> Result<Self, Stop> {
        let found = Reader::read(files, destination, jumps, answers)?;
        refuse_what_cannot_be_obeyed(&found)?;
        Ok(Self::of(&found)?)
    }

    fn of(found: &Reader) -> Result<Self> {
        let files = found.files;
        let is_on = |keyword| found.choice(keyword, &[]).map(|choice| choice == Some("yes"));
        let paths = |keyword| {
            let lists = found.all(keyword).map(|line| found.paths(line));
            lists.collect::<Result<Vec<_>>>().map(|lists| lists.concat())
        };
        let defaults = |names: &[&str]| -> Vec<PathBuf> {
            let names = names.iter().filter(|_| files.home.is_some());
            names.map(|name| files.expand_tilde(name)).collect()
        };
        let user = found.user().ok_or_else(|| {
            Error::Invalid("give `user`: this process has no user name".to_owned())
        })?;
        let has_default_identities = found.first("identityfile").is_none();
        // With nowhere to record a key every contact would be a first one, and only the registry may
        // turn the check off.
        let known_hosts = Some(paths("userknownhostsfile")?).filter(|paths| !paths.is_empty());
        let agent = match found.first("identityagent").map(Line::value) {
            None | Some("SSH_AUTH_SOCK") => os::default_agent(),
            Some(value) => match value.strip_prefix('$').filter(|name| !name.starts_with('{')) {
                Some(name) => std::env::var_os(name).map(PathBuf::from),
                None => paths("identityagent")?.pop(),
            },
        };
        let (proxy_jump, proxy_command) = match found.proxy() {
            Some(line) if line.is_proxy_command() => {
                found.destination.check_host(line)?;
                found.destination.check_user(line)?;
                (None, Some(found.program(line, line.value())?))
            }
            line => (line.map(|line| found.expand(line, line.value())).transpose()?, None),
        };
        let time = |keyword, index: usize| match found.first(keyword) {
            Some(line) if index < line.values.len() => line.time(&line.values[index]),
            _ => Ok(None),
        };
        Ok(Self {
            host_name: found.host_name(),
            port: found.port()?,
            user,
            proxy_jump,
            proxy_command,
            connect_timeout: time("connecttimeout", 0)?,
            algorithms: Algorithms::read(found)?,
            rekey_bytes: found.first("rekeylimit").map_or(Ok(None), Line::size)?,
            rekey_time: time("rekeylimit", 1)?,
            methods: methods(found)?,
            identity_files: if has_default_identities {
                defaults(&DEFAULT_KEYS)
            } else {
                paths("identityfile")?
            },
            has_default_identities,
            certificate_files: paths("certificatefile")?,
            identities_only: is_on("identitiesonly")?,
            agent,
            strict_because: strict_because(found)?,
            host_key_alias: found.host_key_alias(),
            known_hosts: known_hosts
                .unwrap_or_else(|| defaults(&["~/.ssh/known_hosts", "~/.ssh/known_hosts2"])),
            global_known_hosts: match found.first("globalknownhostsfile") {
                Some(line) => found.paths(line)?,
                None => ["ssh_known_hosts", "ssh_known_hosts2"]
                    .map(|name| files.system.join(name))
                    .into(),
            },
            hash_known_hosts: is_on("hashknownhosts")?,
            check_host_ip: is_on("checkhostip")?,
            revoked_host_keys: paths("revokedhostkeys")?,
            // `yes` asks for a terminal only if the input is one, which a call's never is.
            wants_terminal: found.choice("requesttty", &["force", "auto"])? == Some("force"),
            environment: environment(found)?,
        })
    }
}

/// Going on without these settings would be less safe than the user asked for.
fn refuse_what_cannot_be_obeyed(found: &Reader) -> Result<()> {
    if let Some(line) = found.first("refuseconnection") {
        return Err(line.fault(&format!("forbids this connection: {}", line.values.join(" "))));
    }
    let has_program = found.proxy().is_some_and(Line::is_proxy_command);
    let is_direct = found.proxy().is_none();
    let unsupported = [
        ("knownhostscommand", true, "none"),
        ("bindaddress", is_direct, "none"),
        ("bindinterface", is_direct, "none"),
        ("proxyusefdpass", has_program, "no"),
    ];
    for (keyword, matters, off) in unsupported {
        if let Some(line) = found.first(keyword).filter(|line| matters && !line.is(off)) {
            return Err(line.fault(
                "is a setting that toolcell cannot obey, so it did not connect. To connect without \
                 it, the user can keep it from applying to this host",
            ));
        }
    }
    Ok(())
}

/// toolcell has nobody to ask, and does not look keys up in the DNS, so those settings are strict too.
fn strict_because(found: &Reader) -> Result<Option<String>> {
    let settings: [(_, &[_]); 2] =
        [("stricthostkeychecking", &["ask", "accept-new", "off"]), ("verifyhostkeydns", &["ask"])];
    let mut reason = None;
    for (keyword, others) in settings {
        if let Some(line) = found.first(keyword)
            && let choice @ ("yes" | "ask") = line.choice(others)?
        {
            reason.get_or_insert_with(|| format!("{} {choice}", line.label()));
        }
    }
    Ok(reason)
}

fn methods(found: &Reader) -> Result<Vec<MethodKind>> {
    let prompts: u32 = found.first("numberofpasswordprompts").map_or(Ok(1), Line::number)?;
    let preferred = found.first("preferredauthentications").map(Line::value);
    let mut methods = Vec::new();
    for name in preferred.unwrap_or("publickey,password,keyboard-interactive").split(',') {
        let (method, keyword, others): (_, _, &[_]) = match name {
            "publickey" => {
                (MethodKind::PublicKey, "pubkeyauthentication", &["unbound", "host-bound"])
            }
            "password" if prompts > 0 => (MethodKind::Password, "passwordauthentication", &[]),
            "keyboard-interactive" if prompts > 0 => {
                (MethodKind::KeyboardInteractive, "kbdinteractiveauthentication", &[])
            }
            _ => continue,
        };
        if found.choice(keyword, others)? != Some("no") {
            methods.push(method);
        }
    }
    Ok(methods)
}

fn environment(found: &Reader) -> Result<Vec<(String, String)>> {
    let Some(line) = found.first("setenv") else { return Ok(Vec::new()) };
    let mut variables: Vec<(String, String)> = Vec::new();
    for entry in &line.values {
        let (name, value) = entry.split_once('=').ok_or_else(|| line.fault("takes NAME=value"))?;
        if variables.iter().all(|(known, _)| known != name) {
            // Before OpenSSH 10 a value was never expanded, so one with a stray `%` is meant as it is.
            let is_token = |rest: &str| rest.starts_with(|letter| "CdhijkLlnpru".contains(letter));
            let is_template =
                value.split("%%").flat_map(|part| part.split('%').skip(1)).all(is_token);
            let value = if is_template { found.expand(line, value)? } else { value.to_owned() };
            variables.push((name.to_owned(), value));
        }
    }
    Ok(variables)
}
