//! Runs the guest, inside its transaction.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use neo_policy::Grant;
use neo_policy::sandbox::{Call, JournalId, Outcome, Services, Transaction};
use neo_protocol::Failure;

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
    let transaction = &instance.services.transaction;
    let outcome = match &instance.services.pauses {
        None => transaction.run(&*neuro.program, call, on_wait).await,
        Some(pauses) => loop {
            let cancel = call.cancel.child_token();
            pauses.begin(cancel.clone());
            let attempt = Call {
                cancel,
                ..call.clone()
            };
            let outcome = Box::pin(transaction.run(&*neuro.program, attempt, on_wait)).await;
            if !pauses.is_paused() {
                break outcome;
            }
            if let Some(recorder) = &call.env.recorder {
                recorder.rewind();
            }
            transaction.discard_values();
            transaction.release();
            if call
                .cancel
                .run_until_cancelled(pauses.wait())
                .await
                .is_none()
            {
                break Failure::cancelled().into();
            }
        },
    };
    run.shared.budget.add_fuel(outcome.report.fuel);
    Invoked {
        started,
        inputs,
        outcome,
        instance: Some(instance),
    }
}
