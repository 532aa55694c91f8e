//! Tar.

use std::io::{self, BufReader, Read, Write};

use flate2::{Compression, write::GzEncoder};
use tar::{Builder, EntryType, Header};
use toolcell_sdk::fs::Kind;
use toolcell_sdk::prelude::*;

use crate::BUFFER_BYTES;
use crate::codec::TrailingBytes;
use crate::member::{Attributes, Body, Member, SECOND_NS, Source};
use crate::sink::Sink;
use crate::unpack::Unpacker;

/// The most padding that is read after the last entry, to reach a compressed stream's checksum.
const MAX_PADDING: u64 = 64 << 20;
/// A tar is made of blocks of this size.
pub const BLOCK_BYTES: usize = 512;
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
    let Some(block) = head.get(..BLOCK_BYTES) else { return false };
    let stated = Header::from_byte_slice(block);
    let mut summed = stated.clone();
    summed.set_cksum();
    stated.cksum().ok() == summed.cksum().ok()
}

/// Unpacks a tar, and any that `cat` has put after it.
pub fn unpack(mut input: impl Read, unpacker: &mut Unpacker) -> Result<()> {
    let mut head = Vec::new();
    loop {
        unpack_one(&mut head.as_slice().chain(&mut input), unpacker)?;
        match next_header(&mut input) {
            Ok(Some(block)) => head = block,
            Ok(None) => return Ok(()),
            // The tar is whole, and a signature or the like may follow it.
            Err(error) if error.get_ref().is_some_and(|it| it.is::<TrailingBytes>()) => {
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// Reads on past the end of a tar, to the end of the input or to the first block of another tar.
fn next_header(input: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut block = Vec::new();
    for _ in 0..MAX_PADDING / BLOCK_BYTES as u64 {
        block.clear();
        if input.take(BLOCK_BYTES as u64).read_to_end(&mut block)? < BLOCK_BYTES {
            break;
        }
        if starts(&block) {
            return Ok(Some(block));
        }
    }
    Ok(None)
}

fn unpack_one(input: &mut dyn Read, unpacker: &mut Unpacker) -> Result<()> {
    for entry in tar::Archive::new(input).entries()? {
        let mut entry =
            entry.map_err(|error| Error::from(error).within("it is damaged, or no tar"))?;
        let kind = entry.header().entry_type();
        // `git archive` notes its commit in a global header, and `V` is the label of a tape.
        if kind == EntryType::XGlobalHeader || kind.as_byte() == b'V' {
            continue;
        }
        // GNU tar writes a time before 1970 in two's complement.
        let seconds = entry.header().mtime().ok().map(u64::cast_signed);
        let mut modified_ns = seconds.and_then(|seconds| seconds.checked_mul(SECOND_NS));
        for extension in entry.pax_extensions()?.into_iter().flatten().flatten() {
            match extension.key_bytes() {
                b"mtime" => modified_ns = extension.value().ok().and_then(pax_time).or(modified_ns),
                // The tar crate would give such a file's map of holes as its contents.
                key if key.starts_with(b"GNU.sparse.") => {
                    bail!("it holds a sparse file in pax format, which cannot be unpacked")
                }
                _ => {}
            }
        }
        let name = fs::path_from_bytes(&entry.path_bytes());
        let target = fs::path_from_bytes(&entry.link_name_bytes().unwrap_or_default());
        let attributes = Attributes { mode: entry.header().mode().ok(), modified_ns };
        let body = match kind {
            EntryType::Symlink => Body::Symlink(target),
            EntryType::Link => Body::HardLink(target),
            EntryType::Char | EntryType::Block | EntryType::Fifo => Body::Special,
            kind if kind.is_dir() || name.ends_with('/') => Body::Directory,
            _ => Body::File { size: Some(entry.size()), data: &mut entry },
        };
        unpacker.add(Member { name, attributes, body })?;
    }
    Ok(())
}

/// Nanoseconds from seconds with a decimal fraction, such as `-1.5`.
fn pax_time(text: &str) -> Option<i64> {
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    format!("{seconds}{fraction:0<9.9}").parse().ok()
}
