//! `toolcell:plugin/ssh`: remote files.

use crate::ssh::sftp::{Kind, Metadata, Placement};
use toolcell_runtime::types::Error;
use toolcell_runtime::{Answer, Instance};
use wasmtime::Result;
use wasmtime::component::Resource;

use super::ssh::{self, RemoteKind, RemoteMetadata};
use super::{ConnectionHandle, HeldDownload, HeldSftp, HeldUpload};
use crate::binding::{Holder, hold};

impl From<Metadata> for RemoteMetadata {
    fn from(Metadata { kind, size, mode, modified }: Metadata) -> Self {
        let kind = match kind {
            Kind::File => RemoteKind::File,
            Kind::Directory => RemoteKind::Directory,
            Kind::Symlink => RemoteKind::Symlink,
            Kind::Other => RemoteKind::Other,
        };
        Self { kind, size, mode, modified }
    }
}

impl From<ssh::Placement> for Placement {
    fn from(ssh::Placement { path, mode, modified, replace }: ssh::Placement) -> Self {
        Self { path, mode, modified, replace }
    }
}

impl ssh::HostSftp for Instance {
    async fn open(&mut self, session: Resource<ConnectionHandle>) -> Answer<Resource<HeldSftp>> {
        let call = self.call()?.clone();
        let open = self.held(&session)?.sftp();
        Ok(hold(&call, |_| open).await.and_then(|sftp| self.lend(sftp)))
    }

    async fn real_path(&mut self, sftp: Resource<HeldSftp>, path: String) -> Answer<String> {
        let real = self.held(&sftp)?.real_path(&path).await;
        self.answer(real)
    }

    async fn stat(
        &mut self,
        sftp: Resource<HeldSftp>,
        paths: Vec<String>,
        follow_links: bool,
    ) -> Answer<Vec<Option<RemoteMetadata>>> {
        let found = self.held(&sftp)?.stat(paths, follow_links).await;
        self.answer(
            found.map(|found| found.into_iter().map(|entry| entry.map(Into::into)).collect()),
        )
    }

    async fn read_directory(
        &mut self,
        sftp: Resource<HeldSftp>,
        path: String,
    ) -> Answer<Vec<(String, RemoteMetadata)>> {
        let entries = self.held(&sftp)?.read_directory(&path).await;
        self.answer(
            entries.map(|entries| {
                entries.into_iter().map(|(name, entry)| (name, entry.into())).collect()
            }),
        )
    }

    async fn create_directory(&mut self, sftp: Resource<HeldSftp>, path: String) -> Answer<()> {
        let done = self.held(&sftp)?.create_directory(&path).await;
        self.answer(done)
    }

    async fn remove_file(&mut self, sftp: Resource<HeldSftp>, path: String) -> Answer<()> {
        let done = self.held(&sftp)?.remove_file(&path).await;
        self.answer(done)
    }

    async fn remove_directory(&mut self, sftp: Resource<HeldSftp>, path: String) -> Answer<()> {
        let done = self.held(&sftp)?.remove_directory(&path).await;
        self.answer(done)
    }

    async fn rename(
        &mut self,
        sftp: Resource<HeldSftp>,
        source: String,
        destination: String,
        replace: bool,
    ) -> Answer<()> {
        let done = self.held(&sftp)?.rename(&source, &destination, replace).await;
        self.answer(done)
    }

    async fn set_mode(&mut self, sftp: Resource<HeldSftp>, path: String, mode: u32) -> Answer<()> {
        let done = self.held(&sftp)?.set_mode(&path, mode).await;
        self.answer(done)
    }

    async fn put(
        &mut self,
        sftp: Resource<HeldSftp>,
        files: Vec<(ssh::Placement, Vec<u8>)>,
    ) -> Result<Vec<Result<(), Error>>> {
        let files = files.into_iter().map(|(placement, data)| (placement.into(), data)).collect();
        let outcomes = self.held(&sftp)?.put(files).await;
        outcomes.into_iter().map(|outcome| self.answer(outcome)).collect()
    }

    async fn drop(&mut self, sftp: Resource<HeldSftp>) -> Result<()> {
        Ok(self.table.delete(sftp).map(drop)?)
    }
}

impl ssh::HostDownload for Instance {
    async fn open(
        &mut self,
        sftp: Resource<HeldSftp>,
        path: String,
    ) -> Answer<Resource<HeldDownload>> {
        let (call, sftp) = (self.call()?.clone(), self.held(&sftp)?.clone());
        Ok(hold(&call, |_| sftp.download(&path)).await.and_then(|download| self.lend(download)))
    }

    async fn read(&mut self, download: Resource<HeldDownload>) -> Answer<Vec<u8>> {
        let piece = self.held(&download)?.read().await;
        self.answer(piece)
    }

    async fn drop(&mut self, download: Resource<HeldDownload>) -> Result<()> {
        Ok(self.table.delete(download).map(drop)?)
    }
}

impl ssh::HostUpload for Instance {
    async fn create(
        &mut self,
        sftp: Resource<HeldSftp>,
        placement: ssh::Placement,
    ) -> Answer<Resource<HeldUpload>> {
        let (call, sftp) = (self.call()?.clone(), self.held(&sftp)?.clone());
        Ok(hold(&call, |_| sftp.upload(placement.into()))
            .await
            .and_then(|upload| self.lend(upload)))
    }

    async fn append(&mut self, upload: Resource<HeldUpload>, data: Vec<u8>) -> Answer<()> {
        let done = self.held(&upload)?.append(&data).await;
        self.answer(done)
    }

    async fn finish(&mut self, upload: Resource<HeldUpload>) -> Answer<()> {
        let done = self.held(&upload)?.finish().await;
        self.answer(done)
    }

    async fn drop(&mut self, upload: Resource<HeldUpload>) -> Result<()> {
        Ok(self.table.delete(upload).map(drop)?)
    }
}
