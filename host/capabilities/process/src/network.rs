//! A program's way to the network, where `process.network` is not "any".
//!
//! A program that heeds `HTTPS_PROXY` goes through a proxy in front of the network gate. Any other gets
//! its addresses from a name server behind the same port, and connects to them through the broker.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpStream};
use toolcell_lease::lock;
use toolcell_net::programs::{NameQuery, ProxyRequest};
use toolcell_net::{Error, Gate};
use toolcell_policy::net::{Endpoint, Host, KnownHosts, Protocol};
use toolcell_policy::{Grant, Refusal};

use crate::watch::Watch;

/// A program's connections have no deadline of their own.
const NO_DEADLINE: Duration = Duration::from_secs(365 * 24 * 3600);
const MAX_REMEMBERED_ADDRESSES: usize = 4096;

/// What a connection to the port is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Service {
    Proxy,
    Names,
}

pub(crate) struct Passage {
    /// Where the proxy and the name server listen.
    pub address: SocketAddr,
    /// The ports from which the broker has connected. Where there is a broker, nobody else is served.
    pub callers: Mutex<HashMap<u16, Service>>,
    watch: Arc<Watch>,
    grant: Arc<Grant>,
    /// The names for which the name server has given each address.
    names: Mutex<HashMap<IpAddr, Vec<Host>>>,
}

impl Passage {
    /// Listens until the program ends.
    pub fn open(watch: &Arc<Watch>, known: &KnownHosts, has_broker: bool) -> io::Result<Arc<Self>> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let passage = Arc::new(Self {
            address: listener.local_addr()?,
            callers: Mutex::default(),
            watch: watch.clone(),
            grant: watch.rules.grant().knowing_hosts(known).into(),
            names: Mutex::default(),
        });
        let (listener, served) = (TcpListener::from_std(listener)?, passage.clone());
        tokio::spawn(watch.ending.clone().run_until_cancelled_owned(async move {
            loop {
                let Ok((stream, peer)) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let service = lock(&served.callers).remove(&peer.port());
                if let Some(service) = service.or((!has_broker).then_some(Service::Proxy)) {
                    let (ending, serve) =
                        (served.watch.ending.clone(), served.clone().serve(stream, service));
                    tokio::spawn(ending.run_until_cancelled_owned(serve));
                }
            }
        }));
        Ok(passage)
    }

    /// The grant, with the hosts that a person has allowed during this call.
    fn grant(&self) -> Arc<Grant> {
        let hosts = self.watch.call().map(|call| call.allowed_hosts()).unwrap_or_default();
        hosts
            .iter()
            .fold(self.grant.clone(), |it, host| it.also_reaching(Protocol::Program, host).into())
    }

    fn gate(&self) -> Gate {
        let (watch, places) = (self.watch.clone(), self.watch.rules.0.places().clone());
        Gate::new(self.grant(), places, Instant::now() + NO_DEADLINE, move |it| watch.reached(it))
    }

    /// Runs an operation of the gate, and once more if a person allows what it was refused.
    async fn with_appeal<T, F>(&self, operation: impl Fn(Gate) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        match operation(self.gate()).await {
            Err(Error::Refused(refusal)) if self.watch.appeal(refusal.clone()).await => {
                operation(self.gate()).await
            }
            outcome => outcome,
        }
    }

    async fn serve(self: Arc<Self>, mut program: TcpStream, service: Service) -> io::Result<()> {
        program.set_nodelay(true)?;
        if service == Service::Names {
            while let Some(query) = NameQuery::read(&mut program).await {
                let addresses = self.look_up(query.host()).await;
                query.answer(&mut program, &addresses).await?;
            }
            return Ok(());
        }
        let Some(request) = ProxyRequest::read(&mut program).await else { return Ok(()) };
        let wanted = &request;
        match self.with_appeal(|gate| async move { gate.connect_for(wanted).await }).await {
            Ok(far) => request.relay(&mut program, far).await,
            Err(error) => {
                if !matches!(error, Error::Refused(_)) {
                    self.watch.find(|findings| findings.note(format!("Network: {error}")));
                }
                request.fail(&mut program, &error).await
            }
        }
    }

    async fn look_up(&self, host: Option<Host>) -> Vec<IpAddr> {
        let Some(host) = &host else { return Vec::new() };
        // Programs may always reach each other there.
        if host.bare() == "localhost" {
            return vec![Ipv4Addr::LOCALHOST.into(), std::net::Ipv6Addr::LOCALHOST.into()];
        }
        let found =
            self.with_appeal(|gate| async move { gate.look_up_for_program(host).await }).await;
        let (addresses, mut names) = (found.unwrap_or_default(), lock(&self.names));
        if names.len() > MAX_REMEMBERED_ADDRESSES {
            names.clear();
        }
        for address in &addresses {
            let known = names.entry(address.to_canonical()).or_default();
            known.retain(|name| name != host);
            known.insert(0, host.clone());
        }
        addresses
    }

    /// Judges a connection straight to an address, as that or under any name that leads to it.
    pub fn judge(&self, address: SocketAddr) -> Result<(), Refusal> {
        let (grant, ip) = (self.grant(), address.ip());
        let endpoint = |host| Endpoint { protocol: Protocol::Program, host, port: address.port() };
        let judge = |host: Host| {
            let endpoint = endpoint(host);
            grant
                .judge_address(&endpoint, ip)
                .inspect(|()| self.watch.reached(&endpoint.to_string()))
        };
        let mut resolved = lock(&self.names).get(&ip).cloned().unwrap_or_default().into_iter();
        // The refusal names the host as the program most likely did.
        judge(resolved.next().unwrap_or(Host::Address(ip))).or_else(|refusal| {
            let mut others = resolved.chain([Host::Address(ip)]).chain(listed_names(ip));
            others.find_map(|host| judge(host).ok()).ok_or(refusal)
        })
    }
}

/// The names that `/etc/hosts` gives an address, for which a program asks no name server.
fn listed_names(address: IpAddr) -> Vec<Host> {
    let hosts = std::fs::read_to_string("/etc/hosts").unwrap_or_default();
    let lines =
        hosts.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let lines =
        lines.filter_map(|mut words| (words.next()?.parse() == Ok(address)).then_some(words));
    let own = ["localhost"].into_iter().filter(|_| address.is_loopback());
    lines.flatten().chain(own).filter_map(|name| Host::parse(name).ok()).collect()
}
