//! `toolcell:plugin/fs`.

use std::sync::Arc;

use toolcell_fs::{OpenFile, Transaction, Writer};
use toolcell_lease::lock;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};

use self::toolcell::plugin::fs::{
    self, Batch, Editorconfig, Entry, Kind, Metadata, Omitted, Skipped, WalkedFile,
};
use super::Files;
use crate::allowance::{Quota, Slot};
use crate::instance::Instance;
use crate::types::{Answer, Error};

crate::bindings!("../../wit", "import toolcell:plugin/fs@1.0.0;",
    { default: trappable },
    {
        "toolcell:plugin/fs.file": toolcell_fs::OpenFile,
        "toolcell:plugin/fs.writer": toolcell_fs::Writer,
        "toolcell:plugin/fs.walk": WalkHandle,
    }
);

const MAX_READ_BYTES: u32 = 16 << 20;
/// A walk holds a buffer, and the listing of each directory that it is in.
const WALKS: Quota = Quota { most: 32, what: "walks" };

pub struct WalkHandle {
    walk: toolcell_fs::Walk,
    _slot: Slot,
}

pub(super) fn link(linker: &mut Linker<Instance>) -> Result<()> {
    fs::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)
}

impl Instance {
    /// Runs an operation of the call's transaction.
    pub(super) fn files<T>(
        &self,
        operation: impl FnOnce(&Arc<Transaction>) -> toolcell_fs::Result<T>,
    ) -> Answer<T> {
        self.answer(operation(self.call()?.gate::<Files>()))
    }

    /// [`Self::files`], for an operation whose path belongs in the trail.
    fn reading<T>(
        &self,
        path: &str,
        operation: impl FnOnce(&Arc<Transaction>) -> toolcell_fs::Result<T>,
    ) -> Answer<T> {
        let monitor = self.call()?.monitor();
        Ok(self.files(operation)?.inspect(|_| monitor.read(path)))
    }

    fn lend_walk(
        &mut self,
        walk: Result<toolcell_fs::Walk, Error>,
    ) -> Answer<Resource<WalkHandle>> {
        let slot = self.call()?.slot(WALKS);
        Ok(slot.and_then(|_slot| self.lend(WalkHandle { walk: walk?, _slot })))
    }

    fn walk(&self, handle: &Resource<WalkHandle>) -> Result<&toolcell_fs::Walk> {
        Ok(&self.table.get(handle)?.walk)
    }
}

fn kind(kind: toolcell_fs::Kind) -> Kind {
    match kind {
        toolcell_fs::Kind::File => Kind::File,
        toolcell_fs::Kind::Directory => Kind::Directory,
        toolcell_fs::Kind::Symlink => Kind::Symlink,
        toolcell_fs::Kind::Other => Kind::Other,
    }
}

fn entries(entries: Vec<toolcell_fs::Entry>) -> Vec<Entry> {
    entries.into_iter().map(|entry| Entry { path: entry.path, kind: kind(entry.kind) }).collect()
}

impl fs::Host for Instance {
    fn resolve(&mut self, path: String) -> Answer<String> {
        self.files(|files| files.resolve(&path))
    }

    fn stat(&mut self, path: String, follow_link: bool) -> Answer<Metadata> {
        self.files(|files| {
            let toolcell_fs::Metadata { kind: found, size, mode, modified_ns } =
                files.stat(&path, follow_link)?;
            Ok(Metadata { kind: kind(found), size, mode, modified_ns })
        })
    }

    fn read_link(&mut self, path: String) -> Answer<String> {
        self.files(|files| files.read_link(&path))
    }

    fn read_directory(&mut self, path: String) -> Answer<Vec<Entry>> {
        self.files(|files| files.read_directory(&path).map(entries))
    }

    fn read(&mut self, path: String) -> Answer<Vec<u8>> {
        // The host's copy and the guest's must fit in the call's memory together.
        let most = self.call()?.memory.limit / 2;
        self.reading(&path, |files| match files.open(&path)? {
            file if file.size() > most => Err(toolcell_fs::Error::Limit(format!(
                "{path} has {} MiB, and at most {} MiB can be read whole (half of limits.memory_mb)",
                file.size() >> 20,
                most >> 20
            ))),
            file => file.read_at(0, usize::MAX),
        })
    }

    fn editorconfigs(&mut self, path: String) -> Answer<Vec<Editorconfig>> {
        let convert = |toolcell_fs::Editorconfig { relative_path, data }| Editorconfig {
            relative_path,
            data,
        };
        self.files(|files| Ok(files.editorconfigs(&path)?.into_iter().map(convert).collect()))
    }

    fn write(&mut self, path: String, data: Vec<u8>) -> Answer<()> {
        self.files(|files| files.write(&path, &data))
    }

    fn create_directory(&mut self, path: String) -> Answer<()> {
        self.files(|files| files.create_directory(&path))
    }

    fn remove(&mut self, path: String, recursive: bool) -> Answer<()> {
        self.files(|files| files.remove(&path, recursive))
    }

    fn rename(&mut self, source: String, destination: String) -> Answer<()> {
        self.files(|files| files.rename(&source, &destination))
    }

    fn set_mode(&mut self, path: String, mode: u32) -> Answer<()> {
        self.files(|files| files.set_mode(&path, mode))
    }

    fn set_modified(&mut self, path: String, modified_ns: i64) -> Answer<()> {
        self.files(|files| files.set_modified(&path, modified_ns))
    }

    fn require_current(&mut self, path: String) -> Answer<()> {
        self.files(|files| files.require_current(&path))
    }

    fn symlink(&mut self, target: String, path: String) -> Answer<()> {
        self.files(|files| files.symlink(&target, &path))
    }
}

impl fs::HostFile for Instance {
    fn open(&mut self, path: String) -> Answer<Resource<OpenFile>> {
        Ok(self.reading(&path, |files| files.open(&path))?.and_then(|file| self.lend(file)))
    }

    fn size(&mut self, file: Resource<OpenFile>) -> Result<u64> {
        Ok(self.table.get(&file)?.size())
    }

    fn read_at(&mut self, file: Resource<OpenFile>, offset: u64, length: u32) -> Answer<Vec<u8>> {
        self.answer(self.table.get(&file)?.read_at(offset, length.min(MAX_READ_BYTES) as usize))
    }

    fn mark_shown(&mut self, file: Resource<OpenFile>) -> Result<()> {
        self.call()?.files.mark_shown(self.table.get(&file)?);
        Ok(())
    }

    fn drop(&mut self, file: Resource<OpenFile>) -> Result<()> {
        Ok(self.table.delete(file).map(drop)?)
    }
}

impl fs::HostWriter for Instance {
    fn create(&mut self, path: String) -> Answer<Resource<Writer>> {
        Ok(self.files(|files| files.create(&path))?.and_then(|writer| self.lend(writer)))
    }

    fn append(&mut self, writer: Resource<Writer>, data: Vec<u8>) -> Answer<()> {
        let appended = self.table.get_mut(&writer)?.append(&data);
        self.answer(appended)
    }

    fn append_from(
        &mut self,
        writer: Resource<Writer>,
        source: Resource<OpenFile>,
        offset: u64,
        length: u64,
    ) -> Answer<()> {
        let source = self.table.get(&source)?.clone();
        let appended = self.table.get_mut(&writer)?.append_from(&source, offset, length);
        self.answer(appended)
    }

    fn finish(&mut self, writer: Resource<Writer>) -> Answer<()> {
        let finished = self.table.get_mut(&writer)?.finish();
        self.answer(finished)
    }

    fn drop(&mut self, writer: Resource<Writer>) -> Result<()> {
        Ok(self.table.delete(writer).map(drop)?)
    }
}

impl fs::HostWalk for Instance {
    fn open(&mut self, path: String) -> Answer<Resource<WalkHandle>> {
        self.lend_walk(self.reading(&path, |files| files.walk(&path))?)
    }

    fn max_depth(&mut self, walk: Resource<WalkHandle>, depth: u32) -> Result<()> {
        self.walk(&walk).map(|walk| walk.max_depth(depth))
    }

    fn include_ignored(&mut self, walk: Resource<WalkHandle>) -> Result<()> {
        self.walk(&walk).map(|walk| walk.include_ignored())
    }

    fn include_environments(&mut self, walk: Resource<WalkHandle>) -> Result<()> {
        self.walk(&walk).map(|walk| walk.include_environments())
    }

    fn filter(&mut self, walk: Resource<WalkHandle>, globs: Vec<String>) -> Answer<()> {
        self.answer(self.walk(&walk)?.filter(&globs))
    }

    fn select(&mut self, walk: Resource<WalkHandle>, globs: Vec<String>) -> Answer<()> {
        self.answer(self.walk(&walk)?.select(&globs))
    }

    fn resume_at(&mut self, walk: Resource<WalkHandle>, path: String) -> Result<()> {
        self.walk(&walk).map(|walk| walk.resume_at(&path))
    }

    fn require_any(&mut self, walk: Resource<WalkHandle>, needles: Vec<Vec<u8>>) -> Answer<()> {
        self.answer(self.walk(&walk)?.require_any(&needles))
    }

    fn next_entries(&mut self, walk: Resource<WalkHandle>) -> Answer<Vec<Entry>> {
        self.answer(self.walk(&walk)?.next_entries().map(entries))
    }

    fn next_files(&mut self, walk: Resource<WalkHandle>) -> Answer<Option<Batch>> {
        let file = |toolcell_fs::WalkedFile { path, size, data }| WalkedFile { path, size, data };
        let batch = |toolcell_fs::Batch { sequence, files }| Batch {
            sequence,
            files: files.into_iter().map(file).collect(),
        };
        let next = self.table.get_mut(&walk)?.walk.next_files();
        self.answer(next.map(|next| next.map(batch)))
    }

    fn skipped(&mut self, walk: Resource<WalkHandle>) -> Result<Skipped> {
        let toolcell_fs::Skipped { ignored, denied, unreadable, special, without_match } =
            self.walk(&walk)?.skipped();
        Ok(Skipped { ignored, denied, unreadable, special, without_match })
    }

    fn unreadable(&mut self, walk: Resource<WalkHandle>) -> Result<Omitted> {
        let (count, examples) = self.walk(&walk)?.unreadable();
        Ok(Omitted { count, examples })
    }

    fn environments(&mut self, walk: Resource<WalkHandle>) -> Result<Omitted> {
        let (count, examples) = self.walk(&walk)?.environments();
        Ok(Omitted { count, examples })
    }

    fn share(&mut self, walk: Resource<WalkHandle>) -> Result<u32> {
        let walk = self.walk(&walk)?;
        let mut shared = lock(&self.call()?.shared_walks);
        if shared.len() as u64 == WALKS.most {
            wasmtime::bail!("a call may share {} walks", WALKS.most);
        }
        shared.push(walk.clone());
        Ok(shared.len() as u32 - 1)
    }

    fn attach(&mut self, token: u32) -> Answer<Resource<WalkHandle>> {
        let walk = lock(&self.call()?.shared_walks).get(token as usize).cloned();
        self.lend_walk(walk.ok_or_else(|| Error::Invalid(format!("no walk was shared as {token}"))))
    }

    fn stop(&mut self, walk: Resource<WalkHandle>) -> Result<()> {
        self.walk(&walk).map(|walk| walk.stop())
    }

    fn drop(&mut self, walk: Resource<WalkHandle>) -> Result<()> {
        Ok(self.table.delete(walk).map(drop)?)
    }
}
