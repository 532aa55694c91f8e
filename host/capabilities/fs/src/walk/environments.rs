//! Directories that say of themselves that they hold installed packages or a cache.

use std::io::Read;
use std::path::Path;

use super::opening::patiently;
use crate::disk::{Kind, Spot};

/// The mark of the Cache Directory Tagging Specification, and what that file must start with.
const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_SIGNATURE: [u8; 43] = *b"Signature: 8a477f597d28d172789f06886806bc55";

/// What npm, pnpm and Yarn leave in a `node_modules` that they have filled.
const NODE_MARKS: [&str; 4] =
    [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"];

/// The entry that marks a directory, if it has one. `kind_of` looks a name up in its listing.
pub(super) fn mark(
    directory: &Path,
    kind_of: impl Fn(&str) -> Option<Kind>,
) -> Option<&'static str> {
    let has_file = |name: &str| kind_of(name) == Some(Kind::File);
    if has_file("pyvenv.cfg") {
        Some("pyvenv.cfg")
    } else if kind_of("conda-meta") == Some(Kind::Directory) {
        Some("conda-meta")
    } else if has_file(CACHE_TAG) && is_signed(&directory.join(CACHE_TAG)) {
        Some(CACHE_TAG)
    } else if directory.file_name().is_some_and(|name| name == "node_modules") {
        NODE_MARKS.into_iter().find(|name| has_file(name))
    } else {
        None
    }
}

fn is_signed(tag: &Path) -> bool {
    let mut start = [0; CACHE_SIGNATURE.len()];
    let opened = patiently(|| Spot::at(tag)?.open());
    opened.and_then(|(mut file, _)| file.read_exact(&mut start)).is_ok() && start == CACHE_SIGNATURE
}
