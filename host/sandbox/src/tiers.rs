//! Tiered compilation, for the interpreters and the large bundled neuros. Cranelift takes seconds over each, so
//! they start on code from Winch, the baseline compiler, and move to Cranelift's once a child process has made it.

use std::process::Child;
use std::sync::Arc;

use async_trait::async_trait;
use neo_policy::sandbox::{Call, Code, EntryPoint, Linked, Outcome, Program};
use neo_protocol::{Failure, limits};
use parking_lot::RwLock;
use tokio::sync::watch;

use crate::cache::CacheEntry;
use crate::call::LinkedComponent;
use crate::compile::optimise;

/// Cranelift compiles anything smaller within a second.
const LARGE_BYTES: usize = limits::MIB;

/// A stranger's code only ever meets the one compiler, in a process with limits.
pub(crate) fn is_tiered(code: &Code) -> bool {
    code.bundled && code.wasm.len() > LARGE_BYTES
}

/// The best code that there is so far. A running call keeps the code that it started on.
#[derive(Clone)]
pub(crate) struct Tiered(Arc<RwLock<LinkedComponent>>);

impl Tiered {
    pub fn new(first: LinkedComponent) -> Self {
        Self(Arc::new(RwLock::new(first)))
    }

    pub fn current(&self) -> LinkedComponent {
        self.0.read().clone()
    }

    /// Moves to the code in `optimised` once `compiler` or another process has put it there, or else compiles it
    /// here. `pending` is held until then.
    pub fn move_up_later(
        &self,
        optimised: CacheEntry,
        wasm: Arc<[u8]>,
        compiler: Option<Child>,
        pending: watch::Receiver<()>,
    ) {
        let tiered = Arc::downgrade(&self.0);
        let moving = move || {
            let _pending = pending;
            if let Some(mut compiler) = compiler {
                let _ = compiler.wait();
            }
            let Some(tiered) = tiered.upgrade() else {
                return;
            };
            let baseline = tiered.read().clone();
            let linked = optimised
                .load_or_claim()
                .or_else(|_claim| optimise(&optimised, &wasm))
                .and_then(|component| baseline.with_code(&component));
            if let Ok(linked) = linked {
                *tiered.write() = linked;
            }
        };
        // Not one of tokio's, which the program would wait for at its exit.
        let _ = std::thread::Builder::new()
            .name("neo-tiers".into())
            .spawn(moving);
    }
}

impl Linked for Tiered {
    fn program(&self, entry: &EntryPoint) -> Result<Arc<dyn Program>, String> {
        self.current().program(entry)?;
        Ok(Arc::new(TieredProgram {
            code: self.clone(),
            entry: entry.clone(),
        }))
    }
}

struct TieredProgram {
    code: Tiered,
    entry: EntryPoint,
}

#[async_trait]
impl Program for TieredProgram {
    async fn call(&self, call: Call) -> Outcome {
        match self.code.current().program(&self.entry) {
            Ok(program) => program.call(call).await,
            Err(why) => Failure::failed(why).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use neo_outside::{Pools, SystemResolver};
    use wasmtime::Engine;
    use wasmtime::component::Component;

    use super::*;
    use crate::cache::{Cache, Compiled};
    use crate::engine::SharedEngine;

    #[tokio::test]
    async fn it_moves_up_once_the_process_that_is_compiling_has_finished() {
        let wasm = wasm_encoder::Component::new().finish();
        let folder = tempfile::tempdir().unwrap();
        let shared = SharedEngine::start().unwrap();
        let engine = shared.engine.clone();
        let pools = Pools::new(SystemResolver);
        let baseline = Component::new(shared.baseline_engine().unwrap(), &wasm).unwrap();
        let tiered =
            Tiered::new(LinkedComponent::new(shared.into(), pools.into(), &baseline).unwrap());
        let is_optimised = || Engine::same(tiered.current().pre.engine(), &engine);

        let entry = Cache::new(folder.path().into()).entry(engine.clone(), &wasm);
        let claim = entry.try_claim().unwrap();
        let pending = watch::Sender::new(());
        assert!(entry.is_claimed() && entry.try_claim().is_none());
        // Given no wasm, it can only take the other process's code.
        tiered.move_up_later(entry.clone(), Arc::new([]), None, pending.subscribe());
        assert!(!is_optimised());
        let compiled = Compiled(engine.precompile_component(&wasm).unwrap());
        entry.store(&compiled, None).unwrap();
        drop(claim);
        pending.closed().await;
        assert!(is_optimised());
    }
}
