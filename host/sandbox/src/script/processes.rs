//! Starts an interpreter's instance, within the limits of the call that it belongs to.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use neo_policy::script::{Interpreter, Interpreters, PYTHON_START, ProcessSpec, ScriptKind};
use neo_protocol::{Failure, limits, text};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmtime::Trap;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{I32Exit, WasiCtxBuilder};

use crate::cache::Cache;
use crate::call::new_store;
use crate::engine::SharedEngine;
use crate::logs::Logs;
use crate::state::{Exited, InstanceState, ProcessState, Spawner};
use crate::tiers::Tiered;

/// As a shell reports a program that aborted.
const CRASHED: i32 = 134;
const COMPILE: &str = "import marshal, sys
code = compile(sys.stdin.buffer.read(), sys.argv[1], 'exec', dont_inherit=True)
sys.stdout.buffer.write(marshal.dumps(code))";

pub(crate) struct LoadedInterpreter {
    pub code: Tiered,
    /// Differs with its code.
    pub version: String,
}

#[derive(Default)]
pub(crate) struct LoadedInterpreters([OnceLock<LoadedInterpreter>; 3]);

impl LoadedInterpreters {
    pub fn of(&self, interpreter: Interpreter) -> &OnceLock<LoadedInterpreter> {
        &self.0[interpreter as usize]
    }

    fn get(&self, interpreter: Interpreter) -> Result<&LoadedInterpreter, Failure> {
        self.of(interpreter)
            .get()
            .ok_or_else(|| Failure::bug("an interpreter was not loaded"))
    }
}

/// One call's.
pub(crate) struct Processes {
    pub shared: Arc<SharedEngine>,
    pub loaded: Arc<LoadedInterpreters>,
    pub cache: Cache,
    pub kind: ScriptKind,
    pub interpreters: Arc<dyn Interpreters>,
    /// How many there have been after the first.
    pub started: AtomicU64,
    /// Neither of these is tried twice in a call, since its clock and its fuel do not count them.
    pub prepared: Mutex<Vec<Interpreter>>,
    pub uncompilable: Mutex<HashSet<String>>,
}

/// An exit status, and a neuro's output or failure.
type Ended = (i32, Option<Result<String, Failure>>);

impl Processes {
    /// Loads a process's interpreter, and mounts its libraries. The call's clock stops meanwhile.
    pub async fn prepare(
        &self,
        parent: &mut InstanceState,
        process: &ProcessSpec,
    ) -> Result<Interpreter, Failure> {
        let program = process.argv.first().map_or("", String::as_str);
        let interpreter = Interpreter::named(program).ok_or_else(|| {
            Failure::invalid_input(format!(
                "`{}` is no interpreter",
                text::shorten(program, 80)
            ))
        })?;
        if self.prepared.lock().contains(&interpreter) {
            return Ok(interpreter);
        }
        if let Some((services, notice)) = parent
            .capabilities
            .services
            .as_ref()
            .zip(self.interpreters.first_use(interpreter))
        {
            services.warn(notice);
        }
        let clock = parent.clock.clone();
        for mount in clock
            .stopped_for(self.interpreters.prepare(interpreter))
            .await?
        {
            parent.session().mount(mount);
        }
        self.prepared.lock().push(interpreter);
        Ok(interpreter)
    }

    pub async fn start(
        self: &Arc<Self>,
        parent: &mut InstanceState,
        interpreter: Interpreter,
        process: ProcessSpec,
        mut wasi: WasiCtxBuilder,
        fuel: &mut u64,
    ) -> wasmtime::Result<Ended> {
        // WASI's adapter has room for only short arguments, so the real ones come over the bridge.
        let start = format!(
            "import _bashkit, marshal; \
             exec(marshal.loads(_bashkit.http('POST', 'neo:python.bytecode', (), b'{PYTHON_START}', None)[2]))"
        );
        if interpreter == Interpreter::Python {
            wasi.args(&["python3", "-c", &start]);
        }
        self.instantiate(parent, interpreter, process, wasi, fuel)
            .await
    }

    async fn instantiate(
        self: &Arc<Self>,
        parent: &mut InstanceState,
        interpreter: Interpreter,
        described: ProcessSpec,
        wasi: WasiCtxBuilder,
        fuel: &mut u64,
    ) -> wasmtime::Result<Ended> {
        let pre = self.loaded.get(interpreter)?.code.current().pre;
        let process = ProcessState {
            described,
            kind: self.kind,
            depth: depth_of(parent) + 1,
            returned: None,
            spawner: self.clone(),
        };
        let mut state = parent.for_a_process(process, wasi);
        state.capabilities.swap_totals(&mut parent.capabilities);
        let mut store = new_store(pre.engine(), state);
        store.set_fuel(*fuel)?;
        let mut running = Running { store, fuel };
        let store = &mut running.store;
        let status = async {
            let instance = pre.instantiate_async(&mut *store).await?;
            let run = instance.get_typed_func::<(), (i32,)>(&mut *store, "run-process")?;
            Ok::<_, wasmtime::Error>(run.call_async(&mut *store, ()).await?.0)
        };
        let status = status
            .await
            .or_else(|error| error.downcast().map(|I32Exit(status)| status));
        let state = store.data_mut();
        state.capabilities.swap_totals(&mut parent.capabilities);
        Ok((
            status? & 0xff,
            state.process.take().and_then(|process| process.returned),
        ))
    }

    /// In an instance that runs nothing else, so that no script can plant bytecode for another.
    async fn compile(
        self: &Arc<Self>,
        parent: &mut InstanceState,
        path: &str,
        source: Bytes,
    ) -> Option<Vec<u8>> {
        let mut wasi = WasiCtxBuilder::new();
        let stdout = Logs::keeping(limits::PIPE_BYTES, None);
        wasi.args(&["python3", "-c", COMPILE, path]);
        // Python looks in the current folder for modules, and for a syntax error's file.
        wasi.env("PWD", PYTHON_START.rsplit_once('/')?.0);
        wasi.stdin(MemoryInputPipe::new(source))
            .stdout(stdout.clone());
        // Its own, so that a call burns the same whether or not the cache has it.
        let mut fuel = limits::DEFAULT_FUEL;
        let ended = self
            .instantiate(
                parent,
                Interpreter::Python,
                ProcessSpec::default(),
                wasi,
                &mut fuel,
            )
            .await;
        stdout.take_whole().filter(|_| matches!(ended, Ok((0, _))))
    }
}

/// Hands back what is left of the fuel, even when the call is ended midway.
struct Running<'a> {
    store: wasmtime::Store<InstanceState>,
    fuel: &'a mut u64,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        *self.fuel = self.store.get_fuel().unwrap_or_default();
    }
}

fn depth_of(state: &InstanceState) -> u32 {
    state.process.as_ref().map_or(0, |process| process.depth)
}

#[async_trait]
impl Spawner for Processes {
    async fn run(
        self: Arc<Self>,
        parent: &mut InstanceState,
        process: ProcessSpec,
        stdin: Bytes,
        fuel: &mut u64,
    ) -> wasmtime::Result<Result<Exited, Failure>> {
        if self.kind == ScriptKind::Neuro {
            return Ok(Err(Failure::denied(
                "a neuro cannot start programs; use `neo.commands`",
            )));
        } else if depth_of(parent) >= limits::PROCESS_DEPTH {
            let most = limits::PROCESS_DEPTH;
            let refusal = Failure::quota(format!("one call may nest {most} processes at most"));
            return Ok(Err(parent.access_log.refuse(refusal)));
        }
        // If it cannot be fetched, the call fails with the remedy, and no half-done work is kept.
        let interpreter = self.prepare(parent, &process).await?;
        let mut wasi = WasiCtxBuilder::new();
        if let Some(recorder) = &parent.env.recorder {
            crate::recording::connect(
                &mut wasi,
                recorder,
                self.started.fetch_add(1, Ordering::Relaxed) + 1,
            )?;
        }
        let [stdout, stderr] = [(), ()].map(|()| Logs::keeping(limits::PIPE_BYTES, None));
        wasi.stdin(MemoryInputPipe::new(stdin))
            .stdout(stdout.clone())
            .stderr(stderr.clone());
        let status = match self.start(parent, interpreter, process, wasi, fuel).await {
            Ok((status, _)) => status,
            Err(error) => match error.downcast_ref::<Trap>() {
                None | Some(Trap::OutOfFuel) => return Err(error),
                Some(trap) => {
                    stderr.keep(format!("{trap}\n").as_bytes());
                    CRASHED
                }
            },
        };
        let (stdout, stderr) = stdout
            .take_whole()
            .zip(stderr.take_whole())
            .ok_or_else(|| {
                let most = limits::size(limits::PIPE_BYTES);
                Failure::quota(format!(
                    "one process may print {most} for another at most; write to a file instead"
                ))
            })?;
        Ok(Ok(Exited {
            status,
            stdout,
            stderr,
        }))
    }

    async fn bytecode(self: Arc<Self>, parent: &mut InstanceState, path: &str) -> Option<Vec<u8>> {
        let source = parent.session().read_only_content(path)?;
        let version = &self.loaded.get(Interpreter::Python).ok()?.version;
        let made_from = Sha256::new()
            .chain_update(format!("{version}\0{path}\0"))
            .chain_update(&source);
        let digest = hex::encode(made_from.finalize());
        if let Some(bytecode) = self.cache.bytecode(&digest) {
            return Some(bytecode);
        }
        if !self.uncompilable.lock().insert(digest.clone()) {
            return None;
        }
        let bytecode = self.compile(parent, path, source).await?;
        // A cache that cannot be written costs only time.
        let _ = self.cache.store_bytecode(&digest, &bytecode);
        self.uncompilable.lock().remove(&digest);
        Some(bytecode)
    }
}
