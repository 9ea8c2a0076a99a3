//! The [`Sandbox`] itself: loads a component from the cache, or compiles it, and links it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use neo_outside::{Pools, SystemResolver};
use neo_policy::sandbox::{Call, Code, Linked, Outcome, Sandbox};
use neo_policy::script::{Interpreter, Script};
use neo_protocol::Failure;
use neo_protocol::task::blocking;
use tokio::sync::Semaphore;

use crate::cache::Cache;
use crate::call::LinkedComponent;
use crate::compile::Compiler;
use crate::engine::SharedEngine;
use crate::script::{self, LoadedInterpreter, LoadedInterpreters, Processes};

/// Each compile uses every core, so more at once would only add memory.
const CONCURRENT_COMPILES: usize = 2;

pub struct Wasmtime {
    /// Made on first use, since listing neuros needs none.
    shared: OnceLock<Result<Arc<SharedEngine>, String>>,
    cache: Cache,
    compiler: Compiler,
    compiles: Semaphore,
    pools: Arc<Pools>,
    interpreters: Arc<LoadedInterpreters>,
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
            interpreters: Arc::default(),
        }
    }

    /// Starts the engine on another thread, so that the first call need not wait for it.
    pub fn start_early(self: &Arc<Self>) {
        let sandbox = self.clone();
        // If it fails, the first call says why.
        tokio::task::spawn_blocking(move || drop(sandbox.shared()));
    }

    fn shared(&self) -> Result<Arc<SharedEngine>, String> {
        let start = || {
            SharedEngine::start()
                .map(Arc::new)
                .map_err(|error| format!("cannot start wasmtime: {error:#}"))
        };
        self.shared.get_or_init(start).clone()
    }

    /// Also gives its name in the cache.
    async fn link(&self, code: Code) -> Result<(LinkedComponent, String), String> {
        let shared = self.shared()?;
        let (cache, engine, wasm) = (self.cache.clone(), shared.engine.clone(), code.wasm.clone());
        let (entry, cached) = blocking(move || {
            let entry = cache.entry(engine, &wasm);
            let cached = entry.load_or_claim();
            Ok((entry, cached))
        })
        .await?;
        let name = entry.name.clone();
        let component = match cached {
            Ok(component) => component,
            Err(_claim) => {
                let _turn = self.compiles.acquire().await;
                let source = code.source.clone();
                let compiled = self.compiler.compile(&shared, code).await?;
                blocking(move || Ok(entry.store(&compiled, source.as_deref()))).await??
            }
        };
        Ok((
            LinkedComponent::new(shared, self.pools.clone(), &component)?,
            name,
        ))
    }
}

#[async_trait]
impl Sandbox for Wasmtime {
    async fn load(&self, code: Code) -> Result<Arc<dyn Linked>, String> {
        Ok(Arc::new(self.link(code).await?.0))
    }

    async fn load_interpreter(&self, interpreter: Interpreter, code: Code) -> Result<(), String> {
        let (LinkedComponent { pre, .. }, version) = self.link(code).await?;
        self.interpreters
            .of(interpreter)
            .get_or_init(|| LoadedInterpreter { pre, version });
        Ok(())
    }

    fn is_crowded(&self) -> bool {
        matches!(self.shared.get(), Some(Ok(shared)) if shared.slots.are_crowded())
    }

    async fn take_shares(&self, call: &Call) -> Result<Box<dyn Send>, Failure> {
        let shared = self.shared().map_err(Failure::failed)?;
        Ok(Box::new(shared.slots.take_shares(call).await?))
    }

    async fn run_script(&self, call: Call, script: Script) -> Outcome {
        let processes = match self.shared() {
            Ok(shared) => Processes {
                shared,
                loaded: self.interpreters.clone(),
                cache: self.cache.clone(),
                kind: script.kind,
                interpreters: script.interpreters.clone(),
                started: 0.into(),
                prepared: Default::default(),
                uncompilable: Default::default(),
            },
            Err(why) => return Failure::failed(why).into(),
        };
        script::run(Arc::new(processes), self.pools.clone(), call, script).await
    }
}
