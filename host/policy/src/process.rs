//! The judgement of commands and variables by the `process` keys.

mod entries;
mod keys;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use entries::Command;
use keys::{ACCEPT, CONFINE, DENY, Run, SOCKETS, Surroundings};
pub(crate) use keys::{ALLOW, ENV, KEYS};
pub use keys::{Confine, Gap};

use crate::net::NETWORK;
use crate::{FsRules, Grant, Refusal, Setting};

/// Variables that choose which code a program runs, whatever the program is.
const LOADER_VARIABLES: &[&str] =
    &["PATH", "LD_*", "DYLD_*", "GCONV_PATH", "GLIBC_TUNABLES", "BASH_ENV", "BASH_FUNC_*"];
/// Variables that move every program's configuration, in which commands can be named.
const CONFIGURATION_VARIABLES: &[&str] = &["HOME", "XDG_CONFIG_*"];

/// A grant's `process` keys, with the file rules to which programs are held.
#[derive(Debug, Clone)]
pub struct ProcessRules(pub Arc<FsRules>);

impl ProcessRules {
    /// The whole grant.
    pub fn grant(&self) -> &Grant {
        self.0.grant()
    }

    /// Refuses a tool that may run nothing at all.
    pub fn judge_any(&self, wanted: &str) -> Result<(), Refusal> {
        self.grant().held(&ALLOW).require_entry(wanted, "*", |_| true)
    }

    /// Judges a command by `process.allow`. `is_program` says whether the first word of an entry
    /// means the very file that would run: finding that out is the gate's job.
    pub fn judge_allowed(
        &self,
        program: &str,
        arguments: &[String],
        is_program: impl Fn(&str) -> bool,
    ) -> Result<(), Refusal> {
        let places = self.0.places();
        let entry = match program.contains('/') {
            true => {
                places.abbreviate(&places.workspace.join(program).components().collect::<PathBuf>())
            }
            false => program.to_owned(),
        };
        self.grant().ask(&ALLOW, Run { program, arguments, entry: &entry, is_program: &is_program })
    }

    /// Judges a command by `process.deny`. `names` are what the program is called: as it was typed,
    /// and then with its links resolved.
    pub fn judge_denied(&self, names: &[&str], arguments: &[String]) -> Result<(), Refusal> {
        self.grant().ask(&DENY, (names, arguments))
    }

    /// Whether programs inherit this variable from the server.
    pub fn inherits(&self, name: &str) -> bool {
        self.grant().ask(&ENV, name)
    }

    /// Judges a variable that the tool wants to set.
    ///
    /// Too many variables make some program run another for any list of them to be whole. So where
    /// `process.allow` names programs, only what `process.env` names can be set.
    pub fn judge_variable(&self, name: &str) -> Result<(), Refusal> {
        let (grant, wanted) = (self.grant(), format!("set the variable {name}"));
        let among = |list: &[&str]| {
            list.iter().any(|entry| {
                entry.strip_suffix('*').map_or(*entry == name, |start| name.starts_with(start))
            })
        };
        if among(LOADER_VARIABLES) {
            Err(grant.never(&wanted, "it chooses which code a program runs"))
        } else if self.allows_any_program() {
            Ok(())
        } else if among(CONFIGURATION_VARIABLES) {
            Err(grant.never(&wanted, "other configuration would get round `process.allow`"))
        } else {
            grant.held(&ENV).require_entry(&wanted, name, |entry| entry.include(name))
        }
    }

    /// Whether `process.allow` is "*" in the grant and its ceilings.
    pub fn allows_any_program(&self) -> bool {
        self.grant().held(&ALLOW).passes(|list| list.iter().any(Command::is_any))
    }

    /// The entries of `process.allow` that can run any other program, if it is a list of names.
    pub fn interpreters(&self) -> Vec<(&Setting, &str)> {
        let lists = self.grant().held(&ALLOW).layers().flatten();
        let named = lists.filter(|(_, list)| !list.iter().any(Command::is_any));
        let entries =
            named.flat_map(|(setting, list)| list.members().map(move |entry| (setting, entry)));
        let interpreters = entries.filter(|(_, entry)| entry.meaning.is_interpreter());
        interpreters.map(|(setting, entry)| (setting, &*entry.text)).collect()
    }

    /// The refusal of a variable that programs do not inherit; none if they do.
    pub fn refuse_inheriting(&self, name: &str) -> Option<Refusal> {
        let wanted = format!("pass on the variable {name}");
        self.grant().held(&ENV).require_entry(&wanted, name, |entry| entry.include(name)).err()
    }

    /// Whether no ceiling keeps a variable from programs.
    pub fn may_be_given(&self, name: &str) -> bool {
        let mut lists = self.grant().held(&ENV).ceilings();
        lists.all(|(_, list)| list.iter().any(|entry| entry.include(name)))
    }

    /// Whether a ceiling has a say on Unix sockets.
    pub fn has_socket_ceiling(&self) -> bool {
        self.grant().held(&SOCKETS).ceilings().next().is_some()
    }

    /// The refusal of a Unix socket that is not in `process.sockets`.
    pub fn refuse_socket(&self, path: &Path) -> Refusal {
        let (held, entry) = (self.grant().held(&SOCKETS), self.0.places().abbreviate(path));
        let wanted = format!("connect to the socket {}", self.0.places().shorten(path).display());
        let names = |socket: &entries::Socket| {
            socket.path(self.0.places(), &|_| None).is_some_and(|root| path.starts_with(root))
        };
        let refusal = held.require_entry(&wanted, &entry, names).err();
        refusal.unwrap_or_else(|| self.grant().never(&wanted, "a link leads to it"))
    }

    /// The sockets, and directories of sockets, that programs may connect to. `variable` reads the
    /// server's environment, and `resolve` gives a real path.
    pub fn sockets(
        &self,
        variable: impl Fn(&str) -> Option<PathBuf>,
        resolve: impl Fn(&Path) -> PathBuf,
    ) -> Vec<PathBuf> {
        let places = self.0.places();
        self.grant().ask(&SOCKETS, Surroundings { places, variable: &variable, resolve: &resolve })
    }

    /// Whether the system must hold programs to the grant.
    pub fn confine(&self) -> Confine {
        let grant = self.grant();
        // A ceiling on what programs reach would mean nothing if they could go unconfined.
        let is_bounded = self.0.has_ceiling()
            || grant.held(&NETWORK).ceilings().next().is_some()
            || self.has_socket_ceiling();
        grant.ask(&CONFINE, ()).max(if is_bounded { Confine::IfAvailable } else { Confine::Off })
    }

    /// Judges running programs on a system that has a gap in its confinement.
    pub fn judge_gap(&self, gap: Gap) -> Result<(), Refusal> {
        match self.confine() {
            Confine::Required => self.grant().ask(&ACCEPT, gap),
            Confine::IfAvailable | Confine::Off => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests;
