//! A remote command.

use std::time::Duration;

use bytes::Bytes;
use russh::client::Msg;
use russh::{Channel, ChannelMsg, Sig};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::TaskTracker;

use super::Session;
use super::claim::Claim;
use super::link::WINDOW_BYTES;
use crate::{Error, Result};

const MAX_UPDATE_BYTES: usize = 256 << 10;
/// After the exit, how long output is still awaited. A child in the background can keep the channel open.
const LINGER_TIME: Duration = Duration::from_secs(2);
/// sshd reports the exit ahead of output that it has yet to send, which can be a whole window. On a slow
/// link that takes longer than [`LINGER_TIME`], so each packet of this size renews the wait.
const BACKLOG_PACKET_BYTES: usize = 8 << 10;
/// Output beyond this much after the exit is a background child's, which may never pause.
const MAX_BACKLOG_BYTES: usize = WINDOW_BYTES as usize + (1 << 20);
/// For stopping a command whose call has gone.
const STOP_TIME: Duration = Duration::from_secs(3);

/// A piece of output.
#[derive(Debug)]
pub struct Chunk {
    /// Whether it is from standard error.
    pub is_stderr: bool,
    /// The bytes, which may end inside a character.
    pub data: Bytes,
}

/// How a command ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// With this status.
    Exited(u32),
    /// By this signal.
    Signalled(String),
    /// The channel closed without saying.
    Lost,
}

/// A command that has been started. Dropping it stops it.
pub struct Command {
    running: Option<Running>,
    ending: Ending,
    chores: TaskTracker,
}

struct Running {
    channel: Channel<Msg>,
    /// How the server says it ended, and how long to wait for more output.
    exit: Option<(Ending, Instant)>,
    /// The bytes of output since then.
    backlog: usize,
    claim: Claim,
}

impl Session {
    /// Has the remote user's shell run `line`, with no input and no terminal.
    pub async fn start(&self, line: &str) -> Result<Command> {
        if line.contains('\0') {
            return Err(Error::Invalid("a command cannot hold a NUL".to_owned()));
        }
        let (claim, channel) = self.channel().await?;
        let sent = channel.exec(true, line).await.and(channel.eof().await);
        sent.map_err(|error| {
            Error::Failed(format!("lost {} while starting the command: {error}", self.label()))
        })?;
        let running = Some(Running { channel, exit: None, backlog: 0, claim });
        Ok(Command { running, ending: Ending::Lost, chores: self.chores.clone() })
    }
}

impl Command {
    /// Whether the server has yet to report the end.
    pub fn is_running(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.exit.is_none())
    }

    /// The output that has come, after waiting up to `wait` for some, and the ending once all has.
    pub async fn read(&mut self, wait: Duration) -> (Vec<Chunk>, Option<Ending>) {
        let (mut chunks, mut size, until) = (Vec::new(), 0, Instant::now() + wait);
        while let Some(running) = self.running.as_mut().filter(|_| size < MAX_UPDATE_BYTES) {
            let linger = running.exit.as_ref().map(|(_, linger)| *linger);
            let message = if chunks.is_empty() {
                timeout_at(linger.map_or(until, |linger| linger.min(until)), running.channel.wait())
                    .await
                    .ok()
            } else {
                futures::FutureExt::now_or_never(running.channel.wait())
            };
            let (is_stderr, data) = match message {
                Some(Some(ChannelMsg::Data { data })) => (false, data),
                Some(Some(ChannelMsg::ExtendedData { data, .. })) => (true, data),
                Some(Some(ChannelMsg::Failure)) => {
                    running.exit = Some((Ending::Exited(255), Instant::now()));
                    (true, "the server refused to run a command\n".into())
                }
                Some(None | Some(ChannelMsg::Close)) => {
                    self.finish();
                    break;
                }
                Some(Some(message)) => {
                    running.note(message);
                    continue;
                }
                None => {
                    if chunks.is_empty() && linger.is_some_and(|linger| linger <= Instant::now()) {
                        self.finish();
                    }
                    break;
                }
            };
            if !running.awaits_more_after(data.len()) {
                self.finish();
            }
            size += data.len().max(1);
            chunks.push(Chunk { is_stderr, data });
        }
        (chunks, self.running.is_none().then(|| self.ending.clone()))
    }

    /// Says whether the server confirmed the end in time.
    pub async fn stop(&mut self, wait: Duration) -> bool {
        if let Some(running) = &mut self.running {
            running.stop(wait).await;
        }
        // If it is still running, dropping it tries again.
        self.running.as_ref().map_or(self.ending != Ending::Lost, |running| running.exit.is_some())
    }

    fn finish(&mut self) {
        if let Some(mut running) = self.running.take() {
            self.ending = running.exit.take().map_or(Ending::Lost, |(ending, _)| ending);
            self.chores.spawn(running.close());
        }
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        if let Some(mut running) = self.running.take() {
            self.chores.spawn(async move {
                running.stop(STOP_TIME).await;
                running.close().await;
            });
        }
    }
}

impl Running {
    /// Counts a packet of output.
    fn awaits_more_after(&mut self, bytes: usize) -> bool {
        if let Some((_, linger)) = &mut self.exit {
            self.backlog += bytes;
            if bytes >= BACKLOG_PACKET_BYTES {
                *linger = Instant::now() + LINGER_TIME;
            }
        }
        self.backlog <= MAX_BACKLOG_BYTES
    }

    fn note(&mut self, message: ChannelMsg) {
        let ending = match message {
            ChannelMsg::ExitStatus { exit_status } => Ending::Exited(exit_status),
            ChannelMsg::ExitSignal { signal_name: Sig::Custom(name), .. } => {
                Ending::Signalled(name)
            }
            ChannelMsg::ExitSignal { signal_name, .. } => {
                Ending::Signalled(format!("{signal_name:?}"))
            }
            _ => return,
        };
        self.exit = Some((ending, Instant::now() + LINGER_TIME));
    }

    /// sshd signals the command's whole process group. Closing the channel alone would leave it running.
    async fn stop(&mut self, wait: Duration) {
        for signal in [Sig::TERM, Sig::KILL] {
            let attempt = async {
                if self.exit.is_none() {
                    self.channel.signal(signal.clone()).await?;
                    if timeout(wait / 16, self.end()).await.is_err() {
                        self.claim.signal_from_beside(&signal).await?;
                        self.end().await;
                    }
                }
                Ok::<_, russh::Error>(())
            };
            // A failure leads to the next signal, or leaves the end unconfirmed.
            let _ = timeout(wait / 2, attempt).await;
        }
    }

    async fn end(&mut self) {
        while self.exit.is_none()
            && let Some(message) = self.channel.wait().await
        {
            self.note(message);
        }
    }

    async fn close(self) {
        // Unread messages would stall the whole link, so the reading half goes first.
        let (_, writer) = self.channel.split();
        // It fails only if the link has gone.
        let _ = timeout(STOP_TIME, writer.close()).await;
    }
}
