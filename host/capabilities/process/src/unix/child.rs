//! The server's end of a running program.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::sync::mpsc::Receiver;
use toolcell_lease::lock;
use toolcell_policy::Limit;

use super::kernel::{descendants, start_broker};
use super::line::{self, Excess, Report};
use super::streams::{self, Sink, Source};
use super::supervisor::GRACE;
use crate::commands::Commands;
use crate::gate::Prepared;
use crate::watch::Watch;
use crate::{Error, Exit, Output, Result, SUPERVISOR_ARGUMENT};

/// How much of each stream is kept while no call is reading.
const MAX_IDLE_BYTES: usize = 256 << 10;
/// How long to wait for a supervisor to end its programs. One that is stuck in the kernel takes longer.
const END_TIME: Duration = Duration::from_secs(5);

/// A program and all that it starts. Dropping it ends them, and waits for that.
pub(crate) struct Child {
    supervisor: Option<std::process::Child>,
    watch: Arc<Watch>,
    /// Closes when the broker has finished.
    broker: Option<mpsc::Receiver<()>>,
    reports: Source,
    stdout: Source,
    stderr: Source,
    input: Sink,
    keyboard: Sink,
    screen: Source,
    /// Whether what the terminal shows is standard output, or else standard error.
    is_screen_standard: bool,
    /// What the caller types while the program runs.
    typing: Option<Receiver<Vec<u8>>>,
    /// How much output has been dropped since a call last read any.
    dropped_bytes: usize,
    /// The program's process, once it has started.
    leader: Option<u32>,
    /// Whether the program has been ended, and only what it had started runs on.
    is_remnant: bool,
    exit: Option<Exit>,
}

impl Child {
    /// Starts the program under a supervisor, which is `own_binary` again.
    pub async fn spawn(prepared: Prepared, own_binary: &Path) -> Result<Self> {
        let (plan, watch) = (&prepared.plan, prepared.watch.clone());
        let ends_on_failure = watch.ending.clone().drop_guard();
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
        let (keyboard, screen, console_end) = match plan.console {
            None => Default::default(),
            Some(console) if console.is_terminal => {
                let (ours, theirs) = streams::terminal()?;
                (Sink::new(ours.try_clone()?, true)?, Source::new(ours)?, Some(theirs))
            }
            Some(_) => {
                let (theirs, ours) = io::pipe()?;
                (Sink::new(ours, false)?, Source::default(), Some(theirs.into()))
            }
        };
        let pair = std::os::unix::net::UnixStream::pair;
        let (broker_line, broker_end) = plan.has_broker.then(pair).transpose()?.unzip();
        for end in [input_end.map(OwnedFd::from), console_end, broker_end.map(OwnedFd::from)] {
            line::send_descriptor(&ours, end.as_ref().map(AsFd::as_fd))?;
        }
        let mut order = serde_json::to_vec(plan).map_err(io::Error::other)?;
        order.push(b'\n');
        let mut child = Self {
            supervisor: None,
            watch,
            broker: None,
            reports: Source::new(ours.as_fd().try_clone_to_owned()?)?,
            stdout: Source::new(stdout)?,
            stderr,
            input: input.map(|input| Sink::new(input, false)).transpose()?.unwrap_or_default(),
            keyboard,
            screen,
            is_screen_standard: plan.console.is_some_and(|console| console.is_standard),
            typing: None,
            dropped_bytes: 0,
            leader: None,
            is_remnant: false,
            exit: None,
        };
        // The command is a temporary, so that the server's copies of the far ends close with it.
        let supervisor = Command::new(own_binary)
            .arg0("toolcell")
            .arg(SUPERVISOR_ARGUMENT)
            .env_clear()
            .stdin(Stdio::from(OwnedFd::from(theirs)))
            .stdout(stdout_end)
            .stderr(stderr_end)
            .spawn()?;
        let id = child.supervisor.insert(supervisor).id();
        ends_on_failure.disarm();
        lock(&child.watch.family.supervisors).insert(id);
        ours.write_all(&order).await?;
        child.broker = broker_line.map(|line| start_broker(prepared, id, line)).transpose()?;
        loop {
            child.collect_reports()?;
            if child.leader.is_some() {
                return Ok(child);
            }
            child.reports.changed().await?;
        }
    }

    /// Queues bytes for standard input.
    pub fn write(&mut self, data: &[u8]) -> Result<()> {
        self.input.queue(data)
    }

    /// Closes standard input once what is queued has been sent.
    pub fn close_input(&mut self) {
        self.input.end();
    }

    /// Queues bytes for the console, and then either what comes from `more` or the end of input.
    pub fn type_in(&mut self, data: &[u8], more: Option<Receiver<Vec<u8>>>) -> Result<()> {
        self.keyboard.queue(data)?;
        if more.is_none() {
            self.keyboard.end();
        }
        self.typing = more;
        Ok(())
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

    /// Collects the newest output until the program exits, or the last process of a remnant does.
    pub async fn idle(&mut self) {
        while self.exchange().is_ok() && (self.exit.is_none() || self.is_remnant) {
            for bytes in [&mut self.stdout.bytes, &mut self.stderr.bytes] {
                self.dropped_bytes +=
                    bytes.drain(..bytes.len().saturating_sub(MAX_IDLE_BYTES)).len();
            }
            // Nobody is reading, so a program that floods its output should not cost a core.
            tokio::time::sleep(Duration::from_millis(2)).await;
            if self.is_spent() || self.change().await.is_err() {
                break;
            }
        }
    }

    /// Whether all of its processes have ended, and all that they printed has been taken.
    fn is_spent(&self) -> bool {
        self.reports.descriptor.is_none() && self.stderr.bytes.is_empty()
    }

    /// From now on, what the program does is this call's doing.
    pub fn join(&mut self, call: &Arc<Commands>) {
        self.watch.join(call);
        self.admit_loss(call);
    }

    /// What a remnant has printed to standard error.
    pub fn take_stray_output(&mut self, call: &Commands) -> Vec<u8> {
        self.admit_loss(call);
        self.watch.tell(call);
        // If the pipe has failed, there is nothing more to be had from it.
        let _ = self.stderr.collect();
        self.stdout.bytes.clear();
        std::mem::take(&mut self.stderr.bytes)
    }

    fn admit_loss(&mut self, call: &Commands) {
        if self.dropped_bytes > 0 {
            lock(&call.findings).note(format!(
                "The first {} bytes that background processes printed between calls were dropped; the newest \
                 {} KiB are kept. Send such output to a file",
                std::mem::take(&mut self.dropped_bytes),
                MAX_IDLE_BYTES >> 10
            ));
        }
    }

    /// Each process under the supervisor with its parent, parents first.
    fn processes(&self) -> Vec<(Pid, Pid)> {
        self.supervisor.as_ref().map(|it| descendants(Pid::from_child(it))).unwrap_or_default()
    }

    /// The processes that run beside the program itself.
    pub fn background(&self) -> HashSet<u32> {
        let all = self.processes().into_iter().map(|(process, _)| process.as_raw_pid() as u32);
        all.filter(|process| Some(*process) != self.leader).collect()
    }

    /// Ends the program and all that it has started, but for some processes and their descendants.
    pub fn end_all_but(&mut self, spared: &HashSet<u32>) {
        let (start, mut warned) = (Instant::now(), HashSet::new());
        while start.elapsed() < END_TIME {
            let (mut spared, mut is_done) = (spared.clone(), true);
            for (process, parent) in self.processes() {
                let [id, parent] = [process, parent].map(|it| it.as_raw_pid() as u32);
                if spared.contains(&id) || spared.contains(&parent) {
                    spared.insert(id);
                    continue;
                }
                // The program goes first and at once, or a shell would go on to its next command.
                if start.elapsed() > GRACE || Some(id) == self.leader {
                    let _ = rustix::process::kill_process(process, Signal::KILL);
                } else if warned.insert(id) {
                    let _ = rustix::process::kill_process(process, Signal::TERM);
                }
                is_done = false;
            }
            if is_done {
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        self.is_remnant = true;
    }

    /// Ends the program and all that it has started, and waits for that.
    pub async fn kill(&mut self) {
        self.hang_up();
        let ended = async {
            while self.collect_reports().is_ok() && self.reports.descriptor.is_some() {
                self.reports.changed().await.ok()?;
            }
            Some(())
        };
        if tokio::time::timeout(END_TIME, ended).await.is_err() {
            self.reports.descriptor = None;
        }
    }

    fn hang_up(&self) {
        self.watch.ending.cancel();
        if let Some(socket) = &self.reports.descriptor {
            // It fails only if the supervisor has gone already.
            let _ = rustix::net::shutdown(socket, rustix::net::Shutdown::Write);
        }
    }

    /// Moves whatever can be moved without waiting. The order is what makes the promises of `read`
    /// true: what was written before an exit, or to standard error before standard output, is read too.
    fn exchange(&mut self) -> Result<()> {
        self.input.send();
        self.keyboard.send();
        self.typing.take_if(|_| !self.keyboard.is_open());
        self.collect_reports()?;
        self.stdout.collect()?;
        self.stderr.collect()?;
        self.screen.collect_from_terminal()?;
        let stream = if self.is_screen_standard { &mut self.stdout } else { &mut self.stderr };
        stream.bytes.append(&mut self.screen.bytes);
        Ok(())
    }

    async fn change(&mut self) -> Result<()> {
        let typing = self.typing.as_mut().filter(|_| self.keyboard.is_drained());
        let typed = tokio::select! {
            change = self.reports.changed() => return Ok(change?),
            change = self.stdout.changed() => return Ok(change?),
            change = self.stderr.changed() => return Ok(change?),
            change = self.screen.changed() => return Ok(change?),
            change = self.input.changed() => return Ok(change?),
            change = self.keyboard.changed() => return Ok(change?),
            Some(typed) = async { typing?.recv().await } => typed,
        };
        if typed.is_empty() {
            self.keyboard.end();
        } else if let Err(error) = self.keyboard.queue(&typed) {
            self.watch.find(|findings| findings.note(format!("Some input was not sent: {error}")));
        }
        Ok(())
    }

    fn collect_reports(&mut self) -> Result<()> {
        self.reports.collect()?;
        while let Some(end) = self.reports.bytes.iter().position(|&byte| byte == b'\n') {
            let line: Vec<u8> = self.reports.bytes.drain(..=end).collect();
            match serde_json::from_slice(&line).map_err(io::Error::other)? {
                Report::Started(leader) => self.leader = Some(leader),
                Report::Failed(cause) => return Err(Error::System(cause)),
                Report::Exited(exit) => self.exit = Some(exit),
                Report::Exceeded(excess) => self.note_excess(excess),
            }
        }
        if self.reports.descriptor.is_none() && self.exit.is_none() {
            return Err(Error::System(
                "the program's supervisor was killed, and the program with it".to_owned(),
            ));
        }
        Ok(())
    }

    fn note_excess(&self, excess: Excess) {
        let (what, limit) = match excess {
            Excess::MemoryMb(most) => (
                format!("took more than {most} MiB (limits.process_memory_mb)"),
                Limit::ProcessMemory(most),
            ),
            Excess::Count(most) => {
                (format!("were more than {most} (limits.process_count)"), Limit::ProcessCount)
            }
        };
        let advice = self.watch.rules.grant().advice_on(limit);
        let note = format!("Its processes {what}, so all of them were killed. {advice}\n");
        self.watch.find(|findings| findings.note(note));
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
        if let Some(broker) = &self.broker {
            let _ = broker.recv_timeout(END_TIME);
        }
        lock(&self.watch.family.supervisors).remove(&supervisor.id());
        if !matches!(supervisor.try_wait(), Ok(Some(_))) {
            // Without a thread to be had, a dead entry stays in the process table until the server ends.
            let _ =
                std::thread::Builder::new().stack_size(64 << 10).spawn(move || supervisor.wait());
        }
    }
}
