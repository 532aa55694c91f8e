//! MCP on standard input and output.

mod batches;
mod lines;
mod os;
mod output;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use batches::{Batches, Routed};
use lines::Line;
use output::Output;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::io::BufReader;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use toolcell_lease::lock;

use crate::handler::{Handler, Roots};
use toolcell_core::ClientSession;

/// How long calls may go on after the end of input, so that piped requests get their answers.
const GRACE: Duration = Duration::from_secs(3);
const FLUSH_WAIT: Duration = Duration::from_secs(2);

struct Pipes {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
    batches: Arc<Mutex<Batches>>,
    roots: Arc<Roots>,
    closed: CancellationToken,
}

/// Serves until the input ends or the output is closed. The caller then shuts the host down.
pub async fn serve(session: ClientSession) -> io::Result<()> {
    session.host.runtime.clone().in_foreground(converse(session)).await
}

async fn converse(session: ClientSession) {
    let closed = CancellationToken::new();
    let output = Output::new(closed.clone());
    let (received, incoming) = mpsc::channel(16);
    let batches = Arc::<Mutex<Batches>>::default();
    tokio::spawn(listen(received, output.clone(), batches.clone()));
    let roots = Arc::<Roots>::default();
    let pipes = Pipes {
        roots: roots.clone(),
        incoming,
        output: output.clone(),
        batches: batches.clone(),
        closed: closed.clone(),
    };
    let handler = Handler {
        session,
        roots: Some(roots),
        closed: closed.clone(),
        revoked: CancellationToken::new(),
    };
    let service = async {
        match handler.serve(pipes).await {
            Ok(running) => drop(running.waiting().await),
            Err(error) if !closed.is_cancelled() => tracing::warn!("{error}"),
            Err(_) => {}
        }
    };
    let too_late = async {
        closed.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        () = service => {}
        () = too_late => {}
    }
    let unfinished = lock(&batches).abandon();
    drop(unfinished.iter().try_for_each(|answers| output.send(answers)));
    drop(tokio::time::timeout(FLUSH_WAIT, output.flush()).await);
}

/// Passes on each message, and answers each line that is none.
async fn listen(
    received: mpsc::Sender<ClientJsonRpcMessage>,
    output: Output,
    batches: Arc<Mutex<Batches>>,
) -> Option<()> {
    let pass_on = async |message: ClientJsonRpcMessage| {
        let answers = lock(&batches).note_cancellation(&message);
        answers.map_or(Ok(()), |answers| output.send(&answers)).ok()?;
        received.send(message).await.ok()
    };
    let mut lines = lines::Messages::new(BufReader::with_capacity(64 << 10, os::input()));
    loop {
        match lines.next().await? {
            Line::One(Ok(message)) => pass_on(message).await?,
            Line::One(Err(error)) => output.send(&error).ok()?,
            Line::Batch(members) => {
                let (messages, answers) = lock(&batches).open(members);
                answers.map_or(Ok(()), |answers| output.send(&answers)).ok()?;
                for message in messages {
                    pass_on(message).await?;
                }
            }
        }
    }
}

impl Transport<RoleServer> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let routed = lock(&self.batches).route(&message);
        std::future::ready(match routed {
            Routed::Alone => self.output.send(&message),
            Routed::Gathered(Some(answers)) => self.output.send(&answers),
            Routed::Gathered(None) => Ok(()),
        })
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.incoming.recv().await;
        match &message {
            Some(message) => self.roots.note(message),
            None => self.closed.cancel(),
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
