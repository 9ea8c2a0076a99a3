//! What a bundled neuro can ask of Neo beyond the public world: projects, todos, sub-agents, memories, schedules and drafts.

use std::sync::Arc;

use async_trait::async_trait;
use neo_events::Todo;
use neo_policy::sandbox::{DraftFiles, InternalApi, LockMode, Transaction};
use neo_protocol::task::uninterrupted;
use neo_protocol::{Failure, limits};
use serde_json::{Value, json};

use super::memory;
use super::services::CallServices;
use crate::exec::catalogue;
use crate::exec::context::{Delegation, RunContext};
use crate::exec::labels::label_what_is_said;
use crate::exec::ranking::rank;

/// The neuros that one search gives.
const FOUND: usize = 8;

#[async_trait]
impl InternalApi for CallServices {
    async fn variable_names(&self, prefix: String) -> Result<Vec<String>, Failure> {
        self.locked_variables(None, LockMode::List)?
            .keys(self.store(), &prefix)
            .await
    }

    fn workspace(&self) -> String {
        self.run.host.workspace.path.display().to_string()
    }

    fn project(&self) -> Option<String> {
        self.run.state.lock().project.clone()
    }

    async fn choose_project(&self, folder: Option<String>) -> Result<(), Failure> {
        let manager = &self.run.settings.roles.project_manager;
        if self.neuro.manifest.name != *manager {
            return Err(Failure::denied(format!(
                "only {manager} may choose the project"
            )));
        }
        if let Some(folder) = self
            .run
            .state
            .lock()
            .task
            .as_ref()
            .filter(|folder| !folder.is_empty())
        {
            return Err(Failure::denied(format!(
                "this task keeps to `{folder}`, which is its project"
            )));
        }
        let workspace = &self.run.host.workspace.path;
        let real = |folder: String| {
            let found = neo_workspace::real_path(workspace, &folder)
                .filter(|real| workspace.join(real).is_dir());
            found.ok_or_else(|| {
                Failure::invalid_input(format!("`{folder}` is not a folder in the workspace"))
            })
        };
        let project = folder
            .map(real)
            .transpose()?
            .filter(|real| !real.is_empty());
        self.run.change_state(|state| state.project = project).await
    }

    fn search_neuros(&self, query: &str) -> Value {
        rank(catalogue::signatures(&self.run), &[query])
            .into_iter()
            .take(FOUND)
            .map(Arc::unwrap_or_clone)
            .collect()
    }

    async fn todos(&self, replacement: Option<String>) -> Result<Value, Failure> {
        if let Some(todos) = replacement.as_deref().map(Todo::read_all).transpose()? {
            label_what_is_said(&self.run, &self.taint.all()).await?;
            self.run.change_state(|state| state.todos = todos).await?;
        }
        Ok(json!(self.run.state.lock().todos))
    }

    fn delegate(&self, tasks: Vec<String>, read_only: bool) -> Result<(), Failure> {
        let delegation = Delegation { tasks, read_only };
        check_delegation(&self.run, &delegation)?;
        *self.delegation.lock() = Some(delegation);
        Ok(())
    }

    async fn remember(&self, text: String) -> Result<String, Failure> {
        memory::remember(self, text).await
    }

    async fn forget(&self, name: String) -> Result<String, Failure> {
        memory::forget(self, name).await
    }

    async fn recall(&self, query: String) -> Result<Value, Failure> {
        memory::recall(self, query).await
    }

    async fn schedule(&self, request: String) -> Result<String, Failure> {
        self.transaction.make_irrevocable()?;
        let run = self.run.clone();
        let node = self.site.id.clone();
        let extensions = run.shared.executor.extensions;
        uninterrupted(async move { extensions.propose_a_schedule(&run, node, request).await }).await
    }

    async fn try_draft(&self, files: DraftFiles) -> Result<Value, Failure> {
        let run = self.run.clone();
        uninterrupted(async move { run.shared.executor.extensions.try_draft(&run, files).await })
            .await
    }

    async fn load_neuro(&self, name: String) -> Result<DraftFiles, Failure> {
        self.run
            .shared
            .executor
            .extensions
            .load_draft(&self.run, &name)
            .await
    }

    async fn save_neuro(&self, files: DraftFiles) -> Result<String, Failure> {
        self.transaction.make_irrevocable()?;
        let run = self.run.clone();
        let node = self.site.id.clone();
        // A cancelled call is dropped wherever it is, which must not leave a question open or a save half done.
        uninterrupted(async move {
            run.shared
                .executor
                .extensions
                .save_draft(&run, node, files)
                .await
        })
        .await
    }
}

fn check_delegation(
    run: &RunContext,
    Delegation { tasks, .. }: &Delegation,
) -> Result<(), Failure> {
    if run.depth() >= limits::AGENT_DEPTH {
        return Err(Failure::quota(format!(
            "sub-agents go {} deep at most; do this part yourself",
            limits::AGENT_DEPTH
        )));
    } else if !(1..=limits::AGENTS_AT_ONCE).contains(&tasks.len())
        || tasks.iter().any(|task| task.trim().is_empty())
    {
        return Err(Failure::invalid_input(format!(
            "give 1 to {} tasks, none of them empty",
            limits::AGENTS_AT_ONCE
        )));
    } else if run.model_for(&run.settings.roles.sub_agent).is_none() {
        return Err(Failure::failed(neo_model::NO_MODEL));
    }
    run.shared.budget.start_agents(tasks.len())
}
