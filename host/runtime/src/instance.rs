//! One instance of a component: its store, its limits, and running it.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::component::{Resource, ResourceTable, ResourceTableError};
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline};

use crate::call::{Allowance, Call};
use crate::compiled::{Compiled, Exports, Linked};
use crate::foreground::at_leisure;
use crate::interfaces::types::{Content, Error};
use crate::spare::Spare;
use crate::wasi::Wasi;
use crate::{Failure, LoadError, Monitor, StopReason};

/// The most that a guest can pass to the host in one call or return.
const MAX_TRANSFER_BYTES: usize = 64 << 20;
/// Host objects that one instance can hold open. Most hold a descriptor.
const MAX_HANDLES: usize = 256;
pub(crate) const MAX_CORE_INSTANCES: u32 = 500;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 1 << 20;

/// Making or clearing a memory of this size is brief.
pub(crate) const SMALL_MEMORY_BYTES: u64 = 4 << 20;

const DESCRIBE_TIME: Duration = Duration::from_secs(10);
const DESCRIBE_MEMORY_BYTES: u64 = 256 << 20;
const MAX_MANIFEST_BYTES: usize = 1 << 20;

/// A store's data.
pub(crate) struct Instance {
    /// None while a plugin describes itself, which it does with no capabilities.
    call: Option<Arc<Call>>,
    /// What `run-instances` gave this instance.
    pub input: Option<String>,
    pub table: ResourceTable,
    pub wasi: Option<Wasi>,
    memory: Memory,
}

impl Instance {
    /// The call, for a host function. Using one in `describe` is a trap.
    pub fn call(&self) -> wasmtime::Result<&Arc<Call>> {
        self.call.as_ref().ok_or_else(|| wasmtime::format_err!("`describe` may not call the host"))
    }

    /// Counts the memory that it holds against another allowance, if that has room.
    pub fn charge_to(&mut self, allowance: &Arc<Allowance>) -> bool {
        let held = self.memory.held;
        let fits = allowance.take(held);
        if fits {
            self.memory = Memory { allowance: allowance.clone(), held, was_refused: false };
        }
        fits
    }

    /// Gives the guest a handle to a host object.
    pub fn lend<T: Send + 'static>(&mut self, object: T) -> Result<Resource<T>, Error> {
        self.table.push(object).map_err(|_| Error::Limit(too_many_handles()))
    }
}

fn too_many_handles() -> String {
    format!("a plugin may hold {MAX_HANDLES} files and other handles open at once")
}

/// This instance's share of the call's memory, counted over all its memories and tables.
struct Memory {
    allowance: Arc<Allowance>,
    held: u64,
    was_refused: bool,
}

impl Memory {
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

pub(crate) fn new_store(linked: &Linked, allowance: Arc<Allowance>) -> Store<Instance> {
    let mut table = ResourceTable::new();
    table.set_max_capacity(MAX_HANDLES);
    let memory = Memory { allowance, held: 0, was_refused: false };
    let mut store = Store::new(
        linked.pre.engine(),
        Instance { call: None, input: None, table, wasi: None, memory },
    );
    store.limiter(|instance| &mut instance.memory);
    store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
    // Instantiating checks the epoch too, and a spare has no call to obey yet.
    store.set_epoch_deadline(1);
    store
}

/// Has the guest end when its call is stopped.
fn obey(store: &mut Store<Instance>, monitor: Arc<Monitor>) {
    // The epoch advances only when some call is stopped, and each then looks whether it is the one.
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |_| match monitor.stop_reason() {
        Some(_) => Err(Trap::Interrupt.into()),
        None => Ok(UpdateDeadline::Continue(1)),
    });
}

/// Drives a guest on this thread, which may block. Being stopped drops whatever host call it awaits.
fn drive<T>(
    monitor: &Monitor,
    guest: impl Future<Output = wasmtime::Result<T>>,
) -> wasmtime::Result<T> {
    tokio::runtime::Handle::current().block_on(async {
        tokio::select! {
            biased;
            _ = monitor.stopped() => Err(Trap::Interrupt.into()),
            outcome = guest => outcome,
        }
    })
}

/// What went wrong in a guest, in the caller's terms.
fn explain(error: &wasmtime::Error, instance: &Instance) -> String {
    let cause = error.root_cause().to_string();
    if instance.memory.was_refused {
        let limit = instance.memory.allowance.limit >> 20;
        let advice = instance
            .call
            .as_ref()
            .map(|call| call.grant().advice_on(toolcell_policy::Limit::Memory));
        let advice = advice.filter(|advice| !advice.is_empty()).map(|advice| format!(". {advice}"));
        format!(
            "it ran out of memory: the limit is {limit} MiB (limits.memory_mb){}",
            advice.unwrap_or_default()
        )
    } else if error.downcast_ref::<Trap>() == Some(&Trap::StackOverflow) {
        "it overflowed its stack".to_owned()
    } else if matches!(error.downcast_ref::<ResourceTableError>(), Some(ResourceTableError::Full)) {
        too_many_handles()
    } else if cause.contains("fuel allocated for hostcalls") {
        format!(
            "it passed the host more than the limit of {} MiB at once",
            MAX_TRANSFER_BYTES >> 20
        )
    } else if error.downcast_ref::<Trap>().is_some() {
        format!("it crashed ({cause})")
    } else {
        cause
    }
}

impl Call {
    /// Runs the tool in a fresh instance, on this thread.
    pub fn run_instance(self: &Arc<Self>, input: Option<String>) -> Result<Content, Failure> {
        let monitor = &self.invocation.monitor;
        // The place is named first, so that it outlives the store.
        let (place, linked, mut store, made) = match self.compiled.take_spare(&self.memory) {
            Some(Spare { store, instance, place }) => {
                (place, &self.compiled.usual, store, Some(instance))
            }
            None => {
                let (linked, place) = self.compiled.place().map_err(Failure::Unloadable)?;
                (place, linked, new_store(linked, self.memory.clone()), None)
            }
        };
        obey(&mut store, monitor.clone());
        let wasi = linked.uses_wasi.then(|| Wasi::for_call(self)).transpose();
        let instance = store.data_mut();
        (instance.call, instance.input, instance.wasi) = (Some(self.clone()), input, wasi?);
        let (tool, arguments) = (&*self.invocation.tool, &*self.invocation.arguments);
        let outcome = drive(monitor, async {
            let instance = match made {
                Some(instance) => instance,
                None => linked.pre.instantiate_async(&mut store).await?,
            };
            match &linked.exports {
                Exports::Tools { call, .. } => {
                    let call = instance
                        .get_typed_func::<_, (Result<Content, Error>,)>(&mut store, call)?;
                    Ok(call.call_async(&mut store, (tool, arguments)).await?.0)
                }
                Exports::Plain(functions) => {
                    functions.call(&mut store, instance, tool, arguments).await
                }
            }
        });
        let answer = match (monitor.stop_reason(), outcome) {
            (Some(reason), _) => Err(Failure::Stopped(reason)),
            (None, Ok(answer)) => answer.map_err(Failure::from),
            (None, Err(error)) => Err(Failure::Crashed(explain(&error, store.data()))),
        };
        // Its files, children and transactions end now. Clearing a small memory can wait.
        let instance = store.data_mut();
        (instance.table, instance.wasi, instance.call) = (ResourceTable::new(), None, None);
        if instance.memory.held <= SMALL_MEMORY_BYTES {
            let used = (store, place);
            let built_in = (!self.invocation.plugin.is_custom()).then(|| self.compiled.clone());
            at_leisure(move || {
                drop(used);
                built_in.inspect(|compiled| compiled.make_spare());
            });
        }
        answer
    }
}

/// Calls a plugin's `describe`, with no capabilities and under small limits.
pub(crate) async fn run_describe(compiled: &Arc<Compiled>) -> Result<String, LoadError> {
    let monitor = Arc::new(Monitor::default());
    let task = tokio::task::spawn_blocking({
        let (compiled, monitor) = (compiled.clone(), monitor.clone());
        move || {
            let (linked, _place) = compiled.place().map_err(|error| error.0)?;
            describe(linked, &monitor)
        }
    });
    let deadline = tokio::time::Instant::now() + DESCRIBE_TIME;
    let outcome = supervise(compiled, &monitor, deadline, task).await;
    let outcome = outcome.unwrap_or_else(|panic| Err(panic.to_string()));
    outcome.map_err(|fault| LoadError(format!("its `describe` failed: {fault}")))
}

fn describe(linked: &Linked, monitor: &Arc<Monitor>) -> Result<String, String> {
    let Exports::Tools { describe, .. } = &linked.exports else {
        return Err("it does not export one".to_owned());
    };
    let mut store = new_store(linked, Allowance::new(DESCRIBE_MEMORY_BYTES).into());
    obey(&mut store, monitor.clone());
    let manifest = drive(monitor, async {
        let instance = linked.pre.instantiate_async(&mut store).await?;
        let describe = instance.get_typed_func::<(), (String,)>(&mut store, describe)?;
        Ok(describe.call_async(&mut store, ()).await?.0)
    });
    match manifest {
        _ if monitor.stop_reason().is_some() => {
            Err(format!("it took over {} s", DESCRIBE_TIME.as_secs()))
        }
        Ok(manifest) if manifest.len() > MAX_MANIFEST_BYTES => {
            Err("its manifest is over 1 MiB".to_owned())
        }
        manifest => manifest.map_err(|error| explain(&error, store.data())),
    }
}

/// Waits for the thread that runs a guest, and interrupts the guest once it is stopped or late.
pub(crate) async fn supervise<T>(
    compiled: &Compiled,
    monitor: &Monitor,
    deadline: tokio::time::Instant,
    thread: impl Future<Output = T>,
) -> T {
    let interrupt = async {
        if tokio::time::timeout_at(deadline, monitor.stopped()).await.is_err() {
            monitor.stop(StopReason::Timeout);
        }
        // A guest can miss one advance, between looking at its flag and setting its next deadline.
        loop {
            compiled.interrupt();
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        biased;
        outcome = thread => outcome,
        never = interrupt => never,
    }
}
