//! Adds a server to `config.toml`, and takes one out.

use std::io;

use neo_outside::mcp::{Credentials, CredentialsFile, McpSettings};
use neo_protocol::{Failure, text};
use neo_registry::Origin;
use neo_store::Store;
use toml_edit::{DocumentMut, Item, Table};

use crate::home::Home;
use crate::settings::McpServer;

#[derive(Default)]
pub struct NewToolServer {
    pub name: String,
    pub settings: McpSettings,
    pub credentials: Credentials,
}

pub(crate) async fn add(home: &Home, store: &Store, new: NewToolServer) -> Result<(), Failure> {
    let McpServer { name, settings, .. } =
        McpServer::new(new.name, new.settings).map_err(Failure::invalid_input)?;
    new.credentials.check().map_err(Failure::invalid_input)?;
    let misplaced = match settings.url {
        Some(_) => !new.credentials.env.is_empty(),
        None => !new.credentials.headers.is_empty(),
    };
    if misplaced {
        return Err(Failure::invalid_input(format!(
            "`{name}`: variables are for a command, and headers for a URL"
        )));
    }
    let written = toml::to_string(&settings).map_err(Failure::bug)?;
    let table: DocumentMut = written.parse().map_err(Failure::bug)?;
    let file = CredentialsFile {
        path: home.tool_server_credentials(&name),
        url: settings.url,
    };
    home.edit_config(|config| {
        let mut none = Table::new();
        none.set_implicit(true);
        let servers = config.entry("mcp").or_insert(Item::Table(none));
        let servers = servers.as_table_like_mut();
        let servers = servers.ok_or_else(|| Failure::invalid_input("`mcp` must be a table"))?;
        if servers.contains_key(&name) {
            return Err(Failure::invalid_input(format!(
                "there is an MCP server `{name}` already; choose another name, or run `neo mcp remove {name}`"
            )));
        }
        let own = table.iter().map(|(key, item)| (key, item.clone()));
        servers.insert(&name, Item::Table(own.collect()));
        file.write(new.credentials).map_err(Failure::failed)
    })?;
    // An earlier server of this name may have been taken out by hand.
    forget(store, name).await
}

/// With its tokens, and its tools' standing answers.
pub(crate) async fn remove(home: &Home, store: &Store, name: &str) -> Result<(), Failure> {
    home.edit_config(|config| {
        let servers = config.get_mut("mcp").and_then(Item::as_table_like_mut);
        servers.and_then(|all| all.remove(name)).ok_or_else(|| {
            Failure::invalid_input(format!(
                "there is no MCP server `{}`; `neo mcp list` shows them",
                text::shorten(name, 80)
            ))
        })?;
        let path = home.tool_server_credentials(name);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Failure::failed(format!(
                "cannot delete {}: {error}",
                path.display()
            ))),
            _ => Ok(()),
        }
    })?;
    forget(store, name.into()).await
}

async fn forget(store: &Store, name: String) -> Result<(), Failure> {
    let origin = Origin::Mcp(name.clone()).to_string();
    Ok(store.forget_tool_server(name, origin).await?)
}
