//! What the host adds to a tool's connections without showing it: secret headers, and a proxy.

use serde_json::{Value, json};

use super::{Endpoint, Host};
use crate::keys::{Key, Shape, Side};
use crate::{Grant, Refusal, did_you_mean};

pub(super) const SECRETS: Key = Key {
    name: "net.secrets",
    shape: Shape::Other(
        |value| Secret::parse_all(value).map(drop),
        || {
            let text = json!({ "type": "string" });
            json!({ "type": "array", "items": {
                "type": "object", "additionalProperties": false, "required": FIELDS,
                "properties": { "origin": text, "header": text, "value": text },
            } })
        },
    ),
    side: Side::Entrust,
    about: "Headers that the host adds to requests for one origin. `${env:NAME}` in a value expands.",
};

pub(super) const PROXY: Key = Key {
    name: "net.proxy",
    shape: Shape::Other(|value| Proxy::parse(value).map(drop), || json!({ "type": "string" })),
    side: Side::Entrust,
    about: "An http:// or socks5:// proxy for all the tool's connections; \"\" for none. Without it, HTTP follows HTTPS_PROXY and the like.",
};

const FIELDS: [&str; 3] = ["origin", "header", "value"];

/// A setting's value with its passwords and secret headers masked. Refusals quote settings, and go to
/// plugins and to the audit trail.
pub(crate) fn masked(key: &Key, value: &Value) -> Value {
    let mut value = value.clone();
    match &mut value {
        Value::Array(secrets) if *key == SECRETS => {
            let values = secrets.iter_mut().filter_map(|secret| secret.get_mut("value"));
            values.for_each(|value| *value = "***".into());
        }
        Value::String(url) if *key == PROXY => {
            if let (Some(scheme), Some(login_end)) = (url.find("://"), url.rfind('@')) {
                url.replace_range((scheme + 3).min(login_end)..login_end, "***");
            }
        }
        _ => {}
    }
    value
}

/// Text in which `${env:NAME}` stands for a variable of the host's environment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template(String);

impl Template {
    fn parse(text: &str) -> Result<Self, String> {
        let template = Self(text.to_owned());
        template.expand(|_| Some(String::new()))?;
        Ok(template)
    }

    /// The text, with each variable replaced by what `variable` gives for its name.
    pub fn expand(
        &self,
        mut variable: impl FnMut(&str) -> Option<String>,
    ) -> Result<String, String> {
        let (mut text, mut rest) = (String::new(), self.0.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            let parts = after.strip_prefix("env:").and_then(|after| after.split_once('}'));
            let (name, after) =
                parts.filter(|(name, _)| !name.is_empty()).ok_or("only ${env:NAME} expands")?;
            text += before;
            text += &variable(name)
                .ok_or_else(|| format!("{name} is not set in toolcell's environment"))?;
            rest = after;
        }
        Ok(text + rest)
    }
}

/// An entry of `net.secrets`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret {
    /// The only origin that gets it.
    pub origin: Endpoint,
    /// The header's name, in lower case.
    pub header: String,
    /// The header's value.
    pub value: Template,
}

impl Secret {
    fn parse_all(value: &Value) -> Result<Vec<Self>, String> {
        value
            .as_array()
            .ok_or("takes a list of { origin, header, value }")?
            .iter()
            .map(Self::parse)
            .collect()
    }

    fn parse(entry: &Value) -> Result<Self, String> {
        let table = entry.as_object().ok_or("each entry is { origin, header, value }")?;
        if let Some(name) = table.keys().find(|name| !FIELDS.contains(&name.as_str())) {
            return Err(format!("unknown key `{name}`.{}", did_you_mean(name, FIELDS)));
        }
        let field = |name: &str| {
            entry[name].as_str().ok_or_else(|| format!("each entry needs a string `{name}`"))
        };
        let url = url::Url::parse(field("origin")?).ok();
        let origin = url
            .filter(|url| url.path() == "/" && url.query().is_none() && url.username().is_empty());
        let origin = origin.and_then(|url| Endpoint::of_url(&url).ok());
        let header = field("header")?.to_ascii_lowercase();
        if header.is_empty()
            || !header.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        {
            return Err(format!("{header:?} is not the name of a header"));
        }
        Ok(Self {
            origin: origin.ok_or(
                "`origin` is one origin, such as https://api.example.com, with no wildcard or path",
            )?,
            header,
            value: Template::parse(field("value")?)?,
        })
    }
}

/// The value of `net.proxy`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proxy {
    /// SOCKS5, or else HTTP.
    pub is_socks: bool,
    /// The proxy's host.
    pub host: Host,
    /// The proxy's port.
    pub port: u16,
    /// A user name and a password.
    pub login: Option<(Template, Template)>,
}

impl Proxy {
    fn parse(value: &Value) -> Result<Option<Self>, String> {
        let wrong = || {
            "takes http://HOST:PORT or socks5://HOST:PORT, with an optional USER:PASSWORD@"
                .to_owned()
        };
        let (is_socks, rest) = match value.as_str().ok_or_else(wrong)?.split_once("://") {
            None if value == "" => return Ok(None),
            Some(("http", rest)) => (false, rest),
            Some(("socks5", rest)) => (true, rest),
            Some(("socks5h", _)) => {
                return Err("write socks5://: the gate must resolve names itself".to_owned());
            }
            _ => return Err(wrong()),
        };
        let (login, place) =
            rest.rsplit_once('@').map_or((None, rest), |(login, place)| (Some(login), place));
        let (host, port) = place.trim_end_matches('/').rsplit_once(':').ok_or_else(wrong)?;
        let login = login.map(|login| {
            let is_separator = |&(at, _): &(usize, &str)| !login[..at].ends_with("${env");
            let (at, _) = login.match_indices(':').find(is_separator).ok_or_else(wrong)?;
            Ok::<_, String>((Template::parse(&login[..at])?, Template::parse(&login[at + 1..])?))
        });
        let port = port.parse().map_err(|_| wrong())?;
        Ok(Some(Self { is_socks, host: Host::parse(host)?, port, login: login.transpose()? }))
    }
}

impl Grant {
    /// Every entry of the tool's own `net.secrets`.
    pub fn secrets(&self) -> Vec<Secret> {
        self.own()
            .setting(&SECRETS)
            .and_then(|own| Secret::parse_all(&own.value).ok())
            .unwrap_or_default()
    }

    /// The secrets to add for an origin. A ceiling that has the key must list each one's origin and header.
    pub fn secrets_for(&self, origin: &Endpoint) -> Result<Vec<Secret>, Refusal> {
        let mut secrets = self.secrets();
        secrets.retain(|secret| secret.origin == *origin);
        for bound in self.ceilings().iter().filter_map(|layer| layer.setting(&SECRETS)) {
            let listed = Secret::parse_all(&bound.value).unwrap_or_default();
            let is_listed = |own: &Secret| {
                listed.iter().any(|other| other.origin == own.origin && other.header == own.header)
            };
            if let Some(secret) = secrets.iter().find(|secret| !is_listed(secret)) {
                return Err(self.above_ceiling(
                    bound,
                    &format!("send a secret {} header to {origin}", secret.header),
                ));
            }
        }
        Ok(secrets)
    }

    /// The proxy that the tool's own `net.proxy` names.
    pub fn proxy(&self) -> Result<Option<Proxy>, Refusal> {
        let own = self.own().setting(&PROXY).and_then(|own| read_proxy(&own.value));
        self.bound_proxy(|bound| place(bound) == place(own.as_ref()))?;
        Ok(own)
    }

    /// Whether the tool has a `net.proxy`, even an empty one, which overrides the environment's proxy.
    pub fn sets_proxy(&self) -> bool {
        self.own().setting(&PROXY).is_some()
    }

    /// Judges using the proxy that the environment names, given as `scheme://host:port`.
    pub fn judge_inherited_proxy(&self, url: &str) -> Result<(), Refusal> {
        let inherited = read_proxy(&url.into());
        self.bound_proxy(|bound| bound.is_some() && place(bound) == place(inherited.as_ref()))
    }

    /// A ceiling can insist on a proxy, or on none, but cannot choose it. Otherwise a file in the
    /// workspace could divert the tool's traffic.
    fn bound_proxy(&self, is_used: impl Fn(Option<&Proxy>) -> bool) -> Result<(), Refusal> {
        let mut bounds = self.ceilings().iter().filter_map(|layer| layer.setting(&PROXY));
        match bounds.find(|bound| !is_used(read_proxy(&bound.value).as_ref())) {
            Some(bound) => Err(self.above_ceiling(
                bound,
                "connect while its own net.proxy, or else the environment's proxy, differs from the ceiling's",
            )),
            None => Ok(()),
        }
    }
}

fn read_proxy(value: &Value) -> Option<Proxy> {
    Proxy::parse(value).ok().flatten()
}

/// A proxy without its login.
fn place(proxy: Option<&Proxy>) -> Option<(bool, &Host, u16)> {
    proxy.map(|proxy| (proxy.is_socks, &proxy.host, proxy.port))
}
