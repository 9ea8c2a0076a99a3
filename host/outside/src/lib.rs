//! What a call can reach outside the sandbox: HTTP, host commands and MCP servers.

mod address;
pub mod command;
pub mod download;
mod http;
pub mod mcp;
mod pools;
mod private_file;
mod scrub;
mod secret_store;
mod secrets;
pub mod sse;
#[cfg(test)]
mod tests;

use std::error::Error;

pub use neo_jail::total_memory;

pub use crate::http::{HttpSession, TRANSPORT_HEADERS, digest};
pub use crate::pools::{Pools, Resolver, SystemResolver};
pub use crate::private_file::write_privately;
pub use crate::secret_store::SecretStore;

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
)]
fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Where every HTTP client in Neo starts. The system's root certificates take a while to load,
/// so a client that will speak only plain HTTP gets none.
pub fn client_builder(https: bool) -> reqwest::ClientBuilder {
    // An error means that a provider is installed already.
    let _ = tls_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("neo/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none());
    if https {
        builder
    } else {
        builder.tls_certs_only([])
    }
}

/// The innermost cause, such as "Connection refused", which reqwest's own message leaves out.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
}
