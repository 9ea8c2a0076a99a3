//! What a standing answer is stored under. Each key is one thing that its question said, and can be said again.

use std::path::Path;

use neo_policy::flow::{Danger, Risk, Source};
use neo_policy::{Action, Ask};
use neo_protocol::text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) struct AnswerKeys<'a> {
    pub workspace: &'a Path,
    pub project: Option<String>,
    pub params: &'a Value,
    pub is_jailed: bool,
}

/// It is a stored format.
#[derive(Serialize, Deserialize)]
struct FlowKey {
    danger: Danger,
    source: Source,
    /// The host or the command. With none it is any command in the jail.
    target: Option<String>,
    /// What else must be the same: the workspace for a file, and for a command its own key.
    within: Option<String>,
}

impl AnswerKeys<'_> {
    /// A yes to one exact command includes the rest of its params, since `python3` does whatever its stdin says.
    pub fn of_ask(&self, ask: &Ask) -> String {
        let mut key = json!(ask);
        if ask.action == Action::Command && !ask.target.ends_with('…') {
            key["params"] = hex::encode(Sha256::digest(self.params.to_string())).into();
        }
        // Elsewhere, the same words run another `main.py`.
        if ask.action == Action::Command {
            key["in"] = json!([self.workspace.display().to_string(), self.project]);
        }
        key.to_string()
    }

    /// `None` for a source that no question could name.
    pub fn of_flow(&self, risk: &Risk, source: &Source) -> Option<String> {
        let is_any_command = risk.is_about_a_command() && self.is_jailed;
        let within = match risk.is_about_a_command() && !is_any_command {
            true => Some(self.of_ask(&Ask::new(Action::Command, &risk.target))),
            false => {
                (source.is_local() || is_any_command).then(|| self.workspace.display().to_string())
            }
        };
        let key = FlowKey {
            danger: risk.danger,
            source: if source.is_every_file() {
                Source::every_file()
            } else {
                source.clone()
            },
            target: (!is_any_command).then(|| risk.target.clone()),
            within,
        };
        (*source != Source::Others).then(|| json!(key).to_string())
    }

    /// Any of these covers it. A yes for all of the files is one for each, and for what a command prints of them.
    pub fn covering(&self, risk: &Risk, source: &Source) -> impl Iterator<Item = String> {
        let is_of_the_files = matches!(source, Source::File(_) | Source::Command(_));
        let wider = is_of_the_files
            .then(|| self.of_flow(risk, &Source::every_file()))
            .flatten();
        self.of_flow(risk, source).into_iter().chain(wider)
    }
}

/// What an answer under this key allows, as the rest of a sentence that starts with "lets".
pub(crate) fn in_words(neuro: &str, key: &str) -> String {
    let words = if let Ok(Ask {
        action,
        target,
        request,
        is_jailed,
    }) = serde_json::from_str(key)
    {
        match (action, request) {
            (Action::Write, _) => format!("{neuro} change {target}, in any workspace"),
            (Action::Get, _) => format!("{neuro} fetch anything from {target}"),
            (Action::Post, Some(request)) => {
                format!("{neuro} send `{request}` to {target}, with any body")
            }
            (Action::Post, None) => {
                format!("{neuro} send to {target} again, but only with the same method and path")
            }
            (Action::Mcp, _) => format!("{neuro} be called with any params"),
            (Action::Command, _) if is_jailed => format!("{neuro} run `{target}` in the jail"),
            (Action::Command, _) if target.ends_with('…') => {
                format!("{neuro} run `{target}` outside the jail, in this folder")
            }
            (Action::Command, _) => format!(
                "{neuro} run `{target}` outside the jail, with the same params and in the same folder"
            ),
        }
    } else if let Ok(FlowKey {
        danger,
        source,
        target,
        ..
    }) = serde_json::from_str(key)
    {
        match (danger, target) {
            (_, None) => format!("{source} decide any command that {neuro} runs in the jail"),
            (Danger::Leak, Some(host)) => format!("{source} go to {host}, through {neuro}"),
            (Danger::SteeredRequest, Some(host)) => {
                format!("{source} decide what {neuro} sends to {host}")
            }
            (Danger::LeakToCommand, Some(line)) => {
                format!("{source} go to `{line}`, through {neuro}")
            }
            (Danger::SteeredCommand, Some(line)) => {
                format!("{source} decide the command `{line}`, through {neuro}")
            }
        }
    } else {
        format!("{neuro} do nothing more: it was a yes to a flow, and does not say of which data")
    };
    text::one_line(&text::visible(&words))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys<'a>(workspace: &'a str, params: &'a Value) -> AnswerKeys<'a> {
        AnswerKeys {
            workspace: workspace.as_ref(),
            project: None,
            params,
            is_jailed: false,
        }
    }

    #[test]
    fn a_saved_yes_to_a_command_holds_only_for_its_params_and_its_folder() {
        let key = |workspace, stdin: &str| {
            keys(workspace, &json!({ "stdin": stdin }))
                .of_ask(&Ask::new(Action::Command, "python3"))
        };
        assert_eq!(key("/a", "print(1)"), key("/a", "print(1)"));
        assert_ne!(key("/a", "print(1)"), key("/a", "print(2)"));
        assert_ne!(key("/a", "print(1)"), key("/b", "print(1)"));
    }

    #[test]
    fn a_saved_yes_to_a_flow_holds_only_for_its_file_in_its_workspace() {
        let risk = Risk {
            danger: Danger::Leak,
            target: "a.com".into(),
            sources: [].into(),
        };
        let covers = |saved: &str, workspace, file: &str| {
            let saved = keys("/a", &Value::Null)
                .of_flow(&risk, &Source::File(saved.into()))
                .unwrap();
            keys(workspace, &Value::Null)
                .covering(&risk, &Source::File(file.into()))
                .any(|key| key == saved)
        };
        assert!(covers("notes.md", "/a", "notes.md") && covers("**", "/a", "notes.md"));
        assert!(
            !covers("notes.md", "/a", "salaries.csv")
                && !covers("notes.md", "/b", "notes.md")
                && !covers("notes.md", "/a", "**")
        );
        assert_eq!(
            keys("/a", &Value::Null).of_flow(&risk, &Source::Others),
            None
        );
    }
}
