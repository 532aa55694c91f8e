//! Staging an archive's members: inside the output folder, and within the caps.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, IntoInnerError, Read};

use toolcell_sdk::counted;
use toolcell_sdk::fs::Kind;
use toolcell_sdk::prelude::*;

use crate::BUFFER_BYTES;
use crate::member::{Body, Member};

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
    bytes: u64,
    files: u64,
    replaced: u64,
    special: u64,
    links: Vec<String>,
    /// Every folder below `output` that a member is, or is in.
    folders: BTreeMap<String, Folder>,
}

enum Folder {
    /// It was there before, and keeps its mode.
    Old,
    /// With the mode that the archive gives it, which may come after what it holds.
    New(Option<u32>),
}

impl Unpacker {
    /// Starts on a resolved folder, which it makes.
    pub fn new(output: String, caps: Caps) -> Result<Self> {
        if fs::stat_entry(&output)?.is_none_or(|found| found.kind != Kind::Directory) {
            fs::create_directory(&output)?;
        }
        let (links, folders) = Default::default();
        let [entries, bytes, files, replaced, special] = [0; 5];
        Ok(Self { output, caps, entries, bytes, files, replaced, special, links, folders })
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

    /// Stages one member.
    pub fn add(&mut self, Member { name, mode, body }: Member) -> Result<()> {
        self.entries += 1;
        self.spend(0)?;
        self.place(&name, mode, body).map_err(|error| error.within(format!("entry {name:?}")))
    }

    /// Makes the last checks and says what was unpacked.
    pub fn finish(self) -> Result<String> {
        // A later link can change where an earlier one leads.
        for link in &self.links {
            self.confine(link).map_err(|error| error.within(format!("link {link}")))?;
        }
        // Last and from the inside out, since a folder may be read-only.
        for (path, folder) in self.folders.iter().rev() {
            if let Folder::New(Some(mode)) = folder {
                fs::set_mode(path, *mode)?;
            }
        }
        let (files, bytes) = (counted(self.files, "file"), counted(self.bytes, "byte"));
        let output = if self.output == "." { "the workspace" } else { &self.output };
        let mut text = format!("Unpacked {files} ({bytes}) into {output}.");
        if self.replaced > 0 {
            text += &format!(" Replaced {}.", counted(self.replaced, "existing file"));
        }
        if self.special > 0 {
            text += &format!("\n[Skipped: {} FIFO or device]", self.special);
        }
        Ok(text)
    }

    fn place(&mut self, name: &str, mode: Option<u32>, body: Body) -> Result<()> {
        let path = self.path_of(name)?;
        let mode = mode.map(|mode| mode & 0o777).filter(|mode| *mode != 0);
        let is_folder = matches!(body, Body::Directory);
        self.note_folders(if is_folder { &path } else { fs::split(&path).0 });
        match body {
            Body::Special => self.special += 1,
            Body::Directory => {
                if !fs::stat(&path).is_ok_and(|found| found.kind == Kind::Directory) {
                    fs::create_directory(&path)?;
                }
                if let Some(Folder::New(stated)) = self.folders.get_mut(&path) {
                    *stated = mode;
                }
            }
            Body::Symlink(target) => {
                if target.starts_with('/') {
                    return Err(self.outside());
                }
                self.clear(&path)?;
                self.confine(&fs::join(fs::split(&path).0, &target))?;
                fs::symlink(&target, &path)?;
                self.links.push(path);
            }
            Body::HardLink(original) => {
                let mut file = fs::File::open(&self.path_of(&original)?)?;
                self.write(&path, mode, file.size(), &mut file)?;
            }
            Body::File { size, data } => self.write(&path, mode, size, data)?,
        }
        Ok(())
    }

    /// Records whether a folder and those round it exist, before a member makes them.
    fn note_folders(&mut self, mut path: &str) {
        while fs::below(&self.output, path).is_some_and(|rest| !rest.is_empty())
            && !self.folders.contains_key(path)
        {
            let folder = if fs::stat(path).is_ok() { Folder::Old } else { Folder::New(None) };
            self.folders.insert(path.to_owned(), folder);
            path = fs::split(path).0;
        }
    }

    fn write(
        &mut self,
        path: &str,
        mode: Option<u32>,
        size: u64,
        data: &mut dyn Read,
    ) -> Result<()> {
        self.spend(size)?;
        self.clear(path)?;
        let capacity = size.min(BUFFER_BYTES as u64) as usize;
        let mut writer = BufWriter::with_capacity(capacity, fs::Writer::create(path)?);
        // The stated size is all that was paid for. Reading past it also checks a zip's CRC.
        if io::copy(&mut data.take(size + 1), &mut writer)? != size {
            bail!("it does not hold the {size} bytes that it states: the archive is damaged");
        }
        writer.into_inner().map_err(IntoInnerError::into_error)?.finish()?;
        mode.map_or(Ok(()), |mode| fs::set_mode(path, mode))
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.check_caps(self.entries, self.bytes)
    }

    /// Makes way for a file or link, so that nothing is written through a symbolic link.
    fn clear(&mut self, path: &str) -> Result<()> {
        self.files += 1;
        match fs::stat_entry(path)? {
            None => Ok(()),
            Some(found) if found.kind == Kind::Directory => bail!("{path} is a folder"),
            Some(_) => {
                self.replaced += 1;
                fs::remove(path, false)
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
        let parts = name.split('/').filter(|part| !matches!(*part, "" | "."));
        let path = parts.fold(self.output.clone(), |path, part| fs::join(&path, part));
        self.confine(&path)?;
        Ok(path)
    }

    /// Refuses a path that leaves the output folder, by links on disk or links staged so far.
    fn confine(&self, path: &str) -> Result<()> {
        fs::below(&self.output, &fs::resolve(path)?).map(drop).ok_or_else(|| self.outside())
    }

    fn outside(&self) -> Error {
        Error::Invalid(format!("it leads outside the output folder, {}", self.output))
    }
}
