//! The wasmtime engines and their linkers.
//!
//! Mapping and unmapping an instance's memory and stack takes longer than a small call does, so
//! instances come from a pool, which clears a memory before it lends it again. A pool has a fixed size
//! and shape, and no call may wait for another's slot, so a second engine maps the rest on demand.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use toolcell_lease::lock;
use wasmtime::component::Linker;
use wasmtime::{Config, Enabled, PoolingAllocationConfig, Result, format_err};

use crate::allowance::Allowance;
use crate::capability::Unit;
use crate::instance::Instance;
use crate::memory::{MAX_CORE_INSTANCES, MAX_TABLE_ELEMENTS};
use crate::{interfaces, os, wasi};

/// Instances that the pool holds at once.
const SLOTS: u32 = 16;
const TABLES_IN_A_SLOT: u32 = 4;
/// How much of a memory or table is cleared by writing, which spares the next call its page faults.
const KEPT_RESIDENT_BYTES: usize = 512 << 10;
/// More than the initial data of any built-in plugin.
const IMAGE_BYTES: u64 = 1_000_000;

/// Each part is made on first need, so that listing tools pays for none.
pub(crate) struct Engines {
    units: &'static [Unit],
    on_demand: OnceLock<Result<Arc<Engine>>>,
    /// Loaded plugins keep the pool, so its memory goes back to the system with the last of them.
    pooled: Mutex<Weak<Engine>>,
}

pub(crate) struct Engine {
    pub wasm: wasmtime::Engine,
    /// The slots of its pool. An engine without a pool has none.
    pub slots: Arc<Allowance>,
    pub units: &'static [Unit],
    linker: OnceLock<Result<Linker<Instance>>>,
    wasi_linker: OnceLock<Result<Linker<Instance>>>,
}

fn once<T>(cell: &OnceLock<Result<T>>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(make).as_ref().map_err(|error| format_err!("{error:#}"))
}

impl Engines {
    pub fn new(units: &'static [Unit]) -> Self {
        Self { units, on_demand: OnceLock::new(), pooled: Mutex::default() }
    }

    /// The engine that runs any component. Code that it compiles runs in the pool too.
    pub fn on_demand(&self) -> Result<&Arc<Engine>> {
        once(&self.on_demand, || Engine::new(&config(), 0, self.units))
    }

    /// The engine with the pool, which refuses to load a component that would not fit a slot.
    pub fn pooled(&self) -> Result<Arc<Engine>> {
        if !os::suits_a_pool() {
            return Err(format_err!("this system has no pool"));
        }
        let mut pooled = lock(&self.pooled);
        let engine = match pooled.upgrade() {
            Some(engine) => engine,
            None => Engine::new(config().allocation_strategy(pool()), SLOTS, self.units)?,
        };
        *pooled = Arc::downgrade(&engine);
        Ok(engine)
    }
}

impl Engine {
    fn new(config: &Config, slots: u32, units: &'static [Unit]) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            wasm: wasmtime::Engine::new(config)?,
            slots: Allowance::new(slots.into()).into(),
            units,
            linker: OnceLock::new(),
            wasi_linker: OnceLock::new(),
        }))
    }

    pub fn linker(&self, with_wasi: bool) -> Result<&Linker<Instance>> {
        once(if with_wasi { &self.wasi_linker } else { &self.linker }, || {
            let mut linker = Linker::new(&self.wasm);
            interfaces::link(&mut linker)?;
            self.units.iter().try_for_each(|unit| (unit.link)(&mut linker))?;
            if with_wasi {
                wasi::link(&mut linker)?;
            }
            Ok(linker)
        })
    }
}

fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(1 << 20)
        .async_stack_size(3 << 20)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(cfg!(windows));
    if os::address_space_is_limited() {
        // Check bounds in code, in place of reserving gigabytes for each memory.
        config
            .memory_reservation(0)
            .memory_guard_size(64 << 10)
            .memory_reservation_for_growth(32 << 20);
    }
    if os::file_size_limit().is_some_and(|limit| limit < IMAGE_BYTES) {
        // The image from which memories are mapped is a file, to which the limit applies.
        config.memory_init_cow(false);
    }
    config
}

/// Every total is what all slots can use at once, so an instance that has a slot never runs short.
fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS)
        .total_stacks(SLOTS)
        .total_core_instances(SLOTS * MAX_CORE_INSTANCES)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .total_memories(SLOTS)
        .max_memories_per_component(1)
        .total_tables(SLOTS * TABLES_IN_A_SLOT)
        .max_tables_per_component(TABLES_IN_A_SLOT)
        .max_tables_per_module(TABLES_IN_A_SLOT)
        .table_elements(MAX_TABLE_ELEMENTS);
    // Without Linux 6.7's list of the pages that were written, the wrong ones would be kept.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Auto)
            .linear_memory_keep_resident(KEPT_RESIDENT_BYTES)
            .table_keep_resident(KEPT_RESIDENT_BYTES);
    }
    pool
}
