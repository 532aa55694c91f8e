//! One leased object, and what its kind must say about itself.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use toolcell_policy::FsRules;

/// Locks a mutex whose data stays valid even if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One client of this process.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ClientId(pub Arc<str>);

/// Who may find a lease.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    /// The client whose call made it.
    pub client: ClientId,
    /// What else must be the same, such as the plugin. It is empty if the client is enough.
    pub scope: String,
}

impl From<&ClientId> for Owner {
    fn from(client: &ClientId) -> Self {
        Self { client: client.clone(), scope: String::new() }
    }
}

/// How many leases of one kind there may be, and for how long. Past a limit on what is kept, the
/// lease that has been idle longest ends.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    /// How many one owner may have before a further one is refused.
    pub quota: usize,
    /// How many are kept for one owner.
    pub kept_for_owner: usize,
    /// How many are kept for all owners together.
    pub kept_in_all: usize,
    /// How many bytes they may hold together.
    pub kept_bytes: u64,
    /// How long one is kept while nobody uses it.
    pub idle: Duration,
}

impl Terms {
    /// No limit at all. A kind overrides the ones that it needs.
    pub const UNLIMITED: Self = Self {
        quota: usize::MAX,
        kept_for_owner: usize::MAX,
        kept_in_all: usize::MAX,
        kept_bytes: u64::MAX,
        idle: Duration::MAX,
    };
}

/// What has become of the tool that made a lease.
pub enum ToolNow {
    /// Its client can call it, under these rules.
    Granted(Arc<FsRules>),
    /// Its client may no longer call it.
    Withdrawn,
    /// No plugin has it at the moment, and no rule has changed.
    Unloaded,
}

impl ToolNow {
    /// Whether the tool may still do all that it could under `then`.
    pub fn covers(&self, then: &Arc<FsRules>) -> bool {
        matches!(self, Self::Granted(now) if now.covers(then))
    }
}

/// Why a lease is ended before its time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The grant under which it was made has been narrowed.
    Narrowed,
    /// Its client has gone.
    ClientGone,
}

/// A kind of object that outlives a request. Dropping one releases what it holds.
pub trait Leased: Send + Sync + 'static {
    /// The limits for this kind.
    const TERMS: Terms;

    /// Whether it is at work though no request holds it. It is then neither idle nor counted as kept.
    fn is_busy(&self) -> bool {
        false
    }

    /// Whether it counts against its owner's quota.
    fn takes_quota(&self) -> bool {
        true
    }

    /// What it counts against [`Terms::kept_bytes`].
    fn bytes(&self) -> u64 {
        0
    }

    /// Whether it may live on, having been made under the rules `then`.
    fn survives(&self, then: &Arc<FsRules>, now: &ToolNow) -> bool {
        now.covers(then)
    }

    /// Tells it that its lease has been ended early. Whoever still holds it delays only its drop.
    fn end(&self, _why: Ending) {}
}

/// An object with its owner, and the rules under which it was made.
pub struct Lease<T> {
    /// Who may find it.
    pub owner: Owner,
    /// None for what the host made by itself.
    rules: Mutex<Option<Arc<FsRules>>>,
    used: Mutex<Instant>,
    object: T,
}

impl<T> Lease<T> {
    pub(crate) fn new(owner: Owner, rules: Option<Arc<FsRules>>, object: T) -> Arc<Self> {
        Arc::new(Self { owner, rules: rules.into(), used: Instant::now().into(), object })
    }

    /// The rules under which it was made, or last renewed.
    pub fn rules(&self) -> Option<Arc<FsRules>> {
        lock(&self.rules).clone()
    }

    /// Says that it runs under other rules from now on.
    pub fn renew(&self, rules: Arc<FsRules>) {
        *lock(&self.rules) = Some(rules);
        self.touch();
    }

    /// Says that it is in use.
    pub fn touch(&self) {
        *lock(&self.used) = Instant::now();
    }

    /// When it was last in use.
    pub fn used(&self) -> Instant {
        *lock(&self.used)
    }

    pub(crate) fn into_object(self) -> T {
        self.object
    }
}

impl<T> Deref for Lease<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}
