//! MCP on standard input and output.

mod lines;
mod os;
mod output;

use std::io;
use std::time::Duration;

use output::Output;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::io::BufReader;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::Session;
use crate::mcp::Handler;

/// How long calls may go on after the end of input, so that piped requests get their answers.
const GRACE: Duration = Duration::from_secs(3);
const FLUSH_WAIT: Duration = Duration::from_secs(2);

struct Pipes {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
    closed: CancellationToken,
}

/// Serves until the input ends or the output is closed. The caller then shuts the host down.
pub async fn serve(session: Session) -> io::Result<()> {
    session.host.runtime.clone().in_foreground(converse(session)).await
}

async fn converse(session: Session) {
    let closed = CancellationToken::new();
    let output = Output::new(closed.clone());
    let (received, incoming) = mpsc::channel(16);
    tokio::spawn(listen(received, output.clone()));
    let pipes = Pipes { incoming, output: output.clone(), closed: closed.clone() };
    let handler = Handler { session, takes_roots: true, closed: closed.clone() };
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
    drop(tokio::time::timeout(FLUSH_WAIT, output.flush()).await);
}

/// Passes on each message, and answers each line that is none.
async fn listen(received: mpsc::Sender<ClientJsonRpcMessage>, output: Output) {
    let mut messages = lines::Messages::new(BufReader::with_capacity(64 << 10, os::input()));
    while let Some(message) = messages.next().await {
        let is_heard = match message {
            Ok(message) => received.send(message).await.is_ok(),
            Err(error) => output.send(&error).is_ok(),
        };
        if !is_heard {
            break;
        }
    }
}

impl Transport<RoleServer> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.output.send(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.incoming.recv().await;
        if message.is_none() {
            self.closed.cancel();
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
