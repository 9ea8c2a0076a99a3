//! Makes a component of a WASI preview 1 module, so that its calls take the same guarded paths as any other's.

mod bridge;
mod calls;
mod relocate;

use std::borrow::Cow;

use neo_protocol::text;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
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
    let exports: Vec<&str> = exports
        .flatten()
        .flatten()
        .map(|export| export.name)
        .collect();
    let (module, adapter, names) = if exports.contains(&"_start") {
        let module = relocate::above_the_adapter(wasm)
            .map_err(|why| format!("it is not a valid module ({why}); build it again"))?;
        (
            module,
            WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
            bridge::OF_A_COMMAND,
        )
    } else if bridge::OF_CPYTHON
        .entry
        .is_some_and(|entry| exports.contains(&entry))
    {
        (
            wasm.into(),
            WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
            bridge::OF_CPYTHON,
        )
    } else {
        return Err(not_a_command("it has no `_start`"));
    };
    let adapt = || {
        ComponentEncoder::default()
            .module(&module)?
            .adapter(ADAPTER_NAME, adapter)?
            .adapter(names.module, &bridge::adapter(&names)?)?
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
pub(crate) fn recipe(wasm: &[u8]) -> Option<[&'static [u8]; 4]> {
    let parts = [
        WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
        include_bytes!("relocate.rs"),
        include_bytes!("calls.rs"),
        include_bytes!("bridge.rs"),
    ];
    Parser::is_core_wasm(wasm).then_some(parts)
}
