//! Turns lines into JSON-RPC messages, and a bad line into the error that answers it.

use rmcp::model::ClientJsonRpcMessage;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::message::{self, END_BYTES, INVALID_REQUEST, Parsed, error, guess_id};

const MAX_LINE_BYTES: usize = 64 << 20;

/// What one line holds.
#[allow(clippy::large_enum_variant, reason = "nearly every line is one message")]
pub(super) enum Line {
    One(Parsed),
    Batch(Vec<Parsed>),
}

pub(super) struct Messages<R> {
    input: R,
    /// Before its first request, a client has nothing to respond to.
    has_seen_request: bool,
    has_batches: bool,
}

impl<R: AsyncBufRead + Unpin> Messages<R> {
    pub fn new(input: R) -> Self {
        Self { input, has_seen_request: false, has_batches: false }
    }

    /// Reads up to `most` more bytes of a line, and says whether that ended it.
    async fn read(&mut self, line: &mut Vec<u8>, most: usize) -> bool {
        let read = (&mut self.input).take(most as u64).read_until(b'\n', line).await;
        read.map_or(true, |count| count < most || line.ends_with(b"\n"))
    }

    /// The next line that needs serving or answering.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            let mut line = Vec::new();
            if !self.read(&mut line, MAX_LINE_BYTES).await {
                // Keep both ends, in one of which clients put the id.
                let keep_ends =
                    |line: &mut Vec<u8>| drop(line.drain(END_BYTES..line.len() - END_BYTES));
                keep_ends(&mut line);
                while !self.read(&mut line, 1 << 20).await {
                    keep_ends(&mut line);
                }
                let fault =
                    format!("the request is over the limit of {} MiB", MAX_LINE_BYTES >> 20);
                return Some(Line::One(Err(error(guess_id(&line), INVALID_REQUEST, &fault))));
            }
            if line.is_empty() {
                return None;
            }
            let text = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line).trim_ascii();
            if message::is_batch(text) {
                return Some(match message::parse_batch(text, self.has_batches) {
                    Ok(members) => Line::Batch(members.into_iter().map(|(_, one)| one).collect()),
                    Err(error) => Line::One(Err(error)),
                });
            }
            match (!text.is_empty()).then(|| message::parse(text)) {
                Some(Ok(request @ ClientJsonRpcMessage::Request(_))) => {
                    self.has_seen_request = true;
                    self.has_batches |= message::agrees_on_batches(&request);
                    return Some(Line::One(Ok(request)));
                }
                Some(other) if other.is_err() || self.has_seen_request => {
                    return Some(Line::One(other));
                }
                _ => {}
            }
        }
    }
}
