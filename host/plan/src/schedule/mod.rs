//! Runs a checked plan: every node as soon as all that it waits for has ended.

mod node;
mod runner;
mod throttle;

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use neo_protocol::limits;
use tokio_util::sync::CancellationToken;

use self::node::NodeEnd;
pub use self::runner::{CallAttempt, Runner};
use self::throttle::Throttle;
use crate::{NodeResults, OnError, Plan};

#[derive(Debug, Clone, PartialEq)]
pub enum PlanOutcome {
    /// `replan` is set if an output asked for the planner.
    Completed {
        replan: bool,
    },
    /// With `abort`, the planner is not to be called again.
    Failed {
        abort: bool,
    },
    Cancelled,
}

/// After a failure no further node starts. The running ones finish, unless the failure aborts.
pub async fn run<R: Runner>(
    plan: &Plan,
    runner: &R,
    results: &NodeResults,
    cancel: &CancellationToken,
) -> PlanOutcome {
    let nodes = &plan.nodes;
    let abort = cancel.child_token();
    let mut waiting: Vec<usize> = nodes.iter().map(|node| node.waits_for.len()).collect();
    let mut waiters = vec![Vec::new(); nodes.len()];
    for (position, node) in nodes.iter().enumerate() {
        node.waits_for
            .iter()
            .for_each(|awaited| waiters[*awaited].push(position));
    }
    let mut has_output = vec![false; nodes.len()];
    let mut ready: VecDeque<usize> = (0..nodes.len())
        .filter(|position| waiting[*position] == 0)
        .collect();
    let writers = Throttle::new(limits::QUICK_WRITERS, limits::QUICK_WRITE);
    let mut running = FuturesUnordered::new();
    let mut ending = PlanOutcome::Completed { replan: false };

    loop {
        while let Some(position) = ready.pop_front()
            && matches!(ending, PlanOutcome::Completed { .. })
            && !cancel.is_cancelled()
        {
            let node = &nodes[position];
            let lacking = node
                .uses
                .iter()
                .find(|used| !has_output[**used])
                .map(|used| &nodes[*used]);
            let abort = &abort;
            let writers = &writers;
            running.push(async move {
                let run = Box::pin(node::run(plan, node, lacking, runner, results, abort));
                let end = if node.manifest.capabilities.write.is_empty() {
                    run.await
                } else {
                    writers.run(run).await
                };
                (position, end)
            });
        }
        let Some((position, end)) = running.next().await else {
            break;
        };
        let node = &nodes[position];
        match (end, &mut ending) {
            (NodeEnd::Finished { replan: asked }, ending) => {
                has_output[position] = true;
                if let PlanOutcome::Completed { replan } = ending {
                    *replan |= asked;
                }
            }
            (NodeEnd::Failed, _) if node.on_error == OnError::Skip => {}
            (NodeEnd::Failed, _) if node.on_error == OnError::Abort => {
                abort.cancel();
                ending = PlanOutcome::Failed { abort: true };
            }
            (NodeEnd::Failed, PlanOutcome::Completed { .. }) => {
                ending = PlanOutcome::Failed { abort: false };
            }
            (NodeEnd::Failed | NodeEnd::Skipped, _) => {}
        }
        for &waiter in &waiters[position] {
            waiting[waiter] -= 1;
            if waiting[waiter] == 0 {
                ready.push_back(waiter);
            }
        }
    }
    if cancel.is_cancelled() {
        PlanOutcome::Cancelled
    } else {
        ending
    }
}
