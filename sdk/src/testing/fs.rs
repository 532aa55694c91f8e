//! The `fs` interface for unit tests: files in memory, with directories implied by their paths.
#![allow(missing_docs, reason = "each function is documented in fs.wit")]

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::STATE;
use crate::fs::{Editorconfig, Entry, Kind, Metadata};
use crate::{Error, Result};

/// A path's one spelling, relative to the workspace.
pub(super) fn key(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.strip_prefix("/workspace").unwrap_or(path).split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    names.join("/")
}

fn missing(path: &str) -> Error {
    Error::NotFound(format!("{path} does not exist"))
}

pub fn resolve(path: &str) -> Result<String> {
    Ok(Some(key(path)).filter(|key| !key.is_empty()).unwrap_or_else(|| ".".to_owned()))
}

pub fn read(path: &str) -> Result<Vec<u8>> {
    STATE.with_borrow(|state| state.files.get(&key(path)).cloned()).ok_or_else(|| missing(path))
}

pub fn write(path: &str, data: &[u8]) -> Result<()> {
    super::file(path, data);
    Ok(())
}

pub fn stat(path: &str, _follow_link: bool) -> Result<Metadata> {
    let (kind, size, mode) = match read(path) {
        Ok(data) => (Kind::File, data.len() as u64, 0o644),
        Err(_) => read_directory(path).map(|_| (Kind::Directory, 0, 0o755))?,
    };
    Ok(Metadata { kind, size, mode, modified_ns: 0 })
}

pub fn read_directory(path: &str) -> Result<Vec<Entry>> {
    let prefix = crate::fs::join(&key(path), "");
    let names: BTreeMap<String, Kind> = STATE.with_borrow(|state| {
        let below = state.files.keys().filter_map(|file| file.strip_prefix(&prefix));
        below
            .map(|rest| match rest.split_once('/') {
                Some((directory, _)) => (directory.to_owned(), Kind::Directory),
                None => (rest.to_owned(), Kind::File),
            })
            .collect()
    });
    if names.is_empty() && !prefix.is_empty() {
        return Err(missing(path));
    }
    Ok(names.into_iter().map(|(path, kind)| Entry { path, kind }).collect())
}

pub fn remove(path: &str, recursive: bool) -> Result<()> {
    if stat(path, false)?.kind == Kind::Directory && !recursive {
        return Err(Error::Invalid(format!("{path} is not empty")));
    }
    let (key, prefix) = (key(path), crate::fs::join(&key(path), ""));
    STATE.with_borrow_mut(|state| {
        state.files.retain(|file, _| *file != key && !file.starts_with(&prefix));
    });
    Ok(())
}

/// No other program changes the files of a test.
pub fn require_current(path: &str) -> Result<()> {
    stat(path, true).map(drop)
}

pub fn editorconfigs(path: &str) -> Result<Vec<Editorconfig>> {
    let key = key(path);
    let starts = key.rmatch_indices('/').map(|(slash, _)| slash + 1).chain([0]);
    let found = starts.filter_map(|start| {
        let data = read(&format!("{}.editorconfig", &key[..start])).ok()?;
        Some(Editorconfig { relative_path: key[start..].to_owned(), data })
    });
    Ok(found.collect())
}

pub struct File(Vec<u8>);

impl File {
    pub fn open(path: &str) -> Result<Self> {
        read(path).map(Self)
    }

    pub fn size(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn mark_shown(&self) {}

    pub fn read_at(&self, offset: u64, length: u32) -> Result<Vec<u8>> {
        let rest = self.0.get(offset as usize..).unwrap_or_default();
        Ok(rest[..rest.len().min(length as usize)].to_vec())
    }
}

pub struct Writer {
    path: String,
    data: RefCell<Vec<u8>>,
}

impl Writer {
    pub fn create(path: &str) -> Result<Self> {
        Ok(Self { path: path.to_owned(), data: RefCell::default() })
    }

    pub fn append(&self, data: &[u8]) -> Result<()> {
        self.data.borrow_mut().extend_from_slice(data);
        Ok(())
    }

    pub fn append_from(&self, source: &File, offset: u64, length: u64) -> Result<()> {
        self.append(&source.read_at(offset, length as u32)?)
    }

    pub fn finish(&self) -> Result<()> {
        write(&self.path, &self.data.borrow())
    }
}
