//! The `httpreq` tool.

use std::fmt::Write;

use toolcell_sdk::http::Request;
use toolcell_sdk::prelude::*;
use toolcell_sdk::serde_json::{self, Map, Value, json};

use crate::body::{self, Body};
use crate::links;

/// Send an HTTP request and return the status, headers and body.
#[derive(Deserialize, JsonSchema)]
pub struct HttpRequest {
    url: String,
    /// Default GET
    method: Option<String>,
    /// Names and their values
    #[serde(default)]
    headers: Map<String, Value>,
    body: Option<String>,
    /// Default application/json for a JSON body, else text/plain
    content_type: Option<String>,
    /// Default true
    follow_redirects: Option<bool>,
}

pub fn httpreq(args: HttpRequest) -> Result<Output> {
    let method = args
        .method
        .filter(|method| !method.is_empty())
        .map_or_else(|| "GET".to_owned(), |method| method.to_uppercase());
    let url = links::complete(&args.url)?;
    let mut request = Request::new(&method, &url);
    request.follow_redirects = args.follow_redirects.unwrap_or(true);
    request.body = args.body.unwrap_or_default().into_bytes();
    let mut content_type = args.content_type.filter(|given| !given.is_empty());
    for (name, value) in args.headers {
        let value = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => bail!("the value of the header {name:?} must be a string"),
        };
        if name.eq_ignore_ascii_case("content-type") {
            content_type.get_or_insert(value);
        } else {
            request = request.header(&name, &value);
        }
    }
    let is_json = || serde_json::from_slice::<serde::de::IgnoredAny>(&request.body).is_ok();
    let guess = || {
        (!request.body.is_empty()).then(|| {
            if is_json() { "application/json" } else { "text/plain; charset=utf-8" }.into()
        })
    };
    if let Some(content_type) = content_type.or_else(guess) {
        request = request.header("Content-Type", &content_type);
    }

    let response = request.send()?;
    let (status, found_at) = (response.status(), response.url());
    let mut text = body::status_line(status);
    if found_at.trim_end_matches('/') != url.trim_end_matches('/') {
        write!(text, " from {found_at}")?;
    }
    // The headers come first, so that a caller who asked for a coding sees whether it was used.
    let headers = response.headers();
    // A part of a coded body cannot be decoded.
    if status != 206 {
        response.decode();
    }
    let body = Body::read(&response).map_err(|error| error.within(&text))?;
    headers.iter().try_for_each(|(name, value)| write!(text, "\n{name}: {value}"))?;
    match body.text() {
        Some(content) if content.is_empty() => {}
        Some(content) => write!(text, "\n\n{content}")?,
        None => write!(text, "\n\n[{}]", body.describe())?,
    }
    text.extend(body.decoding_note().map(|note| format!("\n{note}")));
    Ok(Output::new(text).with_json(&json!({ "status": status, "url": found_at })))
}
