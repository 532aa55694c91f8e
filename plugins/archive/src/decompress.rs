//! The `decompress` tool.

use std::io::{BufReader, Read};

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Located};

use crate::codec::Codec;
use crate::member::{Attributes, Body, Member, SECOND_NS};
use crate::tar_format::BLOCK_BYTES;
use crate::unpack::Unpacker;
use crate::{BUFFER_BYTES, tar_format, zip_format};

/// Unpack a zip, a tar or a .gz, .xz, .bz2 or .zst file. Replaces files of the same name.
#[derive(Deserialize, JsonSchema)]
pub struct Decompress {
    archive: String,
    /// The folder to unpack into. Default: the archive's own
    output: Option<String>,
    /// Replace for good what is too large for the undo history
    #[serde(default)]
    #[expect(dead_code, reason = "the host acts on it")]
    no_undo: bool,
}

pub fn decompress(args: Decompress) -> Result<String> {
    let Located { value: file, path: archive, note } = text::locate(&args.archive, fs::File::open)?;
    let output = args.output.as_deref().filter(|output| !output.is_empty());
    let output = fs::resolve(output.unwrap_or(fs::split(&archive).0))?;
    let head = file.read_at(0, BLOCK_BYTES)?;
    let reader = BufReader::with_capacity(BUFFER_BYTES, file);
    let mut unpacker = Unpacker::new(output, context::settings()?)?;
    let unpacked = match Codec::of(&head) {
        _ if tar_format::starts(&head) => tar_format::unpack(reader, &mut unpacker),
        Some(codec) => unpack_stream(&archive, &head, codec.decode(reader), &mut unpacker),
        // A zip is known by its end: a launcher may come before its first entry.
        None => zip_format::unpack(reader.into_inner(), &mut unpacker),
    };
    unpacked
        .and_then(|()| Ok(note + &unpacker.finish()?))
        .map_err(|error| error.within(format!("cannot unpack {archive}")))
}

/// Unpacks what a compressed file holds: a tar, or else one file. `head` is its start as it is on disk.
fn unpack_stream(
    archive: &str,
    head: &[u8],
    mut stream: impl Read,
    unpacker: &mut Unpacker,
) -> Result<()> {
    let mut block = Vec::new();
    stream.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
    let mut data = block.as_slice().chain(stream);
    let name = inner_name(fs::split(archive).1);
    // A tar with no entries is only zeros, as is the start of many a disk image.
    let is_empty_tar = name.ends_with(".tar") && block == [0; BLOCK_BYTES];
    if is_empty_tar || tar_format::starts(&block) {
        return tar_format::unpack(data, unpacker);
    }
    let metadata = fs::stat(archive)?;
    let stated_seconds = match *head {
        [0x1f, 0x8b, _, _, a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]),
        _ => 0,
    };
    let modified_ns = Some(match stated_seconds {
        0 => metadata.modified_ns,
        seconds => i64::from(seconds) * SECOND_NS,
    });
    let attributes = Attributes { mode: Some(metadata.mode), modified_ns };
    unpacker.add(Member { name, attributes, body: Body::File { size: None, data: &mut data } })
}

/// The name of what a compressed file of this name holds.
fn inner_name(name: &str) -> String {
    let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
    match &*extension.to_ascii_lowercase() {
        _ if stem.trim_matches('.').is_empty() => format!("{name}.out"),
        "gz" | "gzip" | "bz2" | "xz" | "zst" | "zstd" => stem.to_owned(),
        "tgz" | "tbz" | "tbz2" | "txz" | "tzst" => format!("{stem}.tar"),
        "svgz" => format!("{stem}.svg"),
        _ => format!("{name}.out"),
    }
}
