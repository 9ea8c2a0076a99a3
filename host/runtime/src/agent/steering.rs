//! A message that a running turn takes in at its next step. Until then it waits as a turn of its own,
//! so it is stored at once, and runs by itself if no step comes.

use std::sync::Arc;

use neo_protocol::{Event, Failure};

use crate::checkpoints::CallKind;
use crate::exec::{CallSite, RunContext, was_made};
use crate::queue::TurnQueue;

/// The messages that have come since its last step.
pub(super) async fn take_steering(
    run: &RunContext,
    queue: &Arc<TurnQueue>,
) -> Result<Vec<String>, Failure> {
    let Some(turn) = &run.turn else {
        return Ok(Vec::new());
    };
    let planner = CallSite {
        id: "planner".into(),
        streams: false,
        kind: CallKind::Role,
    };
    if was_made(run, &planner, "", &Default::default()) {
        return Ok(Vec::new());
    }
    let mut messages = run
        .past()
        .map(|past| past.take_steering())
        .unwrap_or_default();
    while let Some((waiting, text)) = queue.next_to_steer(&turn.log.cid, turn.log.turn) {
        let queue = queue.clone();
        let log = turn.log.clone();
        let publish = move |events: &[Event; 2]| {
            queue.mark_absorbed(&log.cid, waiting);
            log.publish(events);
        };
        run.host
            .store
            .absorb(
                &turn.log.cid,
                turn.log.turn,
                (waiting, text.clone()),
                publish,
            )
            .await?;
        run.steered.lock().push(text.clone());
        messages.push(text);
    }
    Ok(messages)
}
