//! What a tool asks to connect to, and the profiles in `connections.json`.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use toolcell_policy::did_you_mean;

use super::config::Line;
use crate::{Error, Result, os};

const VERSION: u64 = 1;
const FIELDS: [&str; 8] =
    ["host", "port", "user", "key_file", "password", "passphrase", "jump_host", "host_key_check"];

/// A connection's arguments, or a profile. It has no `Debug`, since it holds passwords.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[allow(missing_docs, reason = "the fields are the tools' arguments")]
pub struct Target {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub key_file: Option<String>,
    pub password: Option<String>,
    pub passphrase: Option<String>,
    pub jump_host: Option<String>,
    pub host_key_check: Option<String>,
    #[serde(skip)]
    pub profile: Option<String>,
    #[serde(skip)]
    pub connection_id: Option<String>,
}

impl Target {
    /// Adds these arguments to a stored target. They may not change where its credentials go.
    pub(super) fn over(self, stored: Self, source: &str) -> Result<Self> {
        let changes = [
            ("host", self.host.is_some() && self.host != stored.host),
            ("port", self.port.is_some() && self.port != stored.port),
            ("user", self.user.is_some() && self.user != stored.user),
            ("jump_host", self.jump_host.is_some() && self.jump_host != stored.jump_host),
            ("connection_profile", self.profile.is_some() && self.profile != stored.profile),
        ];
        if let Some((name, _)) = changes.iter().find(|(_, is_changed)| *is_changed) {
            return Err(Error::Invalid(format!(
                "`{name}` cannot be changed: {source} fixes where its credentials go. Leave one of the two out"
            )));
        }
        let is_strict = stored.host_key_check.as_deref() == Some("strict");
        Ok(Self {
            key_file: self.key_file.or(stored.key_file),
            password: self.password.or(stored.password),
            passphrase: self.passphrase.or(stored.passphrase),
            host_key_check: self.host_key_check.filter(|_| !is_strict).or(stored.host_key_check),
            ..stored
        })
    }

    /// Reads one profile. No error quotes a value, which could be a password.
    pub(super) fn of_profile(
        file: &Path,
        name: &str,
        may_name: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let wrong = |fault: String| Error::Invalid(format!("{}: {fault}", file.display()));
        let text = os::read_text(file).map_err(|error| wrong(error.to_string()))?;
        let text = text.ok_or_else(|| {
            Error::NotFound(format!("there are no profiles: {} is missing", file.display()))
        })?;
        let root: Value = serde_json::from_str(&text)
            .map_err(|error| wrong(format!("not valid JSON: {error}")))?;
        if root.get("version").is_some_and(|version| *version != VERSION) {
            return Err(wrong(format!("this toolcell reads \"version\": {VERSION}")));
        }
        let profiles = root["connections"]
            .as_object()
            .ok_or_else(|| wrong("it has no \"connections\" object".into()))?;
        let Some(profile) = profiles.get(name) else {
            let hint = did_you_mean(
                name,
                profiles.keys().map(String::as_str).filter(|name| may_name(name)),
            );
            return Err(Error::NotFound(format!("there is no connection profile {name:?}.{hint}")));
        };
        let fields =
            profile.as_object().ok_or_else(|| wrong(format!("{name:?} is not an object")))?;
        for (field, value) in fields {
            if !FIELDS.contains(&field.as_str()) {
                return Err(wrong(format!(
                    "{name:?} has an unknown field `{field}`.{}",
                    did_you_mean(field, FIELDS)
                )));
            } else if Self::deserialize(serde_json::json!({ field: value })).is_err() {
                let expected = if field == "port" { "a number up to 65535" } else { "a string" };
                return Err(wrong(format!("`{field}` of {name:?} must be {expected}")));
            }
        }
        let target = Self::deserialize(profile).ok().filter(|target| target.host.is_some());
        let target = target.ok_or_else(|| wrong(format!("{name:?} has no `host`")))?;
        Ok(Self { profile: Some(name.to_owned()), ..target })
    }
}

/// `[ssh://][user@]host[:port]`, taken apart.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Destination {
    pub user: Option<String>,
    pub host: String,
    pub port: Option<u16>,
    /// Whether a call chose it, and not the user in a profile or the ssh config.
    pub is_from_call: bool,
}

/// Whether a text stays one harmless word in a command line or a file's name.
pub(super) fn is_plain(text: &str) -> bool {
    !text.starts_with('-')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:-".contains(&byte))
}

impl Destination {
    pub fn parse(text: &str, is_from_call: bool) -> Result<Self> {
        let wrong = || Error::Invalid(format!("{text:?} is not of the form [user@]host[:port]"));
        let rest = text.trim().trim_start_matches("ssh://");
        let (user, rest) = rest
            .rsplit_once('@')
            .map_or((None, rest), |(user, rest)| (Some(user.to_owned()), rest));
        let (host, port) = match rest.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                (host, Some(port.parse().map_err(|_| wrong())?))
            }
            _ => (rest, None),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        // The host goes into known_hosts and, through `%h`, into file names.
        if host.is_empty()
            || host.contains(|character: char| {
                character.is_whitespace() || "/\\,*?!".contains(character)
            })
        {
            return Err(wrong());
        }
        Ok(Self { user, host: host.to_owned(), port, is_from_call })
    }

    /// Refuses a host or user that a program would take for an option.
    pub fn check_dashes(&self) -> Result<()> {
        let mut names = [("host", Some(&self.host)), ("user", self.user.as_ref())].into_iter();
        match names.find(|(_, name)| name.is_some_and(|name| name.starts_with('-'))) {
            Some((what, _)) => Err(Error::Invalid(format!("a {what} may not start with `-`"))),
            None => Ok(()),
        }
    }

    /// Refuses a call's host that is not fit to go into this line of the config.
    pub fn check_host(&self, line: &Line) -> Result<()> {
        self.check("host", &self.host, line)
    }

    /// The same for a call's user.
    pub fn check_user(&self, line: &Line) -> Result<()> {
        self.user.iter().try_for_each(|user| self.check("user", user, line))
    }

    fn check(&self, what: &str, name: &str, line: &Line) -> Result<()> {
        if self.is_from_call && !is_plain(name) {
            return Err(line.fault(&format!(
                "applies, so the {what} of a call may hold only letters, digits and `._:-`, and may \
                 not start with `-`. {name:?} is refused. The user can set it in the ssh config or \
                 in a connection profile"
            )));
        }
        Ok(())
    }
}
