//! The network as pip has it while it makes a skill's environment: the package index, and nothing else.

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use neo_outside::download;
use neo_policy::host_api::{Body, HttpHost};
use neo_protocol::Failure;
use url::Url;

/// Where PyPI's pages point.
const PYPI_FILES: &str = "https://files.pythonhosted.org/";

pub(super) struct IndexOnly(pub Url);

#[async_trait]
impl HttpHost for IndexOnly {
    async fn send(
        self: Arc<Self>,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, Failure> {
        let url = Url::parse(&request.uri().to_string()).map_err(Failure::bug)?;
        let is_the_index = url.origin() == self.0.origin() || url.as_str().starts_with(PYPI_FILES);
        if request.method() != http::Method::GET || !is_the_index || !download::is_safe(&url) {
            return Err(Failure::denied("packages come only from the index"));
        }
        let mut headers = http::HeaderMap::new();
        for name in [ACCEPT, AUTHORIZATION] {
            headers.extend(
                request
                    .headers()
                    .get(&name)
                    .map(|value| (name, value.clone())),
            );
        }
        let response = download::start(&url, |request| request.headers(headers))
            .await
            .map_err(Failure::failed)?;
        let mut answer = http::Response::builder().status(response.status());
        if let Some(kind) = response.headers().get(CONTENT_TYPE) {
            answer = answer.header(CONTENT_TYPE, kind);
        }
        let broke = |_| Failure::failed("the download broke off");
        let body = response
            .bytes_stream()
            .map(move |chunk| chunk.map_err(broke));
        answer.body(body.boxed()).map_err(Failure::bug)
    }
}
