//! The `rename` tool.

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::Located;

use crate::paths::{existing, landing, shown};

/// Move or rename a file, link or folder. Never replaces anything.
#[derive(Deserialize, JsonSchema)]
pub struct Rename {
    old_path: String,
    /// The new path, or a folder/ to move into
    new_path: String,
}

pub fn rename(args: Rename) -> Result<String> {
    let Located { value: kind, path: old_path, note } = existing(&args.old_path)?;
    let named = landing(&old_path, kind, &args.new_path)?;
    // A name that differs from the old one only in how it is composed resolves to the old one.
    let new_path = Some(shown(&named)?).filter(|path| *path != old_path).unwrap_or(named);
    fs::rename(&old_path, &new_path)?;
    Ok(format!("{note}Moved {old_path} to {new_path}."))
}
