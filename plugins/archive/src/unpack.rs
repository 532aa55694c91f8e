//! Staging an archive's members: inside the output folder, and within the caps.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, IntoInnerError, Read};

use toolcell_sdk::counted;
use toolcell_sdk::fs::Kind;
use toolcell_sdk::prelude::*;

use crate::BUFFER_BYTES;
use crate::member::{Attributes, Body, Member};
use crate::refused::Refused;

/// How many names a member's path may have. Each step costs the host more the deeper it is.
const MAX_DEPTH: usize = 256;

/// The most that one archive may unpack to. These are the tool's settings.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Caps {
    max_mb: u64,
    max_entries: u64,
}

impl Default for Caps {
    fn default() -> Self {
        Self { max_mb: 1024, max_entries: 100_000 }
    }
}

/// Takes members one by one. An error discards all that it has staged.
pub struct Unpacker {
    output: String,
    caps: Caps,
    entries: u64,
    /// What has been decompressed, skipped members included.
    bytes: u64,
    written: u64,
    files: u64,
    replaced: u64,
    special: u64,
    last_file: Option<String>,
    refused: Refused,
    links: Vec<String>,
    /// Every folder below `output` that a member is, or is in.
    folders: BTreeMap<String, Folder>,
}

enum Folder {
    /// It was there before, and keeps its mode and its time.
    Old,
    /// With what the archive says of it, which may come after what it holds.
    New(Attributes),
}

impl Unpacker {
    /// Starts on a resolved folder, which it makes.
    pub fn new(output: String, caps: Caps) -> Result<Self> {
        if fs::stat_entry(&output)?.is_none_or(|found| found.kind != Kind::Directory) {
            fs::create_directory(&output)?;
        }
        let (last_file, refused, links, folders) = Default::default();
        let [entries, bytes, written, files, replaced, special] = [0; 6];
        Ok(Self {
            output,
            caps,
            entries,
            bytes,
            written,
            files,
            replaced,
            special,
            last_file,
            refused,
            links,
            folders,
        })
    }

    /// Refuses an archive of so many entries and bytes, if they are too many.
    pub fn check_caps(&self, entries: u64, bytes: u64) -> Result<()> {
        let Caps { max_mb, max_entries } = self.caps;
        let (cap, setting) = match () {
            () if entries > max_entries => (format!("{max_entries} entries"), "max_entries"),
            () if bytes > max_mb.saturating_mul(1 << 20) => (format!("{max_mb} MB"), "max_mb"),
            () => return Ok(()),
        };
        Err(Error::Limit(format!(
            "it unpacks to more than the limit of {cap}; an admin can raise `settings.{setting}` \
             under [tools.decompress]"
        )))
    }

    /// Refuses a member by its name, which a zip tells before anything is staged.
    pub fn check_name(&self, name: &str) -> Result<()> {
        self.path_of(name).map(drop).map_err(|error| about(name, error))
    }

    /// Stages one member, or skips it if policy refuses it.
    pub fn add(&mut self, Member { name, attributes, body }: Member) -> Result<()> {
        self.entries += 1;
        self.spend(if let Body::File { size: Some(size), .. } = body { size } else { 0 })?;
        let path = self.path_of(&name).map_err(|error| about(&name, error))?;
        let replaced = self.replaced;
        match self.place(&path, attributes, body) {
            // Once the file in its place has been removed, to skip it would lose that file.
            Err(reason @ Error::Denied(_)) if self.replaced == replaced => {
                self.refused.add(path, reason);
                Ok(())
            }
            placed => placed.map_err(|error| about(&name, error)),
        }
    }

    /// Makes the last checks and says what was unpacked.
    pub fn finish(self) -> Result<String> {
        if let Some(reason) = self.refused.reason().filter(|_| self.files == 0) {
            return Err(reason.clone());
        }
        // A later link can change where an earlier one leads.
        for link in &self.links {
            self.confine(link).map_err(|error| error.within(format!("link {link}")))?;
        }
        // Last and from the inside out, since a folder may be read-only.
        for (path, folder) in self.folders.iter().rev() {
            if let Folder::New(attributes) = folder {
                attributes.apply(path)?;
            }
        }
        let (files, bytes) = (counted(self.files, "file"), counted(self.written, "byte"));
        let output = if self.output == "." { "the workspace" } else { &self.output };
        let mut text = format!("Unpacked {files} ({bytes}) into {output}.");
        if let (Some(path), 1) = (&self.last_file, self.entries) {
            text += &format!(" It is {path}.");
        }
        if self.replaced > 0 {
            text += &format!(" Replaced {}.", counted(self.replaced, "existing file"));
        }
        if self.special > 0 {
            text += &format!("\n[Skipped: {} FIFO or device]", self.special);
        }
        text.extend(self.refused.note().map(|note| format!("\n{note}")));
        Ok(text)
    }

    fn place(&mut self, path: &str, attributes: Attributes, body: Body) -> Result<()> {
        self.confine(path)?;
        let is_folder = matches!(body, Body::Directory);
        self.note_folders(if is_folder { path } else { fs::split(path).0 });
        match body {
            Body::Special => self.special += 1,
            Body::Directory => {
                if !fs::stat(path).is_ok_and(|found| found.kind == Kind::Directory) {
                    fs::create_directory(path)?;
                }
                if let Some(Folder::New(stated)) = self.folders.get_mut(path) {
                    *stated = attributes;
                }
            }
            Body::Symlink(target) => {
                if target.starts_with('/') {
                    return Err(self.outside());
                }
                self.confine_target(path, &target)?;
                self.clear(path)?;
                fs::symlink(&target, path)?;
                self.files += 1;
                self.links.push(path.to_owned());
            }
            Body::HardLink(original) => {
                let original = self.path_of(&original)?;
                if self.refused.has(&original) {
                    return Err(Error::Denied(format!("it is another name for {original}")));
                }
                self.confine(&original)?;
                let mut file = fs::File::open(&original)?;
                self.spend(file.size())?;
                self.write(path, attributes, Some(file.size()), &mut file)?;
            }
            Body::File { size, data } => self.write(path, attributes, size, data)?,
        }
        Ok(())
    }

    /// Records whether a folder and those round it exist, before a member makes them.
    fn note_folders(&mut self, mut path: &str) {
        while fs::below(&self.output, path).is_some_and(|rest| !rest.is_empty())
            && !self.folders.contains_key(path)
        {
            let folder = if fs::stat(path).is_ok() {
                Folder::Old
            } else {
                Folder::New(Attributes::default())
            };
            self.folders.insert(path.to_owned(), folder);
            path = fs::split(path).0;
        }
    }

    /// Stages a file. A stated size has been spent already.
    fn write(
        &mut self,
        path: &str,
        attributes: Attributes,
        size: Option<u64>,
        data: &mut dyn Read,
    ) -> Result<()> {
        self.clear(path)?;
        let most = size.unwrap_or(self.caps.max_mb.saturating_mul(1 << 20));
        let capacity = most.min(BUFFER_BYTES as u64) as usize;
        let mut writer = BufWriter::with_capacity(capacity, fs::Writer::create(path)?);
        // Reading past the end shows a size that is false, and has the checksum compared.
        let length = io::copy(&mut data.take(most.saturating_add(1)), &mut writer)?;
        match size {
            None => self.spend(length)?,
            Some(size) if size == length => {}
            Some(size) => {
                bail!("it does not hold the {size} bytes that it states: the archive is damaged")
            }
        }
        writer.into_inner().map_err(IntoInnerError::into_error)?.finish()?;
        self.files += 1;
        self.written += length;
        self.last_file = Some(path.to_owned());
        attributes.apply(path)
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.check_caps(self.entries, self.bytes)
    }

    /// Makes way for a file or link, so that nothing is written through a symbolic link.
    fn clear(&mut self, path: &str) -> Result<()> {
        match fs::stat_entry(path)? {
            None => Ok(()),
            Some(found) if found.kind == Kind::Directory => bail!("{path} is a folder"),
            Some(_) => {
                fs::remove(path, false)?;
                self.replaced += 1;
                Ok(())
            }
        }
    }

    /// Where a member of this name goes.
    fn path_of(&self, name: &str) -> Result<String> {
        // Judged as Windows would too, so that an archive is refused alike on every system.
        let has_drive = matches!(name.as_bytes(), [_, b':', b'/' | b'\\', ..]);
        let climbs = name.split(['/', '\\']).any(|part| part == "..");
        if name.starts_with(['/', '\\']) || has_drive || climbs {
            return Err(self.outside());
        }
        let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        match parts.len() {
            0 => Ok(self.output.clone()),
            1..=MAX_DEPTH => Ok(fs::join(&self.output, &parts.join("/"))),
            _ => Err(Error::Limit(format!("it is nested over the limit of {MAX_DEPTH} levels"))),
        }
    }

    /// Refuses a link that leads out of the output folder.
    fn confine_target(&self, link: &str, target: &str) -> Result<()> {
        let depth = fs::below(&self.output, link).map_or(0, |it| it.matches('/').count());
        let spelt_depth = target.split('/').try_fold(depth, |depth, part| match part {
            "" | "." => Some(depth),
            ".." => depth.checked_sub(1),
            _ => Some(depth + 1),
        });
        match self.confine(&fs::join(fs::split(link).0, target)) {
            Err(Error::Denied(_)) if spelt_depth.is_none() => Err(self.outside()),
            confined => confined,
        }
    }

    /// Refuses a path that leaves the output folder, by links on disk or links staged so far.
    fn confine(&self, path: &str) -> Result<()> {
        fs::below(&self.output, &fs::resolve(path)?).map(drop).ok_or_else(|| self.outside())
    }

    fn outside(&self) -> Error {
        Error::Invalid(format!("it leads outside the output folder, {}", self.output))
    }
}

/// An error with the name of its member in front, cut if it is long.
fn about(name: &str, error: Error) -> Error {
    let (start, rest) = name.split_at(name.floor_char_boundary(200));
    error.within(format!("entry {start:?}{}", if rest.is_empty() { "" } else { "…" }))
}
