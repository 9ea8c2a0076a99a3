//! Runs the guest, inside its transaction.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use neo_policy::Grant;
use neo_policy::sandbox::{JournalId, Outcome, Services};

use super::checkpoint::CallInputs;
use super::prepare::Prepared;
use super::request::CallRequest;
use super::services::CallServices;

pub(super) struct Invoked {
    pub started: (SystemTime, Instant),
    pub inputs: CallInputs,
    pub outcome: Outcome,
    /// `None` if it was refused before it began.
    pub instance: Option<Instance>,
}

/// What is left of a guest that has run. Its locks are still held.
pub(super) struct Instance {
    pub grant: Arc<Grant>,
    pub journal: Option<JournalId>,
    pub services: Arc<CallServices>,
}

pub(super) async fn invoke(
    request: &CallRequest<'_>,
    Prepared {
        started,
        inputs,
        ready,
    }: Prepared,
) -> Invoked {
    let CallRequest { run, neuro, .. } = request;
    let (call, services) = match ready {
        Ok(ready) => ready,
        Err(refusal) => {
            return Invoked {
                started,
                inputs,
                outcome: refusal.into(),
                instance: None,
            };
        }
    };
    let instance = Instance {
        grant: call.grant.clone(),
        journal: call.env.journal.clone(),
        services,
    };
    let on_wait = || {
        instance
            .services
            .warn("it waits for another call that is using the same files or data".into());
    };
    let outcome = instance
        .services
        .transaction
        .run(&*neuro.program, call, on_wait)
        .await;
    run.shared.budget.add_fuel(outcome.report.fuel);
    Invoked {
        started,
        inputs,
        outcome,
        instance: Some(instance),
    }
}
