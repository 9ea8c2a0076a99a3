//! What an interpreter needs and WASI lacks: long arguments, exit statuses, other processes and permissions.

use std::io;

use neo_policy::host_api::{FileAnswer, FileError, FileOp, GuestPath, PathOp};
use neo_protocol::{Failure, limits};
use wasmtime_wasi::I32Exit;

use super::message::{BridgeRequest, Response};
use crate::bindings::neo::skill::types as wit;
use crate::outcome;
use crate::state::InstanceState;

pub(super) async fn call(
    state: &mut InstanceState,
    function: &str,
    request: &BridgeRequest,
    fuel: &mut u64,
) -> wasmtime::Result<Result<Response, Failure>> {
    let Some(process) = &mut state.process else {
        return Ok(Err(Failure::invalid_input(
            "only an interpreter may use that",
        )));
    };
    let spawner = process.spawner.clone();
    Ok(match function {
        "process.describe" => Ok(Response::json(&process.described)),
        "process.exit" => return Err(I32Exit(request.parsed("status")?).into()),
        "process.return" => {
            process.returned = Some(returned(request));
            Ok(Response::of(""))
        }
        "process.run" => match request.parsed("process") {
            Ok(child) => spawner
                .run(state, child, request.body.clone(), fuel)
                .await?
                .map(|ended| {
                    Response::of_a_process(Some(ended.status), ended.stdout, &ended.stderr, false)
                }),
            Err(failure) => Err(failure),
        },
        "python.bytecode" => Ok(Response::of_any(
            spawner.bytecode(state, &request.text()?).await,
        )),
        "file.permissions" => on_a_file(state, request, PathOp::Permissions),
        "file.set-permissions" => request
            .parsed("permissions")
            .and_then(|permissions| on_a_file(state, request, PathOp::SetPermissions(permissions))),
        _ => Err(Failure::invalid_input("Neo has no such function")),
    })
}

/// A neuro's output, or with a `kind` its failure.
fn returned(request: &BridgeRequest) -> Result<String, Failure> {
    let text = request.text()?;
    let kind = match request.argument("kind") {
        Err(_) if text.len() > limits::OUTPUT_BYTES => {
            return Err(Failure::quota(format!(
                "its output is over {}",
                limits::size(limits::OUTPUT_BYTES)
            )));
        }
        Err(_) => return Ok(text),
        Ok("invalid-input") => wit::FailureKind::InvalidInput,
        Ok("denied") => wit::FailureKind::Denied,
        Ok("quota") => wit::FailureKind::Quota,
        Ok("timeout") => wit::FailureKind::Timeout,
        Ok(_) => wit::FailureKind::Failed,
    };
    Err(outcome::from_guest(&wit::Failure {
        kind,
        message: text,
    }))
}

/// The body is its absolute path. The reply has its permissions, or is 404 if it is not there.
fn on_a_file(
    state: &mut InstanceState,
    request: &BridgeRequest,
    operation: PathOp,
) -> Result<Response, Failure> {
    let filesystem = state.filesystem();
    let at = GuestPath {
        base: filesystem.root.into(),
        path: format!("./{}", request.text()?),
    };
    match filesystem.host.apply(FileOp::At(at, operation)) {
        Ok(FileAnswer::Permissions(permissions)) => Ok(Response::json(&permissions)),
        Ok(_) => Ok(Response::of("")),
        Err(FileError::NotFound) => Ok(Response::of_any(None::<String>)),
        Err(_) => Err(Failure::denied(io::ErrorKind::PermissionDenied.to_string())),
    }
}
