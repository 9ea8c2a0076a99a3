//! The MCP servers that a person has named. They run outside the sandbox, so a call is as irreversible as a POST.

mod connection;
mod credentials;
mod legacy_sse;
mod oauth;
mod process;
mod remote;
mod server;
mod settings;
mod tool;

pub use credentials::{Credentials, CredentialsFile};
pub use process::NESTED;
pub use server::McpClient;
pub use settings::McpSettings;
pub use tool::program;
