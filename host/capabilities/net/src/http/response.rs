//! A response, whose body is streamed.

use std::io;
use std::pin::Pin;

use async_compression::tokio::bufread::GzipDecoder;
use futures::TryStreamExt;
use http::StatusCode;
use http::header::{self, HeaderMap, HeaderValue};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;
use tokio_util::task::AbortOnDropHandle;

use super::Mask;
use crate::error::with_causes;
use crate::gate::STALL_TIME;
use crate::{Error, Gate, Result};

const PIECE_BYTES: usize = 256 << 10;

/// A response whose headers have arrived. Dropping it closes its connection.
pub struct Response {
    /// Its status.
    pub status: StatusCode,
    /// The URL that answered.
    pub url: String,
    /// Its headers. Those about a coding that the host has undone are left out.
    pub headers: HeaderMap,
    gate: Gate,
    body: Pin<Box<dyn AsyncRead + Send>>,
    received: u64,
    mask: Mask,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

impl Response {
    pub(super) fn new(
        gate: Gate,
        url: String,
        response: http::Response<Incoming>,
        connection: AbortOnDropHandle<hyper::Result<()>>,
        decodes: bool,
        mask: Mask,
    ) -> Result<Self> {
        let (http::response::Parts { status, mut headers, .. }, body) = response.into_parts();
        for value in headers.values_mut().filter(|_| !mask.is_empty()) {
            let bytes = mask.covered(value.as_bytes());
            *value = HeaderValue::from_bytes(&bytes).unwrap_or(HeaderValue::from_static("*"));
        }
        let codings = if body.is_end_stream() { Vec::new() } else { codings(&headers) };
        let is_gzip = codings == ["gzip"] || codings == ["x-gzip"];
        if !mask.is_empty() && !codings.is_empty() && !is_gzip {
            return Err(Error::Failed(format!(
                "{url} answered with the content coding {:?}, which was not asked for. The body is \
                 withheld, because a secret of net.secrets could not be masked in it",
                codings.join(", ")
            )));
        }
        let stream = body.into_data_stream().map_err(|error| io::Error::other(with_causes(&error)));
        let body: Pin<Box<dyn AsyncRead + Send>> = if decodes && is_gzip {
            headers.remove(header::CONTENT_ENCODING);
            headers.remove(header::CONTENT_LENGTH);
            let mut decoder = GzipDecoder::new(StreamReader::new(stream));
            decoder.multiple_members(true);
            Box::pin(decoder)
        } else {
            Box::pin(StreamReader::new(stream))
        };
        Ok(Self { status, url, headers, gate, body, received: 0, mask, _connection: connection })
    }

    /// The next piece of the body. Empty at its end.
    pub async fn read(&mut self) -> Result<Vec<u8>> {
        loop {
            let mut piece = Vec::with_capacity(PIECE_BYTES);
            let outcome = self.gate.wait(STALL_TIME, self.body.read_buf(&mut piece)).await;
            let failed = |fault| Error::Failed(format!("the body of {} {fault}", self.url));
            let length = outcome
                .map_err(|late| {
                    failed(format!("came to no end {late}, after {} bytes", self.received))
                })?
                .map_err(|error| {
                    failed(format!("broke off after {} bytes: {error}", self.received))
                })?;
            self.received += length as u64;
            let piece = self.mask.pass(piece);
            if length == 0 || !piece.is_empty() {
                return Ok(piece);
            }
        }
    }
}

/// The content codings that have been applied to a body.
fn codings(headers: &HeaderMap) -> Vec<String> {
    let values = headers.get_all(header::CONTENT_ENCODING).iter();
    let names = values.flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    names
        .map(|name| String::from_utf8_lossy(name).trim().to_lowercase())
        .filter(|name| !name.is_empty() && name != "identity")
        .collect()
}
