//! Holds the files in a mount to `fs.deny` and `fs.deny_secrets`.
//!
//! WASI opens a file from a directory's descriptor, so this replaces the two functions that give out
//! descriptors, and remembers which directory each stands for.

use std::collections::HashMap;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcell_fs::{is_temporary, links_on_the_way, real_path};
use toolcell_policy::{Access, Refusal};
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::Wasi;
use crate::attempt::Attempt;
use crate::instance::Instance;

/// It must be the version that `wasmtime_wasi` defines, which also serves every older 0.2.
const VERSION: &str = "0.2.12";
const MAX_PATH_BYTES: usize = 4096;

/// The resolved paths behind an instance's mounts and descriptors.
#[derive(Default)]
pub(super) struct Directories {
    /// By the name under which the guest sees each.
    pub mounts: HashMap<String, PathBuf>,
    /// By the number of the descriptor. A number is written again whenever it is given out.
    opened: HashMap<u32, PathBuf>,
}

type Opening = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);

pub(super) fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    linker.instance(&format!("wasi:filesystem/preopens@{VERSION}"))?.func_wrap(
        "get-directories",
        |mut store, (): ()| {
            let instance = store.data_mut();
            let found = instance.filesystem().get_directories()?;
            let Directories { mounts, opened } = &mut Wasi::within(&mut instance.wasi).directories;
            for (descriptor, name) in &found {
                opened.extend(mounts.get(name).map(|path| (descriptor.rep(), path.clone())));
            }
            Ok((found,))
        },
    )?;
    linker.instance(&format!("wasi:filesystem/types@{VERSION}"))?.func_wrap_async(
        "[method]descriptor.open-at",
        |mut store, opening: Opening| {
            Box::new(async move {
                let instance = store.data_mut();
                let call = instance.call()?.clone();
                let opened: Result<_, ErrorCode> = match open(instance, &call, opening).await {
                    Ok(descriptor) => Ok(descriptor),
                    Err(error) => Err(error.downcast()?),
                };
                Ok((opened,))
            })
        },
    )?;
    linker.allow_shadowing(false);
    Ok(())
}

/// Resolves the path, has policy judge the result, and opens that without following any link.
async fn open(
    instance: &mut Instance,
    call: &Arc<Attempt>,
    (directory, path_flags, path, open_flags, flags): Opening,
) -> FsResult<Resource<Descriptor>> {
    let base = Wasi::within(&mut instance.wasi).directories.opened.get(&directory.rep());
    let base = base.ok_or(ErrorCode::BadDescriptor)?.clone();
    if path.len() > MAX_PATH_BYTES {
        return Err(ErrorCode::NameTooLong.into());
    }
    let spelt = base.join(&path);
    let resolved = match (spelt.parent(), spelt.file_name()) {
        (Some(parent), Some(name)) if !path_flags.contains(PathFlags::SYMLINK_FOLLOW) => {
            real_path(parent).join(name)
        }
        _ => real_path(&spelt),
    };
    let inside = resolved.strip_prefix(&base).map_err(|_| ErrorCode::NotPermitted)?;
    if is_temporary(&resolved) {
        return Err(ErrorCode::NoEntry.into());
    }
    let rules = &call.invocation.rules;
    let refuse = |refusal: Refusal| {
        call.monitor().refused(&refusal);
        FsError::from(ErrorCode::Access)
    };
    for name in links_on_the_way(&spelt).iter().chain([&resolved]) {
        rules.judge_name(Access::Read, name, name.is_dir()).map_err(refuse)?;
    }
    let opened = descend(instance, directory.rep(), inside, open_flags, flags).await?;
    if let Descriptor::File(file) = instance.table.get(&opened)? {
        // The guest reads to the end, however far the file has grown by then.
        let judged = start_of(&file.file, rules.bytes_to_judge(&resolved, u64::MAX))
            .map_err(FsError::from)
            .and_then(|start| rules.judge_content(&resolved, &start).map_err(refuse));
        if let Err(error) = judged {
            instance.table.delete(opened)?;
            return Err(error);
        }
    }
    Wasi::within(&mut instance.wasi).directories.opened.insert(opened.rep(), resolved);
    Ok(opened)
}

/// Opens one name at a time, so that a link which is swapped in can only make it fail.
async fn descend(
    instance: &mut Instance,
    directory: u32,
    inside: &Path,
    open_flags: OpenFlags,
    flags: DescriptorFlags,
) -> FsResult<Resource<Descriptor>> {
    let mut names: Vec<String> =
        inside.iter().map(|name| name.to_string_lossy().into_owned()).collect();
    let last = names.pop().unwrap_or_else(|| ".".to_owned());
    let steps = names.into_iter().map(|name| (name, OpenFlags::DIRECTORY, DescriptorFlags::READ));
    let mut held: Option<Resource<Descriptor>> = None;
    for (name, open_flags, flags) in steps.chain([(last, open_flags, flags)]) {
        let parent = Resource::new_borrow(held.as_ref().map_or(directory, Resource::rep));
        let next = instance
            .filesystem()
            .open_at(parent, PathFlags::empty(), name, open_flags, flags)
            .await;
        if let Some(passed) = held.take() {
            instance.table.delete(passed)?;
        }
        held = Some(next?);
    }
    held.ok_or_else(|| ErrorCode::NoEntry.into())
}

fn start_of(mut file: &std::fs::File, most: usize) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    if file.metadata()?.is_file() {
        file.take(most as u64).read_to_end(&mut start)?;
        file.rewind()?;
    }
    Ok(start)
}
