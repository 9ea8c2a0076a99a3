//! The [`Sandbox`] itself: loads a component from the cache, or compiles it, and links it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use neo_outside::{Pools, SystemResolver};
use neo_policy::sandbox::{Call, Code, Linked, Outcome, Sandbox};
use neo_policy::script::{Interpreter, Script};
use neo_protocol::{Failure, task};
use tokio::sync::{Semaphore, watch};
use wasmtime::component::Component;

use crate::cache::{Cache, CacheEntry};
use crate::call::LinkedComponent;
use crate::compile::Compiler;
use crate::engine::SharedEngine;
use crate::script::{self, LoadedInterpreter, LoadedInterpreters, Processes};
use crate::tiers::{Tiered, is_tiered};

/// Each compile uses every core, so more at once would only add memory.
const CONCURRENT_COMPILES: usize = 2;

pub struct Wasmtime {
    /// Made on first use, since listing neuros needs none.
    shared: OnceLock<Result<Arc<SharedEngine>, String>>,
    cache: Cache,
    compiler: Compiler,
    compiles: Semaphore,
    /// It has a receiver for each component that waits for its optimised code.
    optimising: watch::Sender<()>,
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
            optimising: watch::Sender::new(()),
            pools: Arc::new(Pools::new(SystemResolver)),
            interpreters: Arc::default(),
        }
    }

    /// Starts the engine on another thread, so that the first call need not wait for it.
    pub fn start_early(self: &Arc<Self>) {
        let sandbox = self.clone();
        // If it fails, the first call says why.
        task::spawn_blocking(move || drop(sandbox.shared()));
    }

    fn shared(&self) -> Result<Arc<SharedEngine>, String> {
        let start = || {
            SharedEngine::start()
                .map(Arc::new)
                .map_err(|error| format!("cannot start wasmtime: {error:#}"))
        };
        self.shared.get_or_init(start).clone()
    }

    /// Its place in the cache, and its code if that is there.
    async fn look_up(&self, code: &Code) -> Result<(CacheEntry, Option<Component>), String> {
        let engine = self.shared()?.engine.clone();
        let cache = self.cache.clone();
        let wasm = code.wasm.clone();
        let looking = move || {
            let entry = cache.entry(engine, &wasm);
            let cached = entry.load();
            Ok((entry, cached))
        };
        Ok(task::blocking(looking).await?)
    }

    /// Compiles it into `entry`, unless another process gets there first.
    async fn compile(&self, entry: CacheEntry, code: Code) -> Result<Component, String> {
        let claimed = entry.clone();
        let _claim = match task::blocking(move || Ok(claimed.load_or_claim())).await? {
            Ok(component) => return Ok(component),
            Err(claim) => claim,
        };
        let _turn = self.compiles.acquire().await;
        let layout = self.shared()?.layout;
        let source = code.source.clone();
        let engine = entry.engine.clone();
        let compiled = self.compiler.compile(engine, layout, code).await?;
        task::blocking(move || Ok(entry.store(&compiled, source.as_deref()))).await?
    }

    fn link(&self, component: &Component) -> Result<LinkedComponent, String> {
        LinkedComponent::new(self.shared()?, self.pools.clone(), component)
    }

    async fn load_optimised(&self, code: Code) -> Result<LinkedComponent, String> {
        match self.look_up(&code).await? {
            (_, Some(cached)) => self.link(&cached),
            (entry, None) => self.link(&self.compile(entry, code).await?),
        }
    }

    /// Also gives its name in the cache.
    async fn load_tiered(&self, code: Code) -> Result<(Tiered, String), String> {
        let (entry, cached) = self.look_up(&code).await?;
        let name = entry.name.clone();
        let tiered = if let Some(cached) = cached {
            Tiered::new(self.link(&cached)?)
        } else if let Some(tiered) = self.start_on_baseline(entry.clone(), code.clone()).await {
            tiered
        } else {
            Tiered::new(self.link(&self.compile(entry, code).await?)?)
        };
        Ok((tiered, name))
    }

    /// `None` if Winch cannot compile it, as on a processor that lacks AVX.
    async fn start_on_baseline(&self, optimised: CacheEntry, code: Code) -> Option<Tiered> {
        let shared = self.shared().ok()?;
        let entry = optimised.baseline(shared.baseline_engine()?.clone());
        let baseline = self.compile(entry, code.clone()).await.ok()?;
        let tiered = Tiered::new(self.link(&baseline).ok()?);
        let compiler = self.compiler.clone();
        let cache = self.cache.clone();
        let pending = self.optimising.subscribe();
        let optimising = move || {
            let child = (!optimised.is_claimed())
                .then(|| compiler.start_in_background(shared.layout, &cache, &code.wasm));
            tiered.move_up_later(optimised, code.wasm, child.and_then(Result::ok), pending);
            Ok(tiered)
        };
        task::blocking(optimising).await.ok()
    }
}

#[async_trait]
impl Sandbox for Wasmtime {
    async fn load(&self, code: Code) -> Result<Arc<dyn Linked>, String> {
        if is_tiered(&code) {
            Ok(Arc::new(self.load_tiered(code).await?.0))
        } else {
            Ok(Arc::new(self.load_optimised(code).await?))
        }
    }

    async fn load_interpreter(&self, interpreter: Interpreter, code: Code) -> Result<(), String> {
        let (code, version) = self.load_tiered(code).await?;
        self.interpreters
            .of(interpreter)
            .get_or_init(|| LoadedInterpreter { code, version });
        Ok(())
    }

    async fn finish_compiling(&self) {
        self.optimising.closed().await;
    }

    fn is_half_full(&self) -> bool {
        matches!(self.shared.get(), Some(Ok(shared)) if shared.slots.are_half_full())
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
