//! Makes a component of a WASI preview 1 module, so that its calls take the same guarded paths as any other's.

mod calls;
mod relocate;

use std::borrow::Cow;

use neo_protocol::text;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

pub(crate) fn as_component(wasm: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    if !Parser::is_core_wasm(wasm) {
        return Ok(wasm.into());
    }
    let exports = Parser::new(0)
        .parse_all(wasm)
        .flatten()
        .filter_map(|payload| match payload {
            Payload::ExportSection(exports) => Some(exports),
            _ => None,
        });
    if !exports
        .flatten()
        .flatten()
        .any(|export| export.name == "_start")
    {
        return Err(not_a_command("it has no `_start`"));
    }
    let module = relocate::above_the_adapter(wasm)
        .map_err(|why| format!("it is not a valid module ({why}); build it again"))?;
    let adapt = || {
        let encoder = ComponentEncoder::default().module(&module)?;
        encoder
            .adapter(ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)?
            .encode()
    };
    adapt()
        .map(Cow::from)
        .map_err(|error| not_a_command(&error.root_cause().to_string()))
}

fn not_a_command(why: &str) -> String {
    format!(
        "it is a core module, but not a WASI command ({}); give it a `main`, or make it a component",
        text::shorten(why, 400)
    )
}

/// What else its compiled code depends on, so that an upgrade never finds an older way's in the cache.
pub(crate) fn recipe(wasm: &[u8]) -> Option<[&'static [u8]; 3]> {
    let parts = [
        WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
        include_bytes!("relocate.rs"),
        include_bytes!("calls.rs"),
    ];
    Parser::is_core_wasm(wasm).then_some(parts)
}
