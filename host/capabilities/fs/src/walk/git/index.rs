//! The names in git's index, in versions 2 to 4 and split or whole, as gitformat-index(5) lays it out.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use crate::disk::{self, Spot, Status};
use crate::real_path;
use crate::walk::opening::patiently;

/// The most that an index, and the names in it, may take.
const MAX_BYTES: usize = 512 << 20;
/// The times, device, inode, mode, owner and size with which an entry starts.
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u8 = 0x40;

/// Large indexes that were read lately, the newest last, so that a small call stays small in a large
/// repository.
static RECENT: Mutex<Vec<(Status, Arc<Index>)>> = Mutex::new(Vec::new());
const MAX_RECENT: usize = 4;
const WORTH_KEEPING_BYTES: u64 = 16 << 10;
/// A file that is younger can change again without `stat` showing it.
const CLOCK_TICK_NS: i64 = 2_000_000_000;

/// The paths that a repository tracks.
pub(super) struct Index {
    /// Sorted, and in lower case if case is ignored.
    names: Vec<Box<[u8]>>,
    ignores_case: bool,
}

impl Index {
    pub fn read(path: &Path, hash_bytes: usize, ignores_case: bool) -> io::Result<Arc<Self>> {
        let (file, status) = open(path)?;
        let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same =
            |it: &&(Status, Arc<Self>)| it.0 == status && it.1.ignores_case == ignores_case;
        if let Some((_, index)) = recent().iter().find(is_same) {
            return Ok(index.clone());
        }
        let age_ns = disk::nanoseconds(SystemTime::now()) - status.identity.changed_ns;

        let bytes = contents(file, status)?;
        let (mut names, link) = parse(&bytes, hash_bytes).ok_or_else(damaged)?;
        if let Some((hash, deleted)) = link.and_then(|link| link.split_at_checked(hash_bytes))
            && hash.iter().any(|byte| *byte != 0)
        {
            let (file, status) =
                open(&path.with_file_name(format!("sharedindex.{}", hex::encode(hash))))?;
            let (mut shared, _) =
                parse(&contents(file, status)?, hash_bytes).ok_or_else(damaged)?;
            blank_out(&mut shared, deleted).ok_or_else(damaged)?;
            names.append(&mut shared);
            // An entry that replaces a shared one has no name of its own.
            names.retain(|name| !name.is_empty());
        }
        if ignores_case {
            names.iter_mut().for_each(|name| name.make_ascii_lowercase());
        }
        names.sort_unstable();

        let index = Arc::new(Self { names, ignores_case });
        if status.metadata.size >= WORTH_KEEPING_BYTES && age_ns > CLOCK_TICK_NS {
            let mut recent = recent();
            if recent.len() == MAX_RECENT {
                recent.remove(0);
            }
            recent.push((status, index.clone()));
        }
        Ok(index)
    }

    pub fn paths(&self) -> impl Iterator<Item = &[u8]> {
        self.names.iter().map(|name| &**name)
    }

    /// Whether this path is tracked, or it is a directory and something below it is. If case is
    /// ignored, it must be in lower case.
    pub fn has(&self, path: &[u8], is_dir: bool) -> bool {
        let first_from =
            |wanted: &[u8]| self.names.get(self.names.partition_point(|name| **name < *wanted));
        let is_below = |directory: Vec<u8>| {
            first_from(&directory).is_some_and(|name| name.starts_with(&directory))
        };
        first_from(path).is_some_and(|name| **name == *path)
            || is_dir && is_below([path, b"/"].concat())
    }
}

fn damaged() -> io::Error {
    io::Error::other("damaged, so tracked files that an ignore rule matches are missing")
}

fn open(path: &Path) -> io::Result<(File, Status)> {
    let path = real_path(path);
    patiently(|| Spot::at(&path)?.open())
}

fn contents(file: File, status: Status) -> io::Result<Vec<u8>> {
    let size = status.metadata.size;
    if size > MAX_BYTES as u64 {
        return Err(io::Error::other(format!("over {} MiB", MAX_BYTES >> 20)));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

type Names = Vec<Box<[u8]>>;

/// One file's names, and its `link` extension if it is the small part of a split index.
fn parse(bytes: &[u8], hash_bytes: usize) -> Option<(Names, Option<&[u8]>)> {
    let mut rest = bytes.get(..bytes.len().checked_sub(hash_bytes)?)?.strip_prefix(b"DIRC")?;
    let version = number(&mut rest).filter(|version| (2..=4).contains(version))?;
    let (mut names, mut name, mut room) = (Vec::new(), Vec::new(), MAX_BYTES);
    for _ in 0..number(&mut rest)? {
        let before = rest.len();
        let fixed = rest.split_off(..STAT_BYTES + hash_bytes + 2)?;
        if fixed[STAT_BYTES + hash_bytes] & HAS_MORE_FLAGS != 0 {
            rest.split_off(..2)?;
        }
        // Version 4 spells a name as a change to the one before it.
        let kept = if version == 4 { name.len().checked_sub(varint(&mut rest)?)? } else { 0 };
        name.truncate(kept);
        name.extend_from_slice(rest.split_off(..memchr::memchr(0, rest)?)?);
        let padding = if version == 4 { 1 } else { 8 - (before - rest.len()) % 8 };
        rest.split_off(..padding)?;
        room = room.checked_sub(name.len())?;
        names.push(name.as_slice().into());
    }
    let mut link = None;
    while !rest.is_empty() {
        let (signature, length) = (rest.split_off(..4)?, number(&mut rest)?);
        let extension = rest.split_off(..length)?;
        if signature == b"link" {
            link = Some(extension);
        }
    }
    Some((names, link))
}

fn number(rest: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?) as usize)
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        value = value.checked_mul(128)? | usize::from(byte & 0x7F);
        if byte < 0x80 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}

/// Empties the names whose bits are set in an EWAH bitmap. That is a series of marker words, each of
/// which gives a run of words that are all zeros or all ones, and how many literal words follow it.
fn blank_out(names: &mut [Box<[u8]>], mut bitmap: &[u8]) -> Option<()> {
    if bitmap.is_empty() {
        return Some(());
    }
    let (_bits, count) = (number(&mut bitmap)?, number(&mut bitmap)?);
    let words = bitmap.as_chunks::<8>().0.get(..count)?;
    let mut words = words.iter().map(|word| u64::from_be_bytes(*word));
    let mut stretches = names.chunks_mut(64);
    while let Some(marker) = words.next() {
        let fill = if marker & 1 == 1 { u64::MAX } else { 0 };
        let run = std::iter::repeat_n(fill, (marker >> 1) as u32 as usize);
        let literals = words.by_ref().take((marker >> 33) as usize);
        for (word, stretch) in run.chain(literals).zip(&mut stretches) {
            let set = stretch.iter_mut().enumerate().filter(|(bit, _)| (word >> bit) & 1 == 1);
            set.for_each(|(_, name)| *name = Box::default());
        }
    }
    Some(())
}
