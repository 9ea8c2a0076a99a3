//! What a bundled neuro can ask of Neo beyond the public world: projects, todos, sub-agents and drafts.

use async_trait::async_trait;
use neo_policy::sandbox::{DraftFiles, InternalApi, LockMode};
use neo_protocol::Failure;
use serde_json::{Value, json};

use crate::Todo;
use crate::agents::Delegation;
use crate::scope::PROJECT_MANAGER;
use crate::services::CallServices;

#[async_trait]
impl InternalApi for CallServices {
    async fn variable_names(&self, prefix: String) -> Result<Vec<String>, Failure> {
        self.locked_variables(None, LockMode::List)?.keys(self.store(), &prefix).await
    }

    fn workspace(&self) -> String {
        self.scope.runtime.0.workspace.display().to_string()
    }

    fn project(&self) -> Option<String> {
        self.scope.state.lock().project.clone()
    }

    async fn choose_project(&self, folder: Option<String>) -> Result<(), Failure> {
        if self.neuro.manifest.name != PROJECT_MANAGER {
            return Err(Failure::denied(format!("only {PROJECT_MANAGER} may choose the project")));
        }
        if let Some(folder) = self.scope.state.lock().task.as_ref().filter(|folder| !folder.is_empty()) {
            return Err(Failure::denied(format!("this task keeps to `{folder}`, which is its project")));
        }
        let workspace = &self.scope.runtime.0.workspace;
        let real = |folder: String| {
            let found =
                neo_workspace::real_path(workspace, &folder).filter(|real| workspace.join(real).is_dir());
            found
                .ok_or_else(|| Failure::invalid_input(format!("`{folder}` is not a folder in the workspace")))
        };
        let project = folder.map(real).transpose()?.filter(|real| !real.is_empty());
        self.scope.change_state(|state| state.project = project).await
    }

    fn search_neuros(&self, query: &str) -> Value {
        self.scope.search_neuros(query)
    }

    async fn todos(&self, replacement: Option<String>) -> Result<Value, Failure> {
        if let Some(todos) = replacement.as_deref().map(Todo::read_all).transpose()? {
            self.label_the_conversation().await?;
            self.scope.change_state(|state| state.todos = todos).await?;
        }
        Ok(json!(self.scope.state.lock().todos))
    }

    fn delegate(&self, tasks: Vec<String>, read_only: bool) -> Result<(), Failure> {
        let delegation = Delegation { tasks, read_only };
        self.scope.check_delegation(&delegation)?;
        *self.delegation.lock() = Some(delegation);
        Ok(())
    }

    async fn try_draft(&self, files: DraftFiles) -> Result<Value, Failure> {
        let scope = self.scope.clone();
        Ok(json!(to_its_end(async move { scope.try_draft(files).await }).await?))
    }

    async fn load_neuro(&self, name: String) -> Result<DraftFiles, Failure> {
        self.scope.runtime.source_of(&name).await
    }

    async fn save_neuro(&self, files: DraftFiles) -> Result<String, Failure> {
        self.transaction.make_irrevocable()?;
        let (scope, node) = (self.scope.clone(), self.voice.id.clone());
        to_its_end(async move { scope.save_draft(node, files).await }).await
    }
}

/// A cancelled call is dropped wherever it is, which must not leave a question open or a save half done.
async fn to_its_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    tokio::spawn(work).await.map_err(Failure::bug)?
}
