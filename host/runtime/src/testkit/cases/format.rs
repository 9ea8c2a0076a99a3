//! A neuro's `tests.toml` or `tests.json`. It is a released format: add only optional keys.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use neo_protocol::{FailureKind, Object, Sender, limits, text};
use neo_registry::files::read_text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::files::{CaseFiles, ExpectedFiles};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    case: Vec<Case>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// Which of a foreign component's neuros.
    pub(super) neuro: Option<String>,
    #[serde(default)]
    pub(super) params: Object,
    #[serde(default)]
    pub(super) files: CaseFiles,
    #[serde(default)]
    pub(super) store: Object,
    pub(super) goal: Option<String>,
    #[serde(default)]
    pub(super) history: Vec<Said>,
    #[serde(default)]
    /// Like an HTTP reply's body.
    pub(super) model: Vec<Value>,
    #[serde(default)]
    pub(super) http: Vec<MockHttp>,
    #[serde(default)]
    pub(super) commands: Vec<MockCommand>,
    /// 64 hex digits, from which all of its random bytes come.
    pub(super) seed: Option<String>,
    /// Each reading, in nanoseconds. The clock runs on from the last.
    #[serde(default)]
    pub(super) wall_clock: VecDeque<u64>,
    #[serde(default)]
    pub(super) monotonic_clock: VecDeque<u64>,
    #[serde(default)]
    pub(super) expect: ExpectedResult,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Said {
    pub sender: Sender,
    pub text: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MockHttp {
    pub method: Option<String>,
    pub url: String,
    pub status: Option<u16>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// A string as it is, and anything else as JSON.
    pub body: Option<Value>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MockCommand {
    pub argv: Vec<String>,
    #[serde(default)]
    pub exit_code: i32,
    #[serde(default)]
    pub stdout: String,
    #[serde(default)]
    pub stderr: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ExpectedResult {
    pub output: Object,
    pub error: Option<String>,
    /// A part of the failure's message.
    pub message: Option<String>,
    pub files: ExpectedFiles,
}

type Reader = fn(&str) -> Result<File, String>;

pub(super) fn read(folder: &Path) -> Result<Vec<Case>, String> {
    let mut cases = Vec::new();
    for (name, parse) in [
        ("tests.toml", neo_policy::read_toml as Reader),
        ("tests.json", neo_policy::read_json),
    ] {
        if let Some(source) = read_text(folder, name, limits::REQUEST_BYTES)? {
            let checked = parse(&source).and_then(|file| {
                file.case
                    .iter()
                    .try_for_each(Case::check)
                    .map(|()| file.case)
            });
            let hint = if source.lines().any(|line| line.trim() == "[case]") {
                "; write [[case]]"
            } else {
                ""
            };
            cases.extend(checked.map_err(|why| format!("{name}: {why}{hint}"))?);
        }
    }
    if cases.is_empty() {
        return Err(
            "it has no cases; add a tests.toml with a [[case]], like the one from `neo skill new`"
                .into(),
        );
    }
    Ok(cases)
}

impl Case {
    fn check(&self) -> Result<(), String> {
        let kinds = FailureKind::ALL.map(FailureKind::as_str);
        let bodies: Vec<_> = self.http.iter().map(|http| &http.body).collect();
        let values = json!([
            self.params,
            self.store,
            self.model,
            bodies,
            self.expect.output
        ])
        .to_string();
        let why = match self.expect.error.as_deref() {
            // This is what the TOML parser makes of one.
            _ if values.contains("$__toml_private_datetime") => {
                "a bare date, which JSON lacks; put it in quotes".into()
            }
            Some(kind) if !kinds.contains(&kind) => {
                format!("the unknown error `{kind}`; {}", text::suggest(kind, kinds))
            }
            _ if self.expect.is_failure() && !self.expect.output.is_empty() => {
                "both an output and a failure to expect; keep one".into()
            }
            _ => return Ok(()),
        };
        Err(format!("the case `{}` has {why}", self.name))
    }
}

impl ExpectedResult {
    pub fn is_failure(&self) -> bool {
        self.error.is_some() || self.message.is_some()
    }
}
