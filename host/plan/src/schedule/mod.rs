//! Runs a checked plan: every node as soon as all that it waits for has ended.

mod node;

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use neo_protocol::{Failure, Object};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::node::End;
pub(crate) use self::node::resolve;
use crate::{Effects, Node, NodeResult, NodeResults, OnError, Plan};

/// Calls neuros and tells the world about it.
pub trait Runner: Sync {
    /// What the runner keeps from a node's start to its end.
    type Running: Send + Sync;

    /// `params` are what it will be called with, if they could be filled in. A failure here fails the
    /// node before it is called.
    fn start(
        &self,
        node: &Node,
        params: Option<&Value>,
        cancel: &CancellationToken,
    ) -> impl Future<Output = Result<Self::Running, Failure>> + Send;

    /// One call. A node makes several if it has `for_each` or `retries`; `retry` counts from 0.
    fn call(
        &self,
        running: &Self::Running,
        params: Object,
        retry: u64,
        cancel: &CancellationToken,
    ) -> impl Future<Output = Attempt> + Send;

    fn end(
        &self,
        node: &Node,
        running: Self::Running,
        record: &NodeResult,
    ) -> impl Future<Output = ()> + Send;

    fn skip(&self, node: &Node, reason: &str) -> impl Future<Output = ()> + Send;
}

pub struct Attempt {
    pub result: Result<Object, Failure>,
    pub effects: Effects,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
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
    ledger: &NodeResults,
    cancel: &CancellationToken,
) -> Ending {
    let nodes = &plan.nodes;
    let abort = cancel.child_token();
    let mut waiting: Vec<usize> = nodes.iter().map(|node| node.waits_for.len()).collect();
    let mut waiters = vec![Vec::new(); nodes.len()];
    for (position, node) in nodes.iter().enumerate() {
        node.waits_for.iter().for_each(|awaited| waiters[*awaited].push(position));
    }
    let mut has_output = vec![false; nodes.len()];
    let mut ready: VecDeque<usize> = (0..nodes.len()).filter(|position| waiting[*position] == 0).collect();
    let mut running = FuturesUnordered::new();
    let mut ending = Ending::Completed { replan: false };

    loop {
        while let Some(position) = ready.pop_front()
            && matches!(ending, Ending::Completed { .. })
            && !cancel.is_cancelled()
        {
            let node = &nodes[position];
            let lacking = node.uses.iter().find(|used| !has_output[**used]).map(|used| &nodes[*used]);
            let abort = &abort;
            running
                .push(async move { (position, node::run(plan, node, lacking, runner, ledger, abort).await) });
        }
        let Some((position, end)) = running.next().await else { break };
        let node = &nodes[position];
        match (end, &mut ending) {
            (End::Finished { replan: asked }, ending) => {
                has_output[position] = true;
                if let Ending::Completed { replan } = ending {
                    *replan |= asked;
                }
            }
            (End::Failed, _) if node.on_error == OnError::Skip => {}
            (End::Failed, _) if node.on_error == OnError::Abort => {
                abort.cancel();
                ending = Ending::Failed { abort: true };
            }
            (End::Failed, Ending::Completed { .. }) => {
                ending = Ending::Failed { abort: false };
            }
            (End::Failed | End::Skipped, _) => {}
        }
        for &waiter in &waiters[position] {
            waiting[waiter] -= 1;
            if waiting[waiter] == 0 {
                ready.push_back(waiter);
            }
        }
    }
    if cancel.is_cancelled() { Ending::Cancelled } else { ending }
}
