//! What recovery could not do, kept until a call in that workspace has told its client.
//!
//! Recovery often runs as a server starts, or in another workspace's call, where no agent would hear of it.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::{disk, names, replace_private};

const FOLDER: &str = "notices";

#[derive(Serialize, Deserialize)]
struct Notice {
    version: u32,
    /// None if the record did not say, and then the next call of any workspace is told.
    workspace: Option<String>,
    text: String,
}

/// The notice has been logged too, so it is no failure if it cannot be kept.
pub(super) fn leave(journal: &Path, workspace: Option<&Path>, text: String) {
    let workspace = workspace.map(|path| names::spell(path).into_owned());
    let path = journal.join(FOLDER).join(disk::nanoseconds(SystemTime::now()).to_string());
    let notice = Notice { version: 1, workspace, text };
    let _ = replace_private(&path, |file| Ok(serde_json::to_writer(file, &notice)?));
}

/// Removes a workspace's notices, and gives them.
pub(crate) fn take(journal: &Path, workspace: &Path) -> Vec<String> {
    let Ok(entries) = fs::read_dir(journal.join(FOLDER)) else { return Vec::new() };
    let take = |entry: fs::DirEntry| {
        let notice: Notice = serde_json::from_slice(&fs::read(entry.path()).ok()?).ok()?;
        let is_meant = notice.workspace.is_none_or(|path| path == names::spell(workspace));
        (is_meant && fs::remove_file(entry.path()).is_ok()).then_some(notice.text)
    };
    let texts = entries.flatten().filter_map(take).collect();
    let _ = fs::remove_dir(journal.join(FOLDER));
    texts
}
