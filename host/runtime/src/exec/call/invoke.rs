//! Runs the guest, inside its transaction.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use neo_policy::Grant;
use neo_policy::sandbox::{Call, JournalId, Outcome, Program, Services, Transaction};
use neo_protocol::Failure;

use super::checkpoint::CallInputs;
use super::pauses::Pauses;
use super::prepare::Prepared;
use super::request::CallRequest;
use super::services::CallServices;
use super::transaction::CallTransaction;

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
    let transaction = &instance.services.transaction;
    let outcome = match &instance.services.pauses {
        None => transaction.run(&*neuro.program, call, on_wait).await,
        Some(pauses) => {
            Box::pin(run_with_pauses(
                pauses,
                transaction,
                &*neuro.program,
                call,
                on_wait,
            ))
            .await
        }
    };
    instance.services.end_reply();
    run.shared.budget.add_fuel(outcome.report.fuel);
    Invoked {
        started,
        inputs,
        outcome,
        instance: Some(instance),
    }
}

/// Runs the guest again from its start after each pause, until one attempt ends.
async fn run_with_pauses(
    pauses: &Pauses,
    transaction: &CallTransaction,
    program: &dyn Program,
    call: Call,
    on_wait: impl Fn() + Copy,
) -> Outcome {
    loop {
        let cancel = call.cancel.child_token();
        pauses.begin(cancel.clone());
        let attempt = Call {
            cancel,
            ..call.clone()
        };
        let outcome = transaction.run(program, attempt, on_wait).await;
        if !pauses.is_paused() {
            return outcome;
        }
        if let Some(recorder) = &call.env.recorder {
            recorder.rewind();
        }
        transaction.discard_values();
        transaction.release();
        let waited = call.cancel.run_until_cancelled(pauses.wait()).await;
        if waited.is_none() {
            return Failure::cancelled().into();
        }
    }
}
