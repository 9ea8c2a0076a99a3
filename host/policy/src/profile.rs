//! A profile: who plans, who replies, and which neuros may run.

use std::sync::Arc;

use globset::{Glob, GlobMatcher};
use neo_protocol::Sampling;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::document::read_json;
use crate::{Budget, Mode, Roles};

#[derive(Debug, Clone)]
pub struct Profile {
    pub name: String,
    pub planner: String,
    pub replier: String,
    /// Runs before the planner, if `neuros` names it outright.
    pub classifier: Option<String>,
    pub mode: Option<Mode>,
    pub model: Option<String>,
    pub sampling: Sampling,
    /// For the model, whenever the planner or the replier asks it.
    pub instructions: Option<String>,
    pub neuros: NeuroGlobs,
    /// Besides those, every neuro that is not bundled.
    added: bool,
    /// They run, but a planner is not shown them.
    unlisted: NeuroGlobs,
    pub hooks: Hooks,
    pub budget: Budget,
    /// Allowed besides.
    extra: Vec<String>,
    roles: Arc<Roles>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    planner: Option<String>,
    replier: Option<String>,
    #[serde(default)]
    neuros: NeuroGlobs,
    #[serde(default)]
    added: bool,
    #[serde(default)]
    unlisted: NeuroGlobs,
    mode: Option<Mode>,
    model: Option<String>,
    #[serde(default)]
    sampling: Sampling,
    instructions: Option<String>,
    #[serde(default)]
    hooks: Hooks,
    #[serde(default)]
    budget: Budget,
}

/// The neuros that Neo calls at each of these moments, in order.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    #[serde(deserialize_with = "names")]
    pub start: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub before: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub after: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub failure: Vec<String>,
}

impl Hooks {
    pub fn is_empty(&self) -> bool {
        let all = [&self.start, &self.before, &self.after, &self.failure];
        all.iter().all(|names| names.is_empty())
    }
}

fn names<'de, D: Deserializer<'de>>(reader: D) -> Result<Vec<String>, D::Error> {
    let written = Value::deserialize(reader)?;
    let listed = if written.is_string() {
        vec![written].into()
    } else {
        written
    };
    let names: Vec<String> = serde_json::from_value(listed)
        .map_err(|_| de::Error::custom("give a hook as a neuro's name, or a list of names"))?;
    names
        .iter()
        .try_for_each(|name| crate::check_name(name))
        .map_err(de::Error::custom)?;
    Ok(names)
}

impl Hooks {
    pub fn has(&self, neuro: &str) -> bool {
        [&self.start, &self.before, &self.after, &self.failure]
            .into_iter()
            .flatten()
            .any(|hook| hook == neuro)
    }
}

/// A profile's `neuros`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct NeuroGlobs(Vec<(String, GlobMatcher)>);

impl TryFrom<Value> for NeuroGlobs {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let listed = if written.is_string() {
            vec![written].into()
        } else {
            written
        };
        let globs: Option<Vec<String>> = serde_json::from_value(listed)
            .map_err(|_| "`neuros` must be a glob or a list of globs")?;
        let compile = |glob: String| match Glob::new(&glob) {
            _ if glob.matches('{').count() > 8 => {
                Err("a glob in `neuros` may have 8 pairs of braces at most".into())
            }
            compiled => Ok((
                glob,
                compiled
                    .map_err(|error| error.to_string())?
                    .compile_matcher(),
            )),
        };
        globs
            .into_iter()
            .flatten()
            .filter(|glob| !glob.is_empty())
            .map(compile)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl NeuroGlobs {
    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(glob, _)| glob.as_str())
    }

    pub fn unmatched<'a>(
        &self,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> impl Iterator<Item = &str> {
        let is_unmatched = move |(_, matcher): &&(_, GlobMatcher)| {
            !names.clone().any(|name| matcher.is_match(name))
        };
        self.0
            .iter()
            .filter(is_unmatched)
            .map(|(glob, _)| glob.as_str())
    }

    pub fn allows(&self, neuro: &str) -> bool {
        self.0.is_empty()
            || self
                .0
                .iter()
                .any(|(glob, matcher)| glob == "*" || matcher.is_match(neuro))
    }
}

impl Profile {
    /// Reads a profile's JSON.
    pub fn parse(name: &str, source: &str, roles: &Arc<Roles>) -> Result<Self, String> {
        // Serde would fill the fields from a list, in order.
        read_json::<neo_protocol::Object>(source)?;
        let written: Written = read_json(source)?;
        let classifier = written
            .neuros
            .written()
            .find(|glob| *glob == roles.classifier)
            .map(str::to_owned);
        Ok(Self {
            name: name.to_owned(),
            planner: written.planner.unwrap_or_else(|| roles.planner.clone()),
            replier: written.replier.unwrap_or_else(|| roles.replier.clone()),
            classifier,
            mode: written.mode,
            model: written.model,
            sampling: written.sampling,
            instructions: written.instructions.filter(|text| !text.trim().is_empty()),
            neuros: written.neuros,
            added: written.added,
            unlisted: written.unlisted,
            hooks: written.hooks,
            budget: written.budget,
            extra: Vec::new(),
            roles: roles.clone(),
        })
    }

    pub fn also_allowing(&self, neuros: &[String]) -> Self {
        Self {
            extra: neuros.to_vec(),
            ..self.clone()
        }
    }

    /// The same neuros and guards, under another planner.
    pub fn for_a_sub_agent(&self, planner: &str) -> Self {
        let hooks = Hooks {
            start: Vec::new(),
            ..self.hooks.clone()
        };
        Self {
            planner: planner.to_owned(),
            classifier: None,
            hooks,
            ..self.clone()
        }
    }

    /// Whether Neo itself calls this neuro, so that a planner has no need to see it.
    pub fn has_role_for(&self, neuro: &str) -> bool {
        let Roles {
            compactor,
            finder,
            classifier,
            small_planner,
            ..
        } = &*self.roles;
        [
            &self.planner,
            &self.replier,
            small_planner,
            compactor,
            finder,
            classifier,
        ]
        .iter()
        .any(|name| *name == neuro)
            || self.hooks.has(neuro)
    }

    pub fn allows(&self, neuro: &str) -> bool {
        self.has_role_for(neuro) && neuro != self.roles.classifier
            || self.extra.iter().any(|extra| extra == neuro)
            || self.neuros.allows(neuro)
            || self.added && !self.roles.bundled.iter().any(|own| own == neuro)
    }

    pub fn lists(&self, neuro: &str) -> bool {
        self.unlisted.0.is_empty() || !self.unlisted.allows(neuro)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(source: &str) -> Result<Profile, String> {
        Profile::parse(
            "p",
            source,
            &Arc::new(Roles {
                replier: "reply".into(),
                ..Roles::default()
            }),
        )
    }

    #[test]
    fn neuros_are_a_list_one_glob_or_everything() {
        let allows = |source, neuro| parse(source).unwrap().allows(neuro);
        assert!(allows("{}", "echo") && allows(r#"{"neuros": []}"#, "echo"));
        assert!(
            allows(r#"{"neuros": "code_*"}"#, "code_run")
                && allows(r#"{"neuros": "code_*"}"#, "reply")
        );
        assert!(!allows(r#"{"neuros": ["code_*"]}"#, "echo"));
        let error = parse("{\n\"nueros\": []}").unwrap_err();
        assert_eq!(
            error,
            "line 2: unknown key `nueros`; did you mean `neuros`?"
        );
        let error = parse("{\n\"mode\": \"strikt\"}").unwrap_err();
        assert_eq!(
            error,
            "line 2: unknown mode `strikt`; did you mean `strict`?"
        );
        assert!(
            parse("{\n\"neuros\": \"[\"}")
                .unwrap_err()
                .starts_with("line 2: error parsing glob")
        );
    }
}
