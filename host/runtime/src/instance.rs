//! What the host keeps for one instance of a component.

use std::any::Any;
use std::sync::Arc;

use wasmtime::Store;
use wasmtime::component::{Resource, ResourceTable};

use crate::allowance::Allowance;
use crate::attempt::{Attempt, GuestError};
use crate::memory::Memory;
use crate::types::{self, Answer, Error};

/// The most that a guest can pass to the host in one call or return.
pub(crate) const MAX_TRANSFER_BYTES: usize = 64 << 20;
/// Host objects that one instance can hold open. Most hold a descriptor.
const MAX_HANDLES: usize = 256;

/// A store's data. A capability implements the host side of its WIT interface for this type.
pub struct Instance {
    /// The host objects that the guest has handles to.
    pub table: ResourceTable,
    /// None while a plugin describes itself, which it does with no capabilities.
    pub(crate) attempt: Option<Arc<Attempt>>,
    /// What `run-instances` gave this instance.
    pub(crate) input: Option<String>,
    /// The state of WASI, which only the module of that name looks into.
    pub(crate) wasi: Option<Box<dyn Any + Send>>,
    pub(crate) memory: Memory,
}

impl types::Host for Instance {}

impl Instance {
    /// A store for an instance that has no call yet.
    pub(crate) fn store(engine: &wasmtime::Engine, allowance: Arc<Allowance>) -> Store<Self> {
        let (mut table, memory) = (ResourceTable::new(), Memory::new(allowance));
        table.set_max_capacity(MAX_HANDLES);
        let mut store =
            Store::new(engine, Self { attempt: None, input: None, table, wasi: None, memory });
        store.limiter(|instance| &mut instance.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        // Instantiating checks the epoch too, and a spare has no call to obey yet.
        store.set_epoch_deadline(1);
        store
    }

    /// The call, for a host function. Using one in `describe` is a trap.
    pub fn call(&self) -> wasmtime::Result<&Arc<Attempt>> {
        self.attempt
            .as_ref()
            .ok_or_else(|| wasmtime::format_err!("`describe` may not call the host"))
    }

    /// A capability's result as a host function gives it.
    pub fn answer<T>(&self, result: Result<T, impl GuestError>) -> Answer<T> {
        let call = self.call()?;
        Ok(result.map_err(|error| call.error(error)))
    }

    /// Gives the guest a handle to a host object.
    pub fn lend<T: Send + 'static>(&mut self, object: T) -> Result<Resource<T>, Error> {
        self.table.push(object).map_err(|_| Error::Limit(too_many_handles()))
    }
}

pub(crate) fn too_many_handles() -> String {
    format!("a plugin may hold {MAX_HANDLES} files and other handles open at once")
}
