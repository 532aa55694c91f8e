//! The sessions of the handshake era: rmcp's own, with a bound on the answers that they keep.
//!
//! rmcp keeps every answer for a client that may resume its stream, so memory would grow with the rate
//! of calls. Of those that were sent, only the newest are kept: their streams may have broken unnoticed.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::Stream;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::local::{
    LocalSessionHandle, LocalSessionManager, LocalSessionManagerError,
};
use rmcp::transport::streamable_http_server::session::{
    ServerSseMessage, SessionId, SessionManager,
};
use toolcell_lease::lock;

use crate::message::agrees_on_batches;

const SESSION_IDLE: Duration = Duration::from_secs(3600);
/// How long an answer is kept for a client whose stream broke.
const RESUME_WINDOW: Duration = Duration::from_secs(60);
const MAX_SENT_ANSWERS: usize = 256;

type Result<T> = std::result::Result<T, LocalSessionManagerError>;

/// One token's sessions.
pub(super) struct HttpSessions {
    local: LocalSessionManager,
    /// The channels whose answers were sent, oldest first.
    sent: Arc<Mutex<VecDeque<(LocalSessionHandle, u64)>>>,
    /// The sessions whose version of the protocol has batches.
    batching: Mutex<HashSet<SessionId>>,
}

impl HttpSessions {
    pub fn new() -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE);
        sessions.session_config.completed_cache_ttl = RESUME_WINDOW;
        Self { local: sessions, sent: Arc::default(), batching: Mutex::default() }
    }

    /// Whether a session may send batches; none if there is no such session.
    pub async fn has_batches(&self, id: &str) -> Option<bool> {
        let exists = self.local.sessions.read().await.contains_key(id);
        exists.then(|| lock(&self.batching).contains(id))
    }

    pub async fn count(&self) -> usize {
        self.local.sessions.read().await.len()
    }
}

fn is_answer(event: &ServerSseMessage) -> bool {
    use ServerJsonRpcMessage as Message;
    matches!(event.message.as_deref(), Some(Message::Response(_) | Message::Error(_)))
}

impl SessionManager for HttpSessions {
    type Error = LocalSessionManagerError;
    type Transport = <LocalSessionManager as SessionManager>::Transport;

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let session = self.local.sessions.read().await.get(id).cloned();
        let session =
            session.ok_or_else(|| LocalSessionManagerError::SessionNotFound(id.clone()))?;
        let mut events = session.establish_request_wise_channel().await?;
        session.push_message(message, events.http_request_id).await?;
        let (mut is_answered, sent) = (false, self.sent.clone());
        Ok(futures::stream::poll_fn(move |context| {
            let event = std::task::ready!(events.inner.poll_recv(context));
            is_answered |= event.as_ref().is_some_and(is_answer);
            // The connection asks for more only once it has taken the answer.
            if event.is_none()
                && is_answered
                && let Some(channel) = events.http_request_id.take()
            {
                let mut sent = lock(&sent);
                sent.push_back((session.clone(), channel));
                if sent.len() > MAX_SENT_ANSWERS
                    && let Some((session, channel)) = sent.pop_front()
                {
                    tokio::spawn(async move { session.close_request_wise_channel(channel).await });
                }
            }
            event.into()
        }))
    }

    async fn create_session(&self) -> Result<(SessionId, Self::Transport)> {
        self.local.create_session().await
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage> {
        if agrees_on_batches(&message) {
            lock(&self.batching).insert(id.clone());
        }
        self.local.initialize_session(id, message).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool> {
        self.local.has_session(id).await
    }

    async fn close_session(&self, id: &SessionId) -> Result<()> {
        lock(&self.batching).remove(id);
        self.local.close_session(id).await
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<()> {
        self.local.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.local.create_standalone_stream(id).await
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.local.resume(id, last_event_id).await
    }
}
