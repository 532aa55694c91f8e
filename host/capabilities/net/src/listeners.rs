//! Telling the ports on which a client's own programs listen from everyone else's.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Mutex;

use toolcell_lease::{Leased, Terms, lock};

/// The state of a listening socket in Linux's tables.
const LISTENING: &str = "0A";

/// Who would get a connection to an address of this machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listener {
    /// One of the client's programs.
    Own,
    /// Someone else.
    Foreign,
    /// Nobody.
    Absent,
}

/// The sockets on which one client's programs have begun to listen.
#[derive(Debug, Default)]
pub struct Listeners(Mutex<Known>);

#[derive(Debug, Default)]
struct Known {
    /// Each socket's inode, with the link in `/proc` under which its program had it.
    sockets: HashMap<u64, PathBuf>,
    /// The socket at each address that has been found to be the client's own.
    found: HashMap<SocketAddr, u64>,
}

impl Leased for Listeners {
    const TERMS: Terms = Terms::UNLIMITED;
}

impl Listeners {
    /// Notes a socket on which a program is about to listen, by its link in `/proc`, and gives its inode.
    pub fn add(&self, link: PathBuf) -> Option<u64> {
        let inode = inode_behind(&link)?;
        lock(&self.0).sockets.insert(inode, link);
        Some(inode)
    }

    /// Whether a program of the client has listened on the socket with this inode.
    pub fn has(&self, inode: u64) -> bool {
        lock(&self.0).sockets.contains_key(&inode)
    }

    /// Who listens at an address of this machine.
    pub fn at(&self, address: SocketAddr) -> Listener {
        let mut known = lock(&self.0);
        // The system's table takes a millisecond to read, and a test may connect thousands of times.
        let inode = known.found.get(&address).copied();
        if inode.is_some_and(|it| inode_behind(&known.sockets[&it]) == Some(it)) {
            return Listener::Own;
        }
        let takes = |bound: &SocketAddr| {
            let (bound_ip, wanted) = (bound.ip().to_canonical(), address.ip().to_canonical());
            let is_wildcard = bound_ip.is_unspecified() && (bound_ip.is_ipv6() || wanted.is_ipv4());
            bound.port() == address.port() && (bound_ip == wanted || is_wildcard)
        };
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(listening);
        let inodes: Vec<u64> = tables.filter(|(bound, _)| takes(bound)).map(|it| it.1).collect();
        match inodes.first() {
            None => Listener::Absent,
            Some(&first) if inodes.iter().all(|inode| known.sockets.contains_key(inode)) => {
                known.found.insert(address, first);
                Listener::Own
            }
            Some(_) => Listener::Foreign,
        }
    }
}

fn inode_behind(link: &std::path::Path) -> Option<u64> {
    let target = link.read_link().ok()?;
    target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// The listening sockets in one of Linux's tables, where they come first.
fn listening(table: &str) -> impl Iterator<Item = (SocketAddr, u64)> {
    let lines = File::open(table).into_iter().flat_map(|file| BufReader::new(file).lines());
    lines.skip(1).map_while(|line| {
        let line = line.ok()?;
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (address, port) = fields.get(1)?.split_once(':')?;
        // An address is written as the 32-bit words that hold it in memory.
        let words =
            (0..address.len() / 8).map(|at| u32::from_str_radix(&address[8 * at..][..8], 16));
        let bytes: Vec<u8> = words.flatten().flat_map(u32::to_ne_bytes).collect();
        let address = match <[u8; 4]>::try_from(&bytes[..]) {
            Ok(four) => IpAddr::from(four),
            Err(_) => IpAddr::from(<[u8; 16]>::try_from(&bytes[..]).ok()?),
        };
        let bound = SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?);
        (*fields.get(3)? == LISTENING).then_some((bound, fields.get(9)?.parse().ok()?))
    })
}
