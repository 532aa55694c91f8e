//! Turns lines into JSON-RPC messages, and a bad line into the error that answers it.

use rmcp::model::{CallToolRequest, ClientJsonRpcMessage, RequestId};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

const MAX_LINE_BYTES: usize = 64 << 20;
/// How much of each end of a bad line is searched for its id.
const END_BYTES: usize = 256;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

pub(super) struct Messages<R> {
    input: R,
    /// Before its first request, a client has nothing to respond to.
    has_seen_request: bool,
}

impl<R: AsyncBufRead + Unpin> Messages<R> {
    pub fn new(input: R) -> Self {
        Self { input, has_seen_request: false }
    }

    /// Reads up to `most` more bytes of a line, and says whether that ended it.
    async fn read(&mut self, line: &mut Vec<u8>, most: usize) -> bool {
        let read = (&mut self.input).take(most as u64).read_until(b'\n', line).await;
        read.map_or(true, |count| count < most || line.ends_with(b"\n"))
    }

    /// The next message, or the response to a line that is none.
    pub async fn next(&mut self) -> Option<Result<ClientJsonRpcMessage, Value>> {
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
                return Some(Err(error(guess_id(&line), INVALID_REQUEST, &fault)));
            }
            if line.is_empty() {
                return None;
            }
            let text = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line).trim_ascii();
            match (!text.is_empty()).then(|| parse(text)) {
                Some(Ok(request @ ClientJsonRpcMessage::Request(_))) => {
                    self.has_seen_request = true;
                    return Some(Ok(request));
                }
                Some(other) if other.is_err() || self.has_seen_request => return Some(other),
                _ => {}
            }
        }
    }
}

fn parse(text: &[u8]) -> Result<ClientJsonRpcMessage, Value> {
    let mut json: Value = serde_json::from_slice(text).map_err(|fault| {
        error(guess_id(text), PARSE_ERROR, &format!("the line is not JSON: {fault}"))
    })?;
    let has_id = json.get("id").is_some();
    let id = json.get("id").filter(|id| id.is_string() || id.is_i64()).cloned().unwrap_or_default();
    let fault = match &json {
        Value::Array(_) => "batches are not supported; send one message a line",
        Value::Object(fields) if json["jsonrpc"] == "2.0" => match fields.get("method") {
            Some(Value::String(_)) if has_id && id.is_null() => {
                "`id` must be a string or a whole number"
            }
            Some(Value::String(_)) => "",
            None if fields.contains_key("result") || fields.contains_key("error") => "",
            _ => "`method` must be a string",
        },
        Value::Object(_) => "`jsonrpc` must be \"2.0\"",
        _ => "a message is a JSON object",
    };
    if !fault.is_empty() {
        return Err(error(id, INVALID_REQUEST, fault));
    }
    if let Some(Value::Object(params)) = json.get_mut("params") {
        params.retain(|_, value| !value.is_null());
        // Some clients pass on the model's arguments as the string that it wrote.
        if let Some(Ok(unpacked)) =
            params.get("arguments").and_then(Value::as_str).map(serde_json::from_str)
        {
            params.insert("arguments".to_owned(), unpacked);
        }
    }
    // rmcp would try every kind of request in turn, and this is the commonest.
    if json["method"] == "tools/call"
        && json.get("result").or(json.get("error")).is_none()
        && let (Ok(id), Ok(call)) =
            (RequestId::deserialize(&id), CallToolRequest::deserialize(&json))
    {
        return Ok(ClientJsonRpcMessage::request(call.into(), id));
    }
    serde_json::from_value(json)
        .map_err(|_| error(id, INVALID_REQUEST, "`params` does not fit this method"))
}

/// The id of a line that cannot be parsed, so that its sender need not wait in vain.
fn guess_id(line: &[u8]) -> Value {
    const KEY: &str = "\"id\":";
    let head = String::from_utf8_lossy(&line[..line.len().min(END_BYTES)]);
    let tail = String::from_utf8_lossy(&line[line.len().saturating_sub(END_BYTES)..]);
    // An `id` inside the parameters has more than one brace before it and after it.
    let first = head.split_once(KEY).filter(|(before, _)| before.matches('{').count() == 1);
    let last = tail.rsplit_once(KEY).filter(|(_, after)| after.matches('}').count() == 1);
    let value = |(_, after): (&str, &str)| {
        Value::deserialize(&mut serde_json::Deserializer::from_str(after)).ok()
    };
    first.or(last).and_then(value).filter(|id| id.is_string() || id.is_i64()).unwrap_or_default()
}

fn error(id: Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}
