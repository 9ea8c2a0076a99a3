//! What one instance can reach.

use std::sync::Arc;

use neo_outside::{HttpSession, Pools};
use neo_policy::host_api::{FileHost, HttpHost};
use neo_policy::sandbox::{Call, CallEnv, Services};
use neo_policy::{AccessLog, CallUsage, Grant, Secret};
use neo_protocol::{Failure, limits};
use neo_workspace::FileSession;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::sockets::{WasiSocketsCtxView, WasiSocketsView};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::clock::Clock;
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
    pub env: Arc<CallEnv>,
    pub commands_run: u32,
    pub capabilities: Capabilities,
    pub memory: MemoryCap,
    pub clock: Arc<Clock>,
    pub logs: Logs,
    pub trail: Arc<AccessLog>,
}

/// What Neo's own imports check and count.
pub(crate) struct Capabilities {
    pub grant: Arc<Grant>,
    pub services: Option<Arc<dyn Services>>,
    pub prompt: Option<Arc<str>>,
    pub call_usage: CallUsage,
}

impl Capabilities {
    pub fn new(call: &Call) -> Self {
        let (grant, services, prompt) = (
            call.grant.clone(),
            call.services.clone(),
            call.prompt.clone(),
        );
        Self {
            grant,
            services,
            prompt,
            call_usage: CallUsage::default(),
        }
    }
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
        let trail = relay.map_or_else(Arc::<AccessLog>::default, |relay| relay.trail.clone());
        let logs = Logs::keeping(limits::LOG_BYTES, relay.map(|relay| relay.log.clone()));
        let clock = Arc::new(Clock::start(call.grant.limits().timeout));
        let placeholders: Vec<_> = call
            .grant
            .secrets()
            .iter()
            .map(|name| (name, Secret::placeholder(name)))
            .collect();
        let mut wasi = WasiCtx::builder();
        if stdout.is_some() {
            wasi.arg("neuro")
                .stdin(MemoryInputPipe::new(call.params.clone()));
        }
        call.env.recorder.as_ref().map_or(Ok(()), |recorder| {
            crate::recording::connect(&mut wasi, recorder)
        })?;
        // No variables of the host's, no preopens of wasmtime's, and no sockets.
        let wasi = wasi
            .stdout(stdout.unwrap_or(&logs).clone())
            .stderr(logs.clone())
            .env("PWD", "/")
            .envs(&placeholders)
            .max_random_size(limits::RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits::HANDLES);
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(limits::HEADER_BYTES);
        let session = Arc::new(FileSession::new(call, trail.clone())?);
        let (files, web): (Arc<dyn FileHost>, Arc<dyn HttpHost>) = match relay {
            Some(relay) => (relay.files.clone(), relay.web.clone()),
            None => (
                session.clone(),
                Arc::new(HttpSession::new(
                    pools.clone(),
                    call.grant.clone(),
                    &call.env,
                    trail.clone(),
                )),
            ),
        };
        Ok(Self {
            table,
            wasi,
            http,
            hooks: HttpHooks(web),
            files,
            session,
            env: call.env.clone(),
            commands_run: 0,
            capabilities: Capabilities::new(call),
            memory: MemoryCap::new(
                call.grant.limits().memory,
                reservations.clone(),
                clock.clone(),
            ),
            clock,
            logs,
            trail,
        })
    }

    pub fn filesystem(&mut self) -> Filesystem<'_> {
        Filesystem {
            host: &self.files,
            root: self.capabilities.grant.root(),
            table: &mut self.table,
        }
    }

    /// WASI refuses the socket. This notes why, for a guest that then fails.
    pub fn closed_sockets(&mut self) -> WasiSocketsCtxView<'_> {
        let refusal = Failure::denied("no neuro may open a socket or look up a name");
        self.trail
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
