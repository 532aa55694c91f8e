//! What a request's headers must show before anything else looks at it.

use std::net::IpAddr;
use std::str::FromStr;

use http::header::{AUTHORIZATION, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use url::{Host, Url};

/// A request that goes no further.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Rejection {
    pub status: StatusCode,
    pub reason: String,
}

impl Rejection {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into() }
    }

    pub fn unauthorized() -> Self {
        Self::new(
            StatusCode::UNAUTHORIZED,
            "Send `Authorization: Bearer TOKEN` with a valid token. `toolcell token` prints one.",
        )
    }

    /// The header that goes with the status.
    pub fn header(&self) -> Option<(HeaderName, HeaderValue)> {
        match self.status {
            StatusCode::UNAUTHORIZED => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"toolcell\"")))
            }
            StatusCode::TOO_MANY_REQUESTS => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        }
    }
}

/// A host as a `Host` header or `--allow-host` gives it. Without a port it stands for every port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostName {
    host: Host,
    port: Option<u16>,
}

impl FromStr for HostName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || {
            "write a host with an optional port, such as mcp.example.com or [::1]:8443".to_owned()
        };
        let (host, port) = match text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| wrong())?)),
            None => (text, None),
        };
        if host.contains(['*', '%']) {
            return Err(wrong());
        }
        Ok(Self { host: Host::parse(host).map_err(|_| wrong())?, port })
    }
}

/// Keeps out web pages, whose requests a browser sends from inside the firewall.
pub(super) struct Guard {
    pub allowed: Vec<HostName>,
}

impl Guard {
    /// `reached` is the address at which the connection arrived.
    pub fn check(&self, headers: &HeaderMap, reached: IpAddr) -> Result<(), Rejection> {
        let Some(host) = single(headers, &HOST)?.and_then(|host| host.parse::<HostName>().ok())
        else {
            return Err(Rejection::new(
                StatusCode::BAD_REQUEST,
                "The Host header is missing or malformed.",
            ));
        };
        if !self.is_ours(&host, reached) {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                format!(
                    "This server does not answer to {0}. Behind a tunnel or proxy, start it with --allow-host {0}",
                    host.host
                ),
            ));
        }
        let is_our_page =
            |origin| origin_host(origin).is_some_and(|host| self.is_ours(&host, reached));
        if !single(headers, &ORIGIN)?.is_none_or(is_our_page) {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                "Requests from that Origin are not allowed.",
            ));
        }
        Ok(())
    }

    fn is_ours(&self, name: &HostName, reached: IpAddr) -> bool {
        let is_here = |address: IpAddr| address.is_loopback() || address == reached.to_canonical();
        let is_built_in = match &name.host {
            Host::Domain(domain) => domain == "localhost",
            Host::Ipv4(address) => is_here((*address).into()),
            Host::Ipv6(address) => is_here(address.to_canonical()),
        };
        let covers = |ours: &HostName| {
            ours.host == name.host && (ours.port.is_none() || ours.port == name.port)
        };
        is_built_in || self.allowed.iter().any(covers)
    }
}

fn origin_host(origin: &str) -> Option<HostName> {
    let url = Url::parse(origin).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Some(HostName { host: url.host()?.to_owned(), port: url.port_or_known_default() })
}

/// The secret in the `Authorization` header.
pub(super) fn bearer(headers: &HeaderMap) -> Result<&str, Rejection> {
    match single(headers, &AUTHORIZATION)?.and_then(|value| value.split_once(' ')) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => Ok(secret.trim()),
        _ => Err(Rejection::unauthorized()),
    }
}

/// A header that a proxy and this server could read differently if it came twice.
fn single<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<&'a str>, Rejection> {
    let mut values = headers.get_all(name).iter().map(HeaderValue::to_str);
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(Rejection::new(
            StatusCode::BAD_REQUEST,
            format!("Send one {name} header, in ASCII."),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(host: &str, origin: Option<&str>) -> u16 {
        let allowed =
            ["Tunnel.example", "proxy.example:8443"].map(|name| name.parse().unwrap()).into();
        let mut headers = HeaderMap::new();
        headers.insert(HOST, host.parse().unwrap());
        headers.extend(origin.map(|origin| (ORIGIN, origin.parse().unwrap())));
        let verdict = Guard { allowed }.check(&headers, "::ffff:192.0.2.7".parse().unwrap());
        verdict.map_or_else(|rejection| rejection.status.as_u16(), |()| 200)
    }

    #[test]
    fn a_host_is_loopback_the_address_reached_or_allowed() {
        let ours =
            ["localhost", "LOCALHOST:9", "127.0.0.1:80", "[::1]", "[::1]:80", "192.0.2.7:80"];
        for host in ours.into_iter().chain(["tunnel.example:1", "proxy.example:8443"]) {
            assert_eq!(status(host, None), 200, "{host}");
        }
        let look_alikes = ["localhost.example", "127.0.0.1.example", "a.tunnel.example", "0.0.0.0"];
        for host in
            look_alikes.into_iter().chain(["192.0.2.8", "proxy.example", "proxy.example:80"])
        {
            assert_eq!(status(host, None), 403, "{host}");
        }
        for host in
            ["", "other.example@localhost", "localhost:x", "localhost/x", "::1", "%6cocalhost"]
        {
            assert_eq!(status(host, None), 400, "{host}");
        }
    }

    #[test]
    fn an_origin_is_held_to_the_same_hosts() {
        for origin in
            ["http://localhost:6274", "https://tunnel.example", "https://proxy.example:8443"]
        {
            assert_eq!(status("localhost", Some(origin)), 200, "{origin}");
        }
        let foreign = [
            "null",
            "",
            "file://localhost/",
            "https://proxy.example",
            "http://localhost@other.example",
        ];
        for origin in foreign {
            assert_eq!(status("localhost", Some(origin)), 403, "{origin}");
        }
    }

    #[test]
    fn an_allowed_host_is_neither_a_url_nor_a_pattern() {
        for text in ["https://tunnel.example", "*", "*.example", ""] {
            assert!(text.parse::<HostName>().is_err(), "{text}");
        }
    }
}
