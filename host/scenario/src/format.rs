//! A scenario file: the Python Neo's list of `{"text": …}`, with more keys. It is a released format: add
//! only optional keys.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use neo_protocol::{Failure, TurnStatus, limits, text};
use neo_runtime::{Answer, CaseFiles, ExpectedFiles};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub struct Scenario {
    pub file: String,
    /// Keys that have no effect. The Python Neo allowed any.
    pub warnings: Vec<String>,
    pub(crate) steps: Vec<Step>,
}

const KEYS: [&str; 6] = ["text", "files", "model", "answers", "timeout", "expect"];

#[derive(Deserialize)]
#[serde(expecting = "a step like {\"text\": \"hello\"}")]
pub(crate) struct Step {
    #[serde(deserialize_with = "message")]
    pub text: String,
    #[serde(default)]
    pub files: CaseFiles,
    pub model: Option<Vec<Value>>,
    #[serde(default)]
    pub answers: Vec<ScriptedAnswer>,
    #[serde(default, deserialize_with = "timeout")]
    pub timeout: Option<Duration>,
    #[serde(default)]
    pub expect: ExpectedTurn,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an object like {\"reply\": \"hello\"}"
)]
pub(crate) struct ExpectedTurn {
    pub reply: Texts,
    pub neuros: Option<Texts>,
    pub files: ExpectedFiles,
    pub status: Option<TurnStatus>,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Texts(pub Vec<String>);

impl TryFrom<Value> for Texts {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let list = if value.is_string() {
            vec![value].into()
        } else {
            value
        };
        serde_json::from_value(list)
            .map(Self)
            .map_err(|_| "give a text, or a list of texts")
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct ScriptedAnswer(pub Answer);

impl TryFrom<Value> for ScriptedAnswer {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Ok(Self(
            match value.to_string().trim_matches('"').to_lowercase().as_str() {
                "yes" | "y" | "once" | "true" => Answer::Once,
                "conversation" => Answer::Conversation,
                "always" => Answer::Always,
                "no" | "n" | "false" => Answer::No,
                _ => {
                    return Err(format!(
                        "{value} is not an answer; use \"yes\", \"no\", \"conversation\" or \"always\""
                    ));
                }
            },
        ))
    }
}

pub fn read_timeout(written: &str) -> Result<Duration, String> {
    let read = humantime::parse_duration(written)
        .ok()
        .or_else(|| Duration::try_from_secs_f64(written.parse().ok()?).ok());
    read.filter(|time| !time.is_zero() && *time <= limits::LONGEST_TIMEOUT)
        .ok_or_else(|| {
            format!("`{written}` is not a timeout; write it like \"30s\", and at most \"24h\"")
        })
}

fn timeout<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Duration>, D::Error> {
    read_timeout(Value::deserialize(reader)?.to_string().trim_matches('"'))
        .map(Some)
        .map_err(Error::custom)
}

fn message<'de, D: Deserializer<'de>>(reader: D) -> Result<String, D::Error> {
    let text = Some(String::deserialize(reader)?).filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| Error::custom("`text` is empty; write the message in it"))
}

impl Scenario {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let file = path.display().to_string();
        let invalid = |why: String| Failure::invalid_input(format!("{file}: {why}"));
        let source = File::open(path).and_then(|opened| text::read(opened, limits::REQUEST_BYTES));
        let source = source.map_err(|error| invalid(error.to_string()))?;
        let steps: Vec<Step> = neo_policy::read_json(&source)
            .map_err(|why| invalid(why.replace("expected a sequence", "expected a list")))?;
        if steps.is_empty() {
            return Err(invalid(
                "it has no steps; write them like [{\"text\": \"hello\"}]".into(),
            ));
        }
        let unknown = (1..)
            .zip(&steps)
            .flat_map(|(number, step)| step.others.keys().map(move |key| (number, key)));
        let warning = |(number, key): (usize, &String)| {
            let hint = text::nearest(key, KEYS)
                .map(|near| format!("; did you mean `{near}`?"))
                .unwrap_or_default();
            format!("{file}: step {number} has the key `{key}`, which has no effect{hint}")
        };
        Ok(Self {
            warnings: unknown.map(warning).collect(),
            file,
            steps,
        })
    }
}
