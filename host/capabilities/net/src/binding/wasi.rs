//! `wasi:http`, through the same gate as `toolcell:plugin/http`.

use std::sync::Arc;

use crate::http::Request;
use bytes::Bytes;
use futures::TryStreamExt;
use http_body_util::{BodyExt, StreamBody};
use toolcell_runtime::{Allowance, Attempt, types};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::{OPEN, go_online};

/// A request's body is held whole, because it is screened before any of it leaves.
const MAX_BODY_BYTES: usize = 16 << 20;

type Completion = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub(super) struct Hooks(pub Arc<Attempt>);

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _body_done: Completion,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Completion), Error>> + Send>
    {
        let (call, patience) =
            (self.0.clone(), options.and_then(|options| options.first_byte_timeout));
        Box::new(async move {
            let response = send(call, request);
            let response =
                tokio::time::timeout(patience.unwrap_or(std::time::Duration::MAX), response).await;
            Ok((
                response.map_err(|_| Error::HttpResponseTimeout)??,
                Box::new(async { Ok(()) }) as Completion,
            ))
        })
    }
}

/// WASI's code for a refusal carries no words, so the reason goes into the call's output.
fn wasi_error(call: &Attempt, error: types::Error) -> Error {
    match error {
        types::Error::Denied(reason) => {
            call.monitor().emit(&format!("{reason}\n"));
            Error::HttpRequestDenied
        }
        other => Error::InternalError(Some(other.into_message())),
    }
}

/// Bytes that count against a call's memory for as long as the host holds them.
struct Charged {
    data: Vec<u8>,
    memory: Arc<Allowance>,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Charged {
    fn drop(&mut self) {
        self.memory.give_back(self.data.len() as u64);
    }
}

/// A guest can have many requests under way, and keeps none of their bodies itself.
async fn collect(call: &Attempt, body: WasiBody) -> Result<Bytes, Error> {
    let mut pieces = body.into_data_stream();
    let mut whole = Charged { data: Vec::new(), memory: call.memory.clone() };
    while let Some(piece) = pieces.try_next().await? {
        if whole.data.len() + piece.len() > MAX_BODY_BYTES {
            return Err(Error::HttpRequestBodySize(Some(MAX_BODY_BYTES as u64)));
        } else if !whole.memory.take(piece.len() as u64) {
            let fault = "the bodies of its requests do not fit in limits.memory_mb";
            return Err(Error::InternalError(Some(fault.to_owned())));
        }
        whole.data.extend_from_slice(&piece);
    }
    Ok(Bytes::from_owner(whole))
}

async fn send(
    call: Arc<Attempt>,
    request: http::Request<WasiBody>,
) -> Result<http::Response<WasiBody>, Error> {
    let start = go_online(&call).and_then(|gate| Ok((gate, call.slot(OPEN)?)));
    let (gate, slot) = start.map_err(|error| wasi_error(&call, error))?;
    let (mut head, body) = request.into_parts();
    let body = collect(&call, body).await?;
    // wasmtime has copied it from the URL.
    head.headers.remove(http::header::HOST);
    let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    let request = Request::new(head.method.as_str(), &head.uri.to_string(), headers, body);
    let failure = move |error| wasi_error(&call, call.error(error));
    // A WASI client follows redirects itself, so each hop comes through here.
    let mut answer = async { request?.send(&gate, false).await }.await.map_err(&failure)?;

    let mut response = http::Response::new(());
    (*response.status_mut(), *response.headers_mut()) =
        (answer.status, std::mem::take(&mut answer.headers));
    let pieces = futures::stream::try_unfold((answer, slot), |(mut answer, slot)| async move {
        let piece = answer.read().await?;
        Ok((!piece.is_empty())
            .then(|| (crate::http::Frame::data(Bytes::from(piece)), (answer, slot))))
    });
    Ok(response.map(|()| StreamBody::new(pieces.map_err(failure)).boxed_unsync()))
}
