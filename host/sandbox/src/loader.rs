//! The [`Sandbox`] itself: loads a component from the cache, or compiles it, and links it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use neo_outside::{Pools, SystemResolver};
use neo_policy::sandbox::{Code, Linked, Sandbox};
use tokio::sync::Semaphore;

use crate::blocking::blocking;
use crate::cache::Cache;
use crate::call::LinkedComponent;
use crate::compile::Compiler;
use crate::engine::SharedEngine;

/// Each compile uses every core, so more at once would only add memory.
const CONCURRENT_COMPILES: usize = 2;

pub struct Wasmtime {
    /// Made on first use, since listing neuros needs none.
    shared: OnceLock<Result<Arc<SharedEngine>, String>>,
    cache: Cache,
    compiler: Compiler,
    compiles: Semaphore,
    pools: Arc<Pools>,
}

impl Wasmtime {
    /// `cache` is a folder for compiled code. It holds native code, so no guest may reach it.
    pub fn new(cache: PathBuf, compiler: Compiler) -> Self {
        Self {
            shared: OnceLock::new(),
            cache: Cache::new(cache),
            compiler,
            compiles: Semaphore::new(CONCURRENT_COMPILES),
            pools: Arc::new(Pools::new(SystemResolver)),
        }
    }
}

#[async_trait]
impl Sandbox for Wasmtime {
    async fn load(&self, code: Code) -> Result<Arc<dyn Linked>, String> {
        let start = || {
            SharedEngine::start()
                .map(Arc::new)
                .map_err(|error| format!("cannot start wasmtime: {error:#}"))
        };
        let shared = self.shared.get_or_init(start).clone()?;

        let (cache, engine, wasm) = (self.cache.clone(), shared.engine.clone(), code.wasm.clone());
        let (entry, cached) = blocking(move || {
            let entry = cache.entry(engine, &wasm);
            let cached = entry.load_or_claim();
            Ok((entry, cached))
        })
        .await?;
        let component = match cached {
            Ok(component) => component,
            Err(_claim) => {
                let _turn = self.compiles.acquire().await;
                let source = code.source.clone();
                let compiled = self.compiler.compile(&shared, code).await?;
                blocking(move || entry.store(&compiled, source.as_deref())).await?
            }
        };
        Ok(Arc::new(LinkedComponent::new(
            shared,
            self.pools.clone(),
            &component,
        )?))
    }
}
