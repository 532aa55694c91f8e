//! MCP over Streamable HTTP. A request passes the guard and shows a token before rmcp sees it.

mod batch;
mod endpoints;
mod guard;
mod sessions;
mod write_timeout;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use endpoints::Endpoints;
pub use guard::HostName;
use guard::{Guard, Rejection};
use http::header::{CONNECTION, CONTENT_TYPE, HeaderValue};
use http::{Request, Response, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use toolcell_core::tokens::{Token, TokenError};
use write_timeout::WriteTimeout;

use toolcell_core::ClientSession;

/// Where MCP is served.
pub const PATH: &str = "/mcp";

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_CONNECTIONS: usize = 1024;
const HEADER_WAIT: Duration = Duration::from_secs(30);
const BODY_WAIT: Duration = Duration::from_secs(60);
const WRITE_WAIT: Duration = Duration::from_secs(60);
const LINGER: Duration = Duration::from_secs(10);

type Body = BoxBody<Bytes, Infallible>;

/// The guard, and each token's endpoint.
pub struct Server {
    guard: Guard,
    endpoints: Endpoints,
}

impl Server {
    /// `session` gives the host and the default token's profile. That token is `given`, else the
    /// stored one, which is made now if there is none.
    pub fn new(
        session: ClientSession,
        given: Option<Token>,
        allowed: Vec<HostName>,
    ) -> Result<Arc<Self>, TokenError> {
        Ok(Arc::new(Self { guard: Guard { allowed }, endpoints: Endpoints::new(session, given)? }))
    }

    /// Serves until it is dropped.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let accept = async {
            let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
            while let Ok(place) = room.clone().acquire_owned().await {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        let server = self.clone();
                        tokio::spawn(async move {
                            server.converse(stream).await;
                            drop(place);
                        });
                    }
                    // Usually no descriptor is free, which passes.
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_millis(200)).await;
                    }
                }
            }
        };
        tokio::join!(accept, self.endpoints.follow_revocations());
    }

    async fn converse(&self, mut stream: TcpStream) {
        let Ok(reached) = stream.local_addr() else { return };
        // A stream's events are small and must not wait for each other.
        drop(stream.set_nodelay(true));
        let service = hyper::service::service_fn(|request| async move {
            Ok::<_, Infallible>(self.answer(request, reached.ip()).await.unwrap_or_else(rejected))
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_WAIT).max_buf_size(64 << 10);
        let connection = TokioIo::new(WriteTimeout::new(&mut stream, WRITE_WAIT));
        if let Err(error) = http.serve_connection(connection, service).await {
            tracing::debug!("a connection ended: {error}");
            return;
        }
        // Closing with input unread would reset the connection, and a client that is still sending would
        // never see why it was refused.
        drop(stream.shutdown().await);
        drop(timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await);
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        reached: IpAddr,
    ) -> Result<Response<Body>, Rejection> {
        let (mut head, body) = request.into_parts();
        self.guard.check(&head.headers, reached)?;
        if head.uri.path().trim_end_matches('/') != PATH {
            return Err(Rejection::new(StatusCode::NOT_FOUND, format!("MCP is served at {PATH}.")));
        }
        let endpoint = self.endpoints.admit(guard::bearer(&head.headers)?).await?;
        // rmcp keeps the headers with the request, and can log it.
        head.headers.remove(http::header::AUTHORIZATION);
        endpoint.answer(head, read_body(body).await?).await
    }
}

async fn read_body(body: Incoming) -> Result<Bytes, Rejection> {
    let too_large = || {
        Rejection::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("A request holds at most {} MiB.", MAX_BODY_BYTES >> 20),
        )
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(BODY_WAIT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => {
            Err(Rejection::new(StatusCode::BAD_REQUEST, "The body is cut short or malformed."))
        }
        Err(_) => {
            Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, "The body took too long to arrive."))
        }
    }
}

fn rejected(rejection: Rejection) -> Response<Body> {
    let mut response = Response::new(Full::from(format!("{}\n", rejection.reason)).boxed());
    *response.status_mut() = rejection.status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response.headers_mut().extend(rejection.header());
    if rejection.status == StatusCode::UNAUTHORIZED {
        // Or a stranger could keep a connection, of which there are only so many, for ever.
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
