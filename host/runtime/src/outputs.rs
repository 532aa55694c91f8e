//! Long texts that a client pages through with `toolbox output`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolcell_lease::{ClientId, Lease, LeaseTables, Leased, Leases, Terms, lock};
use toolcell_policy::FsRules;

/// Offsets count characters. The byte offset is remembered this often, in bytes.
const MARK_BYTES: usize = 64 << 10;

/// An identifier that nobody can guess, such as `out-3f9a2c71d04be658`.
pub fn random_id(prefix: &str) -> String {
    format!("{prefix}-{:016x}", getrandom::u64().expect("the system has a random generator"))
}

/// Every client's saved texts. Each is a file with no name, so none outlives the server.
pub struct SavedOutputs {
    directory: PathBuf,
    leases: Arc<Leases<SavedOutput>>,
}

#[derive(Debug)]
pub(crate) struct SavedOutput {
    pub id: String,
    body: Mutex<Body>,
}

impl Leased for SavedOutput {
    const TERMS: Terms = Terms {
        kept_in_all: 200,
        kept_bytes: 2 << 30,
        idle: Duration::from_secs(30 * 60),
        ..Terms::UNLIMITED
    };

    fn bytes(&self) -> u64 {
        lock(&self.body).end.bytes
    }
}

#[derive(Debug)]
struct Body {
    file: File,
    end: Position,
    marks: Vec<Position>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Position {
    chars: u64,
    bytes: u64,
}

/// A piece of a saved text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutputPage {
    /// The piece.
    pub text: String,
    /// The whole text's length, in characters.
    pub total_chars: u64,
}

impl SavedOutputs {
    pub(crate) fn new(directory: PathBuf, tables: &LeaseTables) -> Self {
        Self { directory, leases: tables.table() }
    }

    /// Saves a whole text, and gives its id. `rules` are those of the call that gave it, if a call did.
    pub fn save(
        &self,
        client: &ClientId,
        rules: Option<Arc<FsRules>>,
        text: &str,
    ) -> io::Result<String> {
        let output = self.create(client, rules)?;
        output.append(text)?;
        Ok(output.id.clone())
    }

    pub(crate) fn create(
        &self,
        client: &ClientId,
        rules: Option<Arc<FsRules>>,
    ) -> io::Result<Arc<Lease<SavedOutput>>> {
        toolcell_fs::create_private_directories(&self.directory)?;
        let file = tempfile::tempfile_in(&self.directory)?;
        let body = Body { file, end: Position::default(), marks: Vec::new() }.into();
        Ok(self.leases.add(client.into(), rules, SavedOutput { id: random_id("out"), body }))
    }

    /// Up to `chars` characters from character `offset`; none if the client has no such text.
    pub fn page(
        &self,
        client: &ClientId,
        id: &str,
        offset: u64,
        chars: usize,
    ) -> io::Result<Option<OutputPage>> {
        let found = self.leases.find(&client.into(), |output| output.id == id);
        let Some(output) = found else { return Ok(None) };
        let mut body = lock(&output.body);
        let mark =
            body.marks.iter().rfind(|mark| mark.chars <= offset).copied().unwrap_or_default();
        body.file.seek(SeekFrom::Start(mark.bytes))?;
        let mut bytes = Vec::new();
        (&body.file).take((2 * MARK_BYTES + 4 * chars) as u64).read_to_end(&mut bytes)?;
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let skipped = usize::try_from(offset - mark.chars).unwrap_or(usize::MAX);
        let text = valid.chars().skip(skipped).take(chars).collect();
        Ok(Some(OutputPage { text, total_chars: body.end.chars }))
    }
}

impl SavedOutput {
    pub fn append(&self, mut text: &str) -> io::Result<()> {
        let body = &mut *lock(&self.body);
        body.file.seek(SeekFrom::Start(body.end.bytes))?;
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(MARK_BYTES));
            body.file.write_all(piece.as_bytes())?;
            if body.marks.last().is_none_or(|mark| body.end.bytes - mark.bytes >= MARK_BYTES as u64)
            {
                body.marks.push(body.end);
            }
            body.end.bytes += piece.len() as u64;
            body.end.chars += piece.chars().count() as u64;
            text = rest;
        }
        Ok(())
    }
}
