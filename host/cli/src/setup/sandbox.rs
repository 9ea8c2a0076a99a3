//! The sandbox in this process, which runs this program again as its compiler.

use std::path::PathBuf;

use neo_protocol::Failure;
use neo_sandbox::{Compiler, Wasmtime};

/// Starts this program as the sandbox's compiler.
pub const COMPILE_ARGUMENT: &str = "__compile";

pub fn local_sandbox(cache: PathBuf) -> Result<Wasmtime, Failure> {
    let compiler = Compiler::this_program(COMPILE_ARGUMENT)
        .map_err(|error| Failure::failed(format!("cannot find its own program: {error}")))?;
    Ok(Wasmtime::new(cache, compiler))
}
