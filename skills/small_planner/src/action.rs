//! What the model can choose, and the neuro that does each.

use neo_sdk::serde_json::Map;
use neo_sdk::{Value, json};
use serde::{Deserialize, Serialize};

pub const ANSWER: &str = "answer";
/// Each tool, and its neuro.
pub const TOOLS: [(&str, &str); 12] = [
    ("create", "write_file"),
    ("append", "write_file"),
    ("replace", "edit_file"),
    ("rewrite", "write_file"),
    ("copy", "copy_file"),
    ("move", "move_file"),
    ("delete", "delete_file"),
    ("read", "read_file"),
    ("search", "grep"),
    ("calculate", "run_js"),
    ("list", "list_files"),
    ("find", "glob"),
];

/// The tools that change a file.
#[derive(Clone, Copy)]
pub enum Change {
    Create,
    Append,
    Replace,
    Rewrite,
    Copy,
    Move,
    Delete,
}

impl Change {
    pub const ALL: [Self; 7] = [
        Self::Create,
        Self::Append,
        Self::Replace,
        Self::Rewrite,
        Self::Copy,
        Self::Move,
        Self::Delete,
    ];

    pub fn tool(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Append => "append",
            Self::Replace => "replace",
            Self::Rewrite => "rewrite",
            Self::Copy => "copy",
            Self::Move => "move",
            Self::Delete => "delete",
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    Calls(Vec<Action>),
    Answer(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "tool", rename_all = "lowercase")]
pub enum Action {
    Create {
        path: String,
        text: String,
    },
    Append {
        path: String,
        text: String,
    },
    Replace {
        path: String,
        old: String,
        new: String,
    },
    Rewrite {
        path: String,
        text: String,
    },
    Copy {
        path: String,
        to: String,
    },
    Move {
        path: String,
        to: String,
    },
    Delete {
        path: String,
    },
    Read {
        path: String,
    },
    Search {
        text: String,
    },
    Calculate {
        code: String,
    },
    /// The model is not offered these two.
    List,
    Find {
        pattern: String,
    },
    /// Any other neuro.
    #[serde(untagged)]
    Other {
        tool: String,
        #[serde(flatten)]
        params: Map<String, Value>,
    },
}

impl Action {
    pub fn tool(&self) -> String {
        json!(self)["tool"].as_str().unwrap_or_default().to_owned()
    }

    pub fn change(&self) -> Option<Change> {
        let tool = self.target().map(|_| self.tool())?;
        Change::ALL.into_iter().find(|own| own.tool() == tool)
    }

    /// The file that it changes or makes.
    pub fn target(&self) -> Option<&str> {
        match self {
            Self::Create { path, .. }
            | Self::Append { path, .. }
            | Self::Replace { path, .. }
            | Self::Rewrite { path, .. }
            | Self::Delete { path } => Some(path),
            Self::Copy { to, .. } | Self::Move { to, .. } => Some(to),
            _ => None,
        }
    }

    /// Its neuro and params. `content` gives what a file is known to hold.
    pub fn call<'a>(&self, content: impl Fn(&str) -> Option<&'a str>) -> (String, Value) {
        let params = match self {
            Self::Create { path, text } => json!({ "path": path, "content": text }),
            Self::Append { path, text } => {
                let is_open =
                    content(path).is_some_and(|all| !all.is_empty() && !all.ends_with('\n'));
                let line = format!(
                    "{}{}\n",
                    if is_open { "\n" } else { "" },
                    text.trim_matches('\n')
                );
                json!({ "path": path, "content": line, "append": true })
            }
            Self::Replace { path, old, new } => json!({ "path": path, "old": old, "new": new }),
            Self::Rewrite { path, text } => json!({ "path": path, "content": text }),
            Self::Copy { path, to } | Self::Move { path, to } => json!({ "path": path, "to": to }),
            Self::Delete { path } | Self::Read { path } => json!({ "path": path }),
            Self::Search { text } => json!({ "pattern": as_a_pattern(text), "ignore_case": true }),
            Self::Calculate { code } => json!({ "code": code }),
            Self::List => json!({}),
            Self::Find { pattern } => json!({ "pattern": pattern }),
            Self::Other { params, .. } => params.clone().into(),
        };
        let tool = self.tool();
        let neuro = TOOLS.iter().find(|(own, _)| *own == tool);
        (neuro.map_or(tool, |(_, neuro)| (*neuro).to_owned()), params)
    }
}

fn as_a_pattern(text: &str) -> String {
    let escaped = |c: char| match r"\.+*?()|[]{}^$".contains(c) {
        true => format!("\\{c}"),
        false => c.to_string(),
    };
    text.trim().chars().map(escaped).collect()
}
