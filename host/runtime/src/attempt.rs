//! One attempt at a call, which all of its instances share. A conflict starts a new one.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use toolcell_fs::{Transaction, Walk};
use toolcell_lease::{Owner, lock};
use toolcell_policy::{Effect, Grant, Refusal};

use crate::allowance::{Allowance, Quota, Slot};
use crate::failure::Failure;
use crate::invocation::Invocation;
use crate::monitor::Monitor;
use crate::outputs::SavedOutputs;
use crate::types::{Content, Error};

/// What the attempts of all calls share.
pub(crate) struct Shared {
    /// One of each capability.
    pub capabilities: Vec<Arc<dyn Any + Send + Sync>>,
    pub outputs: SavedOutputs,
}

/// Code that can run a call's tool in a fresh instance, on the current thread.
pub(crate) trait Instantiate: Send + Sync {
    /// `input` is what an instance of the same call hands to the new one.
    fn run(
        self: Arc<Self>,
        attempt: &Arc<Attempt>,
        input: Option<String>,
    ) -> Result<Content, Failure>;
}

/// One attempt at an invocation. This is what a capability knows of the call that it serves.
pub struct Attempt {
    /// The call.
    pub invocation: Arc<Invocation>,
    /// When its time runs out.
    pub deadline: Instant,
    /// Its view of the files, with what it has staged.
    pub files: Arc<Transaction>,
    /// Its memory limit, against which the host counts what it holds for the guest.
    pub memory: Arc<Allowance>,
    pub(crate) shared: Arc<Shared>,
    pub(crate) saved_bytes: Allowance,
    pub(crate) saved_outputs: Allowance,
    pub(crate) shared_walks: Mutex<Vec<Walk>>,
    code: Arc<dyn Instantiate>,
    quotas: Mutex<Vec<(Quota, Arc<Allowance>)>>,
    may_run_again: AtomicBool,
    /// What capabilities keep for the length of the attempt, one of each type.
    companions: Mutex<Vec<Arc<dyn Companion>>>,
}

/// What a capability keeps for one attempt, and must wind up however that ends.
pub trait Companion: Any + Send + Sync {
    /// Runs once the guest has gone and has let go of all that it held. `has_failed` is whether the
    /// call gave an error or an exit code other than 0.
    fn conclude(&self, attempt: &Attempt, has_failed: bool);
}

/// An error of a capability, which keeps its kind on the way to the guest.
pub trait GuestError {
    /// The guest's form of it. A refusal must pass through [`Attempt::refuse`].
    fn for_guest(self, attempt: &Attempt) -> Error;
}

impl GuestError for toolcell_fs::Error {
    fn for_guest(self, attempt: &Attempt) -> Error {
        let message = self.to_string();
        match self {
            Self::Refused(refusal) => attempt.refuse(&refusal),
            Self::NotFound(_) => Error::NotFound(message),
            Self::AlreadyExists(_) => Error::AlreadyExists(message),
            Self::Invalid(_) => Error::Invalid(message),
            Self::Limit(_) => Error::Limit(message),
            Self::Conflict(_)
            | Self::Overtaken(_)
            | Self::Unreadable(_)
            | Self::Interrupted
            | Self::System(_) => Error::Other(message),
        }
    }
}

impl Attempt {
    pub(crate) fn new(
        shared: Arc<Shared>,
        invocation: Arc<Invocation>,
        code: Arc<dyn Instantiate>,
        deadline: Instant,
    ) -> Arc<Self> {
        let Invocation { rules, store, author, monitor, limits, .. } = &*invocation;
        let interrupt = monitor.interrupt.clone();
        Arc::new(Self {
            files: Transaction::new(rules.clone(), store.clone(), author.clone(), interrupt).into(),
            memory: Allowance::new(limits.memory_bytes).into(),
            saved_bytes: Allowance::new(256 << 20),
            saved_outputs: Allowance::new(16),
            shared_walks: Mutex::default(),
            quotas: Mutex::default(),
            may_run_again: true.into(),
            companions: Mutex::default(),
            shared,
            invocation,
            code,
            deadline,
        })
    }

    /// What the tool may do.
    pub fn grant(&self) -> &Arc<Grant> {
        self.invocation.rules.grant()
    }

    /// Where the call's output, progress and trail go.
    pub fn monitor(&self) -> &Monitor {
        &self.invocation.monitor
    }

    /// The owner of what this call leaves behind for later calls that have the same `scope`.
    pub fn owner(&self, scope: impl Into<String>) -> Owner {
        Owner { client: self.invocation.client.clone(), scope: scope.into() }
    }

    /// The attempt's one companion of a type, which `make` makes on first need.
    pub fn companion<C: Companion>(&self, make: impl FnOnce() -> C) -> Arc<C> {
        let mut all = lock(&self.companions);
        let known =
            all.iter().find_map(|it| (it.clone() as Arc<dyn Any + Send + Sync>).downcast().ok());
        known.unwrap_or_else(|| {
            let new = Arc::new(make());
            all.push(new.clone());
            new
        })
    }

    pub(crate) fn dismiss_companions(&self, has_failed: bool) {
        let all = std::mem::take(&mut *lock(&self.companions));
        all.iter().for_each(|companion| companion.conclude(self, has_failed));
    }

    /// Records a refusal, and makes it the guest's error.
    pub fn refuse(&self, refusal: &Refusal) -> Error {
        self.monitor().refused(refusal);
        Error::Denied(refusal.to_string())
    }

    /// A capability's error as the guest sees it.
    pub fn error(&self, error: impl GuestError) -> Error {
        error.for_guest(self)
    }

    /// A place for one more object of a kind, to be kept for as long as that is open.
    pub fn slot(&self, quota: Quota) -> Result<Slot, Error> {
        let mut quotas = lock(&self.quotas);
        let at = quotas.iter().position(|(known, _)| *known == quota).unwrap_or_else(|| {
            quotas.push((quota, Allowance::new(quota.most).into()));
            quotas.len() - 1
        });
        Slot::take(&quotas[at].1).ok_or_else(|| {
            Error::Limit(format!("a call may have {} {} open at once", quota.most, quota.what))
        })
    }

    /// Must precede any effect that is not staged, such as running a program. `wanted` completes "cannot
    /// ...". A dry run is refused here, any other call will not run again after a conflict, and its
    /// audit record names the effect.
    pub fn leave_transaction(&self, effect: Effect, wanted: &str) -> Result<(), Error> {
        self.forgo_rerun(wanted)?;
        self.monitor().unstaged(effect);
        Ok(())
    }

    /// Must precede what may not happen twice, though it can be undone.
    pub(crate) fn forgo_rerun(&self, wanted: &str) -> Result<(), Error> {
        if self.invocation.dry_run {
            return Err(Error::Denied(format!(
                "A dry run cannot {wanted}: that could not be taken back."
            )));
        }
        self.may_run_again.store(false, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn may_run_again(&self) -> bool {
        self.may_run_again.load(Ordering::Relaxed)
    }

    /// Runs the tool in a fresh instance, on this thread.
    pub(crate) fn run_instance(
        self: &Arc<Self>,
        input: Option<String>,
    ) -> Result<Content, Failure> {
        self.code.clone().run(self, input)
    }
}
