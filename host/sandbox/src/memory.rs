//! One cap over all of a call's memories and tables, and one budget over all calls.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use neo_protocol::{Failure, FailureKind, limits};
use rustix::process::{Resource, getrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use neo_policy::Clock;

/// The memory that large calls share, in MiB. Each takes its whole limit at once, so none can hold
/// a part while it waits for more.
#[derive(Clone)]
pub(crate) struct Reservations {
    free: Arc<Semaphore>,
    total: u32,
}

impl Reservations {
    /// Half of the memory that Neo can have, or a quarter of the address space if that is limited.
    pub fn for_this_machine() -> Self {
        let address_space = getrlimit(Resource::As).current.unwrap_or(u64::MAX);
        let total = u32::try_from((neo_outside::total_memory() / 2).min(address_space / 4) >> 20)
            .unwrap_or(u32::MAX)
            .max(1);
        Self {
            free: Arc::new(Semaphore::new(total as usize)),
            total,
        }
    }
}

/// A clone is for a process that this instance waits for. What that uses is free again once it is dropped.
#[derive(Clone)]
pub(crate) struct MemoryCap {
    /// By this instance, and by those that wait for it.
    used: u64,
    call: Arc<CallMemory>,
}

struct CallMemory {
    limit: u64,
    peak: AtomicU64,
    reservations: Reservations,
    reserved: OnceLock<OwnedSemaphorePermit>,
    clock: Arc<Clock>,
}

impl MemoryCap {
    pub fn new(limit: u64, reservations: Reservations, clock: Arc<Clock>) -> Self {
        let call = CallMemory {
            limit,
            peak: 0.into(),
            reservations,
            reserved: OnceLock::new(),
            clock,
        };
        Self {
            used: 0,
            call: Arc::new(call),
        }
    }

    pub fn peak(&self) -> u64 {
        self.call.peak.load(Ordering::Relaxed)
    }

    /// An error ends the call. Merely refusing would make most guests trap with no hint of why.
    async fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let call = &*self.call;
        let wanted = self.used.saturating_add(bytes as u64);
        if wanted > call.limit {
            return Err(over_its_limit(call.limit).into());
        }
        if wanted > limits::UNRESERVED_MEMORY_BYTES && call.reserved.get().is_none() {
            let Reservations { free, total } = call.reservations.clone();
            let whole_limit = u32::try_from(call.limit >> 20).unwrap_or(total).min(total);
            let permit = call
                .clock
                .stopped_for(free.acquire_many_owned(whole_limit))
                .await?;
            call.reserved.get_or_init(|| permit);
        }
        call.peak.fetch_max(wanted, Ordering::Relaxed);
        self.used = wanted;
        Ok(true)
    }
}

pub(crate) fn over_its_limit(limit: u64) -> Failure {
    out_of_memory(format!(
        "it needed more than its {} of memory",
        limits::size(limit)
    ))
    .remedy("to allow more, raise `memory` under [limits] in its neuro.toml")
}

fn out_of_memory(message: String) -> Failure {
    Failure::new(FailureKind::OutOfMemory, message)
}

#[async_trait::async_trait]
impl wasmtime::ResourceLimiterAsync for MemoryCap {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current)).await
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(out_of_memory(format!("its memory could not grow: {error}")).into())
    }

    async fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired > limits::TABLE_ELEMENTS {
            return Err(out_of_memory(format!(
                "a table may have {} elements at most",
                limits::TABLE_ELEMENTS
            ))
            .into());
        }
        self.grow(desired.saturating_sub(current) * size_of::<usize>())
            .await
    }

    fn table_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(out_of_memory(format!("its table could not grow: {error}")).into())
    }

    fn instances(&self) -> usize {
        limits::INSTANCES as usize
    }

    fn tables(&self) -> usize {
        limits::TABLES as usize
    }

    fn memories(&self) -> usize {
        limits::MEMORIES as usize
    }
}
