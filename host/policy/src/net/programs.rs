//! `process.network`: where the programs that a tool starts may connect.

use serde_json::json;

use super::rule::Rule;
use super::{Host, Reach};
use crate::effects::Effects;
use crate::gate::{Declaration, Gate, Gated, Held};
use crate::key::Side;
use crate::list::{Entry, List, REST};
use crate::value::{Syntax, Value};
use crate::{AllowanceKind, Effect, Grant, Refusal, did_you_mean};

pub(crate) static NETWORK: Gated<MayConnect> = Gated::new(Declaration {
    name: "process.network",
    side: Side::Allow,
    effects: Effects::Adds { to: Effect::Runs, effects: &[Effect::Connects] },
    gate: MayConnect,
    about: "The hosts that programs may reach, or \"any\" for a network with no filter, or \"none\".",
})
.opened_by(AllowanceKind::Host);

const INDEXES: &str = "${indexes}";
const REMOTES: &str = "${remotes}";

/// The hosts that a list can name without spelling them out, each as `host:port`.
#[derive(Debug, Default)]
pub struct KnownHosts {
    /// `${indexes}`: the package indexes in the user's own settings and environment.
    pub indexes: Vec<String>,
    /// `${remotes}`: the git remotes that the workspace had when toolcell first saw it.
    pub remotes: Vec<String>,
}

/// A rule, or else one of the variables, which allows nothing until its hosts are added.
#[derive(Debug)]
pub(crate) struct Hosts(Option<Rule<true>>);

impl Entry for Hosts {
    fn parse(text: &str) -> Result<Self, String> {
        match text {
            INDEXES | REMOTES => Ok(Self(None)),
            _ if text.contains("${") => Err(format!("only {INDEXES} and {REMOTES} expand here")),
            _ => Rule::parse(text).map(|rule| Self(Some(rule))),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Network {
    Any,
    None,
    Listed(List<Hosts>),
}

impl Value for Network {
    fn parse(name: &str, written: &Syntax) -> Result<Self, String> {
        match written.as_str() {
            Some("any") => Ok(Self::Any),
            Some("none") => Ok(Self::None),
            _ if written.is_array() => List::parse(name, written).map(Self::Listed),
            word => {
                let hint = word.map(|word| did_you_mean(word, ["any", "none"])).unwrap_or_default();
                Err(format!(
                    "`{name}` takes \"any\", \"none\" or a list of hosts, not {written}.{hint}"
                ))
            }
        }
    }

    fn schema() -> Syntax {
        json!({ "anyOf": [{ "enum": ["any", "none"] }, List::<Hosts>::schema()] })
    }

    fn written(&self) -> Syntax {
        match self {
            Self::Any => "any".into(),
            Self::None => "none".into(),
            Self::Listed(list) => list.written(),
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Listed(wide), Self::Listed(narrow)) => wide.covers(narrow),
            _ => *self == Self::Any || other.is_nothing(),
        }
    }

    fn nothing() -> Option<Self> {
        Some(Self::None)
    }

    fn is_nothing(&self) -> bool {
        match self {
            Self::Listed(list) => list.is_nothing(),
            word => *word == Self::None,
        }
    }

    fn over(&self, earlier: Option<&Self>) -> Option<Self> {
        let Self::Listed(list) = self else { return None };
        match earlier {
            Some(Self::Listed(earlier)) => list.over(Some(earlier)).map(Self::Listed),
            Some(Self::Any) => list.over(None).map(|_| Self::Any),
            _ => list.over(None).map(Self::Listed),
        }
    }

    fn after(&self, earlier: &Self) -> Option<Self> {
        match (self, earlier) {
            (Self::Listed(list), Self::Listed(earlier)) => list.after(earlier).map(Self::Listed),
            _ => self.over(Some(earlier)),
        }
    }

    fn entry(&self, index: usize) -> Option<&str> {
        match self {
            Self::Listed(list) => list.entry(index),
            Self::Any | Self::None => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct MayConnect;

impl Gate for MayConnect {
    type Value = Network;
    type Question<'q> = Reach<'q>;
    type Answer = Result<(), Refusal>;

    fn judge(held: Held<'_, Network>, reach: Reach<'_>) -> Self::Answer {
        held.require_addition(reach.wanted, &reach.entry(), |network| match network {
            Network::Any => true,
            Network::None => false,
            Network::Listed(list) => list.iter().flat_map(|it| &it.0).any(|it| reach.passes(it)),
        })
    }
}

impl Grant {
    /// Whether programs have the whole network, with no filter.
    pub fn has_open_network(&self) -> bool {
        self.held(&NETWORK).passes(|network| *network == Network::Any)
    }

    /// Whether programs may reach any host at all, other than each other.
    pub fn has_network(&self) -> bool {
        self.held(&NETWORK).passes(|network| !network.is_nothing())
    }

    /// The refusal of what only a network with no filter gives, such as UDP.
    pub fn refuse_open_network(&self, wanted: &str) -> Option<Refusal> {
        self.held(&NETWORK).require(wanted, |it| *it == Network::Any, |_| Network::Any).err()
    }

    /// This grant, with the hosts for which the variables in `process.network` stand.
    #[must_use]
    pub fn knowing_hosts(&self, known: &KnownHosts) -> Self {
        let variables = [(INDEXES, &known.indexes), (REMOTES, &known.remotes)];
        variables.into_iter().fold(self.clone(), |grant, (variable, hosts)| {
            // Each is one host. What looks like a wildcard or a range must not become one.
            let is_host = |entry: &&str| {
                entry.rsplit_once(':').is_some_and(|(host, _)| Host::parse(host).is_ok())
                    && Hosts::parse(entry).is_ok()
            };
            let valid = hosts.iter().map(String::as_str).filter(is_host);
            let Ok(addition) = NETWORK.read(&[REST].into_iter().chain(valid).collect()) else {
                return grant;
            };
            grant.with_added(&NETWORK, &addition, |_, list| list.entries().any(|it| it == variable))
        })
    }
}
