//! What one instance can reach.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use neo_outside::{HttpSession, Pools};
use neo_policy::host_api::{FileHost, HttpHost};
use neo_policy::sandbox::{Call, CallEnv, Services};
use neo_policy::script::{ProcessSpec, ScriptKind, TMPDIR};
use neo_policy::{AccessLog, CallUsage, Clock, Grant, Secret};
use neo_protocol::{Failure, limits};
use neo_workspace::FileSession;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::p2::bindings::random::insecure_seed;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::sockets::{WasiSocketsCtxView, WasiSocketsView};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

use crate::connections::Connections;
use crate::filesystem::Filesystem;
use crate::http::HttpHooks;
use crate::logs::Logs;
use crate::memory::{MemoryCap, Reservations};

pub(crate) struct InstanceState {
    pub table: ResourceTable,
    /// `None` until they are needed.
    connections: Option<Box<Connections>>,
    pub pools: Arc<Pools>,
    pub env: Arc<CallEnv>,
    pub capabilities: CapabilityState,
    pub memory: MemoryCap,
    pub clock: Arc<Clock>,
    pub logs: Logs,
    pub access_log: Arc<AccessLog>,
    /// What the bridge has answered, until the guest takes it.
    pub bridge_reply: Vec<u8>,
    /// Only an interpreter has this.
    pub process: Option<Box<ProcessState>>,
}

pub(crate) struct ProcessState {
    pub described: ProcessSpec,
    pub kind: ScriptKind,
    /// It is 1 for a call's first.
    pub depth: u32,
    /// A neuro's output or failure.
    pub returned: Option<Result<String, Failure>>,
    pub spawner: Arc<dyn Spawner>,
}

/// Starts instances for an interpreter, which waits meanwhile.
#[async_trait]
pub(crate) trait Spawner: Send + Sync {
    /// The outer error ends the call.
    async fn run(
        self: Arc<Self>,
        parent: &mut InstanceState,
        process: ProcessSpec,
        stdin: Bytes,
        fuel: &mut u64,
    ) -> wasmtime::Result<Result<Exited, Failure>>;

    /// `None` unless it is a read-only file of valid Python.
    async fn bytecode(self: Arc<Self>, parent: &mut InstanceState, path: &str) -> Option<Vec<u8>>;
}

pub(crate) struct Exited {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// What Neo's own imports check and count.
pub(crate) struct CapabilityState {
    pub grant: Arc<Grant>,
    pub services: Option<Arc<dyn Services>>,
    pub prompt: Option<Arc<str>>,
    pub call_usage: CallUsage,
    pub commands_run: u32,
}

impl CapabilityState {
    pub fn new(call: &Call) -> Self {
        let grant = call.grant.clone();
        let services = call.services.clone();
        let prompt = call.prompt.clone();
        Self {
            grant,
            services,
            prompt,
            call_usage: CallUsage::default(),
            commands_run: 0,
        }
    }

    /// Hands the running totals to another instance of the call, or back.
    pub fn swap_totals(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.call_usage, &mut other.call_usage);
        std::mem::swap(&mut self.commands_run, &mut other.commands_run);
    }
}

/// Every guest's variables: where its scratch folder is, and a placeholder for each secret.
pub(crate) fn variables(grant: &Grant) -> Vec<(String, String)> {
    let secrets = grant.secrets().iter();
    let placeholders = secrets.map(|name| (name.clone(), Secret::placeholder(name)));
    placeholders
        .chain([("TMPDIR".into(), TMPDIR.into())])
        .collect()
}

fn new_table() -> ResourceTable {
    let mut table = ResourceTable::new();
    table.set_max_capacity(limits::HANDLES);
    table
}

impl InstanceState {
    /// Only a command has a `stdout` apart from its log, and its params on stdin.
    pub fn new(
        call: &Call,
        stdout: Option<&Logs>,
        pools: &Arc<Pools>,
        reservations: &Reservations,
    ) -> Result<Self, Failure> {
        let relay = call.env.relay.as_ref();
        let access_log =
            relay.map_or_else(Arc::<AccessLog>::default, |relay| relay.access_log.clone());
        let logs = Logs::keeping(limits::LOG_BYTES, relay.map(|relay| relay.log.clone()));
        let clock = Arc::new(Clock::start());
        let mut state = Self {
            table: new_table(),
            connections: None,
            pools: pools.clone(),
            env: call.env.clone(),
            capabilities: CapabilityState::new(call),
            memory: MemoryCap::new(
                call.grant.limits().memory,
                reservations.clone(),
                clock.clone(),
            ),
            clock,
            logs,
            access_log,
            bridge_reply: Vec::new(),
            process: None,
        };
        // These can fail or need more than the state holds, so they cannot be left until the guest asks.
        if stdout.is_some() || call.env.recorder.is_some() || call.grant.touches_files() {
            let mut wasi = WasiCtx::builder();
            if stdout.is_some() {
                wasi.arg("neuro")
                    .stdin(MemoryInputPipe::new(call.params.to_string()));
            }
            if let Some(recorder) = &call.env.recorder {
                crate::recording::connect(&mut wasi, recorder, 0)?;
            }
            let session = FileSession::new(call, state.access_log.clone())?;
            state.connections = Some(state.connect(wasi, stdout, session));
        }
        Ok(state)
    }

    fn connect(
        &self,
        mut wasi: WasiCtxBuilder,
        stdout: Option<&Logs>,
        session: FileSession,
    ) -> Box<Connections> {
        let CapabilityState {
            grant, services, ..
        } = &self.capabilities;
        wasi.stdout(stdout.unwrap_or(&self.logs).clone())
            .stderr(self.logs.clone())
            .env("PWD", "/")
            .envs(&variables(grant));
        let session = Arc::new(session);
        let (files, web): (Arc<dyn FileHost>, Arc<dyn HttpHost>) = match &self.env.relay {
            Some(relay) => (relay.files.clone(), relay.web.clone()),
            None => {
                let web = HttpSession::new(
                    self.pools.clone(),
                    grant.clone(),
                    &self.env,
                    services.clone(),
                    self.access_log.clone(),
                );
                (
                    session.clone(),
                    Arc::new(web.with_clock(self.clock.clone())),
                )
            }
        };
        Connections::new(&mut wasi, HttpHooks(web), files, session)
    }

    /// With the fields that WASI's imports borrow at the same time.
    fn connected(&mut self) -> (&mut Connections, &mut ResourceTable, &Grant) {
        let grant = &self.capabilities.grant;
        let connections = self.connections.take().unwrap_or_else(|| {
            let session = FileSession::with_no_workspace(grant.clone(), self.access_log.clone());
            self.connect(WasiCtx::builder(), None, session)
        });
        (self.connections.insert(connections), &mut self.table, grant)
    }

    /// Another instance of the same call, with the same files, quotas, memory limit and deadline.
    pub fn for_a_process(&mut self, process: ProcessState, mut wasi: WasiCtxBuilder) -> Self {
        let web = HttpHooks(self.web());
        let (Connections { files, session, .. }, ..) = self.connected();
        Self {
            table: new_table(),
            connections: Some(Connections::new(
                &mut wasi,
                web,
                files.clone(),
                session.clone(),
            )),
            pools: self.pools.clone(),
            env: self.env.clone(),
            capabilities: CapabilityState {
                grant: self.capabilities.grant.clone(),
                services: self.capabilities.services.clone(),
                prompt: self.capabilities.prompt.clone(),
                call_usage: CallUsage::default(),
                commands_run: 0,
            },
            memory: self.memory.clone(),
            clock: self.clock.clone(),
            logs: self.logs.clone(),
            access_log: self.access_log.clone(),
            bridge_reply: Vec::new(),
            process: Some(Box::new(process)),
        }
    }

    pub fn web(&mut self) -> Arc<dyn HttpHost> {
        let (connections, ..) = self.connected();
        connections.web.0.clone()
    }

    pub fn session(&mut self) -> &Arc<FileSession> {
        let (connections, ..) = self.connected();
        &connections.session
    }

    pub fn filesystem(&mut self) -> Filesystem<'_> {
        let kind = self.process.as_ref().map(|process| process.kind);
        let (connections, table, grant) = self.connected();
        Filesystem {
            host: &connections.files,
            root: match kind {
                Some(ScriptKind::Command) => "/",
                _ => grant.root(),
            },
            table,
        }
    }

    /// WASI refuses the socket. This notes why, for a guest that then fails.
    pub fn closed_sockets(&mut self) -> WasiSocketsCtxView<'_> {
        let refusal = Failure::denied("no neuro may open a socket or look up a name");
        self.access_log
            .refuse(refusal.remedy("use HTTP through wasi:http instead"));
        self.sockets()
    }
}

/// Any guest with a hash table asks for this, so it is answered without making the connections.
impl insecure_seed::Host for InstanceState {
    fn insecure_seed(&mut self) -> wasmtime::Result<(u64, u64)> {
        match &mut self.connections {
            Some(connections) => connections.wasi.random().insecure_seed(),
            None => {
                let random = RandomState::new();
                Ok((random.hash_one(0), random.hash_one(1)))
            }
        }
    }
}

impl WasiView for InstanceState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let (connections, table, _) = self.connected();
        WasiCtxView {
            ctx: &mut connections.wasi,
            table,
        }
    }
}

impl WasiHttpView for InstanceState {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let (connections, table, _) = self.connected();
        WasiHttpCtxView {
            ctx: &mut connections.http,
            table,
            hooks: &mut connections.web,
        }
    }
}

#[cfg(test)]
mod tests {
    use insecure_seed::Host;
    use neo_outside::SystemResolver;

    use super::*;

    #[tokio::test]
    async fn each_call_has_its_own_hash_seed_before_it_is_connected() {
        let call = Call::without_rights("{}".into());
        let pools = Arc::new(Pools::new(SystemResolver));
        let reservations = Reservations::for_this_machine();
        let [first, second] = [(); 2].map(|()| {
            let mut state = InstanceState::new(&call, None, &pools, &reservations).unwrap();
            let seed = state.insecure_seed().unwrap();
            assert!(state.connections.is_none());
            seed
        });
        assert_ne!(first, second);
    }
}
