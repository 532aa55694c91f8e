//! A component's native code, linked to the host and ready to instantiate.

use std::sync::{Arc, Mutex, OnceLock};

use futures::FutureExt;
use toolcell_lease::lock;
use wasmtime::Store;
use wasmtime::component::{self, Component, ComponentExportIndex, InstancePre};

use crate::allowance::{Allowance, Slot};
use crate::engine::{Engine, Engines};
use crate::failure::LoadError;
use crate::instance::Instance;
use crate::plain;
use crate::types::ABI_VERSION;

const PACKAGE: &str = "toolcell:plugin/";
/// Making or clearing a memory of this size is brief.
pub(super) const SMALL_MEMORY_BYTES: u64 = 4 << 20;

pub(crate) struct Compiled {
    /// In the pool, if the component fits there.
    pub usual: Linked,
    on_demand: Arc<Engine>,
    /// For instances that find the pool full.
    overflow: OnceLock<Result<Linked, LoadError>>,
    spare: Mutex<Option<Spare>>,
}

/// A component in one engine.
pub(crate) struct Linked {
    pub engine: Arc<Engine>,
    pub pre: InstancePre<Instance>,
    pub imports: Vec<String>,
    pub uses_wasi: bool,
    pub exports: Exports,
}

pub(crate) enum Exports {
    Tools { describe: ComponentExportIndex, call: ComponentExportIndex },
    Plain(plain::Functions),
}

/// An instance that is made between calls, so that the next call need not wait for one.
///
/// It is as fresh as any other: it has had no call. Only built-in plugins get one, because nothing
/// supervises its making, and a stranger's component could run code of its own then.
pub(super) struct Spare {
    pub store: Store<Instance>,
    pub instance: component::Instance,
    /// Its slot in the pool, which must outlive the store.
    pub slot: Slot,
}

impl Compiled {
    /// Gives none if this wasmtime cannot load the code.
    ///
    /// # Safety
    ///
    /// `code` must be what our own compiler made: it is run as it stands.
    pub unsafe fn load(engines: &Engines, code: &[u8]) -> Result<Option<Self>, LoadError> {
        let load = |engine: Arc<Engine>| {
            // SAFETY: the caller vouches for the code.
            unsafe { Component::deserialize(&engine.wasm, code) }.map(|loaded| (engine, loaded))
        };
        let on_demand = engines.on_demand()?.clone();
        let pooled = engines.pooled().and_then(load);
        match &pooled {
            Ok(_) => tracing::debug!("a component's instances are pooled"),
            Err(reason) => tracing::debug!("a component's instances are not pooled: {reason:#}"),
        }
        let loaded = pooled.or_else(|_| load(on_demand.clone()));
        let Ok((engine, component)) = loaded else { return Ok(None) };
        let usual = Linked::new(engine, &component)?;
        Ok(Some(Self { usual, on_demand, overflow: OnceLock::new(), spare: Mutex::default() }))
    }

    /// Finds room for an instance without waiting: a slot of the pool, which must outlive the instance's
    /// store, or else the engine that maps memory on demand.
    pub(super) fn find_room(&self) -> Result<(&Linked, Option<Slot>), LoadError> {
        let slot = Slot::take(&self.usual.engine.slots);
        if slot.is_some() || Arc::ptr_eq(&self.usual.engine, &self.on_demand) {
            return Ok((&self.usual, slot));
        }
        let overflow = self.overflow.get_or_init(|| {
            let code = self.usual.pre.component().serialize()?;
            // SAFETY: this is the code of a component that is already loaded.
            let component = unsafe { Component::deserialize(&self.on_demand.wasm, code) }?;
            Linked::new(self.on_demand.clone(), &component)
        });
        Ok((overflow.as_ref().map_err(LoadError::clone)?, None))
    }

    /// Makes the spare, unless there is one or half of the pool is in use.
    pub(super) fn make_spare(&self) {
        let slots = &self.usual.engine.slots;
        if lock(&self.spare).is_some() || slots.used() >= slots.limit / 2 {
            return;
        }
        let Some(slot) = Slot::take(slots) else { return };
        let mut store = self.usual.store(Allowance::new(SMALL_MEMORY_BYTES).into());
        // If it fails, as when another call is being stopped, the next call makes its own.
        if let Some(Ok(instance)) = self.usual.pre.instantiate_async(&mut store).now_or_never() {
            *lock(&self.spare) = Some(Spare { store, instance, slot });
        }
    }

    /// The spare, if there is one and its memory fits the call's `allowance`.
    pub(super) fn take_spare(&self, allowance: &Arc<Allowance>) -> Option<Spare> {
        let mut spare = lock(&self.spare).take()?;
        tracing::debug!("an instance was made ahead of its call");
        spare.store.data_mut().memory.charge_to(allowance).then_some(spare)
    }

    /// Has every running instance look whether its call has been stopped.
    pub fn interrupt(&self) {
        self.usual.engine.wasm.increment_epoch();
        self.on_demand.wasm.increment_epoch();
    }
}

impl Linked {
    pub fn store(&self, memory: Arc<Allowance>) -> Store<Instance> {
        Instance::store(&self.engine.wasm, memory)
    }

    fn new(engine: Arc<Engine>, component: &Component) -> Result<Self, LoadError> {
        let (wasm, shape) = (&engine.wasm, component.component_type());
        let imports: Vec<String> = shape.imports(wasm).map(|(name, _)| name.to_owned()).collect();
        let exports: Vec<&str> = shape.exports(wasm).map(|(name, _)| name).collect();
        let names = || imports.iter().map(String::as_str).chain(exports.iter().copied());
        let newer = names().find_map(newer_abi);
        let uses_wasi = imports.iter().any(|name| name.starts_with("wasi:"));
        let pre = engine.linker(uses_wasi)?.instantiate_pre(component).map_err(|error| {
            newer.clone().unwrap_or_else(|| {
                LoadError(format!(
                    "it imports something that toolcell cannot supply: {error:#}. Only toolcell:plugin \
                     and WASI 0.2 are available; compose the rest into the component, or remove it"
                ))
            })
        })?;
        let exports = if exports.iter().any(|name| name.starts_with(PACKAGE)) {
            let tools = component.get_export_index(None, format!("{PACKAGE}tools@{ABI_VERSION}"));
            let function = |name| component.get_export_index(Some(tools.as_ref()?), name);
            let (describe, call) = function("describe").zip(function("call")).ok_or_else(|| {
                newer.unwrap_or_else(|| {
                    LoadError(format!(
                        "it does not export {PACKAGE}tools@{ABI_VERSION}; rebuild it with this WIT"
                    ))
                })
            })?;
            Exports::Tools { describe, call }
        } else {
            Exports::Plain(plain::Functions::of(component))
        };
        Ok(Self { engine, pre, imports, uses_wasi, exports })
    }
}

/// The complaint about an interface of our package that is newer than this host.
fn newer_abi(interface: &str) -> Option<LoadError> {
    let (_, version) = interface.strip_prefix(PACKAGE)?.split_once('@')?;
    let is_newer =
        semver::Version::parse(version).ok()? > semver::Version::parse(ABI_VERSION).ok()?;
    is_newer.then(|| {
        LoadError(format!(
            "it was built for toolcell:plugin@{version}, and this toolcell has {ABI_VERSION}. Upgrade \
             toolcell, or rebuild the plugin for {ABI_VERSION}"
        ))
    })
}
