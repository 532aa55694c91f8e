//! Limits on sums to which several instances of one call add.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A limit, and how much of it is in use.
#[derive(Debug)]
pub struct Allowance {
    /// The most that can be in use.
    pub limit: u64,
    used: AtomicU64,
}

impl Allowance {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, used: AtomicU64::new(0) }
    }

    /// Takes `amount` if that much is left.
    pub fn take(&self, amount: u64) -> bool {
        let add = |used: u64| used.checked_add(amount).filter(|&sum| sum <= self.limit);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    /// Returns what was taken.
    pub fn give_back(&self, amount: u64) {
        self.used.fetch_sub(amount, Ordering::Relaxed);
    }
}

/// How many objects of one kind a call may have open at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    /// The limit.
    pub most: u64,
    /// What they are called, in the plural.
    pub what: &'static str,
}

/// One place within an allowance, which is given back when this is dropped.
#[derive(Debug)]
pub struct Slot(Arc<Allowance>);

impl Slot {
    pub(crate) fn take(allowance: &Arc<Allowance>) -> Option<Self> {
        allowance.take(1).then(|| Self(allowance.clone()))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.give_back(1);
    }
}
