//! Content codings. reqwest's own decoders know only one form of `deflate`, and one coding to a body.

use std::io;
use std::pin::Pin;

use async_compression::tokio::bufread::{BrotliDecoder, DeflateDecoder, GzipDecoder, ZlibDecoder};
use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::header::{self, HeaderMap};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use tokio::io::{AsyncBufRead, AsyncReadExt};
use tokio_util::io::{ReaderStream, StreamReader};

/// curl's limit. Each coding holds a window of up to 16 MiB.
const MAX_CODINGS: usize = 5;
const BUFFER_BYTES: usize = 64 << 10;
/// The most that zstd may use in HTTP (RFC 9659).
const ZSTD_WINDOW_BYTES: u64 = 8 << 20;
/// Enough for the largest block, with its frame's header and checksum.
const ZSTD_INPUT_BYTES: usize = 129 << 10;

/// A body as it streams in.
pub(super) type Body = Pin<Box<dyn AsyncBufRead + Send>>;

#[derive(Clone, Copy)]
pub(super) enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

/// The names of the codings that have been applied to a body, in that order.
pub(super) fn names(headers: &HeaderMap) -> Vec<String> {
    [header::CONTENT_ENCODING, header::TRANSFER_ENCODING]
        .into_iter()
        .flat_map(|name| headers.get_all(name))
        .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
        .map(|name| String::from_utf8_lossy(name).trim().to_lowercase())
        .filter(|name| !["", "identity", "none", "chunked"].contains(&name.as_str()))
        .collect()
}

impl Coding {
    /// The codings of these names, if all of them can be undone.
    pub fn all(names: &[String]) -> Option<Vec<Self>> {
        let codings = names.iter().map(|name| match name.as_str() {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" => Some(Self::Deflate),
            "br" => Some(Self::Brotli),
            "zstd" => Some(Self::Zstd),
            _ => None,
        });
        codings.collect::<Option<Vec<_>>>().filter(|codings| codings.len() <= MAX_CODINGS)
    }

    /// Decodes a body that starts with the byte `first`.
    pub fn undo(self, body: Body, first: u8) -> Body {
        // Several streams may follow one another, and stopping after the first would cut the body.
        macro_rules! to_the_end {
            ($decoder:expr) => {{
                let mut decoder = $decoder;
                decoder.multiple_members(true);
                layer(ReaderStream::with_capacity(decoder, BUFFER_BYTES))
            }};
        }
        match self {
            Self::Gzip => to_the_end!(GzipDecoder::new(body)),
            // The name stands for zlib's format, but some servers leave its header out. No encoder
            // starts a bare stream with the header's method, 8.
            Self::Deflate if first & 0x0f == 8 => to_the_end!(ZlibDecoder::new(body)),
            // Such a server may still send zlib's checksum after it.
            Self::Deflate => {
                layer(ReaderStream::with_capacity(DeflateDecoder::new(body), BUFFER_BYTES))
            }
            Self::Brotli => to_the_end!(BrotliDecoder::new(body)),
            Self::Zstd => layer(Zstd::decode(body)),
        }
    }
}

/// Pauses after each piece. Nested codings can turn a few bytes into hours of work, during which no
/// timeout would be noticed.
fn layer(pieces: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    Box::pin(StreamReader::new(pieces.then(|piece| async {
        tokio::task::yield_now().await;
        piece
    })))
}

/// Feeds ruzstd, which cannot wait for input, one whole block at a time.
struct Zstd {
    body: Body,
    input: Vec<u8>,
    /// How much of `input` has been decoded.
    used: usize,
    decoder: FrameDecoder,
}

impl Zstd {
    fn decode(body: Body) -> impl Stream<Item = io::Result<Bytes>> + Send {
        let mut decoder = FrameDecoder::new();
        decoder.set_max_window_size(ZSTD_WINDOW_BYTES);
        let start = Self { body, input: Vec::new(), used: 0, decoder };
        futures::stream::try_unfold(start, |mut zstd| async move {
            Ok(zstd.next_block().await?.map(|block| (block, zstd)))
        })
    }

    async fn next_block(&mut self) -> io::Result<Option<Bytes>> {
        if self.input.len() - self.used < ZSTD_INPUT_BYTES {
            self.input.drain(..std::mem::take(&mut self.used));
            (&mut self.body).take(ZSTD_INPUT_BYTES as u64).read_to_end(&mut self.input).await?;
        }
        let (decoder, mut rest) = (&mut self.decoder, &self.input[self.used..]);
        let invalid = |error| io::Error::other(format!("it is not whole and valid zstd: {error}"));
        if decoder.is_finished() {
            if rest.is_empty() {
                return Ok(None);
            }
            decoder.reset(&mut rest).map_err(invalid)?;
        }
        decoder.decode_blocks(&mut rest, BlockDecodingStrategy::UptoBlocks(1)).map_err(invalid)?;
        self.used = self.input.len() - rest.len();
        let block = decoder.collect().unwrap_or_default();
        match decoder.get_checksum_from_data() {
            Some(sent) if decoder.get_calculated_checksum() != Some(sent) => {
                Err(io::Error::other("its zstd checksum is wrong"))
            }
            _ => Ok(Some(block.into())),
        }
    }
}
