//! Counting an instance's memories and tables against its call's limit.

use std::sync::Arc;

use wasmtime::ResourceLimiter;

use crate::allowance::Allowance;

pub(crate) const MAX_CORE_INSTANCES: u32 = 500;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 1 << 20;

/// An instance's share of the call's memory, counted over all its memories and tables.
pub(crate) struct Memory {
    pub allowance: Arc<Allowance>,
    pub held: u64,
    pub was_refused: bool,
}

impl Memory {
    pub fn new(allowance: Arc<Allowance>) -> Self {
        Self { allowance, held: 0, was_refused: false }
    }

    /// Counts what it holds against another allowance, if that has room.
    pub fn charge_to(&mut self, allowance: &Arc<Allowance>) -> bool {
        let fits = allowance.take(self.held);
        if fits {
            *self = Self { allowance: allowance.clone(), held: self.held, was_refused: false };
        }
        fits
    }

    fn grow(&mut self, bytes: usize) -> bool {
        let granted = self.allowance.take(bytes as u64);
        self.held += if granted { bytes as u64 } else { 0 };
        self.was_refused |= !granted;
        granted
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.allowance.give_back(self.held);
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(most.is_none_or(|most| desired <= most) && self.grow(desired - current))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired > MAX_TABLE_ELEMENTS {
            wasmtime::bail!("a table may hold {MAX_TABLE_ELEMENTS} elements, not {desired}");
        }
        let bytes = (desired - current).saturating_mul(size_of::<usize>());
        Ok(most.is_none_or(|most| desired <= most) && self.grow(bytes))
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        500
    }

    /// Each one reserves gigabytes of address space.
    fn memories(&self) -> usize {
        32
    }
}
