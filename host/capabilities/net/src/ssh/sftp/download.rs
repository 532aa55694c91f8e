//! Reading a remote file with many requests in flight, which hides the round trips.

use futures::{FutureExt, StreamExt};
use russh_sftp::protocol::{FileAttributes, OpenFlags, StatusCode};

use super::{Fault, IN_FLIGHT_BYTES, Kind, Requests, Sftp, has_status};
use crate::{Error, Result};

/// A remote file being read.
pub struct Download {
    sftp: Sftp,
    path: String,
    handle: String,
    /// What the server said. A file under `/proc` has more, and one under `/sys` has less.
    size: u64,
    requested: u64,
    requests: Requests<Vec<u8>>,
    is_finished: bool,
}

impl Sftp {
    /// Opens a regular file for reading.
    pub async fn download(&self, path: &str) -> Result<Download> {
        // Opening a FIFO would hold the whole session up.
        let size = match self.stat_one(path, true).await? {
            Some(found) if found.kind == Kind::File => found.size,
            Some(_) => return Err(Error::Invalid(format!("remote {path} is not a regular file"))),
            None => return Err(Error::NotFound(format!("there is no remote file {path}"))),
        };
        let handle = self
            .ask("open", path, self.0.raw.open(path, OpenFlags::READ, FileAttributes::empty()))
            .await?
            .handle;
        let (sftp, path) = (self.clone(), path.to_owned());
        Ok(Download {
            sftp,
            path,
            handle,
            size,
            requested: 0,
            requests: Requests::new(),
            is_finished: false,
        })
    }

    /// One piece, which is short only at the end of the file. A server may answer with less than asked.
    async fn read_piece(self, handle: String, offset: u64) -> Result<Vec<u8>, Fault> {
        let mut piece = Vec::new();
        while piece.len() < self.0.piece_bytes {
            let wanted = self.0.piece_bytes - piece.len();
            match self.0.raw.read(&handle, offset + piece.len() as u64, wanted as u32).await {
                Ok(answer) if !(1..=wanted).contains(&answer.data.len()) => {
                    return Err(Fault::UnexpectedPacket);
                }
                Ok(answer) if piece.is_empty() => piece = answer.data,
                Ok(answer) => piece.extend(answer.data),
                Err(fault) if has_status(&fault, StatusCode::Eof) => break,
                Err(fault) => return Err(fault),
            }
        }
        Ok(piece)
    }
}

impl Download {
    pub(super) fn handle(&self) -> &str {
        &self.handle
    }

    async fn has_changed_size(&mut self) -> Result<bool> {
        let found = self.sftp.stat_one(&self.path, true).await?;
        Ok(found.is_none_or(|found| found.size != self.size))
    }

    /// The next piece. Empty at the end.
    pub async fn read(&mut self) -> Result<Vec<u8>> {
        if self.is_finished {
            return Ok(Vec::new());
        }
        let piece_bytes = self.sftp.0.piece_bytes;
        while self.requests.is_empty()
            || self.requested <= self.size && self.requests.len() < IN_FLIGHT_BYTES / piece_bytes
        {
            self.requests.push_back(
                self.sftp.clone().read_piece(self.handle.clone(), self.requested).boxed(),
            );
            self.requested += piece_bytes as u64;
        }
        let offset = self.requested - (self.requests.len() * piece_bytes) as u64;
        let next = self.requests.next().map(|piece| piece.unwrap_or(Err(Fault::UnexpectedPacket)));
        let piece = self.sftp.ask("read", &self.path, next).await?;
        self.is_finished = piece.len() < piece_bytes;
        let received = offset + piece.len() as u64;
        if self.is_finished && received < self.size && self.has_changed_size().await? {
            return Err(Error::Failed(format!(
                "remote {} shrank while it was being read: it ended after {received} of {} bytes",
                self.path, self.size
            )));
        }
        Ok(piece)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        let (sftp, handle) = (self.sftp.clone(), std::mem::take(&mut self.handle));
        self.sftp.0.chores.spawn(async move { sftp.0.raw.close(handle).await.is_ok() });
    }
}
