//! A call from start to end: run it, then commit or discard, and run it again after a conflict.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use toolcell_fs::CommitLock;

use crate::call::Call;
use crate::compiled::Compiled;
use crate::instance::supervise;
use crate::interfaces::types::{Content, Error};
use crate::{Invocation, LoadError, Runtime, StopReason, lock};

/// The first attempt takes no lock. The others hold it, so only a writer that is not toolcell can
/// spoil them.
const ATTEMPTS: usize = 4;
/// How long an attempt may keep every other commit waiting. After that it runs on without the lock.
const LOCKED_RUN: Duration = Duration::from_secs(3);

/// How a call that succeeded ended.
#[derive(Debug)]
pub struct Outcome {
    /// The tool's answer.
    pub content: Content,
    /// The paths that the commit changed.
    pub changed: Vec<String>,
    /// In a dry run, what the commit would have done.
    pub diff: Option<String>,
}

/// How a call failed. Its file changes have been discarded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// Policy refused something, and the tool gave up.
    Denied(String),
    /// The tool answered with another error, or the commit did.
    Error(String),
    /// A file that it had read was changed by someone else.
    Conflict(String),
    /// The guest trapped or broke a limit; this says how.
    Crashed(String),
    /// It was stopped from outside.
    Stopped(StopReason),
    /// Its component could not be compiled or linked.
    Unloadable(LoadError),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Denied(message) => Self::Denied(message),
            Error::NotFound(message)
            | Error::AlreadyExists(message)
            | Error::Invalid(message)
            | Error::Limit(message)
            | Error::Other(message) => Self::Error(message),
        }
    }
}

impl Runtime {
    /// Compiles the plugin if need be, waits for `turn`, and runs the call to its end.
    ///
    /// The timeout starts after compiling. The future must be driven to completion; to end the call
    /// early, stop its monitor.
    pub async fn execute<T>(
        self: &Arc<Self>,
        invocation: Invocation,
        turn: impl Future<Output = T>,
    ) -> Result<Outcome, Failure> {
        let (invocation, runtime) = (Arc::new(invocation), self.clone());
        let monitor = invocation.monitor.clone();
        let compiled = tokio::select! {
            biased;
            reason = monitor.stopped() => return Err(Failure::Stopped(reason)),
            compiled = self.compiled(&invocation.plugin) => compiled.map_err(Failure::Unloadable)?,
        };
        let (supervised, deadline) = (compiled.clone(), Instant::now() + invocation.limits.timeout);
        let run = async {
            let _turn = tokio::select! {
                biased;
                turn = turn => turn,
                reason = monitor.stopped() => return Err(Failure::Stopped(reason)),
            };
            let outcome =
                self.on_thread(move || attempts(&runtime, &invocation, &compiled, deadline));
            let failed =
                || Err(Failure::Error("toolcell itself failed during this call.".to_owned()));
            outcome.await.unwrap_or_else(failed)
        };
        supervise(&supervised, &monitor, deadline.into(), run).await
    }
}

fn attempts(
    runtime: &Arc<Runtime>,
    invocation: &Arc<Invocation>,
    compiled: &Arc<Compiled>,
    deadline: Instant,
) -> Result<Outcome, Failure> {
    let new_call =
        || Arc::new(Call::new(runtime.clone(), invocation.clone(), compiled.clone(), deadline));
    let mut outcome = attempt(&new_call(), false);
    for _ in 1..ATTEMPTS {
        if !matches!(outcome, Err(Failure::Conflict(_)))
            || invocation.monitor.has_effects.load(Ordering::Relaxed)
        {
            break;
        }
        outcome = attempt(&new_call(), true);
    }
    outcome
}

fn attempt(call: &Arc<Call>, is_locked: bool) -> Result<Outcome, Failure> {
    let Invocation { store, monitor, history, dry_run, .. } = &*call.invocation;
    let failure = |error: toolcell_fs::Error| match (monitor.stop_reason(), error) {
        (Some(reason), toolcell_fs::Error::Interrupted) => Failure::Stopped(reason),
        (_, error @ toolcell_fs::Error::Conflict(_)) => Failure::Conflict(error.to_string()),
        (_, error) => call.file_error(error).into(),
    };
    let take_lock = || {
        store.lock(&monitor.interrupt).map_err(|error| match failure(error) {
            Failure::Stopped(StopReason::Timeout) => Failure::Error(
                "Nothing was written: the time ran out while another process held the lock on the \
                 workspace's directory or on toolcell's journal."
                    .to_owned(),
            ),
            other => other,
        })
    };
    let held = is_locked.then(take_lock).transpose()?.map(HeldLock::new);
    let content = match call.run_instance(None) {
        // The error may come of having seen another commit half done.
        Err(Failure::Error(message)) if !monitor.has_effects.load(Ordering::Relaxed) => {
            let is_stale = !is_locked && call.files.check_unchanged().is_err();
            return Err(if is_stale {
                Failure::Conflict(message)
            } else {
                Failure::Error(message)
            });
        }
        answer => answer?,
    };
    let mut outcome = Outcome { content, changed: Vec::new(), diff: None };
    if *dry_run {
        outcome.diff = Some(call.files.diff(*history).map_err(failure)?);
    } else if call.files.has_changes() {
        let commit_lock = held.and_then(|held| held.take()).map_or_else(take_lock, Ok)?;
        outcome.changed = call.files.commit(&commit_lock, *history).map_err(failure)?;
    }
    Ok(outcome)
}

/// A commit lock that lets go of itself after [`LOCKED_RUN`].
struct HeldLock(Arc<Mutex<Option<CommitLock>>>);

impl HeldLock {
    fn new(commit_lock: CommitLock) -> Self {
        let slot = Arc::new(Mutex::new(Some(commit_lock)));
        let watched = Arc::downgrade(&slot);
        tokio::spawn(async move {
            tokio::time::sleep(LOCKED_RUN).await;
            drop(watched.upgrade().and_then(|slot| Self(slot).take()));
        });
        Self(slot)
    }

    fn take(self) -> Option<CommitLock> {
        lock(&self.0).take()
    }
}
