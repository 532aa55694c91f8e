//! One socket, with a session for each hop of a route.

use std::io;
use std::net::{IpAddr, Shutdown};
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use russh::client::{self, Handle, Msg};
use russh::keys::{Algorithm, PublicKey, PublicKeyOrCertificate};
use russh::{Channel, Preferred, cipher};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use toolcell_policy::net::{Endpoint, HostKeys, Identity, Proxy};
use toolcell_policy::{Grant, Places};

use super::claim::Claims;
use super::known_hosts::KnownHosts;
use super::route::{Hop, Route};
use super::{auth, lock};
use crate::dial::Stream;
use crate::gate::CONNECT_TIME;
use crate::{Error, Gate, Result, os};

/// Three of these without an answer end a link.
const KEEPALIVE_TIME: Duration = Duration::from_secs(20);
/// Long enough for a person to touch a security key or confirm in their agent.
const LOGIN_TIME: Duration = Duration::from_secs(60);
pub(super) const WINDOW_BYTES: u32 = 8 << 20;

/// AES-GCM first: it runs in hardware, several times as fast as the others.
const CIPHERS: &[cipher::Name] = &[
    cipher::AES_128_GCM,
    cipher::AES_256_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_256_CTR,
    cipher::AES_128_CTR,
];

pub(super) struct Link {
    /// Each hop's session, which carries the next.
    legs: Vec<Leg>,
    proxy: Option<Proxy>,
    pub is_root: bool,
    pub claims: Mutex<Claims>,
    _socket: Option<HangUp>,
}

/// A session, with the authority that went into it.
struct Leg {
    handle: Handle<Client>,
    endpoint: Endpoint,
    /// None if only the jump host could resolve the name.
    address: Option<IpAddr>,
    host_keys: HostKeys,
    identities: Vec<Identity>,
}

/// Ends the socket when dropped. russh's task would otherwise keep it, waiting on a silent server.
struct HangUp(std::net::TcpStream);

impl Drop for HangUp {
    fn drop(&mut self) {
        // It fails if the peer has hung up first.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Link {
    pub async fn dial(gate: &Gate, route: &Route, notes: &Mutex<Vec<String>>) -> Result<Self> {
        let mut link = Self {
            legs: Vec::new(),
            proxy: gate.grant.proxy()?,
            is_root: route.hops.last().is_some_and(|hop| hop.settings.user == "root"),
            claims: Mutex::default(),
            _socket: None,
        };
        for hop in &route.hops {
            let known =
                (hop.host_keys != HostKeys::Off).then(|| KnownHosts::load(hop)).transpose()?;
            let (stream, address) = match link.legs.last() {
                Some(jump) => jump.forward(gate, &hop.endpoint).await?,
                None => {
                    let (stream, peer) = gate.dial(&gate.admit(&hop.endpoint).await?).await?;
                    let (stream, socket) =
                        Socket::new(stream).map_err(|error| Error::Failed(error.to_string()))?;
                    link._socket = Some(socket);
                    (Box::new(stream) as Box<dyn Stream>, Some(peer.ip()))
                }
            };
            let mut handle = shake_hands(gate, hop, known, stream, notes).await?;
            let identities = gate.wait(LOGIN_TIME, auth::log_in(gate, hop, &mut handle)).await;
            let identities = identities.map_err(|late| {
                Error::Failed(format!("cannot log in as {}: no answer {late}", hop.label()))
            })??;
            link.legs.push(Leg {
                handle,
                endpoint: hop.endpoint.clone(),
                address,
                host_keys: hop.host_keys,
                identities,
            });
        }
        Ok(link)
    }

    /// Whether this grant could have made the link: every address, key and setting that went into it.
    pub fn is_within(&self, grant: &Grant, places: &Places) -> bool {
        let allows = |leg: &Leg| {
            let reach = match leg.address {
                Some(address) => grant.judge_address(&leg.endpoint, address),
                None => grant.judge_unresolved(&leg.endpoint),
            };
            let is_lent = |identity| grant.judge_identity(identity, places, os::real_path).is_ok();
            reach.is_ok()
                && leg.host_keys >= grant.host_keys()
                && leg.identities.iter().all(is_lent)
        };
        grant.proxy().is_ok_and(|proxy| proxy == self.proxy) && self.legs.iter().all(allows)
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.legs.iter().map(|leg| &leg.endpoint)
    }

    pub fn is_open(&self) -> bool {
        self.legs.iter().all(|leg| !leg.handle.is_closed())
    }

    pub async fn open_channel(&self) -> Result<Channel<Msg>, russh::Error> {
        self.legs.last().ok_or(russh::Error::Disconnect)?.handle.channel_open_session().await
    }
}

impl Leg {
    /// Has this jump host connect onwards: to an address that the gate has allowed, or to a name that
    /// does not resolve here and that a rule names.
    async fn forward(
        &self,
        gate: &Gate,
        endpoint: &Endpoint,
    ) -> Result<(Box<dyn Stream>, Option<IpAddr>)> {
        let addresses = match gate.admit(endpoint).await {
            Ok(allowed) => allowed.addresses().iter().copied().map(Some).collect(),
            Err(Error::NotFound(_)) => {
                gate.grant.judge_unresolved(endpoint).map(|()| vec![None])?
            }
            Err(error) => return Err(error),
        };
        (gate.reached)(&endpoint.to_string());
        let mut fault = String::new();
        for address in addresses {
            let host = address.map_or_else(|| endpoint.host.bare(), |address| address.to_string());
            let opening =
                self.handle.channel_open_direct_tcpip(host, endpoint.port.into(), "127.0.0.1", 0);
            match gate.wait(CONNECT_TIME, opening).await {
                Ok(Ok(channel)) => return Ok((Box::new(channel.into_stream()), address)),
                Ok(Err(error)) => fault = error.to_string(),
                Err(late) => fault = format!("no answer {late}"),
            }
        }
        Err(Error::Failed(format!(
            "the jump host {} cannot connect to {endpoint}: {fault}",
            self.endpoint
        )))
    }
}

async fn shake_hands(
    gate: &Gate,
    hop: &Hop,
    known: Option<KnownHosts>,
    stream: Box<dyn Stream>,
    notes: &Mutex<Vec<String>>,
) -> Result<Handle<Client>> {
    let known = known.map(Arc::new);
    // OpenSSH no longer accepts RSA signatures over SHA-1 either.
    let mut kinds = Preferred::DEFAULT.key.to_vec();
    kinds.retain(|kind| *kind != Algorithm::Rsa { hash: None });
    kinds.sort_by_key(|kind| !known.as_ref().is_some_and(|known| known.has_kind(kind)));
    let certified = if known.as_ref().is_some_and(|known| known.has_authority()) {
        kinds.clone()
    } else {
        Vec::new()
    };
    let config = client::Config {
        preferred: Preferred {
            key: kinds.into(),
            host_key_certificates: certified.into(),
            cipher: CIPHERS.into(),
            ..Preferred::DEFAULT
        },
        window_size: WINDOW_BYTES,
        keepalive_interval: Some(KEEPALIVE_TIME),
        ..client::Config::default()
    };
    let new_key = Arc::new(OnceLock::new());
    let client = Client {
        known: known.clone(),
        is_strict: hop.host_keys == HostKeys::Strict,
        new_key: new_key.clone(),
    };
    let endpoint = &hop.endpoint;
    let patience = hop.settings.connect_timeout.unwrap_or(CONNECT_TIME);
    let handle =
        match gate.wait(patience, client::connect_stream(config.into(), stream, client)).await {
            Ok(Ok(handle)) => handle,
            Ok(Err(Fault::HostKey(error))) => return Err(error),
            Ok(Err(Fault::Protocol(error @ russh::Error::NoCommonAlgo { .. }))) => {
                return Err(Error::Failed(format!(
                    "{endpoint} has no algorithm in common with toolcell: {error}"
                )));
            }
            Ok(Err(Fault::Protocol(error))) => {
                return Err(Error::Failed(format!(
                    "{endpoint} hung up or does not speak SSH: {error}"
                )));
            }
            Err(late) => {
                return Err(Error::Failed(format!(
                    "{endpoint} accepted but made no SSH handshake {late}"
                )));
            }
        };
    // Only now has the server shown that it holds the key.
    if let (Some(known), Some(key)) = (known, new_key.get()) {
        lock(notes).push(known.record(key));
    }
    Ok(handle)
}

pub(super) struct Client {
    /// None if checking is off.
    known: Option<Arc<KnownHosts>>,
    is_strict: bool,
    new_key: Arc<OnceLock<PublicKey>>,
}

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
        let Some(known) = &self.known else { return Ok(true) };
        let new_key = known.check(offered, self.is_strict).map_err(Fault::HostKey)?;
        Ok(new_key.is_none_or(|key| *self.new_key.get_or_init(|| key.clone()) == key))
    }
}

/// A socket that acknowledges what it has read as soon as there is no more.
struct Socket(TcpStream);

impl Socket {
    fn new(stream: TcpStream) -> io::Result<(Self, HangUp)> {
        let stream = stream.into_std()?;
        let hang_up = HangUp(stream.try_clone()?);
        Ok((Self(TcpStream::from_std(stream)?), hang_up))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.0).poll_read(context, buffer);
        if poll.is_pending() {
            os::acknowledge(&self.0);
        }
        poll
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
