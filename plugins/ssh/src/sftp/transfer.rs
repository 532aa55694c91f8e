//! Uploads and downloads.

use toolcell_sdk::counted;
use toolcell_sdk::fs::{Kind, Writer};
use toolcell_sdk::prelude::*;
use toolcell_sdk::ssh::{Download, RemoteKind, RemoteMetadata, Sftp};
use toolcell_upload::{Existing, Plan, remote_path};

use super::Pair;
use super::manage::{existing, tree};

pub fn upload(sftp: &Sftp, pairs: &[Pair], recursive: bool, overwrite: bool) -> Result<String> {
    let (mut plan, mut remote) = (Plan::default(), String::new());
    for Pair { local_path, remote_path: given } in pairs {
        let is_directory = fs::stat(local_path)?.kind == Kind::Directory;
        if is_directory && !recursive {
            bail!("{local_path} is a folder: set `recursive`, or use sync");
        }
        remote = remote_path(given);
        let is_folder = |found: RemoteMetadata| found.kind == RemoteKind::Directory;
        if given.ends_with('/')
            || !is_directory && toolcell_upload::stat(sftp, &remote, true)?.is_some_and(is_folder)
        {
            let name = fs::split(local_path.trim_end_matches('/')).1;
            if name != "." && name != ".." {
                remote = fs::join(&remote, name);
            }
        }
        plan.add(local_path, &remote, true)?;
    }
    let summary = plan.send(sftp, if overwrite { Existing::Replace } else { Existing::Refuse })?;
    Ok(if pairs.len() == 1 {
        format!("Uploaded to {remote}: {summary}")
    } else {
        format!("Uploaded {summary}")
    })
}

pub fn sync(sftp: &Sftp, local: &str, remote: &str) -> Result<String> {
    let mut plan = Plan::default();
    plan.add(local, remote, false)?;
    Ok(format!("Synced to {remote}: {}", plan.send(sftp, Existing::Update)?))
}

pub fn download(
    sftp: &Sftp,
    remote: &str,
    given: &str,
    recursive: bool,
    overwrite: bool,
) -> Result<String> {
    let found = existing(sftp, remote, true)?;
    let is_directory = found.kind == RemoteKind::Directory;
    if is_directory && !recursive {
        bail!("remote {remote} is a folder: set `recursive`");
    }
    let is_folder = given.ends_with('/')
        || !is_directory && fs::stat(given).is_ok_and(|local| local.kind == Kind::Directory);
    let name = fs::split(remote).1;
    let local = fs::resolve(&if is_folder && name != ".." {
        fs::join(given, name)
    } else {
        given.to_owned()
    })?;
    if is_directory {
        return download_tree(sftp, remote, &local, found, overwrite);
    }
    let bytes = fetch(sftp, remote, &local, found, overwrite, (0, found.size))?;
    Ok(format!("Downloaded to {local}: 1 file ({})", counted(bytes, "byte")))
}

fn download_tree(
    sftp: &Sftp,
    remote: &str,
    local: &str,
    root: RemoteMetadata,
    overwrite: bool,
) -> Result<String> {
    let mut git = 0;
    let entries = tree(sftp, remote, |name| {
        git += u64::from(name == ".git");
        name != ".git"
    })?;
    let total = entries
        .iter()
        .filter(|(_, found)| found.kind == RemoteKind::File)
        .map(|(_, found)| found.size);
    let total = total.fold(0, u64::saturating_add);
    let (mut files, mut bytes, mut special, mut denied) = (0_u64, 0, 0, 0);
    make_directory(local, root)?;
    for (below, found) in entries {
        let path = fs::join(local, &below);
        let outcome = match found.kind {
            RemoteKind::Directory => make_directory(&path, found),
            RemoteKind::File => {
                fetch(sftp, &fs::join(remote, &below), &path, found, overwrite, (bytes, total))
                    .map(|size| (files, bytes) = (files + 1, bytes + size))
            }
            RemoteKind::Symlink | RemoteKind::Other => {
                special += 1;
                Ok(())
            }
        };
        match outcome {
            Err(Error::Denied(_)) => denied += 1,
            outcome => outcome?,
        }
    }
    let skipped = fs::Skipped { ignored: 0, denied, unreadable: 0, special, without_match: 0 };
    let note = skipped.note(&[(git, ".git")]).map(|note| format!(" {note}")).unwrap_or_default();
    Ok(format!(
        "Downloaded to {local}: {} ({}){note}",
        counted(files, "file"),
        counted(bytes, "byte")
    ))
}

/// Stages a folder, which is as private as the remote one if it is new.
fn make_directory(local: &str, found: RemoteMetadata) -> Result<()> {
    let is_new = fs::stat_entry(local)?.is_none();
    fs::create_directory(local)?;
    if is_new && found.mode != 0 && found.mode & 0o055 != 0o055 {
        fs::set_mode(local, found.mode & 0o755 | 0o700)?;
    }
    Ok(())
}

/// Stages one file, and gives its size.
fn fetch(
    sftp: &Sftp,
    remote: &str,
    local: &str,
    found: RemoteMetadata,
    overwrite: bool,
    (done, total): (u64, u64),
) -> Result<u64> {
    let is_new = fs::stat_entry(local)?.is_none();
    if !is_new && !overwrite {
        return Err(Error::AlreadyExists(format!("{local} exists; set `overwrite` to replace it")));
    }
    let (writer, download, mut size) = (Writer::create(local)?, Download::open(sftp, remote)?, 0);
    loop {
        let piece = download.read()?;
        if piece.is_empty() {
            break;
        }
        writer.append(&piece)?;
        size += piece.len() as u64;
        context::progress(done + size, Some(total), remote);
    }
    writer.finish()?;
    // A private file stays private and a program stays runnable, but no server makes a file writable to others.
    if is_new && found.mode != 0 {
        fs::set_mode(local, found.mode & 0o755 | 0o600)?;
    }
    Ok(size)
}
