//! One call: a slot, a fresh instance, a budget, and a report.

use std::pin::{Pin, pin};
use std::sync::Arc;

use async_trait::async_trait;
use neo_outside::Pools;
use neo_policy::Clock;
use neo_policy::sandbox::{Call, EntryPoint, Linked, Outcome, Program, Report};
use neo_protocol::{Failure, limits, text};
use wasmtime::component::{Component, InstancePre};
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::engine::SharedEngine;
use crate::entry::ExportedFunction;
use crate::fairness;
use crate::outcome::{self, CallEnd, Returned};
use crate::state::InstanceState;

#[derive(Clone)]
pub(crate) struct LinkedComponent {
    shared: Arc<SharedEngine>,
    pools: Arc<Pools>,
    pub pre: InstancePre<InstanceState>,
    memories: u32,
}

struct Callable(Arc<(LinkedComponent, ExportedFunction)>);

impl LinkedComponent {
    pub fn new(
        shared: Arc<SharedEngine>,
        pools: Arc<Pools>,
        component: &Component,
    ) -> Result<Self, String> {
        let linker = shared.linker_for(component.engine());
        let pre = linker.instantiate_pre(component).map_err(|error| {
            format!(
                "it imports what Neo does not offer ({}); a neuro may import WASI 0.2 and neo:skill@0.1.0",
                text::shorten(&format!("{error:#}"), 400)
            )
        })?;
        let needs = component.resources_required();
        let needs = needs.filter(|needs| {
            needs.num_memories <= limits::MEMORIES && needs.num_tables <= limits::TABLES
        });
        let too_many = || {
            format!(
                "it needs more than a neuro may have: {} memories and {} tables",
                limits::MEMORIES,
                limits::TABLES
            )
        };
        Ok(Self {
            shared,
            pools,
            pre,
            memories: needs.ok_or_else(too_many)?.num_memories.max(1),
        })
    }

    pub fn with_code(self, component: &Component) -> Result<Self, String> {
        Self::new(self.shared, self.pools, component)
    }

    async fn run(&self, export: &ExportedFunction, call: Call) -> Result<Outcome, Failure> {
        let budget = call.grant.limits();
        let stdout = export.stdout();
        let state = InstanceState::new(
            &call,
            stdout.as_ref(),
            &self.pools,
            &self.shared.reservations,
        )?;
        let clock = state.clock.clone();
        let mut store = new_store(self.pre.engine(), state);
        let end = {
            let guest = pin!(async {
                store.set_fuel(budget.fuel)?;
                export.call(&mut store, &call.params, stdout.as_ref()).await
            });
            supervise(&self.shared, &call, &clock, guest).await
        };
        let report = report(store.data(), store.get_fuel().unwrap_or_default());
        Ok(Outcome {
            result: outcome::of(end, &report, &budget),
            report,
        })
    }
}

impl Linked for LinkedComponent {
    fn program(&self, entry: &EntryPoint) -> Result<Arc<dyn Program>, String> {
        Ok(Arc::new(Callable(Arc::new((
            self.clone(),
            ExportedFunction::find(self.pre.clone(), entry)?,
        )))))
    }
}

#[async_trait]
impl Program for Callable {
    async fn call(&self, call: Call) -> Outcome {
        let callable = self.0.clone();
        let (linked, _) = &*self.0;
        let blocks = call.grant.touches_files() || call.env.relay.is_some();
        in_slots(
            &linked.shared,
            linked.memories,
            blocks,
            call,
            |call| async move {
                let (linked, export) = &*callable;
                linked.run(export, call).await
            },
        )
        .await
    }
}

/// Waits for room in the pool, and runs the call there. One that `blocks` never runs on its caller's thread.
pub(crate) async fn in_slots<Running>(
    shared: &SharedEngine,
    count: u32,
    blocks: bool,
    call: Call,
    run: impl FnOnce(Call) -> Running + Send + 'static,
) -> Outcome
where
    Running: Future<Output = Result<Outcome, Failure>> + Send + 'static,
{
    let slots = match shared.slots.take(count, &call).await {
        Ok(slots) => slots,
        Err(failure) => return failure.into(),
    };
    let running = Box::pin(async move {
        let _slots = slots;
        run(call).await.unwrap_or_else(Outcome::from)
    });
    let cannot_run =
        |error| Failure::failed(format!("Neo could not give it a thread: {error}")).into();
    fairness::run(running, blocks)
        .await
        .unwrap_or_else(cannot_run)
}

pub(crate) fn new_store(engine: &Engine, state: InstanceState) -> Store<InstanceState> {
    let mut store = Store::new(engine, state);
    store.limiter_async(|state| &mut state.memory);
    store.set_hostcall_fuel(limits::HOST_CALL_BYTES);
    store.set_max_component_handles(limits::HANDLES * 8);
    store.set_epoch_deadline(1);
    // Wasmtime's own yield would wake this task again at once, ahead of the others.
    store.epoch_deadline_callback(|_| {
        Ok(UpdateDeadline::YieldCustom(
            1,
            Box::pin(tokio::task::yield_now()),
        ))
    });
    store
}

/// The caller then drops the guest's future, which ends it wherever it is: computing, asleep, or in a host call.
/// It is borrowed because it is large, and each `async fn` that owned it would hold and copy it again.
pub(crate) async fn supervise(
    shared: &SharedEngine,
    call: &Call,
    clock: &Clock,
    guest: Pin<&mut impl Future<Output = Returned>>,
) -> CallEnd {
    tokio::select! {
        biased;
        returned = shared.ticker.during(guest) => CallEnd::Returned(returned),
        () = call.cancel.cancelled() => CallEnd::Cancelled,
        () = clock.reaches(call.grant.limits().timeout) => CallEnd::TimedOut,
    }
}

pub(crate) fn report(state: &InstanceState, fuel_left: u64) -> Report {
    Report {
        fuel: state.capabilities.grant.limits().fuel - fuel_left,
        peak_memory: state.memory.peak(),
        logs: state.logs.text(),
        touched: state.access_log.take(),
    }
}
