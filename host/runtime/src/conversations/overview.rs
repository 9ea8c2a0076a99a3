//! Where a conversation stands, for a client to show and to complete names from.

use std::collections::BTreeMap;

use neo_events::{Goal, Todo};
use neo_policy::{ExampleCalls, Mode};
use neo_protocol::model::Effort;
use neo_protocol::{ConversationId, Failure, TurnId};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::archive::Conversations;
use crate::exec::catalogue::offered;
use crate::exec::{Executor, Host};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Overview {
    pub profile: String,
    pub mode: Mode,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    /// Those that are set up, for `/model`.
    pub models: Vec<String>,
    pub todos: Vec<Todo>,
    pub goal: Option<Goal>,
    pub workspace: String,
    pub project: Option<String>,
    /// Each neuro that the profile offers, with the names of its inputs.
    pub neuros: BTreeMap<String, Vec<String>>,
    pub profiles: Vec<String>,
    pub examples: ExampleCalls,
    /// Of its last event.
    pub seq: u64,
    /// The oldest turn that has not ended.
    pub running: Option<TurnId>,
    /// Why the profile or the settings cannot be used.
    pub problem: Option<String>,
}

/// Outside any conversation with `None`. One that does not exist yet is as it would start.
pub(crate) fn overview(
    executor: &Executor,
    conversations: &Conversations,
    cid: Option<&ConversationId>,
) -> Result<Overview, Failure> {
    let Host {
        settings,
        store,
        workspace,
        ..
    } = &*executor.host;
    let problem = settings.refresh().err().map(|failure| failure.to_string());
    let settings = settings.current();
    let state = cid.map_or_else(
        || Ok(settings.launch.initial_state()),
        |cid| conversations.state(cid),
    )?;
    let mut overview = Overview {
        profile: state.profile.clone(),
        mode: settings.mode_in(&state),
        effort: settings.effort_in(&state),
        models: settings.models.known(),
        todos: state.todos.clone(),
        goal: state.goal.clone(),
        workspace: workspace.key(),
        project: state.project.clone(),
        profiles: settings.profiles.names().into_iter().collect(),
        examples: settings.roles.examples.clone(),
        problem,
        ..Overview::default()
    };
    if let Some(cid) = cid {
        overview.seq = store.last_seq(cid)?;
        overview.running = store.open_turns(Some(cid))?.first().map(|open| open.turn);
    }
    match executor.start(None, state, String::new(), CancellationToken::new()) {
        Ok(run) => {
            overview.model = run
                .shared
                .model
                .as_ref()
                .map(|model| model.name().to_owned());
            let inputs = |manifest: &neo_policy::Manifest| {
                (
                    manifest.name.clone(),
                    manifest.inputs.keys().cloned().collect(),
                )
            };
            overview.neuros = offered(&run)
                .map(|listing| inputs(&listing.manifest))
                .collect();
        }
        Err(failure) => overview.problem = Some(failure.to_string()),
    }
    Ok(overview)
}
