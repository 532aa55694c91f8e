//! A channel's share in a link, and stopping a command that sshd will not signal.
//!
//! OpenSSH before 9.8 ignores signal requests when the user is root. The way round it is a second
//! command that signals its siblings, which is safe only while one other channel is open on the link.

use std::sync::Arc;
use std::time::{Duration, Instant};

use russh::client::Msg;
use russh::{Channel, Sig};

use super::link::Link;
use super::lock;

/// Root's link is left to a channel that has been open this long, so that its command can be stopped.
const LONG_RUN: Duration = Duration::from_secs(1);
/// The longest argument or variable that Linux gives a program.
const MAX_ARGUMENT_BYTES: usize = (128 << 10) - 1;

/// The channels that are open on a link.
#[derive(Default)]
pub(super) struct Claims {
    since: Vec<Instant>,
    has_been_used: bool,
    is_retired: bool,
}

/// Keeps a link alive for one channel.
pub(super) struct Claim {
    link: Arc<Link>,
    since: Instant,
    /// Whether the link had no channel before.
    pub is_first: bool,
}

impl Claim {
    /// None if the link takes no more channels.
    pub fn new(link: &Arc<Link>) -> Option<Self> {
        let mut claims = lock(&link.claims);
        if claims.is_retired
            || link.may_ignore_signals
                && claims.since.iter().any(|since| since.elapsed() > LONG_RUN)
        {
            return None;
        }
        let (since, is_first) =
            (Instant::now(), !std::mem::replace(&mut claims.has_been_used, true));
        claims.since.push(since);
        Some(Self { link: link.clone(), since, is_first })
    }

    pub async fn open_channel(&self) -> Result<Channel<Msg>, russh::Error> {
        self.link.open_channel().await
    }

    /// Ends once everything that the server had sent by now has arrived.
    pub fn ping(&self) -> impl Future<Output = ()> + use<> {
        let link = self.link.clone();
        async move { link.ping().await }
    }

    /// Signals this channel's process group from another channel, if that can hit nothing else.
    pub async fn signal_from_beside(&self, signal: &Sig) -> Result<(), russh::Error> {
        {
            let mut claims = lock(&self.link.claims);
            if !self.link.may_ignore_signals || claims.since.len() > 1 {
                return Ok(());
            }
            claims.is_retired = true;
        }
        // sshd has a process for each connection. Another server's children could be anyone's.
        let script = format!(
            "exec sh -c 'case $(cat /proc/$PPID/comm || ps -o comm= -p $PPID) in *sshd*) \
             for p in $(cat /proc/$PPID/task/$PPID/children || pgrep -P $PPID); do \
             [ $p = $$ ] || kill -{signal:?} -$p; done; esac' >/dev/null 2>&1"
        );
        // If the server forces a command, it would run that again, with this one in a variable. At this
        // length the script still fits an argument but not a variable, so the forced command cannot start.
        let padding = " ".repeat(MAX_ARGUMENT_BYTES - script.len());
        self.open_channel().await?.exec(false, script + &padding).await
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut claims = lock(&self.link.claims);
        if let Some(index) = claims.since.iter().position(|since| *since == self.since) {
            claims.since.swap_remove(index);
        }
    }
}
