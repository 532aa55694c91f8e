//! The compile cache, which any number of servers can share.
//!
//! An entry is a SHA-256 of its name and contents, then the contents. It appears by a rename, and one
//! that fails its check is made again. The cache is only ever an optimisation: if it cannot be
//! written, everything still works.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

const DAY: Duration = Duration::from_secs(86_400);
const UNUSED_DAYS: u32 = 30;

#[derive(Debug, Clone)]
pub(crate) struct Cache {
    directory: PathBuf,
}

fn checksum(name: &str, contents: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(name).chain_update(contents).finalize().into()
}

fn age(file: &fs::Metadata) -> Duration {
    file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory: directory.join("components-1") }
    }

    pub fn has(&self, name: &str) -> bool {
        self.directory.join(name).exists()
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let mut file = File::open(self.directory.join(name)).ok()?;
        let (mut expected, mut contents) = ([0; 32], Vec::new());
        let read = file.read_exact(&mut expected).and_then(|()| file.read_to_end(&mut contents));
        if read.is_err() || checksum(name, &contents) != expected {
            tracing::warn!("the cache entry {name} is damaged and will be made again");
            return None;
        }
        if file.metadata().is_ok_and(|found| age(&found) > DAY) {
            let _ = file.set_modified(SystemTime::now());
        }
        Some(contents)
    }

    pub fn put(&self, name: &str, contents: &[u8]) {
        let written = toolcell_fs::replace_private(&self.directory.join(name), |file| {
            file.write_all(&checksum(name, contents))?;
            file.write_all(contents)
        });
        if let Err(error) = written {
            tracing::warn!(
                "cannot write the compile cache in {}: {error}",
                self.directory.display()
            );
        }
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            if entry.metadata().is_ok_and(|found| age(&found) > DAY * UNUSED_DAYS) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Waits until no other server is making this entry, and keeps them waiting while the file is open.
    pub async fn claim(&self, name: &str) -> Option<File> {
        let file =
            toolcell_fs::append_private(&self.directory.join(format!("{name}.lock"))).ok()?;
        // The other server may be stopped, so the wait has an end.
        for _ in 0..6000 {
            match file.try_lock() {
                Err(fs::TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                locked => return locked.ok().map(|()| file),
            }
        }
        None
    }
}
