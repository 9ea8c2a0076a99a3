//! Which model a call asks, and the commands that change it in mid-conversation.

use std::sync::Arc;

use neo_model::Model;
use neo_policy::Profile;
use neo_protocol::Failure;
use neo_protocol::model::Effort;
use neo_store::NewEvent;

use crate::Runtime;
use crate::scope::Scope;
use crate::state::{ChosenModel, State};

const OFF: &str = "off";

impl Runtime {
    /// A warning for each key of `[neuro_models]` that names no neuro. It may be in a folder that is not given this time.
    pub fn unused_model_choices(&self) -> Vec<String> {
        let unknown = self.0.tuning.neuro_models.keys().filter(|name| !self.0.registry.knows(name));
        unknown.map(|name| format!("[neuro_models] in config.toml: {}", self.unknown(name))).collect()
    }

    /// The conversation's choice, or else its profile's, or else Neo's own.
    pub(crate) fn model_in(&self, state: &State) -> Result<Option<Arc<Model>>, Failure> {
        self.model_under(self.0.profiles.last_readable(&state.profile).as_deref(), state)
    }

    pub(crate) fn model_under(
        &self,
        profile: Option<&Profile>,
        state: &State,
    ) -> Result<Option<Arc<Model>>, Failure> {
        let (models, own) = (&self.0.models, self.0.models.chosen());
        let chosen = state.model.clone().filter(|chosen| chosen.over == own).map(|chosen| chosen.name);
        let name = chosen.or_else(|| profile?.model.clone()).or(own);
        name.map(|name| models.get(&name))
            .transpose()
            .map_err(|why| Failure::invalid_input(why).remedy("or choose another with /model"))
    }

    pub(crate) fn effort_in(&self, state: &State) -> Option<Effort> {
        state.effort.as_ref().map_or(self.0.tuning.effort, |chosen| chosen.parse().ok())
    }

    pub(crate) fn tell_the_model(&self, state: &State) -> Result<String, Failure> {
        let Some(model) = self.model_in(state)? else { return Ok(neo_model::NO_MODEL.into()) };
        let others: Vec<String> = self
            .0
            .models
            .known()
            .iter()
            .filter(|name| *name != model.name())
            .map(|name| format!("`{name}`"))
            .collect();
        let others = if others.is_empty() {
            String::new()
        } else {
            format!("\n\nAlso set up: {}.", others.join(", "))
        };
        Ok(format!("Current model: `{}`, with a context of {} tokens.{others}", model.name(), model.window()))
    }

    pub(crate) fn tell_the_provider(&self, state: &State) -> String {
        let provider = self.provider_in(state).unwrap_or_else(|| "none".into());
        format!(
            "Current provider: {provider}\n\nThe providers are {}.",
            self.0.models.provider_names().join(", ")
        )
    }

    /// A name with no provider in it is one of the current provider's.
    pub(crate) fn choose_model(&self, state: &State, typed: &str) -> Result<Vec<NewEvent>, Failure> {
        let name = match self.provider_in(state) {
            Some(provider) if !typed.contains('/') => format!("{provider}/{typed}"),
            _ => typed.to_owned(),
        };
        self.0.models.get(&name).map_err(Failure::invalid_input)?;
        let told = NewEvent::notice(format!("This conversation now uses `{name}`."));
        Ok(vec![
            told,
            crate::state::state_event(&State {
                model: Some(ChosenModel { name, over: self.0.models.chosen() }),
                ..state.clone()
            }),
        ])
    }

    pub(crate) fn choose_provider(&self, state: &State, provider: &str) -> Result<Vec<NewEvent>, Failure> {
        self.choose_model(state, &self.0.models.default_of(provider).map_err(Failure::invalid_input)?)
    }

    pub(crate) fn choose_effort(&self, state: &State, level: &str) -> Result<Vec<NewEvent>, Failure> {
        if level != OFF {
            level.parse::<Effort>().map_err(Failure::invalid_input)?;
        }
        let next = State { effort: Some(level.into()), ..state.clone() };
        Ok(vec![NewEvent::notice(self.tell_the_effort(&next)), crate::state::state_event(&next)])
    }

    pub(crate) fn tell_the_effort(&self, state: &State) -> String {
        format!("Current effort: {}", self.effort_in(state).map_or("the model's own", Effort::name))
    }

    fn provider_in(&self, state: &State) -> Option<String> {
        Some(self.model_in(state).ok()??.name().split_once('/')?.0.to_owned())
    }
}

impl Scope {
    pub fn model_for(&self, neuro: &str) -> Option<Arc<Model>> {
        let parts = &self.runtime.0;
        parts
            .tuning
            .neuro_models
            .get(neuro)
            .and_then(|name| parts.models.get(name).ok())
            .or_else(|| self.model.clone())
    }
}

impl Scope {
    /// What a planner's and a replier's model is told beside the neuro's own prompt.
    pub fn instructions(&self, with_the_goal: bool) -> Option<String> {
        let goal = self.state.lock().goal.as_ref().filter(|_| with_the_goal).map(|goal| {
            format!("The user has set a goal for this whole conversation. Work towards it.\n{goal}")
        });
        let parts: Vec<String> = self.setting.profile.instructions.clone().into_iter().chain(goal).collect();
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }
}
