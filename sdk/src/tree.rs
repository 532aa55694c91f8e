//! Everything at a path, for tools that copy or pack it.

use crate::fs::{self, Kind, Metadata, Walk};
use crate::walk::readings;
use crate::{Error, Result};

/// A file, or a directory and all that it holds, ignored files and environments too.
pub struct Tree {
    /// The start, resolved, and then what is below it, a directory before what it holds.
    pub entries: Vec<(String, Metadata)>,
    /// A line that counts what is missing from `entries`. Show it to the caller.
    pub note: Option<String>,
}

impl Tree {
    /// Lists `path`, but for what matches one of the `excludes` globs. A link is followed only if it
    /// is `path` itself. Denied entries, files that hold a secret, `.git`, FIFOs, sockets and devices are left out and counted.
    pub fn at(path: &str, excludes: &[String]) -> Result<Self> {
        let start = fs::resolve(path)?;
        let mut entries = vec![(start.clone(), fs::stat(&start)?)];
        if entries[0].1.kind != Kind::Directory {
            return Ok(Self { entries, note: None });
        }
        let walk = Walk::open(&start)?;
        walk.include_ignored();
        let excludes = excludes.iter().filter(|glob| !glob.is_empty());
        let filter = excludes.flat_map(|glob| readings(&format!("!{glob}"), &start));
        walk.filter(&filter.collect::<Vec<_>>())?;
        let (mut special, mut withheld) = (0, 0);
        for entry in walk.entries() {
            let path = entry?.path;
            match fs::stat_entry(&path)? {
                Some(metadata) if metadata.kind == Kind::Other => special += 1,
                Some(metadata) if metadata.kind == Kind::File && is_withheld(&path) => {
                    withheld += 1
                }
                found => entries.extend(found.map(|metadata| (path, metadata))),
            }
        }
        let directories = entries.iter().filter(|(_, metadata)| metadata.kind == Kind::Directory);
        let git = directories.filter(|(path, _)| fs::stat(&fs::join(path, ".git")).is_ok()).count();
        let own = [
            (withheld, "with a secret"),
            (special, "FIFO, socket or device"),
            (git as u64, ".git"),
        ];
        Ok(Self { entries, note: walk.note(&own) })
    }
}

fn is_withheld(path: &str) -> bool {
    matches!(fs::File::open(path), Err(Error::Denied(_)))
}
