//! What one instance can reach.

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
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::sockets::{WasiSocketsCtxView, WasiSocketsView};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::filesystem::Filesystem;
use crate::http::HttpHooks;
use crate::logs::Logs;
use crate::memory::{MemoryCap, Reservations};

pub(crate) struct InstanceState {
    pub table: ResourceTable,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    hooks: HttpHooks,
    files: Arc<dyn FileHost>,
    /// This machine's own, which commands need.
    pub session: Arc<FileSession>,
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

/// No variables of the host's, no preopens of wasmtime's, and no sockets.
fn closed(wasi: &mut WasiCtxBuilder) -> WasiCtx {
    wasi.max_random_size(limits::RANDOM_BYTES)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .build()
}

fn new_table() -> ResourceTable {
    let mut table = ResourceTable::new();
    table.set_max_capacity(limits::HANDLES);
    table
}

fn new_http() -> WasiHttpCtx {
    let mut http = WasiHttpCtx::new();
    http.set_field_size_limit(limits::HEADER_BYTES);
    http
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
        let mut wasi = WasiCtx::builder();
        if stdout.is_some() {
            wasi.arg("neuro")
                .stdin(MemoryInputPipe::new(call.params.to_string()));
        }
        call.env.recorder.as_ref().map_or(Ok(()), |recorder| {
            crate::recording::connect(&mut wasi, recorder, 0)
        })?;
        wasi.stdout(stdout.unwrap_or(&logs).clone())
            .stderr(logs.clone())
            .env("PWD", "/")
            .envs(&variables(&call.grant));
        let session = Arc::new(FileSession::new(call, access_log.clone())?);
        let (files, web): (Arc<dyn FileHost>, Arc<dyn HttpHost>) = match relay {
            Some(relay) => (relay.files.clone(), relay.web.clone()),
            None => (
                session.clone(),
                Arc::new(
                    HttpSession::new(
                        pools.clone(),
                        call.grant.clone(),
                        &call.env,
                        call.services.clone(),
                        access_log.clone(),
                    )
                    .with_clock(clock.clone()),
                ),
            ),
        };
        Ok(Self {
            table: new_table(),
            wasi: closed(&mut wasi),
            http: new_http(),
            hooks: HttpHooks(web),
            files,
            session,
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
        })
    }

    /// Another instance of the same call, with the same files, quotas, memory limit and deadline.
    pub fn for_a_process(&self, process: ProcessState, mut wasi: WasiCtxBuilder) -> Self {
        Self {
            table: new_table(),
            wasi: closed(&mut wasi),
            http: new_http(),
            hooks: HttpHooks(self.web()),
            files: self.files.clone(),
            session: self.session.clone(),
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

    pub fn web(&self) -> Arc<dyn HttpHost> {
        self.hooks.0.clone()
    }

    pub fn filesystem(&mut self) -> Filesystem<'_> {
        Filesystem {
            host: &self.files,
            root: match self.process.as_ref().map(|process| process.kind) {
                Some(ScriptKind::Command) => "/",
                _ => self.capabilities.grant.root(),
            },
            table: &mut self.table,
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

impl WasiView for InstanceState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

impl WasiHttpView for InstanceState {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            ctx: &mut self.http,
            table: &mut self.table,
            hooks: &mut self.hooks,
        }
    }
}
