//! Whom ssh may log in as, and how far it trusts a server's key.

use std::path::{Path, PathBuf};

use crate::effects::Effects;
use crate::gate::{Declaration, Gate, Gated, Held};
use crate::key::Side;
use crate::list::{Entry, List};
use crate::places::RegistryPath;
use crate::value::Choice;
use crate::{Effect, Grant, Places, Refusal};

pub(crate) static IDENTITIES: Gated<MayLogIn> = Gated::new(Declaration {
    name: "net.ssh_identities",
    side: Side::Allow,
    effects: Effects::Adds { to: Effect::Connects, effects: &[Effect::Connects] },
    gate: MayLogIn,
    about: "What ssh may log in with: key files or their directories, \"agent\", connection profiles, or \"*\".",
});

pub(super) static HOST_KEYS: Gated<Strictest> = Gated::new(Declaration {
    name: "net.host_keys",
    side: Side::Entrust,
    effects: Effects::None,
    gate: Strictest,
    about: "How ssh treats a server that known_hosts lacks: \"tofu\" records its key, \"strict\" refuses it.",
});

/// An entry of `net.ssh_identities`.
#[derive(Debug)]
pub(crate) enum Logins {
    Any,
    Agent,
    Profile(String),
    KeysAt(RegistryPath),
}

impl Entry for Logins {
    fn parse(text: &str) -> Result<Self, String> {
        match text {
            _ if text.contains(['/', '\\']) || text.starts_with(['$', '~']) => {
                RegistryPath::parse(text).map(Self::KeysAt)
            }
            "" => Err("an entry cannot be empty".to_owned()),
            "*" => Ok(Self::Any),
            "agent" => Ok(Self::Agent),
            _ if text.contains('*') => Err("`*` only stands alone".to_owned()),
            _ => Ok(Self::Profile(text.to_owned())),
        }
    }

    fn covers(&self, _: &Self) -> bool {
        matches!(self, Self::Any)
    }
}

/// Something that the host can log in with on a tool's behalf.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Identity {
    /// The keys of the user's ssh agent.
    Agent,
    /// An entry of `connections.json`, with its key file and password.
    Profile(String),
    /// A key file, with its links resolved.
    KeyFile(PathBuf),
}

/// How a server's key is checked, from the loosest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostKeys {
    /// Not at all.
    Off,
    /// An unknown host's key is recorded; a changed one is refused.
    Tofu,
    /// The key must be on record.
    Strict,
}

impl Choice for HostKeys {
    const WORDS: &'static [(&'static str, Self)] =
        &[("off", Self::Off), ("tofu", Self::Tofu), ("strict", Self::Strict)];
}

#[derive(Clone, Copy)]
pub(crate) struct MayLogIn;

impl Gate for MayLogIn {
    type Value = List<Logins>;
    type Question<'q> = (&'q Identity, &'q Places, &'q dyn Fn(&Path) -> PathBuf);
    type Answer = Result<(), Refusal>;

    fn judge(
        held: Held<'_, List<Logins>>,
        (identity, places, resolve): Self::Question<'_>,
    ) -> Self::Answer {
        let (wanted, needed) = match identity {
            Identity::Agent => ("use the ssh agent".to_owned(), "agent".to_owned()),
            Identity::Profile(name) => {
                (format!("use the connection profile {name:?}"), name.clone())
            }
            Identity::KeyFile(path) => {
                let wanted = format!("use the key {}", places.shorten(path).display());
                if places.private.iter().any(|own| path.starts_with(own)) {
                    return Err(held.grant.never(&wanted, "it is one of toolcell's own files"));
                }
                (wanted, places.abbreviate(path))
            }
        };
        held.require_entry(&wanted, &needed, |entry| match (entry, identity) {
            (Logins::Any, _) | (Logins::Agent, Identity::Agent) => true,
            (Logins::Profile(named), Identity::Profile(name)) => named == name,
            // Whoever writes the workspace could make a link there lead to any other key.
            (Logins::KeysAt(root), Identity::KeyFile(path)) => {
                root.within(places).is_some_and(|root| {
                    path.starts_with(if root.starts_with(&places.workspace) {
                        root
                    } else {
                        resolve(&root)
                    })
                })
            }
            _ => false,
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Strictest;

impl Gate for Strictest {
    type Value = HostKeys;
    type Question<'q> = ();
    type Answer = HostKeys;

    fn judge(held: Held<'_, HostKeys>, (): ()) -> HostKeys {
        // A ceiling's "off" must not replace the default.
        held.values().copied().fold(held.own().copied().unwrap_or(HostKeys::Tofu), Ord::max)
    }
}

impl Grant {
    /// Judges the use of an identity. `resolve` gives the real path of a file that the grant names.
    pub fn judge_identity(
        &self,
        identity: &Identity,
        places: &Places,
        resolve: impl Fn(&Path) -> PathBuf,
    ) -> Result<(), Refusal> {
        self.ask(&IDENTITIES, (identity, places, &resolve))
    }

    /// The strictest `net.host_keys` of the grant and its ceilings.
    pub fn host_keys(&self) -> HostKeys {
        self.ask(&HOST_KEYS, ())
    }
}
