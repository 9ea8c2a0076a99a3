//! Makes a component of a WASI preview 1 module, so that its calls take the same guarded paths as any other's.

mod go;

use std::borrow::Cow;

use neo_protocol::text;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};
use wit_component::ComponentEncoder;

pub(crate) fn as_component(wasm: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    if !wasmparser::Parser::is_core_wasm(wasm) {
        return Ok(wasm.into());
    }
    let module = go::with_room_for_the_adapter(wasm)?;
    let adapt = || {
        let encoder = ComponentEncoder::default().module(&module)?;
        encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)?.encode()
    };
    adapt().map(Cow::from).map_err(|error| {
        format!(
            "it is a core module, but not a WASI command ({}); build it for WASI preview 1, with a `main`",
            text::shorten(&error.root_cause().to_string(), 400)
        )
    })
}
