//! Looking at and changing remote files.

use std::time::{Duration, UNIX_EPOCH};

use toolcell_sdk::counted;
use toolcell_sdk::prelude::*;
use toolcell_sdk::ssh::{RemoteKind, RemoteMetadata, Sftp};

const MAX_TREE_ENTRIES: usize = 200_000;
const MAX_PATH_BYTES: usize = 4096;

pub fn existing(sftp: &Sftp, path: &str, follow_link: bool) -> Result<RemoteMetadata> {
    toolcell_upload::stat(sftp, path, follow_link)?
        .ok_or_else(|| Error::NotFound(format!("there is no remote {path}")))
}

/// Everything below a directory, by relative path, a directory before what it holds. No link is followed.
pub fn tree(
    sftp: &Sftp,
    root: &str,
    mut is_wanted: impl FnMut(&str) -> bool,
) -> Result<Vec<(String, RemoteMetadata)>> {
    let (mut entries, mut waiting) = (Vec::new(), vec![String::new()]);
    while let Some(directory) = waiting.pop() {
        let path = if directory.is_empty() { root.to_owned() } else { fs::join(root, &directory) };
        for (name, found) in
            sftp.read_directory(&path)?.into_iter().filter(|(name, _)| is_wanted(name))
        {
            let below = fs::join(&directory, &name);
            waiting.extend((found.kind == RemoteKind::Directory).then(|| below.clone()));
            entries.push((below, found));
        }
        if entries.len() > MAX_TREE_ENTRIES || directory.len() > MAX_PATH_BYTES {
            return Err(Error::Limit(format!(
                "remote {root} has over {MAX_TREE_ENTRIES} entries, or no bottom"
            )));
        }
    }
    Ok(entries)
}

fn line(name: &str, found: &RemoteMetadata) -> String {
    let (kind, suffix) = match found.kind {
        RemoteKind::File => ("file", ""),
        RemoteKind::Directory => ("dir", "/"),
        RemoteKind::Symlink => ("link", ""),
        RemoteKind::Other => ("other", ""),
    };
    let name = if name.contains(char::is_control) {
        format!("{name:?}")
    } else {
        name.trim_end_matches('/').to_owned()
    };
    format!(
        "{kind:5} {:04o} {:>10} {} {name}{suffix}",
        found.mode,
        found.size,
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(found.modified.into()))
    )
}

pub fn list(sftp: &Sftp, path: &str) -> Result<String> {
    if existing(sftp, path, true)?.kind != RemoteKind::Directory {
        return stat(sftp, path);
    }
    let lines: Vec<_> =
        sftp.read_directory(path)?.iter().map(|(name, found)| line(name, found)).collect();
    Ok(if lines.is_empty() { format!("{path} is empty.") } else { lines.join("\n") })
}

pub fn stat(sftp: &Sftp, path: &str) -> Result<String> {
    let found = existing(sftp, path, false)?;
    let target = (found.kind == RemoteKind::Symlink)
        .then(|| sftp.real_path(path).unwrap_or_else(|_| "nothing".into()));
    Ok(line(path, &found) + &target.map(|target| format!(" -> {target}")).unwrap_or_default())
}

pub fn make_directory(sftp: &Sftp, path: &str, recursive: bool) -> Result<String> {
    match toolcell_upload::stat(sftp, path, true)? {
        Some(found) if found.kind == RemoteKind::Directory => {
            return Ok(format!("{path} exists already."));
        }
        None if !recursive => sftp.create_directory(path).map_err(|error| match error {
            Error::NotFound(message) => {
                Error::NotFound(format!("{message}; set `recursive` to make its parents"))
            }
            error => error,
        })?,
        _ => toolcell_upload::create_directories(sftp, path)?,
    }
    Ok(format!("Made {path}."))
}

pub fn remove(sftp: &Sftp, path: &str, recursive: bool) -> Result<String> {
    if existing(sftp, path, false)?.kind != RemoteKind::Directory {
        return sftp.remove_file(path).map(|()| format!("Removed {path}."));
    }
    if fs::below(&sftp.real_path(path)?, &sftp.real_path(".")?).is_some() {
        bail!(
            "remote {path} is the home folder or holds it, and remote changes cannot be undone. Name what is inside it"
        );
    }
    if !recursive && !sftp.read_directory(path)?.is_empty() {
        bail!("remote {path} is not empty: set `recursive`");
    }
    let entries = tree(sftp, path, |_| true)?;
    for (done, (below, found)) in entries.iter().rev().enumerate() {
        let path = fs::join(path, below);
        context::progress(done as u64, Some(entries.len() as u64), &path);
        let removed = if found.kind == RemoteKind::Directory {
            sftp.remove_directory(&path)
        } else {
            sftp.remove_file(&path)
        };
        removed
            .map_err(|error| error.within(format!("{done} of {} were removed", entries.len())))?;
    }
    sftp.remove_directory(path)?;
    Ok(format!("Removed {path}, which held {}.", counted(entries.len(), "item")))
}
