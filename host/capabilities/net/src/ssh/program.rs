//! The programs that the user's ssh config names: `ProxyCommand` and `Match exec`.
//!
//! They run as they would under `ssh`, outside any sandbox, so the file that names one must be a file
//! that only the user can have written.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio_util::task::AbortOnDropHandle;

use super::lock;
use crate::dial::Stream;
use crate::{Error, Gate, Result, os};

/// Long enough for a person to sign in through a browser.
pub(super) const PROGRAM_TIME: Duration = Duration::from_secs(60);
/// How much of a proxy's standard error is kept, from its end.
const COMPLAINT_BYTES: usize = 2000;
/// How long a proxy that has hung up has to finish saying why.
const COMPLAINT_TIME: Duration = Duration::from_millis(500);

/// A command line of the config, with its tokens expanded.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Program {
    pub command: String,
    /// The config file that holds it.
    pub file: PathBuf,
    /// Its place and keyword, for errors.
    pub label: String,
}

/// A program that is ended, with what it started, when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // There is no id once the program has been waited for.
        if let Some(id) = self.0.id() {
            os::end_group(id);
        }
    }
}

/// A running `ProxyCommand`.
pub(super) struct ProxyProgram {
    label: String,
    complaint: Arc<Mutex<Vec<u8>>>,
    listener: AbortOnDropHandle<()>,
    _running: Running,
}

impl Program {
    fn spawn(&self, gate: &Gate, mut command: Command) -> Result<Running> {
        let (label, file, places) = (&self.label, os::real_path(&self.file), &gate.places);
        let is_workspaces = file.strip_prefix(&places.workspace).is_ok_and(|below| {
            // Tools are denied `.ssh` even in a workspace.
            below.components().all(|name| name.as_os_str() != ".ssh")
        });
        if is_workspaces {
            return Err(Error::Invalid(format!(
                "{label} was not run: {} is in the workspace, where tools can write. Keep the line \
                 in a file outside the workspace",
                file.display()
            )));
        } else if os::is_writable_by_others(&file) {
            return Err(Error::Invalid(format!(
                "{label} was not run: other users can write {0}. Its owner must be you or root, \
                 and then: chmod go-w {0}",
                file.display()
            )));
        }
        // In the workspace, a relative name would run a file that a tool may have written.
        command.current_dir(
            places.home.clone().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into()),
        );
        let child = command.kill_on_drop(true).spawn();
        child.map(Running).map_err(|error| Error::Failed(format!("{label} did not start: {error}")))
    }

    /// Runs it for `Match exec`.
    pub async fn succeeds(&self, gate: &Gate) -> Result<bool> {
        let mut command = os::shell(&self.command, false);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut running = self.spawn(gate, command)?;
        let fault = match gate.wait(PROGRAM_TIME, running.0.wait()).await {
            Ok(Ok(status)) if status.code().is_some() => return Ok(status.success()),
            Ok(Ok(status)) => format!("ended with {status}"),
            Ok(Err(error)) => format!("was lost: {error}"),
            Err(late) => format!("did not end {late}"),
        };
        Err(Error::Failed(format!("{} exec {fault}", self.label)))
    }

    /// Runs it for `ProxyCommand`. Its input and output are the connection.
    pub fn connect(&self, gate: &Gate) -> Result<(Box<dyn Stream>, ProxyProgram)> {
        let mut command = os::shell(&self.command, true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut running = self.spawn(gate, command)?;
        let child = &mut running.0;
        let (Some(input), Some(output), Some(mut errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Error::Failed(format!("{} started without its pipes", self.label)));
        };
        let complaint = Arc::<Mutex<Vec<u8>>>::default();
        let kept = complaint.clone();
        let listener = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut buffer = [0; 1024];
            while let Ok(length @ 1..) = errors.read(&mut buffer).await {
                let mut kept = lock(&kept);
                kept.extend(&buffer[..length]);
                let excess = kept.len().saturating_sub(COMPLAINT_BYTES);
                kept.drain(..excess);
            }
        }));
        let proxy =
            ProxyProgram { label: self.label.clone(), complaint, listener, _running: running };
        Ok((Box::new(tokio::io::join(output, input)), proxy))
    }
}

impl ProxyProgram {
    /// A sentence on the program's part in a handshake that failed.
    pub async fn last_words(mut self) -> String {
        // A program that is still running has said what it will by then.
        let _ = tokio::time::timeout(COMPLAINT_TIME, &mut self.listener).await;
        match String::from_utf8_lossy(&lock(&self.complaint)).trim() {
            "" => format!("{} made the connection, and said nothing", self.label),
            words => format!("{} said: {words}", self.label),
        }
    }
}
