//! Running a component's code in a fresh instance, and stopping it.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::component::{ResourceTable, ResourceTableError};
use wasmtime::{Store, Trap, UpdateDeadline};

use super::code::{Compiled, Exports, Linked, SMALL_MEMORY_BYTES, Spare};
use crate::allowance::Allowance;
use crate::attempt::{Attempt, Instantiate};
use crate::failure::{Failure, LoadError, StopReason};
use crate::foreground::at_leisure;
use crate::instance::{Instance, MAX_TRANSFER_BYTES, too_many_handles};
use crate::monitor::Monitor;
use crate::types::{Content, Error};
use crate::wasi::Wasi;

const DESCRIBE_TIME: Duration = Duration::from_secs(10);
const DESCRIBE_MEMORY_BYTES: u64 = 256 << 20;
const MAX_MANIFEST_BYTES: usize = 1 << 20;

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
            .attempt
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
    // wasmtime has no type for this error, and `limits::each_abuse…` fails if its wording changes.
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

impl Instantiate for Compiled {
    fn run(
        self: Arc<Self>,
        attempt: &Arc<Attempt>,
        input: Option<String>,
    ) -> Result<Content, Failure> {
        let invocation = &attempt.invocation;
        // The slot is named first, so that it outlives the store.
        let (slot, linked, mut store, made) = match self.take_spare(&attempt.memory) {
            Some(Spare { store, instance, slot }) => {
                (Some(slot), &self.usual, store, Some(instance))
            }
            None => {
                let (linked, slot) = self.find_room().map_err(Failure::Unloadable)?;
                (slot, linked, linked.store(attempt.memory.clone()), None)
            }
        };
        let (monitor, tool, arguments) =
            (&invocation.monitor, &*invocation.tool, &*invocation.arguments);
        obey(&mut store, monitor.clone());
        let wasi =
            linked.uses_wasi.then(|| Wasi::for_call(attempt, linked.engine.units)).transpose();
        let instance = store.data_mut();
        (instance.attempt, instance.input, instance.wasi) = (Some(attempt.clone()), input, wasi?);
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
        (instance.table, instance.wasi, instance.attempt) = (ResourceTable::new(), None, None);
        if instance.memory.held <= SMALL_MEMORY_BYTES {
            let used = (store, slot);
            let built_in = (!invocation.origin.is_custom).then(|| self.clone());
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
            let (linked, _slot) = compiled.find_room().map_err(|error| error.0)?;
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
    let mut store = linked.store(Allowance::new(DESCRIBE_MEMORY_BYTES).into());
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
