//! The server's end of a running program.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;

use super::line::{self, Report};
use crate::{Error, Exit, Launch, Output, Result, SUPERVISOR_ARGUMENT};

const MAX_QUEUED_BYTES: usize = 16 << 20;
/// How much of each stream is kept while no call is reading.
const MAX_IDLE_BYTES: usize = 256 << 10;
/// How long to wait for a supervisor to end its programs. One that is stuck in the kernel takes longer.
const END_TIME: Duration = Duration::from_secs(5);

/// A program and all that it starts. Dropping it ends them, and waits for that.
pub struct Child {
    supervisor: Option<std::process::Child>,
    reports: Source,
    stdout: Source,
    stderr: Source,
    input: Option<AsyncFd<OwnedFd>>,
    queued: VecDeque<u8>,
    is_input_ending: bool,
    has_started: bool,
    exit: Option<Exit>,
}

/// A pipe or socket, and what has been read from it.
#[derive(Default)]
struct Source {
    /// None once it has closed.
    descriptor: Option<AsyncFd<OwnedFd>>,
    bytes: Vec<u8>,
}

fn watched(descriptor: impl Into<OwnedFd>, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    let descriptor: OwnedFd = descriptor.into();
    rustix::io::ioctl_fionbio(&descriptor, true)?;
    // SAFETY: an `OwnedFd` stays open and the same for as long as the `AsyncFd` owns it.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, interest) }?)
}

impl Source {
    fn new(descriptor: impl Into<OwnedFd>) -> io::Result<Self> {
        Ok(Self { descriptor: Some(watched(descriptor, Interest::READABLE)?), bytes: Vec::new() })
    }

    /// Reads all that is there now, and no more: a writer in the background may never stop.
    fn collect(&mut self) -> io::Result<()> {
        let Some(descriptor) = &self.descriptor else { return Ok(()) };
        self.bytes.reserve(rustix::io::ioctl_fionread(descriptor)? as usize + 1);
        match rustix::io::read(descriptor, rustix::buffer::spare_capacity(&mut self.bytes)) {
            Ok(0) | Err(Errno::CONNRESET) => self.descriptor = None,
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// Completes when the descriptor may have become ready; never, if there is none.
async fn changed(descriptor: Option<&AsyncFd<OwnedFd>>, interest: Interest) -> io::Result<()> {
    let Some(descriptor) = descriptor else { return std::future::pending().await };
    descriptor.ready(interest).await?.clear_ready();
    Ok(())
}

impl Child {
    /// Starts the program under a supervisor, which is `own_binary` again.
    pub async fn spawn(Launch(plan): Launch, own_binary: &Path) -> Result<Self> {
        let (mut ours, theirs) = UnixStream::pair()?;
        let theirs = theirs.into_std()?;
        theirs.set_nonblocking(false)?;
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = if plan.merges_output {
            (Source::default(), stdout_end.try_clone()?)
        } else {
            let (stderr, end) = io::pipe()?;
            (Source::new(stderr)?, end)
        };
        let (input_end, input) = plan.has_input.then(io::pipe).transpose()?.unzip();
        line::send_descriptor(&ours, input_end.as_ref().map(AsFd::as_fd))?;
        let mut child = Self {
            supervisor: None,
            reports: Source::new(ours.as_fd().try_clone_to_owned()?)?,
            stdout: Source::new(stdout)?,
            stderr,
            input: input.map(|input| watched(input, Interest::WRITABLE)).transpose()?,
            queued: VecDeque::new(),
            is_input_ending: false,
            has_started: false,
            exit: None,
        };
        // The command is a temporary, so that the server's copies of the far ends close with it.
        child.supervisor = Some(
            Command::new(own_binary)
                .arg0("toolcell")
                .arg(SUPERVISOR_ARGUMENT)
                .env_clear()
                .stdin(Stdio::from(OwnedFd::from(theirs)))
                .stdout(stdout_end)
                .stderr(stderr_end)
                .spawn()?,
        );
        let mut order = serde_json::to_vec(&plan).map_err(io::Error::other)?;
        order.push(b'\n');
        ours.write_all(&order).await?;
        loop {
            child.collect_reports()?;
            if child.has_started {
                return Ok(child);
            }
            changed(child.reports.descriptor.as_ref(), Interest::READABLE).await?;
        }
    }

    /// Queues bytes for standard input.
    pub fn write(&mut self, data: &[u8]) -> Result<()> {
        if self.input.is_none() || self.is_input_ending {
            return Err(Error::Invalid("the program's standard input is closed".to_owned()));
        }
        if self.queued.len() + data.len() > MAX_QUEUED_BYTES {
            return Err(Error::Limit(format!(
                "at most {} MiB can wait for a program to read it",
                MAX_QUEUED_BYTES >> 20
            )));
        }
        self.queued.extend(data);
        Ok(())
    }

    /// Closes standard input once what is queued has been sent.
    pub fn close_input(&mut self) {
        self.is_input_ending = true;
    }

    /// Waits for output or the exit, but no longer than `wait`.
    pub async fn read(&mut self, wait: Duration) -> Result<Output> {
        let mut timer = std::pin::pin!(tokio::time::sleep(wait));
        loop {
            self.exchange()?;
            if self.exit.is_some() || !self.stdout.bytes.is_empty() || !self.stderr.bytes.is_empty()
            {
                break;
            }
            tokio::select! {
                change = self.change() => change?,
                () = &mut timer => break,
            }
        }
        // A program that never pauses would otherwise never let the call see that it is stopped.
        tokio::task::coop::consume_budget().await;
        let (stdout, stderr) =
            (std::mem::take(&mut self.stdout.bytes), std::mem::take(&mut self.stderr.bytes));
        Ok(Output { stdout, stderr, exit: self.exit })
    }

    /// Collects the newest output until the program exits.
    pub(crate) async fn idle(&mut self) {
        while self.exchange().is_ok() && self.exit.is_none() {
            for bytes in [&mut self.stdout.bytes, &mut self.stderr.bytes] {
                bytes.drain(..bytes.len().saturating_sub(MAX_IDLE_BYTES));
            }
            // Nobody is reading, so a program that floods its output should not cost a core.
            tokio::time::sleep(Duration::from_millis(2)).await;
            if self.change().await.is_err() {
                break;
            }
        }
    }

    /// Ends the program and all that it has started, and waits for that.
    pub async fn kill(&mut self) {
        self.hang_up();
        let ended = async {
            while self.collect_reports().is_ok() && self.reports.descriptor.is_some() {
                changed(self.reports.descriptor.as_ref(), Interest::READABLE).await.ok()?;
            }
            Some(())
        };
        if tokio::time::timeout(END_TIME, ended).await.is_err() {
            self.reports.descriptor = None;
        }
    }

    fn hang_up(&self) {
        if let Some(socket) = &self.reports.descriptor {
            // It fails only if the supervisor has gone already.
            let _ = rustix::net::shutdown(socket, rustix::net::Shutdown::Write);
        }
    }

    /// Moves whatever can be moved without waiting. The order is what makes the promises of `read`
    /// true: what was written before an exit, or to standard error before standard output, is read too.
    fn exchange(&mut self) -> Result<()> {
        self.send_input();
        self.collect_reports()?;
        self.stdout.collect()?;
        Ok(self.stderr.collect()?)
    }

    async fn change(&self) -> io::Result<()> {
        tokio::select! {
            change = changed(self.reports.descriptor.as_ref(), Interest::READABLE) => change,
            change = changed(self.stdout.descriptor.as_ref(), Interest::READABLE) => change,
            change = changed(self.stderr.descriptor.as_ref(), Interest::READABLE) => change,
            change = changed(self.input.as_ref(), Interest::WRITABLE), if !self.queued.is_empty() => change,
        }
    }

    fn send_input(&mut self) {
        while let Some(input) = self.input.as_ref().filter(|_| !self.queued.is_empty()) {
            match rustix::io::write(input, self.queued.as_slices().0) {
                Ok(sent) => drop(self.queued.drain(..sent)),
                Err(Errno::AGAIN) => return,
                Err(Errno::INTR) => {}
                // The program reads no more, which is for it to decide.
                Err(_) => (self.input, self.queued) = (None, VecDeque::new()),
            }
        }
        if self.is_input_ending {
            self.input = None;
        }
    }

    fn collect_reports(&mut self) -> Result<()> {
        self.reports.collect()?;
        while let Some(end) = self.reports.bytes.iter().position(|&byte| byte == b'\n') {
            let line: Vec<u8> = self.reports.bytes.drain(..=end).collect();
            match serde_json::from_slice(&line).map_err(io::Error::other)? {
                Report::Started => self.has_started = true,
                Report::Failed(cause) => return Err(Error::System(cause)),
                Report::Exited(exit) => self.exit = Some(exit),
            }
        }
        if self.reports.descriptor.is_none() && self.exit.is_none() {
            return Err(Error::System(
                "the program's supervisor was killed, and the program with it".to_owned(),
            ));
        }
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let Some(mut supervisor) = self.supervisor.take() else { return };
        self.hang_up();
        let deadline = Instant::now() + END_TIME;
        while let Some(socket) = &self.reports.descriptor
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            let _ = rustix::event::poll(
                &mut [PollFd::new(socket, PollFlags::IN)],
                Timespec::try_from(left).ok().as_ref(),
            );
            if self.reports.collect().is_err() {
                break;
            }
        }
        if !matches!(supervisor.try_wait(), Ok(Some(_))) {
            // Without a thread to be had, a dead entry stays in the process table until the server ends.
            let _ =
                std::thread::Builder::new().stack_size(64 << 10).spawn(move || supervisor.wait());
        }
    }
}
