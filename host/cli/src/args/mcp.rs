//! `neo mcp`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum McpCommand {
    /// Use another server's tools: `neo mcp add NAME URL`, or `neo mcp add NAME -- COMMAND [ARG…]`
    Add(Box<NewServerArgs>),
    /// Start each server, and list its tools
    List,
    /// Stop using a server, and delete its tokens
    Remove { name: String },
    /// Log in to a server with OAuth, in your browser
    Login { name: String },
    /// Show the tools that a server has added or described anew, and after a yes use them
    Accept { name: String },
}

#[derive(Args)]
pub struct NewServerArgs {
    #[arg(required_unless_present = "from")]
    pub name: Option<String>,
    #[arg(value_name = "URL|COMMAND", required_unless_present = "from")]
    pub target: Vec<String>,
    /// Add those in another program's JSON file, under `mcpServers`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "target", "env", "header", "client_id"])]
    pub from: Option<PathBuf>,
    /// A variable for the command; repeatable
    #[arg(long, short, value_name = "KEY=VALUE")]
    pub env: Vec<String>,
    /// A header for the URL; repeatable
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    pub header: Vec<String>,
    /// For an OAuth server that does not register clients by itself
    #[arg(long, value_name = "ID")]
    pub client_id: Option<String>,
    #[arg(long, value_name = "SECRET", requires = "client_id")]
    pub client_secret: Option<String>,
    /// The port in the address that was registered for it, http://127.0.0.1:PORT/callback
    #[arg(long, value_name = "PORT", requires = "client_id")]
    pub callback_port: Option<u16>,
}
