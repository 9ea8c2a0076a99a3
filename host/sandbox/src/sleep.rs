//! Offers a guest's sleep to the host, which can wait with no instance.

use std::time::Duration;

use wasmtime::StoreContextMut;
use wasmtime::component::Linker;
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host;

use crate::state::InstanceState;

pub(crate) fn add_to_linker(linker: &mut Linker<InstanceState>) -> wasmtime::Result<()> {
    let subscribe = |mut store: StoreContextMut<'_, InstanceState>, (nanoseconds,): (u64,)| {
        let state = store.data_mut();
        let time = Duration::from_nanos(nanoseconds);
        let services = state.capabilities.services.as_ref();
        let is_taken_over = services.is_some_and(|services| services.sleeps_for_it(time));
        let left = if is_taken_over { 0 } else { nanoseconds };
        Ok((state.clocks().subscribe_duration(left)?,))
    };
    let mut clock = linker.instance("wasi:clocks/monotonic-clock@0.2.12")?;
    clock.func_wrap("subscribe-duration", subscribe)
}
