//! Remote files.

mod download;
mod names;
mod upload;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use download::Download;
use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use futures::{StreamExt, TryStreamExt, stream};
use russh::ChannelMsg;
use russh_sftp::client::error::Error as Fault;
use russh_sftp::client::{Config, RawSftpSession};
use russh_sftp::protocol::{File, FileAttributes, Packet, StatusCode};
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;
use upload::{Allowed, COPY_DATA, Linked};
pub use upload::{Placement, Upload};

use super::claim::Claim;
use super::{HeldConnection, lock};
use crate::gate::{CONNECT_TIME, STALL_TIME};
use crate::{Error, Gate, Result, os};

/// What every server must take.
const SMALL_PIECE_BYTES: u64 = 32 << 10;
/// What OpenSSH takes.
const LARGE_PIECE_BYTES: u64 = 255 << 10;
const STATS_AT_ONCE: usize = 64;
const MAX_ENTRIES: usize = 200_000;
const MAX_LISTING_BYTES: usize = 64 << 20;
const POSIX_RENAME: &str = "posix-rename@openssh.com";
/// The most that one transfer has asked for, or sent, without an answer.
const IN_FLIGHT_BYTES: usize = 4 << 20;

type Requests<T> = FuturesOrdered<BoxFuture<'static, Result<T, Fault>>>;

/// What a remote path holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Kind {
    File,
    Directory,
    Symlink,
    Other,
}

/// What the server says of a path. Whatever it leaves out is 0.
#[derive(Debug, Clone, Copy)]
pub struct Metadata {
    /// What it is.
    pub kind: Kind,
    /// In bytes.
    pub size: u64,
    /// Permission bits.
    pub mode: u32,
    /// Seconds since 1970.
    pub modified: u32,
}

impl From<FileAttributes> for Metadata {
    fn from(attributes: FileAttributes) -> Self {
        let bits = attributes.permissions.unwrap_or_default();
        let kind = match bits & 0o170000 {
            0o100000 | 0 => Kind::File,
            0o040000 => Kind::Directory,
            0o120000 => Kind::Symlink,
            _ => Kind::Other,
        };
        Self {
            kind,
            size: attributes.size.unwrap_or(0),
            mode: bits & 0o7777,
            modified: attributes.mtime.unwrap_or(0),
        }
    }
}

/// An SFTP session, which ends when its last clone is dropped.
#[derive(Clone)]
pub struct Sftp(Arc<Shared>);

struct Shared {
    raw: RawSftpSession,
    gate: Gate,
    piece_bytes: usize,
    has_posix_rename: bool,
    has_copy_data: bool,
    allowed: OnceCell<Allowed>,
    /// By directory.
    linked: Mutex<HashMap<String, Linked>>,
    leftovers: Arc<Mutex<Vec<String>>>,
    chores: TaskTracker,
    _claim: Claim,
}

impl HeldConnection {
    /// Starts the SFTP subsystem.
    pub async fn sftp(&self) -> Result<Sftp> {
        let (claim, mut channel) = self.channel().await?;
        let start = async {
            channel.request_subsystem(true, "sftp").await.map_err(|error| error.to_string())?;
            loop {
                match channel.wait().await {
                    Some(ChannelMsg::Success) => break,
                    Some(ChannelMsg::WindowAdjusted { .. }) => {}
                    _ => {
                        let _ = channel.close().await;
                        return Err("the server does not offer it".to_owned());
                    }
                }
            }
            let config = Config {
                request_timeout_secs: STALL_TIME.as_secs(),
                max_packet_len: names::MAX_PACKET_BYTES,
                ..Config::default()
            };
            let raw =
                RawSftpSession::new_with_config(names::translated(channel.into_stream()), config);
            let version = raw.init().await;
            let version = version.map_err(|_| {
                "it sent something else; does a login script print text?".to_owned()
            })?;
            let has_limits = version.extensions.contains_key(russh_sftp::extensions::LIMITS);
            let limits = if has_limits { raw.limits().await.ok() } else { None };
            let piece = limits
                .map(|limits| limits.max_read_len.min(limits.max_write_len))
                .filter(|&piece| piece >= 512);
            Ok((raw, piece.unwrap_or(SMALL_PIECE_BYTES).min(LARGE_PIECE_BYTES), version.extensions))
        };
        let started = self
            .gate
            .wait(CONNECT_TIME, start)
            .await
            .unwrap_or_else(|late| Err(format!("no answer {late}")));
        let (raw, piece, extensions) = started.map_err(|fault| {
            Error::Failed(format!("cannot start SFTP on {}: {fault}", self.label()))
        })?;
        let sftp = Sftp(Arc::new(Shared {
            raw,
            gate: self.gate.clone(),
            piece_bytes: piece as usize,
            has_posix_rename: extensions.contains_key(POSIX_RENAME),
            has_copy_data: extensions.contains_key(COPY_DATA),
            allowed: OnceCell::new(),
            linked: Mutex::default(),
            leftovers: self.connection.leftovers.clone(),
            chores: self.chores.clone(),
            _claim: claim,
        }));
        let leftovers = lock(&sftp.0.leftovers).clone();
        let removals =
            futures::future::join_all(leftovers.iter().map(|path| sftp.remove_leftover(path)));
        // Those that are not removed in time stay on the list.
        let _ = self.gate.wait(CONNECT_TIME, removals).await;
        Ok(sftp)
    }
}

fn has_status(fault: &Fault, code: StatusCode) -> bool {
    matches!(fault, Fault::Status(status) if status.status_code == code)
}

impl Sftp {
    /// Awaits a request, and words its failure as "cannot VERB remote PATH".
    async fn ask<T>(
        &self,
        verb: &str,
        path: &str,
        request: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T> {
        let cannot = |fault: &str| format!("cannot {verb} remote {path}: {fault}");
        if path.contains('\0') {
            return Err(Error::Invalid(cannot("a path cannot hold a NUL")));
        }
        let answer = self.0.gate.wait(STALL_TIME, request).await;
        answer.map_err(|late| Error::Failed(cannot(&format!("not done {late}"))))?.map_err(|fault| match fault {
            _ if has_status(&fault, StatusCode::NoSuchFile) => Error::NotFound(cannot("no such file or directory")),
            Fault::Status(status) if status.status_code == StatusCode::Failure && status.error_message == "Failure" => {
                Error::Failed(cannot("the server failed without saying why (in use, not empty, or out of space?)"))
            }
            Fault::Status(status) => Error::Failed(cannot(&status.error_message)),
            Fault::Limited(fault) => Error::Limit(cannot(&fault)),
            _ => Error::Failed(cannot("the connection was lost, or the server broke the protocol")),
        })
    }

    /// The absolute path, with links resolved.
    pub async fn real_path(&self, path: &str) -> Result<String> {
        let resolve =
            async { self.0.raw.realpath(path).await?.files.pop().ok_or(Fault::UnexpectedPacket) };
        Ok(self.ask("resolve", path, resolve).await?.filename)
    }

    /// What is at each path, if anything.
    pub async fn stat(
        &self,
        paths: Vec<String>,
        follow_links: bool,
    ) -> Result<Vec<Option<Metadata>>> {
        let stats =
            paths.into_iter().map(|path| async move { self.stat_one(&path, follow_links).await });
        stream::iter(stats).buffered(STATS_AT_ONCE).try_collect().await
    }

    async fn stat_one(&self, path: &str, follow_link: bool) -> Result<Option<Metadata>> {
        Ok(self.attributes(path, follow_link).await?.map(Metadata::from))
    }

    async fn attributes(&self, path: &str, follow_link: bool) -> Result<Option<FileAttributes>> {
        let stat = async {
            if follow_link { self.0.raw.stat(path).await } else { self.0.raw.lstat(path).await }
        };
        match self.ask("stat", path, stat).await {
            Ok(found) => Ok(Some(found.attrs)),
            Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn list(&self, path: &str) -> Result<Vec<File>> {
        let handle = self.ask("list", path, self.0.raw.opendir(path)).await?.handle;
        let list = async {
            let (mut entries, mut bytes) = (Vec::new(), 0);
            while entries.len() <= MAX_ENTRIES && bytes <= MAX_LISTING_BYTES {
                let files = match self.0.raw.readdir(&handle).await {
                    Err(fault) if has_status(&fault, StatusCode::Eof) => return Ok(entries),
                    batch => batch?.files,
                };
                bytes += files
                    .iter()
                    .map(|file| file.filename.len() + file.longname.len())
                    .sum::<usize>()
                    + 64;
                entries.extend(files);
            }
            Err(Fault::Limited(format!("it has over {MAX_ENTRIES} entries")))
        };
        let entries = self.ask("list", path, list).await;
        let closed = self.ask("list", path, self.0.raw.close(&handle)).await;
        entries.and_then(|entries| closed.and(Ok(entries)))
    }

    /// A directory's entries, by name.
    pub async fn read_directory(&self, path: &str) -> Result<Vec<(String, Metadata)>> {
        let files = self.list(path).await?.into_iter();
        let mut entries: Vec<_> =
            files.map(|file| (file.filename, Metadata::from(file.attrs))).collect();
        entries.retain(|(name, _)| name != "." && name != "..");
        // Such a name would lead a recursive download out of its directory.
        let is_path = |name: &str| name.is_empty() || name.contains(os::NOT_IN_A_NAME);
        if let Some((name, _)) = entries.iter().find(|(name, _)| is_path(name)) {
            return Err(Error::Failed(format!(
                "the server lists {name:?} in {path}, which is not a file's name"
            )));
        }
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(entries)
    }

    /// Makes one directory.
    pub async fn create_directory(&self, path: &str) -> Result<()> {
        self.ask("create", path, self.0.raw.mkdir(path, FileAttributes::empty())).await.map(drop)
    }

    /// Removes a file or a link.
    pub async fn remove_file(&self, path: &str) -> Result<()> {
        self.ask("remove", path, self.0.raw.remove(path)).await.map(drop)
    }

    /// Removes a partial upload, which is forgotten once the server has answered either way.
    async fn remove_leftover(&self, path: &str) {
        if let Ok(_) | Err(Fault::Status(_)) = self.0.raw.remove(path).await {
            lock(&self.0.leftovers).retain(|leftover| leftover != path);
        }
    }

    /// Removes an empty directory.
    pub async fn remove_directory(&self, path: &str) -> Result<()> {
        self.ask("remove", path, self.0.raw.rmdir(path)).await.map(drop)
    }

    /// Sets the permission bits.
    pub async fn set_mode(&self, path: &str, mode: u32) -> Result<()> {
        let attributes =
            FileAttributes { permissions: Some(mode & 0o7777), ..FileAttributes::empty() };
        self.ask("change the mode of", path, self.0.raw.setstat(path, attributes)).await.map(drop)
    }

    async fn extension(&self, name: &str, data: Vec<u8>) -> Result<(), Fault> {
        match self.0.raw.extended(name, data).await? {
            Packet::Status(status) if status.status_code == StatusCode::Ok => Ok(()),
            Packet::Status(status) => Err(status.into()),
            _ => Err(Fault::UnexpectedPacket),
        }
    }

    async fn posix_rename(&self, source: &str, destination: &str) -> Result<(), Fault> {
        self.extension(POSIX_RENAME, [source, destination].map(names::encoded).concat()).await
    }

    /// Renames. Replacing is atomic where the server has OpenSSH's extension for it.
    pub async fn rename(&self, source: &str, destination: &str, replace: bool) -> Result<()> {
        let verb = format!("rename {source} to");
        let allowed = self.allowed(destination).await?;
        let posix_rename = || self.ask(&verb, destination, self.posix_rename(source, destination));
        if replace && allowed.posix_rename {
            return posix_rename().await;
        }
        let rename = |from, to| self.ask(&verb, destination, self.0.raw.rename(from, to));
        match self.stat_one(destination, false).await? {
            None if allowed.posix_rename && !allowed.rename => posix_rename().await,
            None => rename(source, destination).await.map(drop),
            Some(found) if replace && found.kind != Kind::Directory => {
                // The old file steps aside and is removed last, so that a failure loses nothing.
                let aside = upload::temporary_beside(destination)?;
                rename(destination, &aside).await?;
                if let Err(error) = rename(source, destination).await {
                    return rename(&aside, destination).await.and(Err(error));
                }
                self.remove_file(&aside).await
            }
            Some(_) => Err(Error::AlreadyExists(format!("remote {destination} exists already"))),
        }
    }
}
