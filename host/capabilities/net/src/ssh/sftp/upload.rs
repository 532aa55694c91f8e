//! Writing a remote file, whole or not at all where the server allows that.
//!
//! A file is sent under a temporary name and renamed. Where a rename would change the owner, part the
//! file from its other hard links, or is refused, the finished copy is written into the file instead.
//! Where no temporary file is possible, the file is written directly, as OpenSSH's sftp always does.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::{join, join3};
use futures::{FutureExt, StreamExt, stream};
use russh_sftp::protocol::{FileAttributes, OpenFlags, StatusCode};

use super::{Fault, IN_FLIGHT_BYTES, Requests, Sftp, has_status, names};
use crate::ssh::{lock, random_hex};
use crate::{Error, Result};

const FILES_AT_ONCE: usize = 16;
pub(super) const COPY_DATA: &str = "copy-data";

/// Where and how an upload lands.
#[derive(Debug, Clone)]
pub struct Placement {
    /// The final name.
    pub path: String,
    /// Permission bits.
    pub mode: u32,
    /// Seconds since 1970.
    pub modified: u32,
    /// Whether a file that is there may be replaced.
    pub replace: bool,
}

/// The requests that a server does not forbid outright.
#[derive(Clone, Copy)]
pub(super) struct Allowed {
    pub posix_rename: bool,
    pub rename: bool,
    remove: bool,
}

/// A remote file being written.
pub struct Upload {
    sftp: Sftp,
    placement: Placement,
    /// The file that is being replaced.
    old: Option<FileAttributes>,
    /// The file that is removed unless the upload is finished.
    partial: Option<String>,
    /// Whether that file has a temporary name.
    is_staged: bool,
    can_rename: bool,
    output: Output,
}

/// An open file, with the writes that have yet to be answered.
#[derive(Default)]
struct Output {
    handle: Option<String>,
    sent: u64,
    requests: Requests<()>,
}

fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub(super) fn temporary_beside(path: &str) -> Result<String> {
    Ok(format!("{}.toolcell-{}.part", split(path).0, random_hex()?))
}

fn is_forbidden(fault: &Fault) -> bool {
    has_status(fault, StatusCode::PermissionDenied) || has_status(fault, StatusCode::OpUnsupported)
}

impl Sftp {
    /// Asks once, about a file that does not exist, so that nothing changes.
    pub(super) async fn allowed(&self, path: &str) -> Result<Allowed> {
        let find_out = || async {
            let (from, to, raw) = (temporary_beside(path)?, temporary_beside(path)?, &self.0.raw);
            let posix_rename = async {
                self.0.has_posix_rename
                    && !self.posix_rename(&from, &to).await.is_err_and(|fault| is_forbidden(&fault))
            };
            let answers = join3(posix_rename, raw.rename(&from, &to), raw.remove(&from));
            let (posix_rename, rename, remove) = self.ask("create", path, answers.map(Ok)).await?;
            let [rename, remove] =
                [rename, remove].map(|answer| !answer.is_err_and(|fault| is_forbidden(&fault)));
            Ok(Allowed { posix_rename, rename, remove })
        };
        self.0.allowed.get_or_try_init(find_out).await.copied()
    }

    /// Starts a file.
    pub async fn upload(&self, placement: Placement) -> Result<Upload> {
        let (path, raw) = (placement.path.clone(), &self.0.raw);
        let allowed = self.allowed(&path).await?;
        let old = if placement.replace { self.attributes(&path, false).await? } else { None };
        // A link is itself replaced, and has no owner or contents to keep.
        let old = old.filter(|old| super::Metadata::from(old.clone()).kind == super::Kind::File);
        let can_rename =
            allowed.posix_rename || allowed.rename && (old.is_none() || allowed.remove);
        let is_staged = can_rename || old.is_some() && allowed.remove && self.0.has_copy_data;
        let attributes =
            FileAttributes { permissions: Some(placement.mode & 0o777), ..FileAttributes::empty() };
        let (sftp, output) = (self.clone(), Output::default());
        let mut upload =
            Upload { sftp, placement, old, partial: None, is_staged, can_rename, output };
        let create = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::EXCLUDE;
        if is_staged {
            // It is noted before the file exists, so that even a call stopped while opening leaves nothing.
            let temporary = upload.partial.insert(temporary_beside(&path)?).clone();
            let is_replacing = upload.old.is_some();
            let open = raw.open(temporary, create, attributes.clone()).map(|opened| match opened {
                // The folder takes no new files, as in /sys or /proc, yet this file may be writable.
                Err(fault)
                    if is_replacing
                        && (is_forbidden(&fault) || has_status(&fault, StatusCode::NoSuchFile)) =>
                {
                    Ok(None)
                }
                opened => opened.map(|opened| Some(opened.handle)),
            });
            upload.output.handle = self.ask("create", &path, open).await?;
        }
        if upload.output.handle.is_none() {
            (upload.is_staged, upload.partial) = (false, None);
            let flags = if upload.old.is_some() { overwrite() } else { create };
            let opened = self.ask("create", &path, raw.open(&path, flags, attributes)).await?;
            upload.output.handle = Some(opened.handle);
            upload.partial = upload.old.is_none().then_some(path);
        }
        Ok(upload)
    }

    /// Uploads small files, several at once.
    pub async fn put(&self, files: Vec<(Placement, Vec<u8>)>) -> Vec<Result<()>> {
        let uploads = files.into_iter().map(|(placement, data)| async move {
            let mut upload = self.upload(placement).await?;
            upload.append(&data).await?;
            upload.finish().await
        });
        stream::iter(uploads).buffered(FILES_AT_ONCE).collect().await
    }

    /// Only a listing shows a file's number of links, in the second column of its `ls -l` line.
    async fn has_other_links(&self, path: &str) -> bool {
        let (directory, name) = split(path);
        let linked = lock(&self.0.linked).entry(directory.to_owned()).or_default().clone();
        let list = || async {
            let files = self.list(if directory.is_empty() { "." } else { directory }).await;
            let is_linked = |line: &str| {
                let links = line.split_whitespace().nth(1).and_then(|links| links.parse().ok());
                line.starts_with('-') && links.is_some_and(|links: u64| links > 1)
            };
            let files = files.into_iter().flatten().filter(|file| is_linked(&file.longname));
            files.map(|file| file.filename).collect()
        };
        linked.get_or_init(list).await.contains(name)
    }
}

/// The names in a directory that have other hard links, once it has been listed.
pub(super) type Linked = Arc<tokio::sync::OnceCell<HashSet<String>>>;

fn overwrite() -> OpenFlags {
    OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::TRUNCATE
}

impl Output {
    fn handle(&self, path: &str) -> Result<String> {
        self.handle.clone().ok_or_else(|| Error::Invalid(format!("the upload of {path} has ended")))
    }

    /// Waits until at most `most` writes are unanswered.
    async fn settle(&mut self, sftp: &Sftp, path: &str, most: usize) -> Result<()> {
        let requests = &mut self.requests;
        let answers = async {
            while requests.len() > most {
                requests.next().await.transpose()?;
            }
            // A request is sent when it is first polled.
            while let Some(Some(answer)) = requests.next().now_or_never() {
                answer?;
            }
            Ok(())
        };
        sftp.ask("write", path, answers).await
    }

    async fn append(&mut self, sftp: &Sftp, path: &str, data: &[u8]) -> Result<()> {
        let piece_bytes = sftp.0.piece_bytes;
        for piece in data.chunks(piece_bytes) {
            let (writer, handle, offset, piece) =
                (sftp.clone(), self.handle(path)?, self.sent, piece.to_vec());
            self.sent += piece.len() as u64;
            self.requests.push_back(
                async move { writer.0.raw.write(handle, offset, piece).await.map(drop) }.boxed(),
            );
            self.settle(sftp, path, IN_FLIGHT_BYTES / piece_bytes).await?;
        }
        Ok(())
    }

    async fn close(&mut self, sftp: &Sftp, placement: &Placement) -> Result<()> {
        let Placement { path, mode, modified, .. } = placement;
        self.settle(sftp, path, 0).await?;
        let (handle, raw, time) = (self.handle(path)?, &sftp.0.raw, Some(*modified));
        let permissions = Some(mode & 0o777);
        let attributes =
            FileAttributes { permissions, atime: time, mtime: time, ..FileAttributes::empty() };
        // Some file systems have no modes or times, and the contents are what was asked for.
        let close = join(raw.fsetstat(&handle, attributes), raw.close(&handle));
        self.handle = None;
        sftp.ask("write", path, close.map(|(_, closed)| closed)).await.map(drop)
    }
}

impl Upload {
    /// Sends more. An error may belong to an earlier piece, and after one the file cannot be finished.
    pub async fn append(&mut self, data: &[u8]) -> Result<()> {
        let sent = self.output.append(&self.sftp, &self.placement.path, data).await;
        sent.map_err(|error| self.give_up(error))
    }

    /// Gives the file its final name.
    pub async fn finish(&mut self) -> Result<()> {
        let keeps_owner = self.keep_owner().await?;
        let closed = self.output.close(&self.sftp, &self.placement).await;
        closed.map_err(|error| self.give_up(error))?;
        if let Some(temporary) = self.partial.clone().filter(|_| self.is_staged)
            && let Err(error) = self.place(&temporary, keeps_owner).await
        {
            self.remove_partial().await;
            return Err(error);
        }
        self.partial = None;
        Ok(())
    }

    /// Gives the temporary file the owner and group of the one it replaces, and says whether it has them.
    async fn keep_owner(&mut self) -> Result<bool> {
        let (path, raw) = (&self.placement.path, &self.sftp.0.raw);
        let handle = self.output.handle(path)?;
        let old = self.old.as_ref().filter(|old| self.is_staged && old.uid.is_some());
        let Some(&FileAttributes { uid, gid, .. }) = old else { return Ok(true) };
        let owner = FileAttributes { uid, gid, ..FileAttributes::empty() };
        let change = async {
            Ok(raw.fsetstat(&handle, owner).await.is_ok() || {
                let new = raw.fstat(&handle).await;
                new.is_ok_and(|new| (new.attrs.uid, new.attrs.gid) == (uid, gid))
            })
        };
        self.sftp.ask("write", path, change).await
    }

    async fn place(&mut self, temporary: &str, keeps_owner: bool) -> Result<()> {
        let (sftp, Placement { path, replace, .. }) = (self.sftp.clone(), self.placement.clone());
        let may_rename = self.can_rename && keeps_owner;
        if !may_rename || self.old.is_some() && sftp.has_other_links(&path).await {
            return self.copy_into_place(temporary).await;
        }
        match sftp.rename(temporary, &path, replace).await {
            // A file that is a mount point, as in a container, can be written but not replaced.
            Err(Error::Failed(_)) => self.copy_into_place(temporary).await,
            renamed => renamed,
        }
    }

    async fn copy_into_place(&mut self, temporary: &str) -> Result<()> {
        let (sftp, path) = (self.sftp.clone(), self.placement.path.clone());
        let mut source = sftp.download(temporary).await?;
        let flags =
            if self.placement.replace { overwrite() } else { overwrite() | OpenFlags::EXCLUDE };
        let permissions = Some(self.placement.mode & 0o777);
        let open = sftp.0.raw.open(
            &path,
            flags,
            FileAttributes { permissions, ..FileAttributes::empty() },
        );
        let handle = sftp.ask("write", &path, open).await?.handle;
        // From here until the copy is done, the temporary file is the only whole one, so it is kept.
        self.partial = None;
        self.output = Output { handle: Some(handle.clone()), ..Output::default() };
        let copy = async {
            // A length of 0 is the whole file. If the server refuses, the bytes go by way of this machine.
            let request =
                [names::encoded(source.handle()), vec![0; 16], names::encoded(&handle), vec![0; 8]];
            let on_server = sftp.ask("write", &path, sftp.extension(COPY_DATA, request.concat()));
            if !sftp.0.has_copy_data || on_server.await.is_err() {
                loop {
                    let piece = source.read().await?;
                    if piece.is_empty() {
                        break;
                    }
                    self.output.append(&sftp, &path, &piece).await?;
                }
            }
            self.output.close(&sftp, &self.placement).await
        };
        copy.await.map_err(|error| {
            Error::Failed(format!(
                "{error}. It is incomplete, and the new contents are in {temporary}"
            ))
        })?;
        self.partial = Some(temporary.to_owned());
        self.remove_partial().await;
        Ok(())
    }

    fn give_up(&mut self, error: Error) -> Error {
        let is_cut = !self.is_staged && self.old.is_some();
        self.sftp.0.chores.clone().spawn(self.remove_partial());
        if is_cut {
            Error::Failed(format!(
                "{error}. The server allows no temporary copy, so the file is incomplete"
            ))
        } else {
            error
        }
    }

    /// If the link has gone, the connection's next SFTP session removes a temporary file.
    fn remove_partial(&mut self) -> impl Future<Output = ()> + use<> {
        let (sftp, handle, partial) =
            (self.sftp.clone(), self.output.handle.take(), self.partial.take());
        lock(&sftp.0.leftovers).extend(partial.clone().filter(|_| self.is_staged));
        async move {
            if let Some(handle) = handle {
                let _ = sftp.0.raw.close(handle).await;
            }
            if let Some(partial) = partial {
                sftp.remove_leftover(&partial).await;
            }
        }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if self.partial.is_some() || self.output.handle.is_some() {
            self.sftp.0.chores.clone().spawn(self.remove_partial());
        }
    }
}
