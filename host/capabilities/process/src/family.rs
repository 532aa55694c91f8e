//! What all of one client's programs share.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use toolcell_lease::{Leased, Terms, lock};

use crate::system;

/// Beyond this many, what programs have made is forgotten, and is then held to the rules like any file.
const MAX_MADE: usize = 200_000;

/// One client's programs. Dropping it removes their scratch folder.
#[derive(Debug)]
pub(crate) struct Family {
    pub scratch: PathBuf,
    /// The process id of each program's supervisor.
    pub supervisors: Mutex<HashSet<u32>>,
    /// The questions to which the person has said no, each as the arguments of its `toolcell allow`.
    pub declined: Mutex<HashSet<Vec<String>>>,
    /// What the client has been told already, and need not hear after every command.
    pub told: Mutex<HashSet<String>>,
    /// The tops of the clones and worktrees that the programs have made.
    pub copies: Mutex<HashSet<PathBuf>>,
    made: Mutex<HashSet<Birth>>,
}

/// What tells a file from every other that has had its name or its inode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Birth {
    pub inode: u64,
    pub time: Option<SystemTime>,
}

impl Birth {
    pub fn of(file: &Metadata) -> Self {
        Self { inode: toolcell_fs::change_mark(file).0, time: file.created().ok() }
    }
}

impl Leased for Family {
    const TERMS: Terms = Terms::UNLIMITED;
}

impl Family {
    pub fn new(scratch: PathBuf) -> Self {
        let (supervisors, declined, told, copies, made) = Default::default();
        Self { scratch, supervisors, declined, told, copies, made }
    }

    /// Makes the scratch folder, unless it is there.
    pub fn make_scratch(&self) -> io::Result<()> {
        system::make_private_directory(&self.scratch).map_err(|error| {
            io::Error::other(format!("cannot make the TMPDIR {}: {error}", self.scratch.display()))
        })
    }

    /// Notes a file or a socket that one of the programs has made.
    pub fn adopt(&self, file: &Metadata) {
        let mut made = lock(&self.made);
        if made.len() == MAX_MADE {
            made.clear();
        }
        made.insert(Birth::of(file));
    }

    pub fn has_made(&self, file: &Metadata) -> bool {
        lock(&self.made).contains(&Birth::of(file))
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        system::remove_tree(&self.scratch);
    }
}

/// The name under which the state directory keeps something about a folder.
pub(crate) fn key_of(folder: &Path) -> String {
    use sha2::{Digest, Sha256};
    hex::encode(&Sha256::digest(folder.as_os_str().as_encoded_bytes())[..16])
}
