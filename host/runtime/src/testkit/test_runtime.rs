//! A runtime with a temporary home and workspace, and an environment that is not the real one. A call in it
//! takes the path of any other, and still touches nothing that is real.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, stream};
use neo_policy::sandbox::ModelStream;
use neo_policy::{Mode, Secret};
use neo_protocol::model::{ModelAnswer, Piece};
use neo_protocol::{Failure, Object};
use neo_registry::Neuro;
use tempfile::TempDir;

use crate::approvals::Permit;
use crate::environment::Environment;
use crate::exec::{Authorization, CallRequest, CallResult, Executor, Host, RunContext, call};
use crate::home::Home;
use crate::settings::Options;

pub(super) struct TestRuntime {
    pub executor: Executor,
    pub workspace: PathBuf,
    _folder: TempDir,
}

impl TestRuntime {
    /// It shares only the sandbox with the `real` one. `fill` puts files in its workspace.
    pub async fn open(
        real: &Executor,
        environment: Arc<dyn Environment>,
        fill: impl FnOnce(&Path) -> std::io::Result<()>,
    ) -> Result<Self, Failure> {
        let cannot = |error| Failure::failed(format!("cannot set up its throwaway files: {error}"));
        let folder = tempfile::Builder::new()
            .prefix("neo-case-")
            .tempdir()
            .map_err(cannot)?;
        let workspace = folder.path().join("workspace");
        std::fs::create_dir(&workspace)
            .and_then(|()| fill(&workspace))
            .map_err(cannot)?;
        let home = Home::new(folder.path().join("home"));
        let options = Options {
            mode: Some(Mode::Autonomous),
            ..Options::new(home, workspace.clone())
        };
        let (host, _) = Host::open(options, real.host.sandbox.clone()).await?;
        Ok(Self {
            executor: Executor {
                host,
                environment,
                extensions: real.extensions,
            },
            workspace,
            _folder: folder,
        })
    }

    /// The neuro needs no consent, and gets all that it requests. Nothing leaves, so no flow is a risk.
    pub async fn call(
        &self,
        run: &Arc<RunContext>,
        neuro: &Arc<Neuro>,
        params: Object,
    ) -> Result<CallResult, Failure> {
        let host = &self.executor.host;
        host.catalog.consents.give_to(neuro).await?;
        for name in &neuro.manifest.capabilities.secrets {
            host.secrets.set(&Secret {
                name: name.clone(),
                value: "never sent".into(),
                hosts: Vec::new(),
                in_url: false,
            })?;
        }
        let called = call(
            CallRequest::new(run, neuro, ""),
            params,
            Authorization::Given(&Permit::default()),
        )
        .await;
        host.audit.flush().await?;
        Ok(called)
    }
}

pub(super) fn completion_of(text: String) -> ModelStream {
    stream::iter([
        Ok(Piece::Text(text.clone())),
        Ok(Piece::Done(ModelAnswer {
            text,
            ..ModelAnswer::default()
        })),
    ])
    .boxed()
}
