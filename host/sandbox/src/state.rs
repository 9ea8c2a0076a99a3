//! What one instance can reach, and how each import is linked to it.

use std::sync::Arc;

use neo_outside::{HttpDoor, Pools};
use neo_policy::doors::{FileDoor, WebDoor};
use neo_policy::sandbox::{Call, CallEnv};
use neo_policy::{AccessLog, Secret};
use neo_protocol::{Failure, limits};
use neo_workspace::Desk;
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime_wasi::p2::bindings::{filesystem, sockets};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsCtxView, WasiSocketsView};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::bindings::Neuro;
use crate::capabilities::Capabilities;
use crate::clock::Clock;
use crate::filesystem::{Filesystem, HasFilesystem};
use crate::http::Hooks;
use crate::logs::Logs;
use crate::memory::{MemoryCap, Reservations};

pub(crate) struct State {
    pub table: ResourceTable,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    hooks: Hooks,
    files: Arc<dyn FileDoor>,
    /// This machine's own, which commands need.
    pub desk: Arc<Desk>,
    pub bounds: Arc<CallEnv>,
    pub commands_run: u32,
    pub capabilities: Capabilities,
    pub memory: MemoryCap,
    pub clock: Arc<Clock>,
    pub logs: Logs,
    pub trail: Arc<AccessLog>,
}

impl State {
    /// Only a command has a `stdout` apart from its log, and its params on stdin.
    pub fn new(
        call: &Call,
        stdout: Option<&Logs>,
        pools: &Arc<Pools>,
        reservations: &Reservations,
    ) -> Result<Self, Failure> {
        let relay = call.bounds.relay.as_ref();
        let trail = relay.map_or_else(Arc::<AccessLog>::default, |relay| relay.trail.clone());
        let logs = Logs::keeping(limits::LOG_BYTES, relay.map(|relay| relay.log.clone()));
        let clock = Arc::new(Clock::start(call.grant.limits().timeout));
        let placeholders: Vec<_> =
            call.grant.secrets().iter().map(|name| (name, Secret::placeholder(name))).collect();
        let mut wasi = WasiCtx::builder();
        if stdout.is_some() {
            wasi.arg("neuro").stdin(MemoryInputPipe::new(call.params.clone()));
        }
        call.bounds.tape.as_ref().map_or(Ok(()), |tape| crate::taped::connect(&mut wasi, tape))?;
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
        let desk = Arc::new(Desk::new(call, trail.clone())?);
        let (files, web): (Arc<dyn FileDoor>, Arc<dyn WebDoor>) = match relay {
            Some(relay) => (relay.files.clone(), relay.web.clone()),
            None => (
                desk.clone(),
                Arc::new(HttpDoor::new(pools.clone(), call.grant.clone(), &call.bounds, trail.clone())),
            ),
        };
        Ok(Self {
            table,
            wasi,
            http,
            hooks: Hooks(web),
            files,
            desk,
            bounds: call.bounds.clone(),
            commands_run: 0,
            capabilities: Capabilities::new(call),
            memory: MemoryCap::new(call.grant.limits().memory, reservations.clone(), clock.clone()),
            clock,
            logs,
            trail,
        })
    }

    fn filesystem(&mut self) -> Filesystem<'_> {
        Filesystem { door: &self.files, root: self.capabilities.grant.root(), table: &mut self.table }
    }

    /// WASI refuses the socket. This notes why, for a guest that then fails.
    fn closed_sockets(&mut self) -> WasiSocketsCtxView<'_> {
        let refusal = Failure::denied("no neuro may open a socket or look up a name");
        self.trail.refuse(refusal.remedy("use HTTP through wasi:http instead"));
        self.sockets()
    }
}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Neuro::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    crate::backstage::add_to_linker(&mut linker)?;

    linker.allow_shadowing(true);
    crate::http::bound_request_parts(&mut linker)?;
    filesystem::types::add_to_linker::<_, HasFilesystem>(&mut linker, State::filesystem)?;
    filesystem::preopens::add_to_linker::<_, HasFilesystem>(&mut linker, State::filesystem)?;
    sockets::tcp_create_socket::add_to_linker::<_, WasiSockets>(&mut linker, State::closed_sockets)?;
    sockets::udp_create_socket::add_to_linker::<_, WasiSockets>(&mut linker, State::closed_sockets)?;
    sockets::ip_name_lookup::add_to_linker::<_, WasiSockets>(&mut linker, State::closed_sockets)?;
    Ok(linker)
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.hooks }
    }
}
