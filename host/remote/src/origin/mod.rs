//! The sandbox that sends calls to workers. It trusts them with nothing but the computing.

mod attempt;
mod counter;
mod routes;
mod switchboard;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use neo_outside::{Pools, SystemResolver};
use neo_policy::NeuroGlobs;
use neo_policy::sandbox::{Call, Code, EntryPoint, Linked, Outcome, Program, Sandbox, Worker};
use neo_protocol::Failure;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;

use self::attempt::Errand;
use self::switchboard::Switchboard;
use crate::Settings;
use crate::broker::Broker;

/// Workers that all miss a component at once get one upload.
const UPLOAD_INTERVAL: Duration = Duration::from_secs(5);
const LISTED_WORKERS: usize = 10_000;

/// Runs the neuros that its settings name on workers, and all others in the sandbox that it is given.
pub struct Origin {
    local: Arc<dyn Sandbox>,
    shared: Arc<Shared>,
}

struct Shared {
    remote: NeuroGlobs,
    switchboard: Switchboard,
    pools: Arc<Pools>,
}

struct Component {
    wasm: Arc<[u8]>,
    digest: OnceCell<String>,
    /// When, and over which of the connections. A restart of the broker may have lost it.
    uploaded: Mutex<Option<(Instant, u64)>>,
}

/// A component, or one way to call it, both as it runs here and as it is sent.
struct Either<Local> {
    local: Local,
    shared: Arc<Shared>,
    component: Arc<Component>,
}

impl Origin {
    /// It connects when the first call needs it to.
    pub fn new(local: Arc<dyn Sandbox>, settings: &Settings) -> Result<Self, Failure> {
        let (switchboard, pools) = (Switchboard::new(settings)?, Arc::new(Pools::new(SystemResolver)));
        Ok(Self { local, shared: Arc::new(Shared { remote: settings.remote.clone(), switchboard, pools }) })
    }
}

#[async_trait]
impl Sandbox for Origin {
    /// It is compiled here too, so that a broken save never replaces a working one.
    async fn load(&self, code: Code) -> Result<Arc<dyn Linked>, String> {
        let component = Component { wasm: code.wasm.clone(), digest: OnceCell::new(), uploaded: None.into() };
        let local = self.local.load(code).await?;
        Ok(Arc::new(Either { local, shared: self.shared.clone(), component: Arc::new(component) }))
    }

    async fn workers(&self) -> Option<Result<Vec<Worker>, Failure>> {
        Some(async { self.shared.switchboard.line().await?.broker.workers(LISTED_WORKERS).await }.await)
    }
}

impl Linked for Either<Arc<dyn Linked>> {
    fn program(&self, entry: &EntryPoint) -> Result<Arc<dyn Program>, String> {
        let local = (self.local.program(entry)?, entry.clone());
        Ok(Arc::new(Either { local, shared: self.shared.clone(), component: self.component.clone() }))
    }
}

#[async_trait]
impl Program for Either<(Arc<dyn Program>, EntryPoint)> {
    async fn call(&self, call: Call) -> Outcome {
        let ((local, entry), remote) = (&self.local, &self.shared.remote);
        let is_named = remote.written().next().is_some() && remote.allows(call.grant.name());
        if let Some(terms) = is_named.then(|| call.grant.terms()).flatten()
            && let Some(outcome) = Errand::new(&self.shared, &self.component, entry, &call, terms).run().await
        {
            return outcome;
        }
        local.call(call).await
    }
}

impl Component {
    async fn digest(&self) -> Result<&String, Failure> {
        let wasm = self.wasm.clone();
        self.digest.get_or_try_init(|| blocking(move || neo_outside::digest(&wasm))).await
    }

    async fn upload(&self, broker: &Broker) -> Result<(), Failure> {
        let mut uploaded = self.uploaded.lock().await;
        if uploaded
            .is_none_or(|(then, over)| then.elapsed() > UPLOAD_INTERVAL || over != broker.connections())
        {
            broker.put_component(self.digest().await?, &self.wasm).await?;
            *uploaded = Some((Instant::now(), broker.connections()));
        }
        Ok(())
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::bug)
}
