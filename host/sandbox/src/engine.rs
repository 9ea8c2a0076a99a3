//! The engine, and what all calls on it share.

use std::sync::OnceLock;

use neo_protocol::limits;
use wasmtime::component::Linker;
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, Strategy,
};

use crate::fairness::Ticker;
use crate::linker::linker;
use crate::memory::Reservations;
use crate::slots::Slots;
use crate::state::InstanceState;

/// Pages that a pool slot resets in place rather than hand back to the kernel. That saves a page
/// fault for each at the next call, and costs this much for each warm slot.
const KEPT_RESIDENT: usize = 256 * limits::KIB;
/// The same where the kernel can say which pages a call wrote, so that only those are reset. That is
/// room for all that an interpreter's call writes.
const KEPT_RESIDENT_IF_WRITTEN: usize = 4 * limits::MIB;
const WARM_SLOTS: u32 = 16;
/// Room for 10,000 nested calls in JavaScript, as Node has.
const GUEST_STACK: usize = 12 * limits::MIB;
/// The same for baseline code, whose frames are larger.
const BASELINE_STACK: usize = 4 * GUEST_STACK;
/// Imports run on the guest's stack too, and one of them starts other instances.
const HOST_STACK: usize = 2 * limits::MIB;

/// How guests' memories are laid out. Compiled code depends on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// 4 GiB of address space each, which makes bounds checks unnecessary.
    Roomy,
    /// Only what each uses, for `ulimit -v` and machines with few address bits.
    Compact,
}

pub(crate) struct SharedEngine {
    pub engine: Engine,
    pub layout: Layout,
    linker: Linker<InstanceState>,
    /// For an engine that compiles with Winch. Most processes never need it.
    baseline: OnceLock<Option<Linker<InstanceState>>>,
    pub slots: Slots,
    pub reservations: Reservations,
    pub ticker: Ticker,
}

impl SharedEngine {
    pub fn start() -> wasmtime::Result<Self> {
        let mut pooled = config(Layout::Roomy);
        pooled.allocation_strategy(InstanceAllocationStrategy::Pooling(pool()));
        // Without room for the pool there is none for as many roomy memories on demand, either.
        let (engine, layout, slots) = match Engine::new(&pooled) {
            Ok(engine) => (engine, Layout::Roomy, limits::CONCURRENT_CALLS),
            Err(_) => (
                Engine::new(&config(Layout::Compact))?,
                Layout::Compact,
                limits::CONCURRENT_CALLS_COMPACT,
            ),
        };
        Ok(Self {
            linker: linker(&engine)?,
            baseline: OnceLock::new(),
            slots: Slots::new(slots),
            reservations: Reservations::for_this_machine(),
            ticker: Ticker::start(&engine)?,
            engine,
            layout,
        })
    }

    /// `None` on a processor that Winch does not support, and where there is no room for its larger stacks.
    pub fn baseline_engine(&self) -> Option<&Engine> {
        if self.layout == Layout::Compact {
            return None;
        }
        let start = || {
            let engine = Engine::new(&baseline_config()).ok()?;
            self.ticker.add(&engine);
            linker(&engine).ok()
        };
        Some(self.baseline.get_or_init(start).as_ref()?.engine())
    }

    pub fn linker_for(&self, engine: &Engine) -> &Linker<InstanceState> {
        match self.baseline.get() {
            Some(Some(baseline)) if Engine::same(baseline.engine(), engine) => baseline,
            _ => &self.linker,
        }
    }
}

/// It has no pool. Winch lacks GC and exceptions, which nothing bundled uses.
fn baseline_config() -> Config {
    let mut config = config(Layout::Roomy);
    config
        .strategy(Strategy::Winch)
        .wasm_gc(false)
        .wasm_exceptions(false)
        .max_wasm_stack(BASELINE_STACK)
        .async_stack_size(BASELINE_STACK + HOST_STACK);
    config
}

pub(crate) fn config(layout: Layout) -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .epoch_interruption(true)
        .wasm_memory64(false)
        .wasm_gc(true)
        .wasm_exceptions(true)
        .max_wasm_stack(GUEST_STACK)
        .async_stack_size(GUEST_STACK + HOST_STACK);
    config
        .wasm_component_model_map(true)
        .wasm_component_model_fixed_length_lists(true);
    // A backtrace names functions as the guest pleases, and the message of a panic is in its log.
    config.wasm_backtrace_max_frames(None);
    if layout == Layout::Compact {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(16 << 20)
            .memory_guard_size(64 << 10);
    }
    config
}

fn pool() -> PoolingAllocationConfig {
    let calls = limits::CONCURRENT_CALLS;
    let kept = if PoolingAllocationConfig::is_pagemap_scan_available() {
        KEPT_RESIDENT_IF_WRITTEN
    } else {
        KEPT_RESIDENT
    };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(calls)
        .total_stacks(calls)
        // A heap for garbage-collected objects and exceptions takes a memory's place, and a call has one at most.
        .total_gc_heaps(calls)
        .total_memories(calls * 2)
        .total_tables(calls * limits::TABLES)
        .total_core_instances(calls * limits::INSTANCES)
        .max_memories_per_component(limits::MEMORIES)
        .max_memories_per_module(limits::MEMORIES)
        .max_tables_per_component(limits::TABLES)
        .max_tables_per_module(limits::TABLES)
        .max_core_instances_per_component(limits::INSTANCES)
        .max_component_instance_size(16 * limits::MIB)
        .table_elements(limits::TABLE_ELEMENTS)
        .max_unused_warm_slots(WARM_SLOTS)
        .linear_memory_keep_resident(kept)
        .table_keep_resident(KEPT_RESIDENT)
        .pagemap_scan(Enabled::Auto);
    pool
}
