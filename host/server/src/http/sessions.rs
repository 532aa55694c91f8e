//! The sessions of the handshake era: rmcp's own, less the answers that have been delivered.
//!
//! rmcp keeps every answer for a client that may resume its stream, so memory would grow with the rate
//! of calls. Only a stream that broke needs that.

use std::time::Duration;

use futures::Stream;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::local::{
    LocalSessionManager, LocalSessionManagerError,
};
use rmcp::transport::streamable_http_server::session::{
    ServerSseMessage, SessionId, SessionManager,
};

const SESSION_IDLE: Duration = Duration::from_secs(3600);
/// How long an answer is kept for a client whose stream broke.
const RESUME_WINDOW: Duration = Duration::from_secs(60);

type Result<T> = std::result::Result<T, LocalSessionManagerError>;

pub(super) struct Sessions(LocalSessionManager);

impl Sessions {
    pub fn new() -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE);
        sessions.session_config.completed_cache_ttl = RESUME_WINDOW;
        Self(sessions)
    }

    pub async fn count(&self) -> usize {
        self.0.sessions.read().await.len()
    }
}

fn is_answer(event: &ServerSseMessage) -> bool {
    use ServerJsonRpcMessage as Message;
    matches!(event.message.as_deref(), Some(Message::Response(_) | Message::Error(_)))
}

impl SessionManager for Sessions {
    type Error = LocalSessionManagerError;
    type Transport = <LocalSessionManager as SessionManager>::Transport;

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let session = self.0.sessions.read().await.get(id).cloned();
        let session =
            session.ok_or_else(|| LocalSessionManagerError::SessionNotFound(id.clone()))?;
        let mut events = session.establish_request_wise_channel().await?;
        session.push_message(message, events.http_request_id).await?;
        let mut is_answered = false;
        Ok(futures::stream::poll_fn(move |context| {
            let event = std::task::ready!(events.inner.poll_recv(context));
            is_answered |= event.as_ref().is_some_and(is_answer);
            // The connection asks for more only once it has taken the answer.
            if event.is_none()
                && is_answered
                && let Some(channel) = events.http_request_id.take()
            {
                let session = session.clone();
                tokio::spawn(async move { session.close_request_wise_channel(channel).await });
            }
            event.into()
        }))
    }

    async fn create_session(&self) -> Result<(SessionId, Self::Transport)> {
        self.0.create_session().await
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage> {
        self.0.initialize_session(id, message).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool> {
        self.0.has_session(id).await
    }

    async fn close_session(&self, id: &SessionId) -> Result<()> {
        self.0.close_session(id).await
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<()> {
        self.0.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.0.create_standalone_stream(id).await
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.0.resume(id, last_event_id).await
    }
}
