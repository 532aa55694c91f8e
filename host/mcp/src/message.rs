//! Turns text into JSON-RPC messages, and bad text into the error that answers it.

use std::collections::HashSet;

use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ClientRequest, ProtocolVersion, RequestId,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// How much of each end of a bad line is searched for its id.
pub const END_BYTES: usize = 256;
pub const INVALID_REQUEST: i32 = -32600;
const PARSE_ERROR: i32 = -32700;
const MAX_BATCH: usize = 1024;

/// A message, or the response to text that is none.
pub type Parsed = Result<ClientJsonRpcMessage, Value>;

/// Whether this is a handshake in the one version of the protocol that has batches. The server agrees
/// to every version that it knows, so the request settles the matter.
pub fn agrees_on_batches(message: &ClientJsonRpcMessage) -> bool {
    let ClientJsonRpcMessage::Request(request) = message else { return false };
    matches!(&request.request, ClientRequest::InitializeRequest(handshake)
        if handshake.params.protocol_version == ProtocolVersion::V_2025_03_26)
}

pub fn is_batch(text: &[u8]) -> bool {
    text.trim_ascii_start().starts_with(b"[")
}

/// The members of a batch, each with its text, or the one response that refuses them all.
pub fn parse_batch(text: &[u8], is_agreed: bool) -> Result<Vec<(&str, Parsed)>, Value> {
    let members: Vec<&RawValue> = serde_json::from_slice(text).map_err(|fault| {
        error(Value::Null, PARSE_ERROR, &format!("the batch is not JSON: {fault}"))
    })?;
    let refuse = |fault: &str| Err(error(Value::Null, INVALID_REQUEST, fault));
    if !is_agreed {
        return refuse("batches exist only in protocol 2025-03-26; send one message at a time");
    }
    if !(1..=MAX_BATCH).contains(&members.len()) {
        return refuse(&format!("a batch holds 1 to {MAX_BATCH} messages"));
    }
    let mut ids = HashSet::new();
    let mut check = |message: ClientJsonRpcMessage| {
        let ClientJsonRpcMessage::Request(request) = &message else { return Ok(message) };
        let fault = match request.request {
            ClientRequest::InitializeRequest(_) => "`initialize` cannot be part of a batch",
            _ if !ids.insert(request.id.clone()) => "another request of this batch has that `id`",
            _ => return Ok(message),
        };
        Err(error(json!(request.id), INVALID_REQUEST, fault))
    };
    let texts = members.into_iter().map(RawValue::get);
    Ok(texts.map(|text| (text, parse(text.as_bytes()).and_then(&mut check))).collect())
}

/// One message that is not a batch.
pub fn parse(text: &[u8]) -> Parsed {
    let mut json: Value = serde_json::from_slice(text).map_err(|fault| {
        error(guess_id(text), PARSE_ERROR, &format!("the line is not JSON: {fault}"))
    })?;
    let has_id = json.get("id").is_some();
    let id = json.get("id").filter(|id| id.is_string() || id.is_i64()).cloned().unwrap_or_default();
    let fault = match &json {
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
pub fn guess_id(line: &[u8]) -> Value {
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

/// The response that refuses the request `id`.
pub fn error(id: Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}
