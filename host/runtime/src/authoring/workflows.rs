//! Workflows: neuros whose body is a plan. Saving, listing, showing and deleting them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neo_policy::Manifest;
use neo_protocol::{ConversationId, Failure, random_hex, text};
use neo_registry::Origin;
use neo_registry::files::PLAN_FILE;
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::workflow_files::{self, WorkflowFiles};
use super::workflow_run;
use crate::conversations::Conversations;
use crate::exec::{Executor, Host};
use crate::render::Listed;

#[derive(Debug, Serialize, ToSchema)]
pub struct Workflow {
    #[serde(flatten)]
    pub manifest: Arc<Manifest>,
    #[schema(value_type = String)]
    pub folder: PathBuf,
    #[schema(value_type = Object)]
    pub plan: Arc<Value>,
}

pub(crate) struct Workflows<'a> {
    pub executor: &'a Executor,
    pub conversations: &'a Conversations,
}

impl Workflows<'_> {
    fn host(&self) -> &Host {
        &self.executor.host
    }

    pub async fn list(&self) -> Result<Vec<Workflow>, Failure> {
        let mut workflows = Vec::new();
        for described in self
            .host()
            .catalog
            .describe_all()
            .await?
            .into_iter()
            .filter(|described| described.manifest.capabilities.plan)
        {
            workflows.push(self.get(&described.manifest.name).await?);
        }
        Ok(workflows)
    }

    pub async fn get(&self, name: &str) -> Result<Workflow, Failure> {
        self.host().catalog.registry.refresh().await;
        let neuro = self.host().catalog.load(name).await?;
        match (&neuro.plan, &neuro.origin) {
            (Some(plan), Origin::Path(folder)) => Ok(Workflow {
                manifest: neuro.manifest.clone(),
                folder: folder.clone(),
                plan: plan.clone(),
            }),
            _ => Err(Failure::invalid_input(format!(
                "`{name}` is a neuro with code, and no workflow; /workflow lists those"
            ))),
        }
    }

    /// Saves a conversation's last plan. Each of `inputs` is `NAME=VALUE` or `NAME=NODE.PARAM`.
    pub async fn save(
        &self,
        cid: &ConversationId,
        name: &str,
        inputs: &[String],
    ) -> Result<Workflow, Failure> {
        neo_policy::check_name(name).map_err(Failure::invalid_input)?;
        self.host().catalog.registry.refresh().await;
        let folder = self.host().home.skills().join(name);
        if self.host().catalog.registry.knows(name) || folder.exists() {
            return Err(Failure::invalid_input(format!(
                "there is a `{name}` already; choose another name, or delete that one first"
            )));
        }
        let nothing = || {
            Failure::invalid_input(
                "this conversation has run no plan yet; send a message that needs one",
            )
        };
        let (turn, graph) = self
            .host()
            .store
            .last_plan(cid)
            .await?
            .ok_or_else(nothing)?;
        let description = format!(
            "A saved plan for: {}",
            text::one_line(&self.conversations.task(turn).await?.text)
        );
        let WorkflowFiles {
            manifest,
            plan,
            defaults,
        } = workflow_files::make(name, &description, &graph, inputs)?;
        let run = self.executor.start(
            None,
            self.conversations.state(cid)?,
            String::new(),
            CancellationToken::new(),
        )?;
        workflow_run::check(&run, name, &plan, defaults.into())
            .await
            .map_err(|failure| {
                Failure::invalid_input(format!(
                    "the last plan cannot stand alone: {}",
                    failure.message.trim_start_matches("none of its plan ran: ")
                ))
            })?;

        let cannot = |error: std::io::Error| {
            Failure::failed(format!("cannot write {}: {error}", folder.display()))
        };
        // Out of the watcher's sight until it is whole.
        let staged = tempfile::Builder::new()
            .prefix(".workflow-")
            .tempdir_in(self.host().home.skills())
            .map_err(cannot)?;
        std::fs::write(staged.path().join("neuro.toml"), manifest).map_err(cannot)?;
        std::fs::write(staged.path().join(PLAN_FILE), format!("{plan:#}\n")).map_err(cannot)?;
        self.host()
            .catalog
            .registry
            .try_folder(staged.path())
            .await
            .map_err(Failure::invalid_input)?;
        std::fs::rename(staged.path(), &folder).map_err(cannot)?;
        self.host().catalog.grant(name, &[], &[], |_| false).await?;
        self.get(name).await
    }

    /// Returns where its files are now.
    pub async fn delete(&self, name: &str) -> Result<PathBuf, Failure> {
        let folder = self.get(name).await?.folder;
        let kept = self
            .host()
            .home
            .replaced()
            .join(format!("{name}-{}", random_hex::<4>()?));
        let moved = std::fs::create_dir_all(self.host().home.replaced())
            .and_then(|()| std::fs::rename(&folder, &kept));
        moved.map_err(|error| {
            Failure::failed(format!(
                "cannot move {} away: {error}; delete it yourself",
                folder.display()
            ))
        })?;
        self.host().catalog.registry.forget(&folder).await;
        self.host()
            .store
            .forget_origin(folder.display().to_string())
            .await?;
        Ok(kept)
    }

    /// The direct call that `/workflow run NAME …` stands for, if the message is that.
    pub async fn direct_call(&self, message: &str) -> Result<Option<String>, Failure> {
        let after = |text: &'_ str, word: &str| {
            text.trim_start()
                .split_once(char::is_whitespace)
                .filter(|(first, _)| first.eq_ignore_ascii_case(word))
                .map(|(_, rest)| rest.trim().to_owned())
        };
        let Some(call) = after(message, "/workflow").and_then(|rest| after(&rest, "run")) else {
            return Ok(None);
        };
        let name = call.split_whitespace().next().unwrap_or_default();
        self.get(name).await?;
        // Anything else would go to the planner.
        let unreadable = || {
            Failure::invalid_input(format!(
                "write its inputs like `/workflow run {name} key=value`"
            ))
        };
        neo_plan::DirectCall::parse(&call).ok_or_else(unreadable)?;
        Ok(Some(call))
    }
}

impl Workflow {
    /// How to call it, with its defaults.
    pub fn call(&self) -> String {
        let input = |(name, field): (&String, &neo_policy::Field)| {
            format!(
                " {name}={}",
                field.default().map_or("…".into(), Value::to_string)
            )
        };
        self.manifest.name.clone() + &self.manifest.inputs.iter().map(input).collect::<String>()
    }
}

impl fmt::Display for Workflow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = text::fenced(&self.call(), "");
        let file = Path::join(&self.folder, PLAN_FILE);
        let plan = text::fenced(&format!("{:#}", self.plan), "json");
        write!(
            formatter,
            "Run it with\n{call}\nEdit it in `{}`:\n{plan}",
            file.display()
        )
    }
}

impl Listed for Workflow {
    const NONE: &str = "There are no workflows. `/workflow save NAME` makes one of the last plan.";

    fn line(&self) -> String {
        format!(
            "{}\n    {}",
            text::one_line(&self.call()),
            text::one_line(&self.manifest.description)
        )
    }
}
