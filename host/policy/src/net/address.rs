//! Hosts and endpoints in one spelling, and what kind of place an address is.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// What is spoken to an endpoint, which decides the key that must allow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// `net.http`, in the clear.
    Http,
    /// `net.http`, over TLS.
    Https,
    /// `net.tcp`.
    Tcp,
    /// `net.ssh`.
    Ssh,
    /// `process.network`: whatever a program speaks.
    Program,
}

impl Protocol {
    /// The protocol of a URL's scheme, with its usual port.
    pub fn of_scheme(scheme: &str) -> Option<(Self, u16)> {
        match scheme {
            "http" => Some((Self::Http, 80)),
            "https" => Some((Self::Https, 443)),
            _ => None,
        }
    }
}

/// A host, in the one spelling that rules are matched against.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Host {
    /// Lower-case ASCII, with no final dot.
    Name(String),
    /// An IPv4-mapped address is held as IPv4.
    Address(IpAddr),
}

impl Host {
    /// Reads a name or an address. Decimal, octal, hex and short forms of IPv4 are addresses, as they
    /// are to the system's resolver.
    pub fn parse(text: &str) -> Result<Self, String> {
        let address = |address: IpAddr| Ok(Self::Address(address.to_canonical()));
        if let Ok(literal) = text.parse() {
            return address(literal);
        }
        let is_name = |name: &str| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            name.len() <= 253
                && name.split('.').all(|label| !label.is_empty() && label.bytes().all(is_plain))
        };
        match url::Host::parse(text) {
            Ok(url::Host::Ipv4(literal)) => address(literal.into()),
            Ok(url::Host::Ipv6(literal)) => address(literal.into()),
            Ok(url::Host::Domain(name)) if is_name(name.strip_suffix('.').unwrap_or(&name)) => {
                Ok(Self::Name(name.trim_end_matches('.').to_owned()))
            }
            _ => Err(format!("{text:?} is neither a host name nor an address")),
        }
    }

    /// The host without the brackets of an IPv6 address.
    pub fn bare(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            Self::Address(address) => address.to_string(),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
            host => f.write_str(&host.bare()),
        }
    }
}

/// Where a tool wants to connect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    /// What it will speak.
    pub protocol: Protocol,
    /// To whom.
    pub host: Host,
    /// On which port.
    pub port: u16,
}

impl Endpoint {
    /// The origin of an HTTP or HTTPS URL.
    pub fn of_url(url: &url::Url) -> Result<Self, String> {
        let Some((protocol, usual)) = Protocol::of_scheme(url.scheme()) else {
            return Err(format!("only http:// and https:// URLs work, not {}:", url.scheme()));
        };
        let host = Host::parse(url.host_str().unwrap_or_default())?;
        Ok(Self { protocol, host, port: url.port().unwrap_or(usual) })
    }
}

/// Shows the endpoint as the rule that would allow it.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { protocol, host, port } = self;
        match (protocol, port) {
            (Protocol::Http, 80) => write!(f, "http://{host}"),
            (Protocol::Https, 443) => write!(f, "https://{host}"),
            (Protocol::Http, _) => write!(f, "http://{host}:{port}"),
            (Protocol::Https, _) => write!(f, "https://{host}:{port}"),
            (Protocol::Tcp | Protocol::Ssh | Protocol::Program, _) => write!(f, "{host}:{port}"),
        }
    }
}

/// What kind of place an address is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// On the internet.
    Public,
    /// In a range that is not routed on the internet.
    Private,
    /// This machine.
    Loopback,
    /// Beyond every grant. Holds what it is.
    Forbidden(&'static str),
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Public => "a public address",
            Self::Private => "a private address",
            Self::Loopback => "a loopback address",
            Self::Forbidden(what) => what,
        })
    }
}

const METADATA: Class = Class::Forbidden("a cloud's metadata service");
const LINK_LOCAL: Class = Class::Forbidden("a link-local address, where clouds serve credentials");
const NO_HOST: Class = Class::Forbidden("not the address of one host (this machine is 127.0.0.1)");

/// Classifies an address, looking through the IPv6 forms that carry an IPv4 one.
pub fn classify(address: IpAddr) -> Class {
    match address.to_canonical() {
        IpAddr::V4(address) => classify_v4(address),
        IpAddr::V6(address) => classify_v6(address),
    }
}

fn classify_v4(address: Ipv4Addr) -> Class {
    match address.octets() {
        [169, 254, ..] => LINK_LOCAL,
        // Alibaba, Azure and Oracle.
        [100, 100, 100, 200] | [168, 63, 129, 16] | [192, 0, 0, 192] => METADATA,
        [0 | 224..=239, ..] | [255, 255, 255, 255] => NO_HOST,
        [127, ..] => Class::Loopback,
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Class::Private,
        // Reserved for protocols, benchmarks, documentation and the future.
        [192, 0, 0 | 2, _]
        | [198, 18..=19, ..]
        | [198, 51, 100, _]
        | [203, 0, 113, _]
        | [240..=255, ..] => Class::Private,
        _ => Class::Public,
    }
}

fn classify_v6(address: Ipv6Addr) -> Class {
    // A translator's loopback is not this machine's.
    let carried =
        |high: u16, low: u16| match classify_v4((u32::from(high) << 16 | u32::from(low)).into()) {
            Class::Loopback => Class::Private,
            class => class,
        };
    let never_public = |class| if class == Class::Public { Class::Private } else { class };
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Class::Loopback,
        [0xfe80..=0xfebf, ..] => LINK_LOCAL,
        // Amazon, Google and Oracle.
        [0xfd00, 0xec2, ..]
        | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254]
        | [0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe] => METADATA,
        [0xff00..=0xffff, ..] => NO_HOST,
        // NAT64 and 6to4.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
        // IPv4-compatible, IPv4-translated and local NAT64.
        [0, 0, 0, 0, 0 | 0xffff, 0, high, low] | [0x64, 0xff9b, 1, _, _, _, high, low] => {
            never_public(carried(high, low))
        }
        // Teredo.
        [0x2001, 0, .., high, low] => never_public(carried(!high, !low)),
        [0x2001, 0xdb8 | 2, ..] | [0x3fff, ..] => Class::Private,
        [0x2000..=0x3ffe, ..] => Class::Public,
        _ => Class::Private,
    }
}

/// Names that clouds give their metadata services, refused whatever they resolve to.
pub(super) fn is_metadata_name(name: &str) -> bool {
    const NAMES: &[&str] = &[
        "metadata",
        "metadata.google.internal",
        "metadata.goog",
        "metadata.tencentyun.com",
        "instance-data",
        "instance-data.ec2.internal",
    ];
    NAMES.contains(&name)
}

/// Whether a name cannot be on the internet: it has one label, or an ending that private networks use.
pub(super) fn is_local_name(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "arpa",
        "corp",
        "home",
        "internal",
        "intranet",
        "lan",
        "local",
        "localdomain",
        "localhost",
        "svc",
    ];
    name.rsplit_once('.').is_none_or(|(_, ending)| ENDINGS.contains(&ending))
}

pub(super) fn is_localhost(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost")
}
