//! What the scheduler needs from its caller: a way to call one neuro.

use neo_protocol::{Failure, Object};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{Effects, Node, NodeResult};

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
    ) -> impl Future<Output = CallAttempt> + Send;

    fn end(
        &self,
        node: &Node,
        running: Self::Running,
        record: &NodeResult,
    ) -> impl Future<Output = ()> + Send;

    /// It had finished in an earlier plan, with the same params.
    fn reuse(&self, node: &Node) -> impl Future<Output = ()> + Send;

    fn skip(&self, node: &Node, reason: &str) -> impl Future<Output = ()> + Send;
}

pub struct CallAttempt {
    pub result: Result<Object, Failure>,
    pub effects: Effects,
}
