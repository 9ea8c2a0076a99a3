//! Bounds the parts of an outgoing `wasi:http` request.

use neo_protocol::limits;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::WasiHttpView;
use wasmtime_wasi_http::p2::bindings::http::types::{self, HostOutgoingRequest};

use crate::state::InstanceState;

/// Wasmtime keeps a request's method, scheme, authority and path at any length, outside the guest's
/// memory limit. These setters refuse long ones, as they do invalid ones.
pub(crate) fn bound_request_parts(linker: &mut Linker<InstanceState>) -> wasmtime::Result<()> {
    type Request = Resource<types::OutgoingRequest>;
    fn fits(part: Option<&String>) -> bool {
        part.is_none_or(|part| part.len() <= limits::URL_BYTES)
    }
    let mut types = linker.instance("wasi:http/types@0.2.12")?;
    macro_rules! bound {
        ($name:literal, $setter:ident, $part:ident: $type:ty, $text:expr) => {
            types.func_wrap(
                $name,
                |mut store: StoreContextMut<'_, InstanceState>,
                 (request, $part): (Request, $type)| {
                    Ok((if fits($text) {
                        store.data_mut().http().$setter(request, $part)?
                    } else {
                        Err(())
                    },))
                },
            )?
        };
    }
    bound!("[method]outgoing-request.set-authority", set_authority, part: Option<String>, part.as_ref());
    bound!("[method]outgoing-request.set-path-with-query", set_path_with_query, part: Option<String>, part.as_ref());
    bound!("[method]outgoing-request.set-method", set_method, part: types::Method, match &part {
        types::Method::Other(name) => Some(name),
        _ => None,
    });
    bound!("[method]outgoing-request.set-scheme", set_scheme, part: Option<types::Scheme>, match &part {
        Some(types::Scheme::Other(name)) => Some(name),
        _ => None,
    });
    Ok(())
}
