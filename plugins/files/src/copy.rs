//! The `copy` tool.

use toolcell_sdk::counted;
use toolcell_sdk::fs::{Kind, Tree};
use toolcell_sdk::prelude::*;
use toolcell_sdk::text;

use crate::paths::landing;

/// Copy a file or a whole folder, with modes and links.
#[derive(Deserialize, JsonSchema)]
pub struct Copy {
    source: String,
    /// The new path, or a folder/ to copy into
    destination: String,
    /// Replace files, and merge into a folder that exists
    #[serde(default)]
    overwrite: bool,
    /// Replace for good what is too large for the undo history
    #[serde(default)]
    #[expect(dead_code, reason = "the host acts on it")]
    no_undo: bool,
}

pub fn copy(args: Copy) -> Result<String> {
    let named = text::locate(&args.source, |path| Tree::at(path, &[]))?;
    let Tree { entries, note } = named.value;
    let (source, top) = &entries[0];
    let destination = fs::resolve(&landing(&named.path, top.kind, &args.destination)?)?;
    if fs::below(source, &destination).is_some() {
        bail!("cannot copy {source} onto or into itself");
    }
    if !args.overwrite && fs::stat_entry(&destination)?.is_some() {
        return Err(Error::AlreadyExists(format!(
            "{destination} exists already: set `overwrite` to replace it"
        )));
    }

    let (mut files, mut modes, mut links) = (0, Vec::new(), Vec::new());
    for (path, metadata) in &entries {
        let target = fs::join(&destination, fs::below(source, path).unwrap_or_default());
        let target = target.trim_end_matches('/').to_owned();
        if fs::below(source, &target).is_some() {
            bail!(
                "cannot copy {source} to {destination}: {path} would land inside {source} itself"
            );
        }
        let existing = fs::stat_entry(&target)?.map(|found| found.kind);
        match (metadata.kind, existing) {
            (Kind::Directory, Some(Kind::Directory)) => continue,
            (_, Some(Kind::Directory)) => bail!("{target} is a folder, and {path} is not"),
            // A link is replaced: to write through it would change a file somewhere else.
            (Kind::Symlink, Some(_)) | (_, Some(Kind::Symlink)) => fs::remove(&target, false)?,
            _ => {}
        }
        match metadata.kind {
            Kind::Symlink => {
                links.push((path, target, existing.is_some()));
                continue;
            }
            Kind::Directory => fs::create_directory(&target)?,
            _ => fs::copy(path, &target).and_then(|()| fs::require_current(&target))?,
        }
        files += u64::from(metadata.kind == Kind::File);
        modes.push((target, metadata.mode));
    }

    let mut notes = Vec::from_iter(note);
    for (path, target, replaces) in links {
        match fs::read_link(path).and_then(|leads_to| fs::symlink(&leads_to, &target)) {
            // To skip a link that replaces something would only delete that.
            Err(Error::Denied(_)) if !replaces => {
                notes.push(format!("[Skipped the link {path}: denied]"));
            }
            made => made.map_err(|error| error.within(format!("the link {path}")))?,
        }
    }
    // Last and from the inside out, since a folder may be read-only.
    modes.iter().rev().try_for_each(|(path, mode)| fs::set_mode(path, mode & 0o777))?;
    notes.insert(0, format!("Copied {source} to {destination} ({}).", counted(files, "file")));
    Ok(named.note + &notes.join("\n"))
}
