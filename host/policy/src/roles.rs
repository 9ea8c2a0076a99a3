//! The names of the neuros that the host calls itself. `skills/roles.toml` gives and explains them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Roles {
    pub planner: String,
    pub replier: String,
    pub small_planner: String,
    pub classifier: String,
    pub compactor: String,
    pub finder: String,
    pub sub_agent: String,
    pub project_manager: String,
    pub web_search: String,
    pub file_search: String,
    pub file_reader: String,
    pub folder_lister: String,
    pub shell: String,
    pub file_writer: String,
    pub todo_list: String,
    pub sleeper: String,
    pub propose_a_patch: Vec<String>,
    pub accept_a_patch: Vec<String>,
    pub essential: Vec<String>,
    pub examples: ExampleCalls,
    /// The names of all bundled neuros.
    #[serde(skip)]
    pub bundled: Vec<String>,
}

/// Messages that work with no model.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct ExampleCalls {
    /// A call with a param.
    pub call: String,
    /// Two calls, the first of which feeds the second.
    pub pipe: String,
    /// Lists the workspace.
    pub files: String,
    /// Lists the neuros.
    pub neuros: String,
}
