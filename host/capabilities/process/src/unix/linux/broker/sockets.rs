//! Connecting for a program, and noting where programs listen.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};
use toolcell_lease::lock;
use toolcell_net::Listener;

use super::call::{Call, last_error};
use super::request::Span;
use super::resolve::{self, Target};
use super::{Answer, Broker, Outcome, Work, processes};
use crate::network::{Passage, Service};

/// Where programs are told that the name server is. Nothing listens there.
pub(super) const NAME_SERVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 83, 0, 1), 53);
/// The C library tries the system's services in these folders before it reads files or asks the DNS.
const TRIED_IN_PASSING: [&str; 3] = ["/run/nscd", "/run/systemd", "/run/dbus"];

enum Address {
    Internet(SocketAddr),
    /// A path, or a NUL and an abstract name.
    Unix(Vec<u8>),
    /// Its family is one of which no socket can reach anything, or none at all.
    Other(Vec<u8>),
}

impl Address {
    fn read(call: &Call, Span { address, length }: Span) -> Result<Self, Errno> {
        (2..=size_of::<libc::sockaddr_storage>() as u64)
            .contains(&length)
            .then_some(())
            .ok_or(Errno::INVAL)?;
        let bytes = call.bytes(address, length as usize)?;
        fn field<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N], Errno> {
            bytes.get(at..).and_then(|rest| rest.first_chunk().copied()).ok_or(Errno::INVAL)
        }
        let port = || field(&bytes, 2).map(u16::from_be_bytes);
        Ok(match u16::from_ne_bytes(field(&bytes, 0)?).into() {
            libc::AF_INET => Self::Internet((field::<4>(&bytes, 4)?, port()?).into()),
            libc::AF_INET6 => {
                let scope = field(&bytes, 24).map_or(0, u32::from_ne_bytes);
                Self::Internet(
                    SocketAddrV6::new(field::<16>(&bytes, 8)?.into(), port()?, 0, scope).into(),
                )
            }
            libc::AF_UNIX if bytes.get(2) == Some(&0) => Self::Unix(bytes[2..].to_vec()),
            libc::AF_UNIX => {
                Self::Unix(bytes[2..].split(|byte| *byte == 0).next().unwrap_or_default().to_vec())
            }
            _ => Self::Other(bytes),
        })
    }
}

/// The name of a socket's protocol, such as `TCPv6`.
fn protocol(call: &Call, descriptor: i32) -> Result<Vec<u8>, Errno> {
    let (socket, mut name) = (call.in_proc(format_args!("fd/{descriptor}")), [0; 32]);
    rustix::fs::getxattr(socket, "system.sockprotoname", &mut name).map_err(|_| Errno::NOTSOCK)?;
    Ok(name.into_iter().take_while(|byte| *byte != 0).collect())
}

/// The caller's socket. Where it cannot be borrowed, as in most containers, a new one takes its place,
/// which has lost any options and any address that were set on it.
fn borrow(call: &Call, descriptor: i32, has_udp: bool) -> Result<OwnedFd, Errno> {
    let process = processes::status(call.thread, "Tgid")
        .and_then(|it| Pid::from_raw(it as i32))
        .ok_or(Errno::SRCH)?;
    let borrowed = rustix::process::pidfd_open(process, PidfdFlags::empty()).and_then(|process| {
        rustix::process::pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())
    });
    call.confirm()?;
    if !matches!(borrowed, Err(Errno::PERM | Errno::NOSYS)) {
        return borrowed;
    }
    let (family, kind) = match &*protocol(call, descriptor)? {
        b"TCP" => (AddressFamily::INET, SocketType::STREAM),
        b"TCPv6" => (AddressFamily::INET6, SocketType::STREAM),
        b"UDP" if has_udp => (AddressFamily::INET, SocketType::DGRAM),
        b"UDPv6" if has_udp => (AddressFamily::INET6, SocketType::DGRAM),
        b"UNIX" | b"UNIX-STREAM" => (AddressFamily::UNIX, SocketType::STREAM),
        _ => return Err(Errno::OPNOTSUPP),
    };
    let information = processes::read(call.thread, &format!("fdinfo/{descriptor}"));
    let flags = processes::field(&information, "flags")
        .and_then(|it| i32::from_str_radix(it, 8).ok())
        .unwrap_or(0);
    let waits =
        if flags & libc::O_NONBLOCK == 0 { SocketFlags::empty() } else { SocketFlags::NONBLOCK };
    let socket = rustix::net::socket_with(family, kind, waits | SocketFlags::CLOEXEC, None)?;
    call.replace(descriptor, socket.as_fd(), flags & libc::O_CLOEXEC != 0).map(|()| socket)
}

fn inode(call: &Call, descriptor: i32) -> Option<u64> {
    call.in_proc(format_args!("fd/{descriptor}")).metadata().ok().map(|socket| socket.ino())
}

/// The inodes of the Unix sockets that are bound to a name.
fn bound_to(name: &[u8]) -> Vec<u64> {
    let spelt: Vec<u8> = name.iter().map(|&byte| if byte == 0 { b'@' } else { byte }).collect();
    let (table, spelt) =
        (std::fs::read("/proc/net/unix").unwrap_or_default(), String::from_utf8_lossy(&spelt));
    let table = String::from_utf8_lossy(&table);
    let starts = table.lines().filter_map(|line| line.strip_suffix(&*spelt)?.strip_suffix(' '));
    let inodes = starts.filter_map(|start| start.split_whitespace().nth(6)?.parse().ok());
    inodes.filter(|inode| *inode != 0).collect()
}

impl Broker {
    /// Makes a UDP socket that can never send. Java needs one to list the machine's addresses, and
    /// Gradle does not start unless it can listen on one.
    pub(super) fn mute_socket(&self, family: u16, kind: i32, protocol: i32) -> Outcome {
        self.watch.find(|findings| findings.wanted_udp = true);
        let flags = SocketFlags::from_bits_retain((kind & !0xf) as u32);
        let is_udp = kind & 0xf == libc::SOCK_DGRAM && [0, libc::IPPROTO_UDP].contains(&protocol);
        is_udp.then_some(()).ok_or(Errno::ACCESS)?;
        let family = AddressFamily::from_raw(family);
        let own_flags = flags | SocketFlags::CLOEXEC;
        let socket = rustix::net::socket_with(family, SocketType::DGRAM, own_flags, None)?;
        // Linux answers that it is not connected, and shuts it for good all the same.
        let _ = rustix::net::shutdown(&socket, rustix::net::Shutdown::Write);
        Ok(Answer::Opened(socket, flags.contains(SocketFlags::CLOEXEC)))
    }

    pub(super) fn connect(&mut self, call: &Call, descriptor: i32, address: Span) -> Outcome {
        let has_udp = self.passage.is_none();
        let connect: Work = match Address::read(call, address)? {
            Address::Internet(address) => {
                if let Some(passage) = self.passage.clone() {
                    (!protocol(call, descriptor)?.starts_with(b"UDP"))
                        .then_some(())
                        .ok_or(Errno::ACCESS)?;
                    let plain = SocketAddr::new(address.ip().to_canonical(), address.port());
                    let services =
                        [(passage.address, Service::Proxy), (NAME_SERVER.into(), Service::Names)];
                    if let Some((_, service)) = services.into_iter().find(|(at, _)| *at == plain) {
                        return enter(
                            &passage,
                            &borrow(call, descriptor, has_udp)?,
                            address,
                            service,
                        );
                    }
                    self.judge_address(&passage, plain)?;
                }
                Box::new(move |socket| rustix::net::connect(socket, &address))
            }
            Address::Unix(name) => {
                let (address, held) = self.judge_unix(call, &name)?;
                Box::new(move |socket| rustix::net::connect(socket, &address).map(|()| drop(held)))
            }
            Address::Other(bytes) => Box::new(move |socket| {
                // SAFETY: the kernel copies that many bytes from a buffer that outlives the call.
                let result = unsafe {
                    libc::connect(socket.as_raw_fd(), bytes.as_ptr().cast(), bytes.len() as u32)
                };
                if result == 0 { Ok(()) } else { Err(last_error()) }
            }),
        };
        let socket = borrow(call, descriptor, has_udp)?;
        let waits = !rustix::fs::fcntl_getfl(&socket)?.contains(rustix::fs::OFlags::NONBLOCK);
        let work = move |_: &Call| Ok(connect(&socket).map(|()| Answer::Done)?);
        if waits { Ok(Answer::Later(Box::new(work))) } else { work(call) }
    }

    fn judge_address(&self, passage: &Passage, mut address: SocketAddr) -> Outcome<()> {
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                IpAddr::from(Ipv6Addr::LOCALHOST)
            });
        }
        let is_local = address.ip().is_loopback() || UdpSocket::bind((address.ip(), 0)).is_ok();
        let listener = if is_local { self.watch.listeners.at(address) } else { Listener::Foreign };
        match listener {
            Listener::Own => Ok(()),
            // A program that waits for its own server to start is refused nothing.
            Listener::Absent => passage.judge(address).map_err(|_| Errno::CONNREFUSED.into()),
            Listener::Foreign => Ok(passage.judge(address)?),
        }
    }

    /// The address by which to connect to a Unix socket, and a handle that must stay open until then.
    fn judge_unix(
        &mut self,
        call: &Call,
        name: &[u8],
    ) -> Outcome<(SocketAddrUnix, Option<OwnedFd>)> {
        if let Some(rest) = name.strip_prefix(b"\0") {
            let sockets = bound_to(name);
            sockets.first().ok_or(Errno::CONNREFUSED)?;
            if !sockets.iter().any(|inode| self.watch.listeners.has(*inode)) {
                let wanted = format!("connect to the socket @{}", String::from_utf8_lossy(rest));
                return Err(self
                    .judge
                    .rules
                    .grant()
                    .never(&wanted, "an abstract socket has no path to grant")
                    .into());
            }
            return Ok((SocketAddrUnix::new_abstract_name(rest)?, None));
        }
        let target = self.socket_path(call, name, true)?;
        // The file that is judged is the file that is connected to, whatever becomes of its name.
        let (path, handle) = (&target.path, std::fs::File::from(target.handle()?));
        let found = handle.metadata()?;
        found.file_type().is_socket().then_some(()).ok_or(Errno::CONNREFUSED)?;
        let mut granted = self.judge.bounds.sockets.iter().chain([&self.watch.family.scratch]);
        if !granted.any(|root| path.starts_with(root))
            && !self.watch.family.has_made(&found)
            && !self.is_agent(call, path)
        {
            TRIED_IN_PASSING
                .iter()
                .all(|folder| !path.starts_with(folder))
                .then_some(())
                .ok_or(Errno::ACCESS)?;
            return Err(self.watch.rules.refuse_socket(path).into());
        }
        let handle = OwnedFd::from(handle);
        Ok((SocketAddrUnix::new(resolve::through(&handle))?, Some(handle)))
    }

    fn socket_path(&self, call: &Call, name: &[u8], follows: bool) -> Outcome<Target> {
        let base =
            if name.starts_with(b"/") { "/".into() } else { call.in_proc("cwd").read_link()? };
        Ok(self.resolve(call, base, name, follows)?)
    }

    pub(super) fn bind(&mut self, call: &Call, descriptor: i32, address: Span) -> Outcome {
        if let Address::Unix(name) = Address::read(call, address)?
            && name.first().is_some_and(|first| *first != 0)
        {
            let target = self.socket_path(call, &name, false)?;
            target.found.is_none().then_some(()).ok_or(Errno::ADDRINUSE)?;
            self.judge.write_freely(&target, false)?;
            self.binding.extend(inode(call, descriptor).map(|inode| (inode, (name, target.path))));
        }
        Ok(Answer::Proceed)
    }

    pub(super) fn listen(&mut self, call: &Call, descriptor: i32) -> Outcome {
        let process = processes::status(call.thread, "Tgid").unwrap_or(call.thread);
        let inode =
            self.watch.listeners.add(Path::new("/proc").join(format!("{process}/fd/{descriptor}")));
        if let Some((inode, (name, path))) =
            inode.and_then(|inode| self.binding.remove_entry(&inode))
            && bound_to(&name).contains(&inode)
            && let Ok(file) = resolve::look(&path)
        {
            self.watch.family.adopt(&file);
        }
        Ok(Answer::Proceed)
    }
}

/// Connects a socket to the proxy or the name server, and tells those whose it is.
fn enter(passage: &Passage, socket: &OwnedFd, asked: SocketAddr, service: Service) -> Outcome {
    let mut address = passage.address;
    if asked.is_ipv6() {
        address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
    }
    let mut callers = lock(&passage.callers);
    let connected = rustix::net::connect(socket, &address);
    if let (Ok(()) | Err(Errno::INPROGRESS), Ok(own)) =
        (connected, SocketAddr::try_from(rustix::net::getsockname(socket)?))
    {
        callers.insert(own.port(), service);
    }
    Ok(connected.map(|()| Answer::Done)?)
}
