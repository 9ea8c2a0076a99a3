//! A component as workers get it: named by its digest, and uploaded when one of them lacks it.

use std::sync::Arc;
use std::time::Duration;

use neo_protocol::Failure;
use neo_protocol::task::blocking;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;

use crate::broker::Broker;

/// Workers that all miss a component at once get one upload.
const UPLOAD_INTERVAL: Duration = Duration::from_secs(5);

pub struct Component {
    wasm: Arc<[u8]>,
    digest: OnceCell<String>,
    /// When, and over which of the connections. A restart of the broker may have lost it.
    uploaded: Mutex<Option<(Instant, u64)>>,
}

impl Component {
    pub fn new(wasm: Arc<[u8]>) -> Self {
        Self {
            wasm,
            digest: OnceCell::new(),
            uploaded: None.into(),
        }
    }

    pub async fn digest(&self) -> Result<&String, Failure> {
        let wasm = self.wasm.clone();
        self.digest
            .get_or_try_init(|| blocking(move || Ok(neo_outside::digest(&wasm))))
            .await
    }

    pub async fn upload(&self, broker: &Broker) -> Result<(), Failure> {
        let mut uploaded = self.uploaded.lock().await;
        if uploaded.is_none_or(|(then, over)| {
            then.elapsed() > UPLOAD_INTERVAL || over != broker.connections()
        }) {
            broker
                .put_component(self.digest().await?, &self.wasm)
                .await?;
            *uploaded = Some((Instant::now(), broker.connections()));
        }
        Ok(())
    }
}
