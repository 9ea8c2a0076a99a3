//! What an instance reaches through WASI. Making it is a large part of a short call, and many calls never use it.

use std::sync::Arc;

use neo_policy::host_api::FileHost;
use neo_protocol::limits;
use neo_workspace::FileSession;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder};
use wasmtime_wasi_http::WasiHttpCtx;

use crate::http::HttpHooks;

pub(crate) struct Connections {
    pub wasi: WasiCtx,
    pub http: WasiHttpCtx,
    pub web: HttpHooks,
    pub files: Arc<dyn FileHost>,
    /// This machine's own, which commands need.
    pub session: Arc<FileSession>,
}

impl Connections {
    /// No variables of the host's, no preopens of wasmtime's, and no sockets.
    pub fn new(
        wasi: &mut WasiCtxBuilder,
        web: HttpHooks,
        files: Arc<dyn FileHost>,
        session: Arc<FileSession>,
    ) -> Box<Self> {
        wasi.max_random_size(limits::RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(limits::HEADER_BYTES);
        Box::new(Self {
            wasi: wasi.build(),
            http,
            web,
            files,
            session,
        })
    }
}
