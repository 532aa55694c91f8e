//! What a call is given, and what its instances share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use toolcell_fs::{Store, Transaction, Walk};
use toolcell_policy::{FsRules, Grant, HistoryLimits, Limits, Refusal};

use crate::compiled::Compiled;
use crate::interfaces::types::Error;
use crate::{Monitor, Plugin, Runtime};

/// Whose jobs, saved outputs and other host objects are whose.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ClientId(pub Arc<str>);

/// One call of a tool, with everything that policy has decided about it.
pub struct Invocation {
    /// The revision to run.
    pub plugin: Arc<Plugin>,
    /// The tool's name, as its plugin knows it.
    pub tool: String,
    /// A JSON object.
    pub arguments: String,
    /// Who is calling.
    pub client: ClientId,
    /// The same client, as the author of changes and the reader of files.
    pub author: Arc<toolcell_fs::Client>,
    /// The file rules, which also hold the whole grant.
    pub rules: Arc<FsRules>,
    /// The grant's limits, as lowered by the arguments.
    pub limits: Limits,
    /// The workspace's journal.
    pub store: Arc<Store>,
    /// How much undo history is kept; none if the caller has waived undo.
    pub history: Option<HistoryLimits>,
    /// Whether to show the changes in place of committing them.
    pub dry_run: bool,
    /// The label given to `--fallback-encoding`.
    pub fallback_encoding: Option<String>,
    /// Follows and stops the call.
    pub monitor: Arc<Monitor>,
}

/// One attempt at an invocation. A conflict starts a new one.
pub(crate) struct Call {
    pub runtime: Arc<Runtime>,
    pub invocation: Arc<Invocation>,
    pub compiled: Arc<Compiled>,
    pub deadline: Instant,
    pub files: Arc<Transaction>,
    pub memory: Arc<Allowance>,
    pub saved_bytes: Allowance,
    pub saved_outputs: Allowance,
    pub net_objects: Arc<Allowance>,
    /// Each open walk holds a clone, so its count is theirs.
    pub walks: Arc<()>,
    /// The same for running programs.
    pub children: Arc<()>,
    pub shared_walks: Mutex<Vec<Walk>>,
}

/// A limit on a sum to which several instances add.
#[derive(Debug)]
pub(crate) struct Allowance {
    pub limit: u64,
    used: AtomicU64,
}

impl Allowance {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: AtomicU64::new(0) }
    }

    /// Takes `amount` if that much is left.
    pub fn take(&self, amount: u64) -> bool {
        let add = |used: u64| used.checked_add(amount).filter(|&sum| sum <= self.limit);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }

    pub fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub fn give_back(&self, amount: u64) {
        self.used.fetch_sub(amount, Ordering::Relaxed);
    }
}

impl Call {
    pub fn new(
        runtime: Arc<Runtime>,
        invocation: Arc<Invocation>,
        compiled: Arc<Compiled>,
        deadline: Instant,
    ) -> Self {
        let Invocation { rules, store, author, monitor, limits, .. } = &*invocation;
        Self {
            files: Transaction::new(
                rules.clone(),
                store.clone(),
                author.clone(),
                monitor.interrupt.clone(),
            )
            .into(),
            memory: Allowance::new(limits.memory_bytes).into(),
            saved_bytes: Allowance::new(256 << 20),
            saved_outputs: Allowance::new(16),
            net_objects: Allowance::new(crate::interfaces::net::MAX_OPEN).into(),
            walks: Arc::default(),
            children: Arc::default(),
            shared_walks: Mutex::default(),
            runtime,
            invocation,
            compiled,
            deadline,
        }
    }

    pub fn grant(&self) -> &Arc<Grant> {
        self.invocation.rules.grant()
    }

    pub fn monitor(&self) -> &Monitor {
        &self.invocation.monitor
    }

    /// Records a refusal, and makes it the guest's error.
    pub fn refuse(&self, refusal: &Refusal) -> Error {
        self.monitor().refused(refusal);
        Error::Denied(refusal.to_string())
    }

    /// Must precede anything that a transaction cannot take back: a process, a connection, a write to a
    /// database. A dry run is refused here, and any other call will not be run again after a conflict.
    pub fn leave_transaction(&self, wanted: &str) -> Result<(), Error> {
        if self.invocation.dry_run {
            return Err(Error::Denied(format!(
                "A dry run cannot {wanted}: that could not be taken back."
            )));
        }
        self.monitor().has_effects.store(true, Ordering::Relaxed);
        Ok(())
    }
}
