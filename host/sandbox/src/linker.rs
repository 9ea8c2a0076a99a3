//! Links every import that a guest may have, with Neo's own in place of WASI's files and sockets.

use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::p2::bindings::{filesystem, random, sockets};
use wasmtime_wasi::sockets::WasiSockets;

use crate::bindings::Neuro;
use crate::filesystem::HasFilesystem;
use crate::state::InstanceState;
use crate::{bridge, internal_api, request_limits, sleep};

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<InstanceState>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Neuro::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    internal_api::add_to_linker(&mut linker)?;
    bridge::add_to_linker(&mut linker)?;

    linker.allow_shadowing(true);
    request_limits::bound_request_parts(&mut linker)?;
    random::insecure_seed::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    sleep::add_to_linker(&mut linker)?;
    filesystem::types::add_to_linker::<_, HasFilesystem>(&mut linker, InstanceState::filesystem)?;
    filesystem::preopens::add_to_linker::<_, HasFilesystem>(
        &mut linker,
        InstanceState::filesystem,
    )?;
    sockets::tcp_create_socket::add_to_linker::<_, WasiSockets>(
        &mut linker,
        InstanceState::closed_sockets,
    )?;
    sockets::udp_create_socket::add_to_linker::<_, WasiSockets>(
        &mut linker,
        InstanceState::closed_sockets,
    )?;
    sockets::ip_name_lookup::add_to_linker::<_, WasiSockets>(
        &mut linker,
        InstanceState::closed_sockets,
    )?;
    Ok(linker)
}
