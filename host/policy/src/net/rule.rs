//! One entry of `net.http`, `net.tcp` or `net.ssh`: `[scheme://]host[:port]`.

use std::net::IpAddr;

use ipnet::IpNet;
use wildmatch::WildMatch;

use super::address::{Class, Endpoint, Host, Protocol, classify, is_local_name, is_localhost};
use crate::list::Entry;

/// What is known of where a host is.
#[derive(Clone, Copy)]
pub(super) enum Destination {
    /// It is a name that is about to be looked up.
    NotLookedUp,
    At(IpAddr, Class),
    /// The address may be one that a proxy has made up for the name.
    MadeUp(IpAddr, Class),
    BehindProxy,
    BehindJumpHost,
}

#[derive(Debug)]
pub(crate) struct Rule<const IS_HTTP: bool> {
    scheme: Option<Protocol>,
    hosts: Hosts,
    /// None is any port.
    port: Option<u16>,
}

#[derive(Debug)]
enum Hosts {
    Public,
    Named(String),
    /// Names that match a pattern with wildcards.
    Matching(WildMatch),
    /// A range, or one address.
    Range(IpNet),
}

impl<const IS_HTTP: bool> Entry for Rule<IS_HTTP> {
    fn parse(entry: &str) -> Result<Self, String> {
        let (scheme, rest) = match entry.split_once("://") {
            Some(_) if !IS_HTTP => {
                return Err("this key takes host:port, with no scheme".to_owned());
            }
            Some((scheme, rest)) => {
                let scheme = Protocol::of_scheme(scheme).ok_or("the scheme is http or https")?;
                (Some(scheme), rest.strip_suffix('/').unwrap_or(rest))
            }
            None => (None, entry),
        };
        let (hosts, port) = match rest.rsplit_once(':') {
            Some((hosts, port)) if hosts.ends_with(']') || !hosts.contains(':') => {
                (hosts, Some(port))
            }
            _ => (rest, None),
        };
        let port = match port {
            None => scheme.map(|(_, usual)| usual),
            Some("*") => None,
            Some(port) if port.contains('/') => return Err(NO_PATH.to_owned()),
            Some(port) => Some(
                port.parse().ok().filter(|&port| port > 0).ok_or("a port is 1 to 65535, or *")?,
            ),
        };
        Ok(Self { scheme: scheme.map(|(protocol, _)| protocol), hosts: Hosts::parse(hosts)?, port })
    }
}

impl<const IS_HTTP: bool> Rule<IS_HTTP> {
    /// Whether the rule covers a host, on some port.
    pub(super) fn admits(&self, host: &Host, destination: Destination) -> bool {
        match destination {
            Destination::NotLookedUp => matches!(host, Host::Name(name) if self.may_lead_to(name)),
            Destination::At(address, class) => self.covers_address(host, address, class),
            Destination::MadeUp(address, class) => {
                self.covers_address(host, address, class) || self.covers_name(host)
            }
            Destination::BehindProxy => self.covers_name(host),
            Destination::BehindJumpHost => matches!(host, Host::Name(name) if self.names(name)),
        }
    }

    /// Whether the scheme and the port fit. What a program speaks is not known, so only its port counts.
    pub fn serves(&self, endpoint: &Endpoint) -> bool {
        self.scheme.is_none_or(|it| [it, Protocol::Program].contains(&endpoint.protocol))
            && self.port.is_none_or(|port| port == endpoint.port)
    }

    pub fn is_open(&self) -> bool {
        match &self.hosts {
            Hosts::Public => true,
            Hosts::Named(_) | Hosts::Matching(_) => false,
            Hosts::Range(range) => range.prefix_len() == 0,
        }
    }

    fn names(&self, name: &str) -> bool {
        match &self.hosts {
            Hosts::Named(only) => only == name,
            Hosts::Matching(pattern) => pattern.matches(name),
            Hosts::Public | Hosts::Range(_) => false,
        }
    }

    /// Whether the rule covers a name whose true address is not known.
    fn covers_name(&self, host: &Host) -> bool {
        match (&self.hosts, host) {
            (Hosts::Public, Host::Name(name)) => !is_local_name(name),
            (_, Host::Name(name)) => self.names(name),
            (_, Host::Address(_)) => false,
        }
    }

    /// Whether the rule justifies looking a name up. One address or a loopback range does not, except
    /// for `localhost`: the look-up alone would carry data of the tool's choice to any name server.
    fn may_lead_to(&self, name: &str) -> bool {
        match &self.hosts {
            Hosts::Public => true,
            Hosts::Named(_) | Hosts::Matching(_) => self.names(name),
            Hosts::Range(range) if classify(range.network()) == Class::Loopback => {
                name == "localhost"
            }
            Hosts::Range(range) => range.prefix_len() < range.max_prefix_len(),
        }
    }

    fn covers_address(&self, host: &Host, address: IpAddr, class: Class) -> bool {
        match (&self.hosts, host) {
            (Hosts::Public, _) => class == Class::Public,
            (Hosts::Range(range), Host::Address(_)) => range.contains(&address),
            (Hosts::Range(range), Host::Name(name)) => {
                range.contains(&address) && self.may_lead_to(name)
            }
            (_, Host::Address(_)) => false,
            (Hosts::Named(_), Host::Name(name)) => self.names(name),
            // Anyone who can add a name under a wildcard could point it at this machine.
            (Hosts::Matching(_), Host::Name(name)) => {
                self.names(name) && (class != Class::Loopback || is_localhost(name))
            }
        }
    }
}

const NO_PATH: &str = "a rule is a host or a CIDR range with a port, and has no path";

impl Hosts {
    fn parse(text: &str) -> Result<Self, String> {
        let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
        if text == "*" {
            Ok(Self::Public)
        } else if bare.contains('/') {
            bare.parse()
                .map(|range: IpNet| Self::Range(range.trunc()))
                .map_err(|_| NO_PATH.to_owned())
        } else if text.contains('*') {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.*".contains(&byte);
            if !text.bytes().all(is_plain) || !text.bytes().any(|byte| byte.is_ascii_alphabetic()) {
                return Err("wildcards match names, such as *.example.com; for addresses write a CIDR range".to_owned());
            }
            Ok(Self::Matching(WildMatch::new(&text.trim_end_matches('.').to_ascii_lowercase())))
        } else {
            match Host::parse(text)? {
                Host::Name(name) => Ok(Self::Named(name)),
                Host::Address(address) => match classify(address) {
                    class @ Class::Forbidden(_) => {
                        Err(format!("no grant can allow it: it is {class}"))
                    }
                    _ => Ok(Self::Range(address.into())),
                },
            }
        }
    }
}

/// Matches a whole text against a pattern in which `*` is any run of characters and `?` is any one.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    WildMatch::new(pattern).matches(text)
}
