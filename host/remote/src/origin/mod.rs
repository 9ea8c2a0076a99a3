//! The sandbox that sends calls to workers. It trusts them with nothing but the computing.

mod attempt;
mod component;
mod context;
mod dispatcher;
mod read_ahead;
mod request_handler;
mod routes;

use std::sync::Arc;

use async_trait::async_trait;
use neo_outside::{Pools, SystemResolver};
use neo_policy::sandbox::{Call, Code, EntryPoint, Linked, Outcome, Program, Sandbox, WorkerInfo};
use neo_policy::script::{Interpreter, Script};
use neo_protocol::Failure;

use self::attempt::RemoteCall;
use self::component::Component;
use self::context::OriginContext;
use self::dispatcher::Dispatcher;
use crate::RemoteSettings;

const LISTED_WORKERS: usize = 10_000;

/// Runs the neuros that its settings name on workers, and all others in the sandbox that it is given.
pub struct RemoteSandbox {
    local: Arc<dyn Sandbox>,
    context: Arc<OriginContext>,
}

/// A component, or one way to call it, both as it runs here and as it is sent.
struct Routed<Local> {
    local: Local,
    sandbox: Arc<dyn Sandbox>,
    context: Arc<OriginContext>,
    component: Arc<Component>,
}

impl RemoteSandbox {
    /// It connects when the first call needs it to.
    pub fn new(local: Arc<dyn Sandbox>, settings: &RemoteSettings) -> Result<Self, Failure> {
        let dispatcher = Dispatcher::new(settings)?;
        let pools = Arc::new(Pools::new(SystemResolver));
        Ok(Self {
            local,
            context: Arc::new(OriginContext {
                remote: settings.remote.clone(),
                dispatcher,
                pools,
            }),
        })
    }
}

#[async_trait]
impl Sandbox for RemoteSandbox {
    /// It is compiled here too, so that a broken save never replaces a working one.
    async fn load(&self, code: Code) -> Result<Arc<dyn Linked>, String> {
        let component = Component::new(code.wasm.clone());
        let local = self.local.load(code).await?;
        Ok(Arc::new(Routed {
            local,
            sandbox: self.local.clone(),
            context: self.context.clone(),
            component: Arc::new(component),
        }))
    }

    async fn load_interpreter(&self, interpreter: Interpreter, code: Code) -> Result<(), String> {
        self.local.load_interpreter(interpreter, code).await
    }

    async fn finish_compiling(&self) {
        self.local.finish_compiling().await;
    }

    /// Workers have no interpreters.
    async fn run_script(&self, call: Call, script: Script) -> Outcome {
        self.local.run_script(call, script).await
    }

    fn is_half_full(&self) -> bool {
        self.local.is_half_full()
    }

    async fn take_shares(&self, call: &Call) -> Result<Box<dyn Send>, Failure> {
        self.local.take_shares(call).await
    }

    async fn workers(&self) -> Option<Result<Vec<WorkerInfo>, Failure>> {
        Some(
            async {
                self.context
                    .dispatcher
                    .connection()
                    .await?
                    .broker
                    .workers(LISTED_WORKERS)
                    .await
            }
            .await,
        )
    }
}

impl Linked for Routed<Arc<dyn Linked>> {
    fn program(&self, entry: &EntryPoint) -> Result<Arc<dyn Program>, String> {
        let local = (self.local.program(entry)?, entry.clone());
        Ok(Arc::new(Routed {
            local,
            sandbox: self.sandbox.clone(),
            context: self.context.clone(),
            component: self.component.clone(),
        }))
    }
}

#[async_trait]
impl Program for Routed<(Arc<dyn Program>, EntryPoint)> {
    async fn call(&self, call: Call) -> Outcome {
        let (local, entry) = &self.local;
        let remote = &self.context.remote;
        let is_named = remote.written().next().is_some() && remote.allows(call.grant.name());
        if let Some(grant_spec) = is_named.then(|| call.grant.spec()).flatten() {
            // Or else one neuro's burst would fill the queue ahead of every other call.
            let _shares = match self.sandbox.take_shares(&call).await {
                Ok(shares) => shares,
                Err(failure) => return failure.into(),
            };
            let remote = RemoteCall::new(&self.context, &self.component, entry, &call, grant_spec);
            if let Some(outcome) = remote.run().await {
                return outcome;
            }
        }
        local.call(call).await
    }
}
