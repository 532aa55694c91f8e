//! An instance that is made between calls, so that the next call need not wait for one.
//!
//! It is as fresh as any other: it has had no call. Only built-in plugins get one, because nothing
//! supervises its making, and a stranger's component could run code of its own then.

use std::sync::Arc;

use futures::FutureExt;
use wasmtime::{Store, component};

use crate::call::Allowance;
use crate::compiled::{Compiled, Place};
use crate::instance::{Instance, SMALL_MEMORY_BYTES, new_store};
use crate::lock;

/// An instance of a component's usual form.
pub(crate) struct Spare {
    pub store: Store<Instance>,
    pub instance: component::Instance,
    pub place: Place,
}

impl Compiled {
    /// Makes the spare, unless there is one or the pool has little room.
    pub fn make_spare(&self) {
        if lock(&self.spare).is_some() {
            return;
        }
        let Some(place) = self.place_to_spare() else { return };
        let mut store = new_store(&self.usual, Allowance::new(SMALL_MEMORY_BYTES).into());
        // If it fails, as when another call is being stopped, the next call makes its own.
        if let Some(Ok(instance)) = self.usual.pre.instantiate_async(&mut store).now_or_never() {
            *lock(&self.spare) = Some(Spare { store, instance, place });
        }
    }

    /// The spare, if there is one and its memory fits the call's `allowance`.
    pub fn take_spare(&self, allowance: &Arc<Allowance>) -> Option<Spare> {
        let mut spare = lock(&self.spare).take()?;
        tracing::debug!("an instance was made ahead of its call");
        spare.store.data_mut().charge_to(allowance).then_some(spare)
    }
}
