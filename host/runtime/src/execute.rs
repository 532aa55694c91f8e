//! A call from start to end: run it, then commit or discard, and run it again after a conflict.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use toolcell_fs::CommitLock;
use toolcell_lease::lock;

use crate::attempt::{Attempt, Instantiate, Shared};
use crate::failure::{Failure, StopReason};
use crate::invocation::{Invocation, Outcome};
use crate::types::Error;

/// The first attempt takes no lock. The others hold it, so only a writer that is not toolcell can
/// spoil them.
const ATTEMPTS: usize = 4;
/// How long an attempt may keep every other commit waiting. After that it runs on without the lock.
const LOCKED_RUN: Duration = Duration::from_secs(3);

/// Runs a call to its end, on this thread.
pub(crate) fn attempts(
    shared: &Arc<Shared>,
    invocation: Invocation,
    code: Arc<dyn Instantiate>,
    deadline: Instant,
) -> Result<Outcome, Failure> {
    let invocation = Arc::new(invocation);
    let new_call = || Attempt::new(shared.clone(), invocation.clone(), code.clone(), deadline);
    let mut left = ATTEMPTS;
    loop {
        let (call, is_locked) = (new_call(), left < ATTEMPTS);
        left -= 1;
        let outcome = attempt(&call, is_locked);
        // What its programs have done is done, however the call ends.
        let succeeded = |outcome: &Outcome| outcome.content.exit_code.is_none_or(|code| code == 0);
        call.dismiss_companions(!outcome.as_ref().is_ok_and(succeeded));
        let concluded = call.files.conclude();
        match outcome {
            Ok(mut outcome) => {
                outcome.changed.extend(concluded.map_err(|error| call.file_failure(error))?);
                call.files.adopt_views();
                let notices = invocation.store.take_notices().into_iter();
                let notices: String = notices.map(|text| format!("[Warning: {text}]\n")).collect();
                outcome.content.text.insert_str(0, &notices);
                return Ok(outcome);
            }
            Err(Setback::Stale(_)) if left > 0 && call.may_run_again() => {}
            Err(Setback::Stale(failure) | Setback::Final(failure)) => return Err(failure),
        }
    }
}

/// Why an attempt did not succeed.
enum Setback {
    /// It saw files that have changed since, and another attempt may fare better.
    Stale(Failure),
    Final(Failure),
}

impl Attempt {
    fn file_failure(&self, error: toolcell_fs::Error) -> Failure {
        use toolcell_fs::Error::{Conflict, Interrupted, Overtaken};
        match (self.monitor().stop_reason(), error) {
            (Some(reason), Interrupted) => Failure::Stopped(reason),
            (_, error @ (Conflict(_) | Overtaken(_))) => Failure::Conflict(error.to_string()),
            (_, error) => self.error(error).into(),
        }
    }

    fn setback(&self, error: toolcell_fs::Error) -> Setback {
        match error {
            toolcell_fs::Error::Conflict(_) => Setback::Stale(self.file_failure(error)),
            _ => Setback::Final(self.file_failure(error)),
        }
    }

    /// The setback of a wait for another process's commit.
    fn waiting_setback(&self, error: toolcell_fs::Error) -> Setback {
        Setback::Final(match self.file_failure(error) {
            Failure::Stopped(StopReason::Timeout) => Error::Other(
                "Nothing was written: the time ran out while another process held the lock on the \
                 workspace's directory or on toolcell's journal."
                    .to_owned(),
            )
            .into(),
            other => other,
        })
    }
}

fn attempt(call: &Arc<Attempt>, is_locked: bool) -> Result<Outcome, Setback> {
    let Invocation { store, monitor, history, dry_run, .. } = &*call.invocation;
    let take_lock = || store.lock(&monitor.interrupt).map_err(|error| call.waiting_setback(error));
    store.await_whole(&monitor.interrupt).map_err(|error| call.waiting_setback(error))?;
    if call.grant().writes_files() {
        store.settle_commands();
    }
    let held = is_locked.then(take_lock).transpose()?.map(HeldLock::new);
    let answer = call.run_instance(None);
    let held = held.and_then(HeldLock::take);
    // An error may come of having seen another commit half done.
    let is_doubtful = || call.files.has_read_history() || call.files.check_unchanged().is_err();
    let content = match answer {
        Err(Failure::Error(error))
            if !matches!(error, Error::Denied(_))
                && held.is_none()
                && call.may_run_again()
                && is_doubtful() =>
        {
            return Err(Setback::Stale(error.into()));
        }
        answer => answer.map_err(Setback::Final)?,
    };
    let mut outcome = Outcome { content, changed: Vec::new(), diff: None };
    if *dry_run {
        outcome.diff = Some(call.files.diff(*history).map_err(|error| call.setback(error))?);
    } else if call.files.has_changes() {
        let commit_lock = held.map_or_else(take_lock, Ok)?;
        let committed = call.files.commit(&commit_lock, *history);
        outcome.changed = committed.map_err(|error| call.setback(error))?;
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
