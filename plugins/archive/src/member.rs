//! What archives hold, whatever their format.

use std::io::Read;

use toolcell_sdk::fs::Metadata;
use toolcell_sdk::prelude::*;

pub const SECOND_NS: i64 = 1_000_000_000;

/// Something on disk that goes into an archive.
pub struct Source {
    /// Its name in the archive.
    pub name: String,
    pub path: String,
    pub metadata: Metadata,
}

impl Source {
    /// When it was last changed, in seconds since 1970.
    pub fn modified(&self) -> i64 {
        self.metadata.modified_ns.div_euclid(SECOND_NS)
    }
}

/// Something that comes out of an archive. Nothing in it can be trusted.
pub struct Member<'a> {
    pub name: String,
    pub attributes: Attributes,
    pub body: Body<'a>,
}

/// What an archive says of a file or folder besides its contents.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub mode: Option<u32>,
    /// When it was last changed, in nanoseconds since 1970.
    pub modified_ns: Option<i64>,
}

impl Attributes {
    /// Gives them to a staged file or folder.
    pub fn apply(self, path: &str) -> Result<()> {
        if let Some(mode) = self.mode.map(|mode| mode & 0o777).filter(|mode| *mode != 0) {
            fs::set_mode(path, mode)?;
        }
        self.modified_ns.map_or(Ok(()), |time| fs::set_modified(path, time))
    }
}

pub enum Body<'a> {
    Directory,
    File {
        /// A lone compressed file does not state it.
        size: Option<u64>,
        data: &'a mut dyn Read,
    },
    /// A symbolic link, with its target.
    Symlink(String),
    /// Another name for the earlier member that it names.
    HardLink(String),
    /// A FIFO or a device.
    Special,
}
