//! Compressed streams: gzip, bzip2, xz and zstd.
//!
//! The signatures are here, and not taken from `infer`, because they also mark where the next stream in
//! a file begins.

use std::io::{self, BufRead, Read};
use std::{error, fmt};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

/// The most memory that a stream may ask for to look back in. `xz -9` takes 64 MB and `zstd --long` 128.
pub const MAX_WINDOW_BYTES: u32 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Codec {
    /// The codec whose streams start with these bytes.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Reads what `input` holds. Parallel compressors and `cat` put several streams in one file,
    /// and BSD tar puts zeros after the last.
    pub fn decode<R: BufRead>(self, input: R) -> Decoder<R> {
        Decoder { codec: self, stage: Some(Stage::Between(input)) }
    }

    fn can_start_with(self, byte: u8) -> bool {
        matches!(
            (self, byte),
            (Self::Gzip, 0x1f)
                | (Self::Bzip2, b'B')
                | (Self::Xz, 0xfd)
                | (Self::Zstd, 0x28 | 0x50..=0x5f)
        )
    }
}

/// The error for bytes after the last stream that are neither a stream nor zeros.
#[derive(Debug)]
pub struct TrailingBytes;

impl fmt::Display for TrailingBytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("other bytes follow the compressed data: it may be damaged")
    }
}

impl error::Error for TrailingBytes {}

pub struct Decoder<R: BufRead> {
    codec: Codec,
    /// `None` at the end.
    stage: Option<Stage<R>>,
}

enum Stage<R: BufRead> {
    Between(R),
    Gzip(Box<GzDecoder<R>>),
    Bzip2(Box<BzDecoder<R>>),
    Xz(Box<XzReader<R>>),
    Zstd(Box<StreamingDecoder<R, FrameDecoder>>),
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stage) = &mut self.stage {
            let length = match stage {
                Stage::Between(_) => 0,
                Stage::Gzip(stream) => stream.read(buffer)?,
                Stage::Bzip2(stream) => stream.read(buffer)?,
                Stage::Xz(stream) => stream.read(buffer)?,
                Stage::Zstd(stream) => stream.read(buffer)?,
            };
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            if let Some(stage) = self.stage.take() {
                self.stage = start(self.codec, stage.finish()?)?;
            }
        }
        Ok(0)
    }
}

impl<R: BufRead> Stage<R> {
    /// What follows a stream that has been read to its end.
    fn finish(self) -> io::Result<R> {
        Ok(match self {
            Self::Between(input) => input,
            Self::Gzip(stream) => stream.into_inner(),
            Self::Bzip2(stream) => stream.into_inner(),
            Self::Xz(stream) => stream.into_inner(),
            Self::Zstd(stream) => {
                // Of the four libraries, only this one leaves the comparison to its caller.
                let (input, frame) = stream.into_parts();
                let stated = frame.get_checksum_from_data();
                if stated.is_some() && stated != frame.get_calculated_checksum() {
                    return Err(io::Error::other("its checksum is wrong: it is damaged"));
                }
                input
            }
        })
    }
}

/// Starts on the next stream, if there is one.
fn start<R: BufRead>(codec: Codec, mut input: R) -> io::Result<Option<Stage<R>>> {
    loop {
        let ahead = input.fill_buf()?;
        let zeros = ahead.iter().take_while(|byte| **byte == 0).count();
        match ahead.first() {
            None => return Ok(None),
            Some(0) => input.consume(zeros),
            Some(byte) if codec.can_start_with(*byte) => break,
            Some(_) => return Err(io::Error::other(TrailingBytes)),
        }
    }
    Ok(Some(match codec {
        Codec::Gzip => Stage::Gzip(Box::new(GzDecoder::new(input))),
        Codec::Bzip2 => Stage::Bzip2(Box::new(BzDecoder::new(input))),
        Codec::Xz => {
            // The library counts its tables too.
            let kilobytes = (MAX_WINDOW_BYTES >> 10) + 1024;
            Stage::Xz(Box::new(XzReader::new_mem_limit(input, false, kilobytes)))
        }
        Codec::Zstd if input.fill_buf()?.first() == Some(&0x28) => {
            let stream = StreamingDecoder::new_with_max_window_size(input, MAX_WINDOW_BYTES.into());
            Stage::Zstd(Box::new(stream.map_err(io::Error::other)?))
        }
        // A skippable frame, in which `pzstd` keeps its index, is a mark, a length and so many bytes.
        Codec::Zstd => {
            let mut header = [0; 8];
            input.read_exact(&mut header)?;
            let [_, 0x2a, 0x4d, 0x18, length @ ..] = header else {
                return Err(io::Error::other(TrailingBytes));
            };
            let length = u32::from_le_bytes(length).into();
            if io::copy(&mut input.by_ref().take(length), &mut io::sink())? < length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            Stage::Between(input)
        }
    }))
}
