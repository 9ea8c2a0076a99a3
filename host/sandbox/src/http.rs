//! Sends `wasi:http` requests through the call's [`HttpHost`].

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use neo_policy::host_api::{Body, HttpHost};
use neo_protocol::{Failure, FailureKind, limits};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

pub(crate) struct HttpHooks(pub Arc<dyn HttpHost>);

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for HttpHooks {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let unfinished = |_| Failure::failed("the request's body was left unfinished");
        let sending = self
            .0
            .clone()
            .send(request.map(|body| body.into_data_stream().map_err(unfinished).boxed()));
        // The guest's own timeouts can only shorten the wait. The call's deadline bounds it anyway.
        let time_limit = options.and_then(|options| {
            Some(
                options
                    .first_byte_timeout?
                    .saturating_add(options.connect_timeout.unwrap_or_default()),
            )
        });
        Box::new(async move {
            let response = match time_limit {
                Some(time_limit) => tokio::time::timeout(time_limit, sending)
                    .await
                    .map_err(|_| Error::HttpResponseTimeout)?,
                None => sending.await,
            };
            let body = |body: Body| {
                StreamBody::new(body.map_ok(Frame::data).map_err(for_guest)).boxed_unsync()
            };
            Ok((
                response.map_err(for_guest)?.map(body),
                Box::new(async { Ok(()) }) as Pending<()>,
            ))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        // Each open body buffers a chunk or two outside the guest's memory limit.
        64 * limits::KIB
    }
}

fn for_guest(failure: Failure) -> Error {
    match failure.kind {
        FailureKind::Denied => Error::HttpRequestDenied,
        _ => Error::InternalError(Some(failure.message)),
    }
}
