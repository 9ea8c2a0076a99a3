//! Keeps the registry's tools in step with `config.toml` and with what each server lists.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use neo_outside::mcp::{McpClient, NESTED};
use neo_protocol::{Failure, limits, task, text};
use neo_registry::Registry;
use neo_store::Store;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::neuro::{neuro_name, offer};
use super::tool_list::{ChangedTools, ToolList};
use crate::home::Home;
use crate::settings::McpServer;

/// How long Neo's exit waits for a list that is on its way.
const LAST_LISTING: Duration = Duration::from_millis(500);

#[derive(Debug, Serialize)]
pub struct ToolServerStatus {
    pub name: String,
    /// Its command or its URL.
    pub target: String,
    /// The neuros that it gives.
    pub tools: Vec<String>,
    pub changed: Option<ChangedTools>,
    /// Why it did not answer.
    pub problem: Option<String>,
    pub wants_a_login: bool,
}

pub(crate) struct ToolServers {
    shared: Arc<Shared>,
    home: Home,
    servers: Mutex<BTreeMap<String, Arc<ToolServer>>>,
}

struct Shared {
    registry: Arc<Registry>,
    store: Arc<Store>,
    warnings: Mutex<Vec<String>>,
}

struct ToolServer {
    config: McpServer,
    connection: Arc<McpClient>,
    shared: Arc<Shared>,
    /// With its revision in the database.
    list: Mutex<(Option<i64>, ToolList)>,
    listing: tokio::sync::Mutex<()>,
    was_asked: AtomicBool,
    _follower: AbortOnDropHandle<()>,
}

impl ToolServers {
    pub fn new(home: Home, registry: Arc<Registry>, store: Arc<Store>) -> Self {
        let warnings = Mutex::default();
        Self {
            shared: Arc::new(Shared {
                registry,
                store,
                warnings,
            }),
            home,
            servers: Mutex::default(),
        }
    }

    /// Offers each server's tools as they were last listed. It starts none.
    pub fn update(&self, configured: &[McpServer]) -> Result<(), Failure> {
        let mut servers = self.servers.lock();
        for (_, gone) in servers.extract_if(.., |_, own| !configured.contains(&own.config)) {
            let registry = &self.shared.registry;
            registry.set_tools(&gone.config.origin(), Vec::new());
        }
        for config in configured
            .iter()
            .filter(|_| std::env::var_os(NESTED).is_none())
        {
            let place = servers.entry(config.name.clone());
            place.or_insert_with(|| self.server(config)).load()?;
        }
        Ok(())
    }

    /// Starts the servers whose tools are not known yet. Only the first time ever does it wait for one, and briefly.
    pub async fn ask_new_ones(&self) -> Result<(), Failure> {
        let mut awaited = Vec::new();
        for server in self.all() {
            let (was_tried, is_listed) = {
                let (revision, list) = &*server.list.lock();
                (revision.is_some(), list.tools.is_some())
            };
            if is_listed || server.was_asked.swap(true, Ordering::Relaxed) {
                continue;
            }
            server.change(|_| {}).await?;
            let own = server.clone();
            let listing = task::spawn(async move { own.list_or_warn().await });
            awaited.push(async move {
                let patience = match was_tried {
                    true => Duration::ZERO,
                    false => limits::MCP_FIRST_LISTING,
                };
                if tokio::time::timeout(patience, listing).await.is_err() {
                    server.warn("has not listed its tools yet; `neo mcp list` waits for them");
                }
            });
        }
        join_all(awaited).await;
        Ok(())
    }

    /// Asks the servers that an unknown name may be a tool of.
    pub async fn look_for(&self, name: &str) -> Result<(), Failure> {
        for server in self.all() {
            let McpServer { name: own, .. } = &server.config;
            if !name.starts_with(&neuro_name(own, "")) || self.shared.registry.knows(name) {
                continue;
            }
            server.list().await?;
            let is_it = |tool: &serde_json::Value| {
                neuro_name(own, tool["name"].as_str().unwrap_or_default()) == name
            };
            if !self.shared.registry.knows(name) && server.list.lock().1.changed.iter().any(is_it) {
                return Err(
                    Failure::denied(format!("`{name}` is a new tool of mcp:{own}"))
                        .remedy(format!("to use it, run `neo mcp accept {own}`")),
                );
            }
        }
        Ok(())
    }

    /// Asks one server for its tools now, or all of them.
    pub async fn statuses(&self, name: Option<&str>) -> Result<Vec<ToolServerStatus>, Failure> {
        let servers = match name {
            Some(name) => vec![self.named(name)?],
            None => self.all(),
        };
        Ok(join_all(servers.into_iter().map(ToolServer::status)).await)
    }

    /// Those that the person has not said no to.
    pub fn changes(&self) -> Vec<ChangedTools> {
        let mut servers = self.all();
        servers.retain(|server| !server.list.lock().1.is_declined);
        servers.iter().filter_map(|own| own.changed()).collect()
    }

    pub async fn decide(&self, shown: ChangedTools, is_accepted: bool) -> Result<(), Failure> {
        let decide = move |list: &mut ToolList| match is_accepted {
            true => list.accept(&shown.tools),
            false => list.is_declined = list.changed == shown.tools,
        };
        self.named(&shown.server)?.change(decide).await
    }

    pub async fn log_in(&self, name: &str, show: &(dyn Fn(&str) + Sync)) -> Result<(), Failure> {
        let server = self.named(name)?;
        let login = server.connection.log_in(show).await;
        login.map_err(|why| Failure::failed(format!("cannot log in to mcp:{name}: {why}")))
    }

    pub fn warn(&self, warning: String) {
        self.shared.warnings.lock().push(warning);
    }

    /// What has gone wrong since this was last called, for the person to read.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.warnings.lock())
    }

    pub async fn close(&self) {
        let close = |server: Arc<ToolServer>| async move {
            if server.list.lock().1.tools.is_some() {
                let _ = tokio::time::timeout(LAST_LISTING, server.listing.lock()).await;
            }
            server.connection.close().await;
        };
        join_all(self.all().into_iter().map(close)).await;
    }

    fn all(&self) -> Vec<Arc<ToolServer>> {
        self.servers.lock().values().cloned().collect()
    }

    fn named(&self, name: &str) -> Result<Arc<ToolServer>, Failure> {
        let servers = self.servers.lock();
        servers.get(name).cloned().ok_or_else(|| {
            Failure::invalid_input(format!(
                "there is no MCP server `{}`; `neo mcp list` shows them",
                text::shorten(name, 80)
            ))
        })
    }

    fn server(&self, config: &McpServer) -> Arc<ToolServer> {
        let connection = McpClient::new(
            config.name.clone(),
            config.settings.clone(),
            self.home.path().into(),
            self.home.tool_server_credentials(&config.name),
        );
        Arc::new_cyclic(|server| {
            let following = follow(server.clone(), connection.changes());
            ToolServer {
                config: config.clone(),
                connection,
                shared: self.shared.clone(),
                list: Mutex::default(),
                listing: Default::default(),
                was_asked: false.into(),
                _follower: AbortOnDropHandle::new(task::spawn(following)),
            }
        })
    }
}

async fn follow(server: Weak<ToolServer>, changes: Arc<Notify>) {
    loop {
        changes.notified().await;
        match server.upgrade() {
            Some(server) => server.list_or_warn().await,
            None => return,
        }
        // However often a server says that it has changed.
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

impl ToolServer {
    /// Another command or URL is the person's own doing, so its tools need no yes.
    fn identity(&self) -> String {
        neo_outside::digest(self.config.settings.target().as_bytes())
    }

    fn load(&self) -> Result<(), Failure> {
        let Shared { store, .. } = &*self.shared;
        let mut list = self.list.lock();
        if let Some((revision, stored)) =
            store.tool_list(&self.config.name, &self.identity(), list.0)?
        {
            *list = (Some(revision), ToolList::read(Some(&stored)));
            let tools = list.1.tools.as_deref().unwrap_or_default();
            let problems = offer(&self.config, &self.connection, tools, &self.shared.registry);
            self.shared.warnings.lock().extend(problems);
        }
        Ok(())
    }

    async fn change(
        &self,
        change: impl FnOnce(&mut ToolList) + Send + 'static,
    ) -> Result<(), Failure> {
        let change = |stored: Option<String>| {
            let mut list = ToolList::read(stored.as_deref());
            change(&mut list);
            json!(list).to_string()
        };
        let store = &self.shared.store;
        let name = self.config.name.clone();
        store
            .change_tool_list(name, self.identity(), change)
            .await?;
        self.load()
    }

    async fn list(&self) -> Result<(), Failure> {
        let _one_at_a_time = self.listing.lock().await;
        let mut tools = self.connection.tools().await.map_err(|why| {
            Failure::failed(format!("{} lists no tools: {why}", self.config.origin()))
        })?;
        if tools.len() > limits::MCP_TOOLS {
            let all = tools.len();
            let most = limits::MCP_TOOLS;
            self.warn(&format!(
                "has {all} tools, and only the first {most} are offered"
            ));
            tools.truncate(most);
        }
        self.change(move |list| list.take_in(&tools)).await
    }

    async fn list_or_warn(&self) {
        if let Err(failure) = self.list().await {
            self.shared.warnings.lock().push(failure.to_string());
        }
    }

    async fn status(self: Arc<Self>) -> ToolServerStatus {
        let problem = self.list().await.err().map(|failure| failure.to_string());
        let mut listed = self.shared.registry.list();
        listed.retain(|listing| listing.origin == self.config.origin());
        ToolServerStatus {
            name: self.config.name.clone(),
            target: self.config.settings.target(),
            tools: listed.iter().map(|own| own.manifest.name.clone()).collect(),
            changed: self.changed(),
            wants_a_login: problem.is_some() && self.connection.wants_a_login(),
            problem,
        }
    }

    fn changed(&self) -> Option<ChangedTools> {
        let tools = self.list.lock().1.changed.clone();
        let server = self.config.name.clone();
        (!tools.is_empty()).then_some(ChangedTools { server, tools })
    }

    fn warn(&self, what: &str) {
        let warning = format!("{} {what}", self.config.origin());
        self.shared.warnings.lock().push(warning);
    }
}
