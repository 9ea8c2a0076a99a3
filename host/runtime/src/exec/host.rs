//! The parts that calls use, which last as long as the process.

use std::path::PathBuf;
use std::sync::Arc;

use neo_interpreters::InterpreterCache;
use neo_outside::SecretStore;
use neo_policy::sandbox::Sandbox;
use neo_protocol::Failure;
use neo_registry::{Neuro, Origin, Registry};
use neo_store::Store;

use crate::approvals::Questions;
use crate::checkpoints::Retention;
use crate::flow::FileLabels;
use crate::home::{Home, Process, Workspace, absolute, real_folder};
use crate::neuros::mcp::ToolServers;
use crate::neuros::{Catalog, Installer};
use crate::settings::{LiveSettings, Options};
use crate::telemetry::{AuditTrail, Metrics};
use crate::undo::UndoLog;

pub(crate) struct Host {
    pub home: Home,
    pub workspace: Workspace,
    /// The home and the skills folders as they were given, which may be through links.
    pub protected: Vec<PathBuf>,
    pub process: Arc<Process>,
    pub settings: LiveSettings,
    pub store: Arc<Store>,
    pub secrets: SecretStore,
    pub sandbox: Arc<dyn Sandbox>,
    pub catalog: Arc<Catalog>,
    pub installer: Installer,
    pub tool_servers: ToolServers,
    pub undo: Arc<UndoLog>,
    pub questions: Arc<Questions>,
    pub recordings: Retention,
    pub audit: Arc<AuditTrail>,
    pub metrics: Arc<Metrics>,
}

impl Host {
    /// Opens the home, creating it if need be, and rolls back the calls that a dead process left half done.
    /// Also returns what that took back, for the person to read.
    pub async fn open(
        options: Options,
        sandbox: Arc<dyn Sandbox>,
    ) -> Result<(Arc<Self>, Vec<String>), Failure> {
        let home = options.home.create()?;
        let live_settings = LiveSettings::load(&options, &home)?;
        let settings = live_settings.current();
        let workspace = Workspace::open(&options.workspace)?;
        let skills: Vec<PathBuf> = options
            .skills
            .iter()
            .rev()
            .cloned()
            .chain([home.skills()])
            .collect();
        let roots = skills
            .iter()
            .map(|root| real_folder(root, "--skills"))
            .collect::<Result<_, _>>()?;

        let store = Arc::new(Store::open(&home.database())?);
        let process = Arc::new(Process::new(home.run()));
        let metrics = Arc::new(Metrics::new());
        let versions = (settings.replay_days > 0).then(|| home.versions());
        let registry = Registry::new(
            roots,
            home.last_good(),
            versions,
            settings.search_url.as_ref(),
            sandbox.clone(),
            InterpreterCache::new(
                sandbox.clone(),
                home.interpreter_cache(),
                options.package_index.clone(),
            ),
        );
        let catalog = Catalog::new(
            registry.map_err(Failure::failed)?,
            store.clone(),
            settings.commands.clone(),
        );
        let host = Self {
            protected: protected_paths(&options, &home, &skills),
            secrets: SecretStore::new(home.secrets()),
            installer: Installer {
                home: home.clone(),
                catalog: catalog.clone(),
                database: store.clone(),
            },
            undo: UndoLog::open(&home, workspace.clone(), store.clone(), process.clone())?,
            tool_servers: ToolServers::new(home.clone(), catalog.registry.clone(), store.clone()),
            questions: Arc::default(),
            recordings: Retention::new(home.clone(), store.clone(), settings.replay_days),
            audit: AuditTrail::new(store.clone(), metrics.clone()),
            home,
            workspace,
            process,
            settings: live_settings,
            store,
            sandbox,
            catalog,
            metrics,
        };
        host.tool_servers.update(&settings.mcp_servers)?;
        let rolled_back = host.recover().await?;
        Ok((Arc::new(host), rolled_back))
    }

    /// A neuro's current version, compiled. An MCP server is asked for a tool that may be its own.
    pub async fn load(&self, name: &str) -> Result<Arc<Neuro>, Failure> {
        match self.catalog.load(name).await {
            Ok(neuro) if !matches!(neuro.origin, Origin::Mcp(_)) => Ok(neuro),
            _ => {
                Box::pin(self.look_for_a_tool(name)).await?;
                self.catalog.load(name).await
            }
        }
    }

    pub async fn look_for_a_tool(&self, name: &str) -> Result<(), Failure> {
        self.update_tool_servers()?;
        self.tool_servers.look_for(name).await
    }

    pub async fn list_new_tools(&self) -> Result<(), Failure> {
        self.update_tool_servers()?;
        self.tool_servers.ask_new_ones().await
    }

    /// Takes in the servers that have been added or removed, and what other processes have had them list.
    pub fn update_tool_servers(&self) -> Result<(), Failure> {
        self.settings.refresh()?;
        if let Some(warning) = self.settings.take_warning() {
            self.tool_servers.warn(warning);
        }
        self.tool_servers
            .update(&self.settings.current().mcp_servers)
    }

    pub fn file_labels(&self) -> FileLabels<'_> {
        FileLabels {
            store: &self.store,
            workspace: &self.workspace.path,
        }
    }

    /// Catches up with what has happened to the home while no Neo ran.
    async fn recover(&self) -> Result<Vec<String>, Failure> {
        let rolled_back = self.undo.recover().await?;
        // Looking removes the lock files of the dead.
        self.process.living()?;
        let skills = self.installer.store()?.folder;
        self.store
            .relocate(
                self.home.path().display().to_string(),
                skills.display().to_string(),
            )
            .await?;
        self.catalog.origins.detach_missing().await?;
        Ok(rolled_back)
    }
}

fn protected_paths(options: &Options, home: &Home, skills: &[PathBuf]) -> Vec<PathBuf> {
    let mut protected: Vec<PathBuf> = skills.iter().map(|root| absolute(root)).collect();
    protected.push(absolute(options.home.path()));
    protected.extend(home.real_paths());
    for path in &options.protected {
        protected.push(absolute(path));
        protected.extend(Home::new(path).real_paths());
        protected.extend(path.canonicalize());
    }
    protected
}
