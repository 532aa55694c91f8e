//! Serves a batch. Each member takes the way of a single message, and the answers share one stream.

use std::convert::Infallible;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use http::request::Parts;
use http::{Response, StatusCode};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use rmcp::model::ClientJsonRpcMessage;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};

use super::endpoints::Endpoint;
use super::{Body, rejected};
use crate::message::{self, INVALID_REQUEST};

const EVENT_STREAM: HeaderValue = HeaderValue::from_static("text/event-stream");

/// `is_agreed` says whether the client's session has a version of the protocol with batches.
pub(super) async fn answer(
    endpoint: &Endpoint,
    mut head: Parts,
    body: &[u8],
    is_agreed: bool,
) -> Response<Body> {
    let members = match message::parse_batch(body, is_agreed) {
        Ok(members) => members,
        Err(error) => {
            let mut response = Response::new(Full::from(error.to_string()).boxed());
            *response.status_mut() = StatusCode::BAD_REQUEST;
            let json = HeaderValue::from_static("application/json");
            response.headers_mut().insert(CONTENT_TYPE, json);
            return response;
        }
    };
    head.headers.remove(CONTENT_LENGTH);
    let (events, mut stream) = mpsc::unbounded_channel();
    let (mut has_answers, mut has_served) = (false, false);
    for (text, member) in members {
        let id = match member {
            Ok(ClientJsonRpcMessage::Request(request)) => Some(json!(request.id)),
            Ok(_) => None,
            Err(error) => {
                has_answers = true;
                drop(events.send(event(&error)));
                continue;
            }
        };
        let response = endpoint.answer_one(head.clone(), text.to_owned().into()).await;
        let response = response.unwrap_or_else(rejected);
        // These are about the headers or the token, so they hold for every member.
        let is_general =
            !matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::TOO_MANY_REQUESTS);
        if !has_served && !response.status().is_success() && is_general {
            return response;
        }
        has_served = true;
        if let Some(id) = id {
            has_answers = true;
            tokio::spawn(forward(id, response, events.clone()));
        }
    }
    if !has_answers {
        let mut response = Response::new(Full::default().boxed());
        *response.status_mut() = StatusCode::ACCEPTED;
        return response;
    }
    let frames = futures::stream::poll_fn(move |context| {
        let event = std::task::ready!(stream.poll_recv(context));
        event.map(|bytes| Ok::<_, Infallible>(Frame::data(bytes))).into()
    });
    let mut response = Response::new(BodyExt::boxed(StreamBody::new(frames)));
    response.headers_mut().insert(CONTENT_TYPE, EVENT_STREAM);
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response
}

fn event(message: &Value) -> Bytes {
    format!("data: {message}\n\n").into()
}

/// Passes on the response to the request `id`, for as long as the client listens.
async fn forward(id: Value, response: Response<Body>, events: UnboundedSender<Bytes>) {
    let is_stream = response.headers().get(CONTENT_TYPE) == Some(&EVENT_STREAM);
    let mut body = response.into_body();
    if !is_stream {
        let Ok(whole) = body.collect().await;
        let whole = whole.to_bytes();
        let answer = serde_json::from_slice(&whole).unwrap_or_else(|_| {
            message::error(id, INVALID_REQUEST, String::from_utf8_lossy(&whole).trim())
        });
        drop(events.send(event(&answer)));
        return;
    }
    let pass_on = async {
        while let Some(Ok(frame)) = body.frame().await {
            if let Some(event) = frame.data_ref().and_then(|event| without_id(event)) {
                drop(events.send(event));
            }
        }
    };
    tokio::select! {
        () = pass_on => {}
        () = events.closed() => {}
    }
}

/// An event's message, or the comment that keeps a stream alive. An event id would promise that the
/// stream can be resumed, and would bring back only one member's answer.
fn without_id(event: &[u8]) -> Option<Bytes> {
    let is_wanted = |line: &&[u8]| {
        line.starts_with(b":")
            || line.strip_prefix(b"data:").is_some_and(|data| !data.trim_ascii().is_empty())
    };
    let line = event.split(|&byte| byte == b'\n').find(is_wanted)?;
    Some([line, b"\n\n"].concat().into())
}
