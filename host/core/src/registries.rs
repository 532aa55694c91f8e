//! Reading registry files and ceilings from disk.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcell_policy::{BuiltInRegistry, Document, Registry, Role};

use crate::Locations;

const MAX_REGISTRY_BYTES: u64 = 1 << 20;
/// A file is empty or missing for a moment while an editor saves it, and its rules must not lapse.
const SAVING_TIME: Duration = Duration::from_secs(3);

/// A regular file of at most `most` bytes. Anything else is refused before it can block.
pub(crate) fn read_bounded(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let found = path.metadata()?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let too_large = || io::Error::other(format!("it is over the limit of {} MiB", most >> 20));
    if found.len() > most {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(found.len() as usize);
    std::fs::File::open(path)?.take(most + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most { Err(too_large()) } else { Ok(bytes) }
}

/// A registry file's bytes; none if it does not exist.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>, String> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match read_bounded(path, MAX_REGISTRY_BYTES) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

pub(crate) fn parse(path: &Path, bytes: &[u8], role: Role) -> Result<Document, String> {
    Document::parse(&path.to_string_lossy(), bytes, role, &crate::KEYS)
        .map_err(|error| error.to_string())
}

/// The user's registry and the ceilings, each as it last was good. One file's fault holds up no other.
pub(crate) struct Files {
    built_in: Arc<BuiltInRegistry>,
    user: File,
    ceilings: Vec<File>,
    added_directories: Vec<String>,
}

struct File {
    path: PathBuf,
    role: Role,
    must_exist: bool,
    /// The rules in force, and the bytes that they were parsed from.
    good: Option<(Document, Vec<u8>)>,
    /// Since when a file that had rules has been empty or missing.
    blank_since: Option<Instant>,
}

impl Files {
    /// Reads nothing yet.
    pub fn new(built_in: BuiltInRegistry, locations: &Locations) -> Self {
        let file = |path: &Path, role, must_exist| File {
            path: path.to_owned(),
            role,
            must_exist,
            good: None,
            blank_since: None,
        };
        let named = locations.ceilings.iter().map(|path| file(path, Role::Ceiling, true));
        Self {
            built_in: built_in.into(),
            user: file(&locations.registry, Role::Registry, locations.registry_is_named),
            ceilings: [file(Locations::system_ceiling(), Role::Ceiling, false)]
                .into_iter()
                .chain(named)
                .collect(),
            added_directories: locations.added.clone(),
        }
    }

    /// Reads every file, and gives the registry with the first fault. The user's file is taken only
    /// if the registry then passes `check`.
    pub fn load(
        &mut self,
        check: impl Fn(&Registry) -> Result<(), String>,
    ) -> (Registry, Option<String>) {
        let before = self.user.good.clone();
        let outcome = self.user.refresh().and_then(|()| check(&self.registry()));
        if outcome.is_err() {
            self.user.good = before;
        }
        let outcome = self.ceilings.iter_mut().map(File::refresh).fold(outcome, Result::and);
        (self.registry(), outcome.err())
    }

    /// Whether some file is blank for now, with its rules still in force.
    pub fn has_blank(&self) -> bool {
        self.ceilings.iter().chain([&self.user]).any(|file| file.blank_since.is_some())
    }

    fn registry(&self) -> Registry {
        let user = self.user.document().unwrap_or_default();
        Registry {
            built_in: self.built_in.clone(),
            user: user.with_flags(self.user.must_exist, self.added_directories.clone()),
            user_file: self.user.path.to_string_lossy().into(),
            ceilings: self.ceilings.iter().filter_map(File::document).collect(),
        }
    }
}

impl File {
    fn document(&self) -> Option<Document> {
        self.good.as_ref().map(|(document, _)| document.clone())
    }

    fn refresh(&mut self) -> Result<(), String> {
        let bytes = read(&self.path)?;
        let is_blank = bytes.as_ref().is_none_or(Vec::is_empty) && self.good.is_some();
        self.blank_since = is_blank.then(|| self.blank_since.unwrap_or_else(Instant::now));
        self.good = match bytes {
            _ if self.blank_since.is_some_and(|since| since.elapsed() < SAVING_TIME) => {
                return Ok(());
            }
            Some(bytes) if self.good.as_ref().is_some_and(|(_, parsed)| *parsed == bytes) => {
                return Ok(());
            }
            Some(bytes) => Some((parse(&self.path, &bytes, self.role)?, bytes)),
            None if self.must_exist => {
                return Err(format!("{} does not exist", self.path.display()));
            }
            None => None,
        };
        Ok(())
    }
}
