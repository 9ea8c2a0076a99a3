//! Fetches components by digest, checks them, and keeps the latest ones ready.

use std::sync::Arc;

use indexmap::IndexMap;
use neo_policy::sandbox::{Code, EntryPoint, Linked, Program, Sandbox};
use neo_protocol::{Failure, limits, task};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::link::Link;
use crate::wire::WorkerRequest;

type ComponentCell = Arc<OnceCell<Arc<dyn Linked>>>;

pub struct Components {
    sandbox: Arc<dyn Sandbox>,
    /// By digest, with the one that was used last at the end.
    ready: Mutex<IndexMap<String, ComponentCell>>,
}

impl Components {
    pub fn new(sandbox: Arc<dyn Sandbox>) -> Self {
        Self {
            sandbox,
            ready: Mutex::default(),
        }
    }

    pub async fn program(
        &self,
        digest: &str,
        entry: &EntryPoint,
        link: &Link,
    ) -> Result<Arc<dyn Program>, Failure> {
        let slot = self.slot(digest);
        slot.get_or_try_init(|| self.load(digest, link))
            .await?
            .program(entry)
            .map_err(Failure::failed)
    }

    fn slot(&self, digest: &str) -> ComponentCell {
        let mut ready = self.ready.lock();
        let slot = ready.shift_remove(digest).unwrap_or_default();
        ready.insert(digest.into(), slot.clone());
        if ready.len() > limits::WORKER_COMPONENTS {
            ready.shift_remove_index(0);
        }
        slot
    }

    async fn load(&self, digest: &str, link: &Link) -> Result<Arc<dyn Linked>, Failure> {
        let wasm = match fetch(digest, link).await {
            Ok(Some(wasm)) => wasm,
            _ => {
                let connections = link.broker.connections();
                let fetched = async {
                    link.ask::<()>(WorkerRequest::Component)
                        .await
                        .and(fetch(digest, link).await)
                }
                .await;
                // After a restart of the broker, another try is likely to work.
                if fetched.is_err()
                    && (link.broker.check().is_err() || link.broker.connections() != connections)
                {
                    link.over.cancel();
                }
                fetched?.ok_or_else(|| {
                    Failure::failed("the component in the broker does not match its digest")
                })?
            }
        };
        // Whatever the origin says, nothing is taken for Neo's own, so each is compiled under guard.
        self.sandbox
            .load(Code {
                wasm,
                bundled: false,
                source: None,
            })
            .await
            .map_err(Failure::failed)
    }
}

/// `None` if it is missing, or is something else.
async fn fetch(digest: &str, link: &Link) -> Result<Option<Arc<[u8]>>, Failure> {
    let wasm = link.broker.component(digest).await?;
    let digest = digest.to_owned();
    let check = move || {
        wasm.filter(|wasm| neo_outside::digest(wasm) == digest)
            .map(Arc::from)
    };
    task::spawn_blocking(check).await.map_err(Failure::bug)
}
