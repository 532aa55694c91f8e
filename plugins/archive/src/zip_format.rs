//! Zip.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::Crc;
use lzma_rust2::LzmaReader;
use toolcell_sdk::fs::Kind;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Charset, EditorConfig, Extent};
use zip::result::ZipError;
use zip::write::FullFileOptions;
use zip::{CompressionMethod, DateTime, ExtraField, ZipArchive, ZipWriter};

use crate::BUFFER_BYTES;
use crate::codec::{Codec, MAX_WINDOW_BYTES};
use crate::member::{Attributes, Body, Member, SECOND_NS, Source};
use crate::sink::Sink;
use crate::unpack::Unpacker;

/// A file of this size gets 64-bit sizes, since deflate can make it grow past 4 GiB.
const LARGE_FILE: u64 = 3 << 30;
/// Reading jumps from entry to entry, so more than this at once would often be wasted.
const READ_BYTES: usize = 32 << 10;
/// No system takes a longer link target.
const MAX_LINK_BYTES: u64 = 4096;
/// The extra field that holds a time in UTC and to the second, unlike the header's own.
const EXTENDED_TIMESTAMP: u16 = 0x5455;
/// From 1601, where Windows starts counting, to 1970.
const WINDOWS_EPOCH_SECONDS: i128 = 11_644_473_600;

pub fn pack(sources: &[Source], output: &mut Sink) -> Result<()> {
    // Not the crate's streaming mode, whose folder entries `unzip` takes for a zip bomb.
    let mut zip = ZipWriter::new(output);
    for source @ Source { name, path, metadata } in sources {
        if fs::path_to_bytes(name) != name.as_bytes() {
            bail!("a zip cannot keep the name {name}, which is not UTF-8: pack it into a .tar.gz");
        }
        let mut options = FullFileOptions::default()
            .unix_permissions(metadata.mode)
            .last_modified_time(date_time(source.modified()).unwrap_or_default());
        if let Ok(seconds) = u32::try_from(source.modified()) {
            // The first byte says that only the time of the last change follows.
            let field = [&[1][..], &seconds.to_le_bytes()].concat();
            options.add_extra_data(EXTENDED_TIMESTAMP, field, false).map_err(explain)?;
        }
        match metadata.kind {
            Kind::Directory => zip.add_directory(name, options).map_err(explain)?,
            Kind::Symlink => {
                zip.add_symlink(name, fs::read_link(path)?, options).map_err(explain)?
            }
            Kind::File | Kind::Other => {
                let options = options
                    .compression_method(CompressionMethod::Deflated)
                    .large_file(metadata.size >= LARGE_FILE);
                zip.start_file(name, options).map_err(explain)?;
                let mut data = BufReader::with_capacity(BUFFER_BYTES, fs::File::open(path)?);
                io::copy(&mut data, &mut zip)?;
            }
        }
    }
    zip.finish().map(drop).map_err(explain)
}

pub fn unpack(file: fs::File, unpacker: &mut Unpacker) -> Result<()> {
    let input = Buffered(BufReader::with_capacity(READ_BYTES, file));
    let mut zip = ZipArchive::new(input).map_err(|error| match error {
        ZipError::InvalidArchive(_) => Error::invalid(
            "it is no zip, tar, gzip, bzip2, xz or zstd file, or is cut short or damaged",
        ),
        error => explain(error),
    })?;
    let stated = zip.decompressed_size().unwrap_or(0);
    unpacker.check_caps(zip.len() as u64, stated.try_into().unwrap_or(u64::MAX))?;
    // Other names are judged once they are decoded: a byte of a character can look like a backslash.
    zip.file_names()
        .filter(|name| name.is_ascii())
        .try_for_each(|name| unpacker.check_name(name))?;
    let charset = legacy_charset(&mut zip)?;
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index).map_err(explain)?;
        // Many zip tools write UTF-8 names without setting the flag that says so.
        let name = match (str::from_utf8(entry.name_raw()), charset) {
            (Ok(name), _) => name.into(),
            (Err(_), Some(charset)) => charset.decode(entry.name_raw()),
            (Err(_), None) => entry.name().into(),
        };
        let name = name.replace('\\', "/");
        if entry.encrypted() {
            bail!("entry {name:?} needs a password, which is not supported");
        }
        let stamped = entry.extra_data_fields().filter_map(stamped_time).max();
        let modified_ns = stamped.or_else(|| header_time(entry.last_modified()?));
        let attributes = Attributes { mode: entry.unix_mode(), modified_ns };
        let (is_symlink, size) = (entry.is_symlink(), Some(entry.size()));
        drop(entry);
        if name.ends_with('/') {
            unpacker.add(Member { name, attributes, body: Body::Directory })?;
            continue;
        }
        let mut data = open(&mut zip, index)?;
        let body = if is_symlink {
            let mut target = Vec::new();
            data.by_ref().take(MAX_LINK_BYTES).read_to_end(&mut target)?;
            Body::Symlink(fs::path_from_bytes(&target))
        } else {
            Body::File { size, data: &mut data }
        };
        unpacker.add(Member { name, attributes, body })?;
    }
    Ok(())
}

/// An entry's contents. The zip crate would take C code for zstd and a second copy of the LZMA
/// library, so it only inflates.
fn open(zip: &mut ZipArchive<Buffered>, index: usize) -> Result<Box<dyn Read + '_>> {
    let entry = zip.by_index_raw(index).map_err(explain)?;
    let (method, size, stated) = (entry.compression(), entry.size(), entry.crc32());
    drop(entry);
    let codecs = [
        (CompressionMethod::BZIP2, Codec::Bzip2),
        (CompressionMethod::XZ, Codec::Xz),
        (CompressionMethod::ZSTD, Codec::Zstd),
    ];
    let codec = codecs.into_iter().find(|(known, _)| *known == method);
    if codec.is_none() && method != CompressionMethod::LZMA {
        return Ok(Box::new(zip.by_index(index).map_err(explain)?));
    }
    let mut raw = BufReader::new(zip.by_index_raw(index).map_err(explain)?);
    let data: Box<dyn Read> = match codec {
        Some((_, codec)) => Box::new(codec.decode(raw)),
        None => {
            // A version and a length come before LZMA's own five bytes.
            let mut header = [0; 9];
            raw.read_exact(&mut header)?;
            let [_, _, _, _, properties, window @ ..] = header;
            let window = u32::from_le_bytes(window);
            if size.min(window.into()) > MAX_WINDOW_BYTES.into() {
                let limit = MAX_WINDOW_BYTES >> 20;
                return Err(Error::Limit(format!("an entry needs a window of over {limit} MB")));
            }
            let window = window.min(MAX_WINDOW_BYTES);
            Box::new(LzmaReader::new_with_props(raw, size, properties, window, None)?)
        }
    };
    Ok(Box::new(Checked { data, sum: Crc::new(), stated }))
}

/// Fails at the end of its data unless that has the stated checksum.
struct Checked<R> {
    data: R,
    sum: Crc,
    stated: u32,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.data.read(buffer)?;
        self.sum.update(&buffer[..length]);
        if length == 0 && !buffer.is_empty() && self.sum.sum() != self.stated {
            return Err(io::Error::other("its checksum is wrong: the archive is damaged"));
        }
        Ok(length)
    }
}

/// A `BufReader` that keeps its buffer on a short seek, of which every entry takes a few.
struct Buffered(BufReader<fs::File>);

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for Buffered {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let delta = match target {
            SeekFrom::Start(offset) => offset.checked_signed_diff(self.0.stream_position()?),
            SeekFrom::Current(delta) => Some(delta),
            SeekFrom::End(_) => None,
        };
        let Some(delta) = delta else { return self.0.seek(target) };
        self.0.seek_relative(delta)?;
        self.0.stream_position()
    }
}

/// The East Asian encoding in which Windows wrote the names, if it did. Other names that are not
/// UTF-8 are read as code page 437, as the format says.
fn legacy_charset(zip: &mut ZipArchive<impl Read + Seek>) -> Result<Option<Charset>> {
    let mut names = Vec::new();
    for index in 0..zip.len() {
        if zip.name_for_index(index).is_some_and(|name| !name.is_ascii()) {
            let entry = zip.by_index_raw(index).map_err(explain)?;
            if str::from_utf8(entry.name_raw()).is_err() {
                names.extend([entry.name_raw(), b"\n"].concat());
            }
        }
    }
    let charset = text::detect(&names, Extent::Whole, &EditorConfig::of("."));
    Ok(charset.filter(|it| !it.encoding().is_single_byte() && !it.is_utf8() && !it.is_utf16()))
}

/// A time as zip stores it, if it is between 1980 and 2107.
fn date_time(seconds: i64) -> Option<DateTime> {
    let time = time::UtcDateTime::from_unix_timestamp(seconds).ok()?;
    let (year, month) = (time.year().try_into().ok()?, time.month().into());
    let (hour, minute, second) = time.as_hms();
    DateTime::from_date_and_time(year, month, time.day(), hour, minute, second).ok()
}

/// The time in an entry's header. It has no zone, and is taken as UTC.
fn header_time(stated: DateTime) -> Option<i64> {
    let month = stated.month().try_into().ok()?;
    let date = time::Date::from_calendar_date(stated.year().into(), month, stated.day()).ok()?;
    let time = date.with_hms(stated.hour(), stated.minute(), stated.second()).ok()?;
    Some(time.as_utc().unix_timestamp() * SECOND_NS)
}

/// The time in an extra field, as Unix or Windows writes it.
fn stamped_time(field: &ExtraField) -> Option<i64> {
    match field {
        ExtraField::ExtendedTimestamp(times) => Some(i64::from(times.mod_time()?) * SECOND_NS),
        ExtraField::Ntfs(times) => {
            let epoch_ns = WINDOWS_EPOCH_SECONDS * i128::from(SECOND_NS);
            (i128::from(times.mtime()) * 100 - epoch_ns).try_into().ok()
        }
    }
}

fn explain(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => error.into(),
        ZipError::CompressionMethodNotSupported(method) => Error::Invalid(format!(
            "an entry uses compression method {method}; only deflate, deflate64, bzip2, LZMA, \
             xz and zstd can be read"
        )),
        error => Error::invalid(error),
    }
}
