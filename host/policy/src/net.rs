//! The `net` keys, and the judgement of endpoints and addresses.

mod address;
mod fake_ip;
mod identity;
mod lent;
mod rule;

use std::net::IpAddr;

pub use address::{Class, Endpoint, Host, Protocol, classify};
pub use fake_ip::is_fake_ip;
pub use identity::{HostKeys, Identity};
pub(crate) use lent::masked;
pub use lent::{Proxy, Secret, Template};
use rule::Rule;
pub use rule::matches_wildcard;

use crate::keys::{Key, Shape, Side};
use crate::{Grant, Refusal};

const HTTP: Key = Key {
    name: "net.http",
    shape: Shape::List(|entry| Rule::parse(entry, true).map(drop)),
    side: Side::Allow,
    about: "Origins that the tool may send HTTP requests to. \"*\" is any public address.",
};

const TCP: Key = Key {
    name: "net.tcp",
    shape: Shape::List(|entry| Rule::parse(entry, false).map(drop)),
    side: Side::Allow,
    about: "Hosts and ports that the tool may look up and connect to. \"*\" is any public address.",
};

const SSH: Key = Key {
    name: "net.ssh",
    shape: Shape::List(|entry| Rule::parse(entry, false).map(drop)),
    side: Side::Allow,
    about: "Hosts and ports that the tool may log in to. \"*\" is any public address.",
};

pub(crate) const KEYS: &[&Key] = &[
    &HTTP,
    &TCP,
    &SSH,
    &identity::IDENTITIES,
    &identity::HOST_KEYS,
    &lent::SECRETS,
    &lent::PROXY,
    &fake_ip::FAKE_IP,
];

fn key_of(protocol: Protocol) -> &'static Key {
    match protocol {
        Protocol::Http | Protocol::Https => &HTTP,
        Protocol::Tcp => &TCP,
        Protocol::Ssh => &SSH,
    }
}

impl Grant {
    /// Judges an endpoint before its name is looked up, since a look-up already sends the name out.
    /// Each of its addresses must then pass [`Self::judge_address`].
    pub fn judge_endpoint(&self, endpoint: &Endpoint) -> Result<(), Refusal> {
        match &endpoint.host {
            Host::Address(address) => self.judge_address(endpoint, *address),
            Host::Name(name) => {
                let wanted = format!("reach {endpoint}");
                self.refuse_metadata_name(name, &wanted)?;
                self.require_rule(endpoint, &wanted, |rule| rule.may_lead_to(name))
            }
        }
    }

    /// Judges the address that would be dialled for an endpoint.
    pub fn judge_address(&self, endpoint: &Endpoint, address: IpAddr) -> Result<(), Refusal> {
        let (address, class) = (address.to_canonical(), classify(address));
        let wanted = match (&endpoint.host, class) {
            (Host::Address(_), Class::Public | Class::Forbidden(_)) => format!("reach {endpoint}"),
            (Host::Address(_), _) => format!("reach {endpoint}, {class}"),
            (Host::Name(_), Class::Public | Class::Forbidden(_)) => {
                format!("reach {endpoint} at {address}")
            }
            (Host::Name(_), _) => format!("reach {endpoint} at {address}, {class}"),
        };
        if let Class::Forbidden(_) = class {
            return Err(self.never(&wanted, &format!("it is {class}")));
        }
        let covers = |rule: &Rule| rule.covers(&endpoint.host, address, class);
        let verdict = self.require_rule(endpoint, &wanted, covers);
        let covers_name = |rule: &Rule| covers(rule) || rule.covers_name(&endpoint.host);
        if verdict.is_err()
            && is_fake_ip(address)
            && self.require_rule(endpoint, &wanted, covers_name).is_ok()
        {
            return self.require_fake_ip(&format!(
                "reach {endpoint} at {address}, an address that some proxies give to every name"
            ));
        }
        verdict
    }

    /// Judges a name that only a proxy can resolve. `*` covers it unless it is plainly a local name.
    pub fn judge_proxied(&self, endpoint: &Endpoint) -> Result<(), Refusal> {
        self.judge_endpoint(endpoint)?;
        let wanted = format!("reach {endpoint}, whose address only the proxy knows");
        self.require_rule(endpoint, &wanted, |rule| rule.covers_name(&endpoint.host))
    }

    /// Judges a name that only a jump host can resolve. Its address stays unknown, so a rule must name it.
    pub fn judge_unresolved(&self, endpoint: &Endpoint) -> Result<(), Refusal> {
        self.judge_endpoint(endpoint)?;
        let wanted = format!("reach {endpoint}, whose address only the jump host knows");
        self.require_rule(endpoint, &wanted, |rule| rule.names(&endpoint.host))
    }

    /// Judges asking the DNS about a host. Any `net.tcp` rule that could cover it will do, on any port.
    pub fn judge_lookup(&self, host: &Host) -> Result<(), Refusal> {
        let wanted = format!("look up {host}");
        if let Host::Name(name) = host {
            self.refuse_metadata_name(name, &wanted)?;
        }
        self.require(&TCP, &wanted, &host.to_string(), |entry| {
            Rule::parse(entry, false).is_ok_and(|rule| match host {
                Host::Name(name) => rule.may_lead_to(name),
                Host::Address(address) => rule.covers(host, *address, classify(*address)),
            })
        })
    }

    /// Whether the tool can send data of its choice to any public address.
    pub fn reaches_any_host(&self) -> bool {
        [&HTTP, &TCP, &SSH].into_iter().any(|key| {
            let is_open =
                |entry: &str| Rule::parse(entry, *key == HTTP).is_ok_and(|rule| rule.is_open());
            self.require(key, "", "", is_open).is_ok()
        })
    }

    fn refuse_metadata_name(&self, name: &str, wanted: &str) -> Result<(), Refusal> {
        if address::is_metadata_name(name) {
            return Err(self.never(wanted, "it is a cloud's metadata service"));
        }
        Ok(())
    }

    fn require_rule(
        &self,
        endpoint: &Endpoint,
        wanted: &str,
        test: impl Fn(&Rule) -> bool,
    ) -> Result<(), Refusal> {
        let key = key_of(endpoint.protocol);
        self.require(key, wanted, &endpoint.to_string(), |entry| {
            Rule::parse(entry, *key == HTTP).is_ok_and(|rule| rule.serves(endpoint) && test(&rule))
        })
    }
}
