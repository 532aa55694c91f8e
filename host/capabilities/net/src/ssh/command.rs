//! A remote command.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use russh::client::Msg;
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Pty, Sig};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::HeldConnection;
use super::claim::Claim;
use super::handshake::WINDOW_BYTES;
use crate::gate::CONNECT_TIME;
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
/// Ctrl-D.
const END_OF_INPUT: u8 = 4;
/// Linux drops the rest of a longer line without a word.
const MAX_TERMINAL_LINE_BYTES: usize = 4095;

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
    reader: ChannelReadHalf,
    writer: Arc<ChannelWriteHalf<Msg>>,
    /// Sends the input as fast as the command takes it.
    feeder: AbortOnDropHandle<()>,
    /// How the server says it ended, and how long to wait for more output.
    exit: Option<(Ending, Instant)>,
    /// The bytes of output since then.
    backlog: usize,
    /// A round trip after that wait, which shows that the link is quiet and not merely stalled.
    probe: Option<AbortOnDropHandle<()>>,
    has_all_output: bool,
    claim: Claim,
}

impl HeldConnection {
    /// Has the remote user's shell run `line` with this input. It has a terminal only if the ssh config
    /// forces one.
    pub async fn start(&self, line: &str, mut input: Vec<u8>) -> Result<Command> {
        let settings = self.connection.route.settings();
        let has_terminal = settings.is_some_and(|settings| settings.wants_terminal);
        let variables = settings.map(|settings| &settings.environment[..]).unwrap_or_default();
        if line.contains('\0') {
            return Err(Error::Invalid("a command cannot hold a NUL".to_owned()));
        } else if has_terminal {
            end_as_typed(&mut input)?;
        }
        let (claim, mut channel) = self.channel().await?;
        let lost = |error: russh::Error| {
            Error::Failed(format!("lost {} while starting the command: {error}", self.label()))
        };
        if has_terminal {
            let kind = variables.iter().find(|(name, _)| name == "TERM");
            let request = request_terminal(&mut channel, kind.map_or("dumb", |(_, kind)| kind));
            if !self.gate.wait(CONNECT_TIME, request).await.unwrap_or(Ok(false)).map_err(lost)? {
                channel.close().await.map_err(lost)?;
                return Err(Error::Failed(format!(
                    "{} gave no terminal, which `RequestTTY force` in the ssh config demands. \
                     Nothing was run",
                    self.label()
                )));
            }
        }
        for (name, value) in variables {
            channel.set_env(false, name, value).await.map_err(lost)?;
        }
        channel.exec(true, line).await.map_err(lost)?;
        let (reader, writer) = channel.split();
        let writer = Arc::new(writer);
        let feeding = writer.clone();
        let feeder = AbortOnDropHandle::new(tokio::spawn(async move {
            // A command may end without reading it all, and a lost link shows in the output.
            if feeding.data_bytes(input).await.is_ok() {
                let _ = feeding.eof().await;
            }
        }));
        let running = Running {
            reader,
            writer,
            feeder,
            exit: None,
            backlog: 0,
            probe: None,
            has_all_output: false,
            claim,
        };
        Ok(Command { running: Some(running), ending: Ending::Lost, chores: self.chores.clone() })
    }
}

/// Says whether the server gave one. It echoes nothing, since the input may be a password.
async fn request_terminal(channel: &mut Channel<Msg>, kind: &str) -> Result<bool, russh::Error> {
    let modes = [(Pty::ECHO, 0), (Pty::ONLCR, 0), (Pty::VEOF, END_OF_INPUT.into())];
    channel.request_pty(true, kind, 200, 50, 0, 0, &modes).await?;
    loop {
        match channel.wait().await.ok_or(russh::Error::Disconnect)? {
            ChannelMsg::Success => return Ok(true),
            ChannelMsg::Failure | ChannelMsg::Close => return Ok(false),
            _ => {}
        }
    }
}

/// A terminal's input ends only with a Ctrl-D at the start of a line.
fn end_as_typed(input: &mut Vec<u8>) -> Result<()> {
    if input.split(|&byte| byte == b'\n').any(|line| line.len() > MAX_TERMINAL_LINE_BYTES) {
        return Err(Error::Limit(format!(
            "the ssh config forces a terminal, which would cut a line of input at \
             {MAX_TERMINAL_LINE_BYTES} bytes. Send the data with sftp"
        )));
    }
    if input.last().is_some_and(|&byte| byte != b'\n') {
        input.push(END_OF_INPUT);
    }
    input.push(END_OF_INPUT);
    Ok(())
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
            let message = if chunks.is_empty() {
                match timeout_at(until, running.next()).await {
                    Ok(message) => message,
                    Err(_) => break,
                }
            } else {
                let Some(message) = futures::FutureExt::now_or_never(running.reader.wait()) else {
                    break;
                };
                Some(message)
            };
            let (is_stderr, data) = match message {
                Some(Some(ChannelMsg::Data { data })) => (false, data),
                Some(Some(ChannelMsg::ExtendedData { data, .. })) => (true, data),
                Some(Some(ChannelMsg::Failure)) => {
                    running.exit = Some((Ending::Exited(255), Instant::now()));
                    (true, "the server refused to run a command\n".into())
                }
                Some(None) if running.exit.is_some() && !running.has_all_output => {
                    running.has_all_output = true;
                    (true, "\n[the connection was lost, so the output may be cut short]\n".into())
                }
                None | Some(None | Some(ChannelMsg::Close)) => {
                    self.finish();
                    break;
                }
                Some(Some(message)) => {
                    running.note(message);
                    continue;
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
    /// The channel's next message, or none once the command has exited and the link has gone quiet.
    async fn next(&mut self) -> Option<Option<ChannelMsg>> {
        let Some((_, linger)) = self.exit else { return Some(self.reader.wait().await) };
        if let Ok(message) = timeout_at(linger, self.reader.wait()).await {
            return Some(message);
        }
        let probe = self
            .probe
            .get_or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(self.claim.ping())));
        tokio::select! {
            biased;
            message = self.reader.wait() => Some(message),
            _ = probe => {
                self.probe = None;
                futures::FutureExt::now_or_never(self.reader.wait())
            }
        }
    }

    /// Counts a packet of output.
    fn awaits_more_after(&mut self, bytes: usize) -> bool {
        if let Some((_, linger)) = &mut self.exit {
            self.backlog += bytes;
            if bytes >= BACKLOG_PACKET_BYTES {
                (*linger, self.probe) = (Instant::now() + LINGER_TIME, None);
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
            ChannelMsg::Eof => {
                self.has_all_output = true;
                return;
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
                    self.writer.signal(signal.clone()).await?;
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
            && let Some(message) = self.reader.wait().await
        {
            self.note(message);
        }
    }

    async fn close(self) {
        // Unread messages would stall the whole link, so the reading half goes first.
        drop((self.reader, self.feeder));
        // It fails only if the link has gone.
        let _ = timeout(STOP_TIME, self.writer.close()).await;
    }
}
