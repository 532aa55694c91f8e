//! Agreeing on algorithms with a server, and checking its key.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use russh::client::{self, GexParams, Handle};
use russh::keys::{Algorithm, PublicKey, PublicKeyOrCertificate};
use russh::{AlgorithmKind, Limits, Preferred, kex};
use toolcell_policy::net::{Endpoint, HostKeys};

use super::config::{Algorithms, Settings};
use super::known_hosts::{HostKey, KnownHosts};
use super::program::PROGRAM_TIME;
use super::route::Hop;
use super::{lock, revoked};
use crate::dial::Stream;
use crate::gate::CONNECT_TIME;
use crate::{Error, Gate, Result};

/// Three of these without an answer end a link.
const KEEPALIVE_TIME: Duration = Duration::from_secs(20);
pub(super) const WINDOW_BYTES: u32 = 8 << 20;

/// A session that has yet to log in.
pub(super) struct Greeted {
    pub handle: Handle<Client>,
    pub host_key: HostKey,
    pub is_openssh: bool,
}

/// `address` is the one that was dialled, unless a jump host or a program made the connection.
pub(super) async fn shake_hands(
    gate: &Gate,
    hop: &Hop,
    address: Option<IpAddr>,
    stream: Box<dyn Stream>,
    notes: &Mutex<Vec<String>>,
) -> Result<Greeted> {
    let Hop { endpoint, settings, .. } = hop;
    let known = (hop.host_keys != HostKeys::Off).then(|| KnownHosts::load(hop, address));
    let judge = Arc::new(Judge {
        host: endpoint.to_string(),
        known: known.transpose()?,
        revocation_files: settings.revoked_host_keys.clone(),
        algorithms: settings.algorithms.clone(),
        accepted: OnceLock::new(),
        is_openssh: OnceLock::new(),
    });
    let config = configure(settings, judge.known.as_ref());
    let usual = if settings.proxy_command.is_some() { PROGRAM_TIME } else { CONNECT_TIME };
    let connecting = client::connect_stream(config.into(), stream, Client(judge.clone()));
    let fault = match gate.wait(settings.connect_timeout.unwrap_or(usual), connecting).await {
        Ok(Ok(handle)) => match judge.accepted.get() {
            Some((offered, new_key)) => {
                // Only now has the server shown that it holds the key.
                if let (Some(known), Some(key)) = (&judge.known, new_key) {
                    lock(notes).push(known.record(key));
                }
                let is_openssh = judge.is_openssh.get() == Some(&true);
                return Ok(Greeted { handle, host_key: offered.clone(), is_openssh });
            }
            None => format!("{endpoint} showed no host key"),
        },
        Ok(Err(Fault::HostKey(error))) => return Err(error),
        Ok(Err(Fault::Protocol(russh::Error::NoCommonAlgo { kind, theirs, .. }))) => {
            disagreement(endpoint, &kind, &theirs)
        }
        Ok(Err(Fault::Protocol(error))) => {
            format!("{endpoint} hung up or does not speak SSH: {error}")
        }
        Err(late) => format!("{endpoint} accepted but made no SSH handshake {late}"),
    };
    Err(Error::Failed(fault))
}

fn configure(settings: &Settings, known: Option<&KnownHosts>) -> client::Config {
    fn parsed<T: TryFrom<&'static str>>(names: &[&'static str]) -> Vec<T> {
        names.iter().filter_map(|&name| name.try_into().ok()).collect()
    }
    let (algorithms, all) = (&settings.algorithms, Preferred::DEFAULT.key);
    let is_known = |kind: &Algorithm| known.is_some_and(|known| known.has_kind(kind));
    let kinds = |is_certified| {
        let named = algorithms.host_keys.iter().filter_map(|&name| {
            all.iter().find(|kind| Algorithms::name(kind, is_certified) == name).cloned()
        });
        let mut kinds: Vec<_> = named.collect();
        kinds.sort_by_key(|kind| !is_known(kind));
        kinds
    };
    let (plain, mut certified) = (kinds(false), kinds(true));
    if !plain.is_empty() && !known.is_some_and(KnownHosts::has_authority) {
        // No certificate can vouch for this host, but one may still be revoked.
        let is_new = !plain.iter().any(is_known);
        certified
            .retain(|kind| !settings.revoked_host_keys.is_empty() && (is_new || is_known(kind)));
    }
    let mut key_exchanges = parsed(&algorithms.key_exchanges);
    key_exchanges
        .extend([kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT]);
    let most = Limits::default();
    let bytes = settings.rekey_bytes.and_then(|bytes| usize::try_from(bytes).ok());
    let bytes = bytes.unwrap_or(usize::MAX).min(most.rekey_write_limit);
    client::Config {
        preferred: Preferred {
            kex: key_exchanges.into(),
            key: plain.into(),
            host_key_certificates: certified.into(),
            cipher: parsed(&algorithms.ciphers).into(),
            mac: parsed(&algorithms.macs).into(),
            ..Preferred::DEFAULT
        },
        // These are the sizes of group that OpenSSH asks for.
        gex: GexParams::new(2048, 3072, 8192).unwrap_or_default(),
        limits: Limits::new(bytes, bytes, settings.rekey_time.unwrap_or(most.rekey_time_limit)),
        window_size: WINDOW_BYTES,
        keepalive_interval: Some(KEEPALIVE_TIME),
        ..client::Config::default()
    }
}

fn disagreement(endpoint: &Endpoint, kind: &AlgorithmKind, theirs: &[String]) -> String {
    let (what, keyword) = match kind {
        AlgorithmKind::Kex => ("key exchange", "KexAlgorithms"),
        AlgorithmKind::Key => ("host key", "HostKeyAlgorithms"),
        AlgorithmKind::Cipher => ("cipher", "Ciphers"),
        AlgorithmKind::Mac => ("MAC", "MACs"),
        AlgorithmKind::Compression => ("compression", "Compression"),
    };
    let advice = match theirs.iter().find(|name| Algorithms::has(name)) {
        Some(name) => format!(
            "To allow one, the user can put `{keyword} +{name}` for this host at the top of the ssh config"
        ),
        None => "toolcell has none of these".to_owned(),
    };
    format!(
        "{endpoint} has no {what} algorithm in common with toolcell's {keyword}. It offers {}. {advice}",
        theirs.join(",")
    )
}

/// Everything that a host's key is held against.
struct Judge {
    host: String,
    /// None if the registry turns that check off.
    known: Option<KnownHosts>,
    revocation_files: Vec<PathBuf>,
    algorithms: Algorithms,
    /// What the server showed, and its key again if this is a first contact.
    accepted: OnceLock<(HostKey, Option<PublicKey>)>,
    is_openssh: OnceLock<bool>,
}

impl Judge {
    fn accepts(&self, offered: HostKey) -> Result<bool> {
        revoked::check(&self.revocation_files, &offered, &self.host)?;
        if let Some(fault) = self.algorithms.shortfall(&offered.key) {
            return Err(Error::Failed(format!("the RSA host key of {} {fault}", self.host)));
        }
        let new_key = self.known.as_ref().map_or(Ok(None), |known| known.check(&offered))?;
        Ok(self.accepted.get_or_init(|| (offered.clone(), new_key)).0.key == offered.key)
    }
}

pub(super) struct Client(Arc<Judge>);

#[derive(Debug)]
pub(super) enum Fault {
    HostKey(Error),
    Protocol(russh::Error),
}

impl From<russh::Error> for Fault {
    fn from(error: russh::Error) -> Self {
        Self::Protocol(error)
    }
}

impl client::Handler for Client {
    type Error = Fault;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Fault> {
        let (key, certificate) = (offered.public_key(), offered.certificate().cloned());
        self.0.accepts(HostKey { key, certificate }).map_err(Fault::HostKey)
    }

    async fn kex_done(
        &mut self,
        _shared_secret: Option<&[u8]>,
        _names: &russh::Names,
        session: &mut client::Session,
    ) -> Result<(), Fault> {
        self.0.is_openssh.get_or_init(|| session.remote_sshid().starts_with(b"SSH-2.0-OpenSSH"));
        Ok(())
    }
}
