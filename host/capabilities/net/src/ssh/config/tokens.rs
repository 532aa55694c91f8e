//! Expands `%h`, `${NAME}` and `~` in the values of the ssh config.

use std::path::PathBuf;

use sha1::{Digest, Sha1};

use super::line::Line;
use super::reader::Reader;
use crate::ssh::target::{Destination, is_plain};
use crate::{Result, os};

impl Reader<'_> {
    /// Expands the tokens of a command. Its variables are left to the shell.
    pub fn expand_command(&self, line: &Line, text: &str) -> Result<String> {
        self.expand_at(&['%'], line, text)
    }

    /// Expands tokens and variables.
    pub fn expand(&self, line: &Line, text: &str) -> Result<String> {
        self.expand_at(&['%', '$'], line, text)
    }

    /// Expands a file's name, and gives the home separately if the name starts there.
    pub fn expand_path(&self, line: &Line, text: &str) -> Result<(Option<PathBuf>, String)> {
        let text = self.expand(line, text)?;
        let Some(rest) = text.strip_prefix('~') else { return Ok((None, text)) };
        let (user, rest) = rest.split_once(std::path::is_separator).unwrap_or((rest, ""));
        let is_own = user.is_empty() || self.local_user().as_deref() == Some(user);
        match self.files.home.clone().filter(|_| is_own) {
            Some(home) => Ok((Some(home), rest.trim_start_matches('/').to_owned())),
            None => Err(line.fault(&format!("names ~{user}, an unknown home. Write the path out"))),
        }
    }

    /// The files that a line names.
    pub fn paths(&self, line: &Line) -> Result<Vec<PathBuf>> {
        let is_file =
            |value: &&String| !value.eq_ignore_ascii_case("none") && *value != "/dev/null";
        let parts = line.values.iter().filter(is_file).map(|value| self.expand_path(line, value));
        parts.map(|parts| parts.map(|(home, rest)| home.unwrap_or_default().join(rest))).collect()
    }

    fn expand_at(&self, marks: &[char], line: &Line, mut rest: &str) -> Result<String> {
        let mut text = String::new();
        // What an argument supplied is left as it is.
        while let Some(at) = rest.find(marks).filter(|_| line.place.is_some()) {
            text += &rest[..at];
            let mut characters = rest[at..].chars();
            if characters.next() == Some('%') {
                text += &self.token(line, characters.next().unwrap_or(' '))?;
            } else if let Some(variable) = characters.as_str().strip_prefix('{') {
                let (name, after) =
                    variable.split_once('}').ok_or_else(|| line.fault("has a `${` without `}`"))?;
                text += &std::env::var(name).map_err(|_| {
                    line.fault(&format!("needs the variable {name}, which is not set"))
                })?;
                characters = after.chars();
            } else {
                text.push('$');
            }
            rest = characters.as_str();
        }
        Ok(text + rest)
    }

    fn token(&self, line: &Line, letter: char) -> Result<String> {
        match letter {
            'h' | 'k' | 'n' => self.destination.check_host(line)?,
            'r' => self.destination.check_user(line)?,
            _ => {}
        }
        let this_host = || dns_lookup::get_hostname().unwrap_or_default();
        Ok(match letter {
            '%' => "%".to_owned(),
            'C' => {
                let (port, user) = (self.port()?.to_string(), self.user().unwrap_or_default());
                let parts = [this_host(), self.host_name(), port, user, self.jump_host()];
                hex::encode(Sha1::digest(parts.concat()))
            }
            'd' => self.files.home.clone().unwrap_or_default().to_string_lossy().into_owned(),
            'h' => self.host_name(),
            'i' => os::user_id().to_string(),
            'j' => self.jump_host(),
            'k' => self.host_key_alias().unwrap_or_else(|| self.destination.host.clone()),
            'L' => this_host().split('.').take(1).collect(),
            'l' => this_host(),
            'n' => self.destination.host.clone(),
            'p' => self.port()?.to_string(),
            'r' => self.user().unwrap_or_default(),
            'u' => self.local_user().unwrap_or_default(),
            _ => {
                return Err(line.fault(&format!(
                    "holds %{letter}, which is not a token. For a percent sign, write %%"
                )));
            }
        })
    }

    /// The name of the last jump host, which is what OpenSSH takes for `%j`.
    fn jump_host(&self) -> String {
        let jumps = self.proxy().filter(|line| !line.is_proxy_command());
        let last = jumps.and_then(|line| line.value().rsplit(',').next());
        let hop = last.and_then(|last| Destination::parse(last, false).ok());
        hop.map(|hop| hop.host).filter(|host| is_plain(host)).unwrap_or_default()
    }
}
