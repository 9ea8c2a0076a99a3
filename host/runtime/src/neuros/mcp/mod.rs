//! The tools of the MCP servers in `config.toml`, as neuros.

mod editing;
mod import;
mod inputs;
mod neuro;
mod servers;
mod tool_list;

pub use editing::NewToolServer;
pub(crate) use editing::{add, remove};
pub use import::read_tool_servers;
pub use servers::ToolServerStatus;
pub(crate) use servers::ToolServers;
pub use tool_list::ChangedTools;
