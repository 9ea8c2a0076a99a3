//! The settings of this process, and what they make of a conversation's own choices.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use neo_events::ConversationState;
use neo_model::{Model, Models};
use neo_policy::flow::Trust;
use neo_policy::{Budget, CommandSettings, Mode, Profile, Roles};
use neo_protocol::Failure;
use neo_protocol::model::{Effort, Entry, ModelAnswer, ModelRequest, Piece, Role};
use neo_registry::Origin;
use url::Url;

use super::launch::Launch;
use super::options::Approver;
use super::profiles::Profiles;

pub(crate) struct Settings {
    pub launch: Launch,
    pub assume_yes: bool,
    pub trust: Trust,
    pub approver: Approver,
    pub approval_timeout: Duration,
    pub profiles: Profiles,
    pub roles: Arc<Roles>,
    pub models: Arc<Models>,
    pub effort: Option<Effort>,
    pub neuro_models: BTreeMap<String, String>,
    pub budget: Budget,
    pub agent_timeout: Duration,
    pub search_url: Option<Url>,
    pub replay_days: u16,
    pub commands: Arc<CommandSettings>,
    pub mcp_servers: Vec<McpServer>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct McpServer {
    pub name: String,
    pub settings: neo_outside::mcp::McpSettings,
    pub timeout: Duration,
}

impl McpServer {
    pub fn origin(&self) -> Origin {
        Origin::Mcp(self.name.clone())
    }
}

impl Settings {
    /// The answer of a profile's model to a request that no neuro makes.
    pub async fn ask_model(
        &self,
        profile: &str,
        request: ModelRequest,
    ) -> Result<ModelAnswer, Failure> {
        let state = ConversationState {
            profile: profile.into(),
            ..self.launch.initial_state()
        };
        let model = self.model_in(&state)?;
        let model = model.ok_or_else(|| Failure::invalid_input(neo_model::NO_MODEL))?;
        let mut pieces = model.ask(request);
        while let Some(piece) = pieces.next().await {
            if let Piece::Done(answer) =
                piece.map_err(|error| Failure::failed(error.to_string()))?
            {
                return Ok(answer);
            }
        }
        Err(Failure::failed("the model gave no answer"))
    }

    /// Asks the model for one word, to see that it answers.
    pub async fn check_model(&self) -> Result<(), Failure> {
        let model = self
            .model_in(&self.launch.initial_state())?
            .ok_or_else(|| Failure::failed(neo_model::NO_MODEL))?;
        let request = ModelRequest {
            messages: vec![Entry::Text(Role::User, "Say OK.".into())],
            ..ModelRequest::default()
        };
        let is_an_answer = |piece: &_| {
            std::future::ready(!matches!(piece, Ok(Piece::Warning(_) | Piece::Wasted(_))))
        };
        let first = model
            .ask(request)
            .filter(is_an_answer)
            .next()
            .await
            .transpose();
        first
            .map(drop)
            .map_err(|error| Failure::failed(error.to_string()))
    }

    pub fn mode_in(&self, state: &ConversationState) -> Mode {
        self.launch.mode(
            state,
            self.profiles.last_readable(&state.profile).as_deref(),
        )
    }

    /// The conversation's choice, or else its profile's, or else Neo's own.
    pub fn model_in(&self, state: &ConversationState) -> Result<Option<Arc<Model>>, Failure> {
        self.model_under(
            self.profiles.last_readable(&state.profile).as_deref(),
            state,
        )
    }

    pub fn model_under(
        &self,
        profile: Option<&Profile>,
        state: &ConversationState,
    ) -> Result<Option<Arc<Model>>, Failure> {
        let models = &self.models;
        let own = self.models.chosen();
        let chosen = state
            .model
            .clone()
            .filter(|chosen| chosen.over == own)
            .map(|chosen| chosen.name);
        let name = chosen.or_else(|| profile?.model.clone()).or(own);
        name.map(|name| models.get(&name))
            .transpose()
            .map_err(|why| Failure::invalid_input(why).remedy("or choose another with /model"))
    }

    pub fn effort_in(&self, state: &ConversationState) -> Option<Effort> {
        state
            .effort
            .as_ref()
            .and_then(|chosen| chosen.parse().ok())
            .or(self.effort)
    }
}
