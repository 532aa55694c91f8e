//! Checking a server's key against known_hosts, as OpenSSH does.
//!
//! russh's own helper knows no wildcards or markers, and takes an unreadable file for an empty one.

use std::io::{self, Write};
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey};

use toolcell_policy::net::HostKeys;

use super::config::{Algorithms, Settings, matches_list};
use super::route::Hop;
use crate::{Error, Result, os};

#[derive(Clone, Copy, PartialEq)]
enum Marker {
    None,
    Revoked,
    Authority,
}

struct Entry {
    marker: Marker,
    /// None if the key is of a kind that cannot be used. The host still counts as known.
    key: Option<PublicKey>,
    /// Whether it is for the host alone while the port is not 22. Such an entry can vouch for a key, but
    /// does not contradict one.
    is_portless: bool,
    place: String,
}

/// What a server showed to say who it is.
#[derive(Clone)]
pub(super) struct HostKey {
    pub key: PublicKey,
    pub certificate: Option<Certificate>,
}

impl HostKey {
    /// The key, and then that of the authority which certified it.
    pub fn with_signer(&self) -> impl Iterator<Item = PublicKey> {
        [self.key.clone()].into_iter().chain(self.certificate.iter().map(signer))
    }
}

/// What the files say of one host.
pub(super) struct KnownHosts {
    host: String,
    /// The host as the files spell it: with its port, unless that is 22.
    name: String,
    entries: Vec<Entry>,
    own_file: Option<PathBuf>,
    hashes_names: bool,
    /// What the files say of its address, under `CheckHostIP`.
    address_entries: Vec<Entry>,
    /// Why a first contact is refused, if it is.
    strictness: Option<String>,
    algorithms: Algorithms,
}

pub(super) fn describe(key: &PublicKey) -> String {
    format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
}

fn hash(salt: &[u8], name: &str) -> Option<String> {
    let hash =
        Hmac::<sha1::Sha1>::new_from_slice(salt).ok()?.chain_update(name).finalize().into_bytes();
    Some(format!("|1|{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(hash)))
}

fn covers(hosts: &str, name: &str) -> bool {
    match hosts.strip_prefix("|1|").and_then(|hashed| hashed.split_once('|')) {
        Some((salt, _)) => BASE64_STANDARD
            .decode(salt)
            .is_ok_and(|salt| hash(&salt, name).as_deref() == Some(hosts)),
        None => matches_list(hosts.to_lowercase().split(','), name),
    }
}

impl Entry {
    /// None unless the line is about the host, whose `spellings` are each without and with its port.
    fn parse(
        line: &str,
        spellings: &[(String, String)],
        path: &Path,
        number: usize,
    ) -> Option<Self> {
        let mut words = line.split_whitespace();
        let (marker, hosts) = match words.next().filter(|first| !first.starts_with('#'))? {
            "@revoked" => (Marker::Revoked, words.next()?),
            "@cert-authority" => (Marker::Authority, words.next()?),
            hosts => (Marker::None, hosts),
        };
        let is_portless = !spellings.iter().any(|(_, name)| covers(hosts, name));
        if is_portless && !spellings.iter().any(|(host, name)| host != name && covers(hosts, host))
        {
            return None;
        }
        let key = BASE64_STANDARD
            .decode(words.nth(1)?)
            .ok()
            .and_then(|blob| PublicKey::from_bytes(&blob).ok());
        Some(Self { marker, key, is_portless, place: format!("{} line {number}", path.display()) })
    }
}

fn read_entries(settings: &Settings, spellings: &[(String, String)]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for path in settings.known_hosts.iter().chain(&settings.global_known_hosts) {
        let text = os::read_text(path).map_err(|error| {
            Error::Failed(format!(
                "cannot check the host key: cannot read {}: {error}",
                path.display()
            ))
        })?;
        let lines = text.iter().flat_map(|text| text.lines().enumerate());
        entries.extend(
            lines.filter_map(|(index, line)| Entry::parse(line, spellings, path, index + 1)),
        );
    }
    Ok(entries)
}

impl KnownHosts {
    /// `address` is the one that was dialled, if toolcell dialled it.
    pub fn load(hop: &Hop, address: Option<IpAddr>) -> Result<Self> {
        let Hop { endpoint, settings, .. } = hop;
        let spelt = |host: String| match (&settings.host_key_alias, settings.port) {
            (Some(alias), _) => (alias.clone(), alias.clone()),
            (None, 22) => (host.clone(), host),
            (None, port) => (host.clone(), format!("[{host}]:{port}")),
        };
        // The host as the gate judged it, or `127.1` and `name.` would pass for first contacts. OpenSSH
        // records a name as it was written, so that counts too.
        let (host, name) = spelt(endpoint.host.bare());
        let mut spellings = vec![(host.clone(), name.clone()), spelt(settings.host_name.clone())];
        spellings.dedup();
        let address_entries = match address.filter(|_| settings.check_host_ip) {
            Some(address) => {
                let name = match settings.port {
                    22 => address.to_string(),
                    port => format!("[{address}]:{port}"),
                };
                read_entries(settings, &[(name.clone(), name)])?
            }
            None => Vec::new(),
        };
        let reason = settings.strict_because.as_ref().map(|line| format!(" ({line})"));
        Ok(Self {
            host,
            name,
            entries: read_entries(settings, &spellings)?,
            own_file: settings.known_hosts.first().cloned(),
            hashes_names: settings.hash_known_hosts,
            address_entries,
            strictness: (hop.host_keys == HostKeys::Strict).then(|| reason.unwrap_or_default()),
            algorithms: settings.algorithms.clone(),
        })
    }

    fn marked(&self, marker: Marker) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.marker == marker)
    }

    fn holding<'a>(
        &'a self,
        marker: Marker,
        key: &PublicKey,
    ) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let key = key.key_data().clone();
        self.marked(marker)
            .filter(move |entry| entry.key.as_ref().is_some_and(|known| *known.key_data() == key))
    }

    /// Whether a key of this kind is on record, so that the server should be asked for it first.
    pub fn has_kind(&self, algorithm: &Algorithm) -> bool {
        let has_exact = self.marked(Marker::None).any(|entry| !entry.is_portless);
        let entries = self.marked(Marker::None).filter(|entry| entry.is_portless != has_exact);
        let mut kinds = entries.filter_map(|entry| entry.key.as_ref().map(PublicKey::algorithm));
        kinds.any(|kind| {
            kind == *algorithm
                || matches!((kind, algorithm), (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }))
        })
    }

    pub fn has_authority(&self) -> bool {
        self.marked(Marker::Authority).next().is_some()
    }

    /// Gives the key if this is a first contact.
    pub fn check(&self, offered: &HostKey) -> Result<Option<PublicKey>> {
        let (name, key, shown) = (&self.name, &offered.key, describe(&offered.key));
        if let Some(entry) =
            offered.with_signer().find_map(|key| self.holding(Marker::Revoked, &key).next())
        {
            return Err(Error::Failed(format!(
                "the host key of {name} ({shown}) is revoked by {}",
                entry.place
            )));
        }
        if offered.certificate.as_ref().is_some_and(|certificate| self.vouches_for(certificate)) {
            return Ok(None);
        } else if Algorithms::signatures(&self.algorithms.host_keys, key, false).is_empty() {
            return Err(Error::Failed(format!(
                "no @cert-authority vouches for the certificate of {name}, and HostKeyAlgorithms in \
                 the ssh config does not allow its plain key ({shown})"
            )));
        }
        self.check_address(key)?;
        let on_record = self.marked(Marker::None).find(|entry| !entry.is_portless);
        if self.holding(Marker::None, key).any(|entry| !entry.is_portless || on_record.is_none()) {
            return Ok(None);
        }
        match on_record {
            Some(entry) => {
                let how = if self.has_kind(&key.algorithm()) {
                    "has changed"
                } else {
                    "is of a type that is not on record"
                };
                Err(Error::Failed(format!(
                    "the host key of {name} {how}: it offers {shown}, and {} has another. Someone may be \
                     intercepting the connection, so nothing was sent. If the change is expected, the user can run: \
                     ssh-keygen -R '{name}'",
                    entry.place
                )))
            }
            None => match &self.strictness {
                Some(reason) => Err(Error::Failed(format!(
                    "{name} is not in known_hosts, and host key checking is strict{reason}. It offers \
                     {shown}. The user can check that key and record it by connecting once with ssh"
                ))),
                None => Ok(Some(key.clone())),
            },
        }
    }

    /// Refuses a key if the address is on record with only other keys of its kind.
    fn check_address(&self, key: &PublicKey) -> Result<()> {
        let entries = self.address_entries.iter().filter(|entry| entry.marker == Marker::None);
        let rivals: Vec<_> = entries
            .filter_map(|entry| Some((entry.key.as_ref()?, &entry.place)))
            .filter(|(known, _)| known.algorithm() == key.algorithm())
            .collect();
        match rivals.first() {
            Some((_, place))
                if rivals.iter().all(|(known, _)| known.key_data() != key.key_data()) =>
            {
                Err(Error::Failed(format!(
                    "{} offers {}, but {place} has another key for its address, and the ssh config \
                     sets CheckHostIP. If that line is out of date, the user can remove it",
                    self.name,
                    describe(key)
                )))
            }
            _ => Ok(()),
        }
    }

    fn vouches_for(&self, certificate: &Certificate) -> bool {
        let signer = signer(certificate);
        let principals = certificate.valid_principals();
        self.holding(Marker::Authority, &signer).next().is_some()
            && self
                .algorithms
                .authority_signatures
                .contains(&certificate.signature().algorithm().as_str())
            && certificate.cert_type() == CertType::Host
            && certificate.critical_options().is_empty()
            && (principals.is_empty()
                || matches_list(principals.iter().map(String::as_str), &self.host))
            && certificate.validate([&signer.fingerprint(HashAlg::Sha256)]).is_ok()
    }

    /// Records a first contact, and says so.
    pub fn record(&self, key: &PublicKey) -> String {
        let outcome = match self
            .own_file
            .as_ref()
            .map(|path| (path.display(), self.append(path, key)))
        {
            Some((path, Ok(()))) => format!("is now in {path}"),
            Some((path, Err(error))) => {
                format!("could NOT be recorded in {path} ({error}), so a change would go unseen")
            }
            None => {
                "could NOT be recorded, for want of a home directory, so a change would go unseen"
                    .to_owned()
            }
        };
        format!("First contact with {}: its key {} {outcome}", self.name, describe(key))
    }

    fn append(&self, path: &Path, key: &PublicKey) -> io::Result<()> {
        let mut salt = [0; 20];
        getrandom::fill(&mut salt).map_err(io::Error::other)?;
        let hosts = hash(&salt, &self.name)
            .filter(|_| self.hashes_names)
            .unwrap_or_else(|| self.name.clone());
        let old = os::read_file(path)?.unwrap_or_default();
        if old.contains(&0) {
            return Err(io::Error::other("it is not UTF-8"));
        }
        let start = if old.last().is_none_or(|&byte| byte == b'\n') { "" } else { "\n" };
        let line = format!("{start}{hosts} {}\n", key.to_openssh().map_err(io::Error::other)?);
        os::open_to_append(path)?.write_all(line.as_bytes())
    }
}

fn signer(certificate: &Certificate) -> PublicKey {
    certificate.signature_key().clone().into()
}
