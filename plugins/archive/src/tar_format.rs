//! Tar, plain or in gzip.

use std::io::{self, BufRead, BufReader, Read, Write};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use tar::{Builder, EntryType, Header};
use toolcell_sdk::fs::Kind;
use toolcell_sdk::prelude::*;

use crate::BUFFER_BYTES;
use crate::member::{Body, Member, Source};
use crate::sink::Sink;
use crate::unpack::Unpacker;

/// The most padding that is read after the last entry, to reach gzip's checksum.
const MAX_PADDING: u64 = 64 << 20;
/// The room for a name in a header.
const NAME_BYTES: usize = 100;

pub fn pack(sources: &[Source], output: &mut Sink) -> Result<()> {
    write(sources, output)
}

fn write(sources: &[Source], output: &mut dyn Write) -> Result<()> {
    let mut builder = Builder::new(output);
    for source @ Source { name, path, metadata } in sources {
        let mut header = blank_header();
        header.set_mode(metadata.mode & 0o777);
        header.set_mtime(source.modified().max(0) as u64);
        let name = if metadata.kind == Kind::Directory { &format!("{name}/") } else { name };
        header.as_old_mut().name = name_field(&mut builder, EntryType::GNULongName, name)?;
        match metadata.kind {
            Kind::Directory => append(&mut builder, header, EntryType::Directory, io::empty())?,
            Kind::Symlink => {
                header.as_old_mut().linkname =
                    name_field(&mut builder, EntryType::GNULongLink, &fs::read_link(path)?)?;
                append(&mut builder, header, EntryType::Symlink, io::empty())?;
            }
            Kind::File | Kind::Other => {
                let file = fs::File::open(path)?;
                let size = file.size();
                header.set_size(size);
                let mut data = BufReader::with_capacity(BUFFER_BYTES, file).take(size);
                append(&mut builder, header, EntryType::Regular, &mut data)?;
                if data.limit() > 0 {
                    bail!("{path} shrank while it was being packed: try again");
                }
            }
        }
    }
    Ok(builder.finish()?)
}

fn blank_header() -> Header {
    let mut header = Header::new_gnu();
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    header
}

fn append(
    builder: &mut Builder<impl Write>,
    mut header: Header,
    kind: EntryType,
    data: impl Read,
) -> io::Result<()> {
    header.set_entry_type(kind);
    header.set_cksum();
    builder.append(&header, data)
}

/// A header's field for a name. A longer name is first written whole, as an entry of the kind `long`.
/// The tar crate's own setters take only UTF-8 in WebAssembly, and tidy the target of a link.
fn name_field(
    builder: &mut Builder<impl Write>,
    long: EntryType,
    name: &str,
) -> io::Result<[u8; NAME_BYTES]> {
    let field = |bytes: &[u8]| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    let bytes = fs::path_to_bytes(name);
    if bytes.len() > NAME_BYTES {
        let mut header = blank_header();
        header.as_old_mut().name = field(b"././@LongLink");
        header.set_size(bytes.len() as u64 + 1);
        append(builder, header, long, bytes.as_slice().chain(&b"\0"[..]))?;
    }
    Ok(field(&bytes))
}

pub fn pack_gzipped(sources: &[Source], output: &mut Sink) -> Result<()> {
    let mut encoder = GzEncoder::new(output, Compression::default());
    write(sources, &mut encoder)?;
    Ok(encoder.try_finish()?)
}

/// Whether these are the first bytes of a tar archive. The oldest kind has only its checksum to show.
pub fn starts(head: &[u8]) -> bool {
    let Some(block) = head.get(..size_of::<Header>()) else { return false };
    let stated = Header::from_byte_slice(block);
    let mut summed = stated.clone();
    summed.set_cksum();
    stated.cksum().ok() == summed.cksum().ok()
}

pub fn unpack(input: impl Read, unpacker: &mut Unpacker) -> Result<()> {
    let mut archive = tar::Archive::new(input);
    for entry in archive.entries()? {
        let mut entry =
            entry.map_err(|error| Error::from(error).within("it is damaged, or no tar"))?;
        // The tar crate would give such a file's map of holes as its contents.
        let is_sparse = |key: &[u8]| key.starts_with(b"GNU.sparse.");
        if entry
            .pax_extensions()?
            .into_iter()
            .flatten()
            .flatten()
            .any(|it| is_sparse(it.key_bytes()))
        {
            bail!("it holds a sparse file in pax format, which cannot be unpacked");
        }
        let name = fs::path_from_bytes(&entry.path_bytes());
        let target = fs::path_from_bytes(&entry.link_name_bytes().unwrap_or_default());
        let mode = entry.header().mode().ok();
        let body = match entry.header().entry_type() {
            // `git archive` notes its commit in one.
            EntryType::XGlobalHeader => continue,
            EntryType::Symlink => Body::Symlink(target),
            EntryType::Link => Body::HardLink(target),
            EntryType::Char | EntryType::Block | EntryType::Fifo => Body::Special,
            kind if kind.is_dir() || name.ends_with('/') => Body::Directory,
            _ => Body::File { size: entry.size(), data: &mut entry },
        };
        unpacker.add(Member { name, mode, body })?;
    }
    io::copy(&mut archive.into_inner().take(MAX_PADDING), &mut io::sink())?;
    Ok(())
}

pub fn unpack_gzipped(input: impl BufRead, unpacker: &mut Unpacker) -> Result<()> {
    unpack(GzipMembers(Some(GzDecoder::new(input))), unpacker)
}

/// Gzip members one after another. Unlike flate2's `MultiGzDecoder`, it accepts the zeros that BSD
/// tar puts after the last.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let has_more = member.get_mut().fill_buf()?.first() == Some(&0x1f);
            self.0 = self.0.take().filter(|_| has_more).map(|it| GzDecoder::new(it.into_inner()));
        }
        Ok(0)
    }
}
