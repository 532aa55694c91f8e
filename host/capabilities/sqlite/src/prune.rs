//! Emptying the caches that other workspaces have left behind.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::gate::companion;
use crate::{Bounds, connection};

/// A database says with a table of this name that all of it can be made again.
const CACHE_MARK: &str = "toolcell_cache";
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Empties each cache in `folder` that has not been written for 30 days. One that fails stays as it is.
pub(crate) fn caches(folder: &Path, bounds: &Bounds) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|extension| extension == "sqlite")
            && age(&path).is_some_and(|age| age > MAX_AGE)
            && age(&companion(&path, "-wal")).is_none_or(|age| age > MAX_AGE)
            && !(bounds.is_stopped)()
        {
            let _ = empty_if_cache(&path, bounds);
        }
    }
}

fn age(file: &Path) -> Option<Duration> {
    Some(file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

fn empty_if_cache(path: &Path, bounds: &Bounds) -> rusqlite::Result<()> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let connection = Connection::open_with_flags(path, flags)?;
    let sql = "SELECT count(*) FROM sqlite_schema WHERE name = ?";
    if connection.query_row(sql, [CACHE_MARK], |row| row.get::<_, bool>(0))? {
        connection::erase(&connection, bounds)?;
    }
    Ok(())
}
