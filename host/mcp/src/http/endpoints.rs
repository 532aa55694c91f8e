//! Each token's own MCP service. Nothing that one holds can be named through another.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};

use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use toolcell_lease::lock;

use super::guard::Rejection;
use super::sessions::HttpSessions;
use super::{Body, MAX_BODY_BYTES, batch};
use crate::handler::Handler;
use crate::message;
use toolcell_core::tokens::{DEFAULT_TOKEN, Token, TokenError, TokenFile, Tokens};
use toolcell_core::{ClientKind, ClientSession, FileWatch};

const MAX_CALLS: usize = 128;
const MAX_SESSIONS: usize = 1024;

/// An editor that is saving the tokens damages their file for less than this.
const SAVING_TIME: Duration = Duration::from_millis(400);

pub(super) struct Endpoints {
    server: ClientSession,
    file: TokenFile,
    /// From the environment, in place of the stored default token.
    given: Option<Token>,
    open: Mutex<HashMap<String, Arc<Endpoint>>>,
    opened: AtomicU64,
}

pub(super) struct Endpoint {
    token: Token,
    session: ClientSession,
    service: StreamableHttpService<Handler, HttpSessions>,
    sessions: Arc<HttpSessions>,
    calls: Arc<Semaphore>,
    closed: CancellationToken,
}

impl Endpoints {
    pub fn new(server: ClientSession, given: Option<Token>) -> Result<Self, TokenError> {
        let file = TokenFile::new(&server.host.options.locations.state);
        if !file.load()?.contains_key(DEFAULT_TOKEN) && given.is_none() {
            file.update(|tokens| {
                tokens.entry(DEFAULT_TOKEN.to_owned()).or_insert_with(|| Token::generate(None));
            })?;
        }
        Ok(Self { server, file, given, open: Mutex::default(), opened: AtomicU64::new(0) })
    }

    /// The tokens as they are now. The endpoints of any others are closed.
    fn refresh(&self) -> Result<Tokens, TokenError> {
        // Held from before the read, so that an older reading cannot close a newer token's endpoint.
        let mut open = lock(&self.open);
        let mut tokens = self.file.load()?;
        tokens.extend(self.given.clone().map(|token| (DEFAULT_TOKEN.to_owned(), token)));
        for (_, revoked) in
            open.extract_if(|name, endpoint| tokens.get(name) != Some(&endpoint.token))
        {
            revoked.close();
        }
        Ok(tokens)
    }

    /// A stream that is already open makes no further request by which to notice.
    pub async fn follow_revocations(&self) {
        let (mut watch, mut last_fault, mut damaged_since) = (FileWatch::default(), None, None);
        loop {
            watch.follow(&[self.file.path()]);
            let fault = self.refresh().err();
            if let Some(fault) = fault.as_ref().filter(|_| fault != last_fault) {
                tracing::error!("{fault}");
            }
            let is_damaged = fault.as_ref().is_some_and(TokenError::is_of_the_file);
            damaged_since = is_damaged.then(|| damaged_since.unwrap_or_else(Instant::now));
            if damaged_since.is_some_and(|since| since.elapsed() > SAVING_TIME) {
                lock(&self.open).drain().for_each(|(_, endpoint)| endpoint.close());
            }
            watch.changed(fault.is_some()).await;
            last_fault = fault;
        }
    }

    /// The endpoint of the token with this secret.
    pub async fn admit(&self, secret: &str) -> Result<Arc<Endpoint>, Rejection> {
        let unavailable = |reason| Rejection::new(StatusCode::SERVICE_UNAVAILABLE, reason);
        let tokens = self.refresh().map_err(|_| {
            unavailable("The tokens cannot be read; see the server's log.".to_owned())
        })?;
        let (name, token) = tokens
            .into_iter()
            .find(|(_, token)| token.matches(secret))
            .ok_or_else(Rejection::unauthorized)?;
        let existing = |open: &HashMap<String, Arc<Endpoint>>| {
            open.get(&name).filter(|found| found.token == token).cloned()
        };
        if let Some(endpoint) = existing(&lock(&self.open)) {
            return Ok(endpoint);
        }
        // Its profile may be as new as it is.
        self.server.host.reload().await;
        // A rotated token is a new client, and inherits nothing.
        let client = format!("token:{name}#{}", self.opened.fetch_add(1, Ordering::Relaxed) + 1);
        let profile = token.profile.as_deref().or(self.server.profile());
        let session = ClientSession::open(
            &self.server.host,
            &client,
            ClientKind::Token(name.clone()),
            profile,
        )
        .await
        .map_err(|error| unavailable(error.0))?;
        let mut open = lock(&self.open);
        if !open.contains_key(&name) {
            return Ok(open.entry(name).or_insert(Endpoint::new(token, session).into()).clone());
        }
        // Another request was first.
        session.close();
        existing(&open).ok_or_else(Rejection::unauthorized)
    }
}

impl Endpoint {
    fn new(token: Token, session: ClientSession) -> Self {
        let closed = session.host.stopping.child_token();
        let sessions = Arc::new(HttpSessions::new());
        // The guard has checked Host and Origin.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_BODY_BYTES)
            .with_cancellation_token(closed.clone());
        let (shared, parent) = (session.clone(), closed.clone());
        let handler = move || {
            Ok(Handler {
                session: shared.clone(),
                roots: None,
                closed: parent.child_token(),
                revoked: parent.clone(),
            })
        };
        let service = StreamableHttpService::new(handler, sessions.clone(), config);
        Self { token, session, service, sessions, calls: Semaphore::new(MAX_CALLS).into(), closed }
    }

    /// Ends the token's streams, calls, jobs, shells and connections.
    fn close(&self) {
        self.closed.cancel();
        self.session.close();
    }

    pub async fn answer(&self, head: Parts, body: Bytes) -> Result<Response<Body>, Rejection> {
        if head.method != http::Method::POST || !message::is_batch(&body) {
            return self.answer_one(head, body).await;
        }
        let is_agreed = match head.headers.get("mcp-session-id").and_then(|id| id.to_str().ok()) {
            Some(id) => self.sessions.has_batches(id).await.ok_or_else(|| {
                Rejection::new(StatusCode::NOT_FOUND, "There is no such session.")
            })?,
            None => false,
        };
        Ok(batch::answer(self, head, &body, is_agreed).await)
    }

    /// Answers a request that holds one message at most.
    pub async fn answer_one(&self, head: Parts, body: Bytes) -> Result<Response<Body>, Rejection> {
        #[derive(Deserialize)]
        struct Envelope {
            method: Option<String>,
        }

        // The token may have been revoked while the body arrived.
        if self.closed.is_cancelled() {
            return Err(Rejection::unauthorized());
        }
        let full = |most, what| {
            Rejection::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("This token has its limit of {most} {what} open."),
            )
        };
        let method =
            serde_json::from_slice::<Envelope>(&body).ok().and_then(|envelope| envelope.method);
        // Only calls are counted: an answer or a cancellation is what frees a place.
        let place = match method.as_deref() {
            Some("tools/call") => {
                Some(self.calls.clone().try_acquire_owned().map_err(|_| full(MAX_CALLS, "calls"))?)
            }
            Some("initialize") if self.sessions.count().await >= MAX_SESSIONS => {
                return Err(full(MAX_SESSIONS, "sessions"));
            }
            _ => None,
        };
        let response = self.service.handle(Request::from_parts(head, Full::new(body))).await;
        // A streamed answer holds its place to its end.
        let holding_place = move |frame| {
            let _held = &place;
            frame
        };
        Ok(response.map(|body| body.map_frame(holding_place).boxed()))
    }
}
