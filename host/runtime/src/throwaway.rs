//! A runtime with a home and a workspace of its own, and a pretence for the outside world. A call in it
//! takes the path of any other, and still touches nothing that is real.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, stream};
use neo_policy::sandbox::{Completion, MockIo, Services};
use neo_policy::tape::IoRecorder;
use neo_policy::{Mode, Secret};
use neo_protocol::model::{Answer, Piece, Request};
use neo_protocol::{Failure, Message, Object};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::call::Voice;
use crate::permission::Clearance;
use crate::scope::Scope;
use crate::services::CallServices;
use crate::{CallResult, Home, Neuro, Options, Runtime};

pub(crate) trait Pretence: MockIo {
    fn completion(&self, request: &Request) -> Completion;
    fn history(&self, _limit: u32) -> Vec<Message> {
        Vec::new()
    }
    fn tape(&self) -> Option<Arc<IoRecorder>>;
    /// What a call gets in place of the throwaway's own.
    fn services(self: Arc<Self>, own: Arc<CallServices>) -> Arc<dyn Services> {
        own
    }
    /// Nobody has agreed to the neuro, so its manifest cannot raise its limits.
    fn caps_limits(&self) -> bool;
}

pub(crate) fn completion_of(text: String) -> Completion {
    stream::iter([Ok(Piece::Text(text.clone())), Ok(Piece::Done(Answer { text, ..Answer::default() }))])
        .boxed()
}

pub(crate) struct Throwaway {
    pub runtime: Runtime,
    pub workspace: PathBuf,
    _folder: TempDir,
}

impl Runtime {
    pub(crate) async fn throwaway(
        &self,
        pretence: Arc<dyn Pretence>,
        fill: impl FnOnce(&Path) -> std::io::Result<()>,
    ) -> Result<Throwaway, Failure> {
        let cannot = |error| Failure::failed(format!("cannot set up its throwaway files: {error}"));
        let folder = tempfile::Builder::new().prefix("neo-case-").tempdir().map_err(cannot)?;
        let workspace = folder.path().join("workspace");
        std::fs::create_dir(&workspace).and_then(|()| fill(&workspace)).map_err(cannot)?;
        let options = Options {
            mode: Some(Mode::Autonomous),
            ..Options::new(Home::new(folder.path().join("home")), workspace.clone())
        };
        let (runtime, _) = Self::open_with(options, self.0.sandbox.clone(), Some(pretence)).await?;
        Ok(Throwaway { runtime, workspace, _folder: folder })
    }
}

impl Throwaway {
    /// The neuro needs no consent, and gets all that it requests. Nothing leaves, so no flow is a risk.
    pub async fn call(
        &self,
        neuro: &Arc<Neuro>,
        params: Object,
        goal: String,
        cancel: CancellationToken,
    ) -> Result<CallResult, Failure> {
        self.call_in(&Scope::outside_a_chat(&self.runtime, goal, cancel)?, neuro, params).await
    }

    pub async fn call_in(
        &self,
        scope: &Arc<Scope>,
        neuro: &Arc<Neuro>,
        params: Object,
    ) -> Result<CallResult, Failure> {
        self.runtime.consent_to(neuro).await?;
        for name in &neuro.manifest.capabilities.secrets {
            self.runtime.set_secret(Secret {
                name: name.clone(),
                value: "never sent".into(),
                hosts: Vec::new(),
                in_url: false,
            })?;
        }
        let called = scope.call(neuro, params, Voice::default(), &Clearance::default(), &scope.cancel).await;
        self.runtime.stop().await;
        Ok(called)
    }
}
