//! The `bridge` import: HTTP and Neo's own functions as plain messages, for guests that cannot use WIT.

mod capabilities;
mod http;
mod message;
mod process;

use neo_protocol::Failure;
use wasmtime::StoreContextMut;
use wasmtime::component::Linker;

use self::http::SendError;
pub use self::message::BridgeRequest;
use self::message::Response;
use crate::state::InstanceState;

/// A URL that starts so names one of Neo's own functions.
const OWN_SCHEME: &str = "neo:";

pub(crate) fn add_to_linker(linker: &mut Linker<InstanceState>) -> wasmtime::Result<()> {
    type Store<'a> = StoreContextMut<'a, InstanceState>;
    let mut bridge = linker.instance("neo:interpreter/bridge")?;
    bridge.func_wrap_async(
        "send",
        |mut store: Store<'_>, (request, timeout_ms): (Vec<u8>, i64)| {
            Box::new(async move {
                // A process that this one starts burns the same fuel.
                let mut fuel = store.get_fuel()?;
                let sent = send(store.data_mut(), request, timeout_ms, &mut fuel).await;
                store.set_fuel(fuel)?;
                let (code, reply) = match sent? {
                    Ok(response) => (0_u32, response.encode()),
                    Err(SendError::Failed(message)) => (1, message.into_bytes()),
                    Err(SendError::TimedOut(message)) => (2, message.into_bytes()),
                    Err(SendError::Invalid(message)) => (3, message.into_bytes()),
                };
                store.data_mut().bridge_reply = reply;
                Ok((code,))
            })
        },
    )?;
    bridge.func_wrap("length", |store: Store<'_>, (): ()| {
        Ok((store.data().bridge_reply.len() as u32,))
    })?;
    bridge.func_wrap("receive", |mut store: Store<'_>, (): ()| {
        Ok((std::mem::take(&mut store.data_mut().bridge_reply),))
    })
}

/// The outer error ends the guest.
async fn send(
    state: &mut InstanceState,
    request: Vec<u8>,
    timeout_ms: i64,
    fuel: &mut u64,
) -> wasmtime::Result<Result<Response, SendError>> {
    let Some(request) = BridgeRequest::parse(request.into()) else {
        return Ok(Err(SendError::Invalid(
            "the request is not in the bridge's format".into(),
        )));
    };
    let Some(function) = request.url.strip_prefix(OWN_SCHEME) else {
        return Ok(http::send(state, request, timeout_ms).await);
    };
    let result = match function.split_once('.') {
        Some(("process" | "file" | "python", _)) => {
            process::call(state, function, &request, fuel).await?
        }
        _ => capabilities::call(state, function, &request).await?,
    };
    Ok(Ok(result.unwrap_or_else(
        |Failure { kind, message, .. }| Response {
            status: 400,
            headers: vec![("kind".into(), kind.as_str().into())],
            body: message.into_bytes(),
        },
    )))
}
