//! A profile: who plans, who replies, and which neuros may run.

use globset::{Glob, GlobMatcher};
use serde::Deserialize;

use crate::document::read_json;

#[derive(Debug)]
pub struct Profile {
    pub name: String,
    pub planner: String,
    pub replier: String,
    /// `None` is every neuro.
    neuros: Option<Vec<GlobMatcher>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    planner: Option<String>,
    replier: Option<String>,
    neuros: Option<Globs>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`neuros` must be a glob or a list of globs")]
enum Globs {
    One(String),
    Many(Vec<String>),
}

impl Profile {
    /// Reads the original Neo's JSON format.
    pub fn parse(name: &str, source: &str) -> Result<Self, String> {
        let written: Written = read_json(source)?;
        let globs = match written.neuros {
            Some(Globs::One(glob)) if !glob.is_empty() => vec![glob],
            Some(Globs::Many(globs)) => globs,
            _ => Vec::new(),
        };
        let compile = |glob: &String| Glob::new(glob).map(|glob| glob.compile_matcher());
        if globs.iter().any(|glob| glob.matches('{').count() > 8) {
            return Err("a glob in `neuros` may have 8 pairs of braces at most".into());
        }
        let everything = globs.is_empty() || globs.iter().any(|glob| glob == "*");
        let neuros = (!everything).then(|| globs.iter().map(compile).collect()).transpose();
        Ok(Self {
            name: name.to_owned(),
            planner: written.planner.unwrap_or_else(|| "planner".into()),
            replier: written.replier.unwrap_or_else(|| "reply".into()),
            neuros: neuros.map_err(|error: globset::Error| error.to_string())?,
        })
    }

    pub fn allows(&self, neuro: &str) -> bool {
        neuro == self.planner
            || neuro == self.replier
            || self.neuros.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.is_match(neuro)))
    }
}

#[cfg(test)]
mod tests {
    use super::Profile;

    #[test]
    fn neuros_are_a_list_one_glob_or_everything() {
        let allows = |source, neuro| Profile::parse("p", source).unwrap().allows(neuro);
        assert!(allows("{}", "echo") && allows(r#"{"neuros": []}"#, "echo"));
        assert!(allows(r#"{"neuros": "code_*"}"#, "code_run") && allows(r#"{"neuros": "code_*"}"#, "reply"));
        assert!(!allows(r#"{"neuros": ["code_*"]}"#, "echo"));
        let error = Profile::parse("p", "{\n\"nueros\": []}").unwrap_err();
        assert_eq!(error, "line 2: unknown key `nueros`; did you mean `neuros`?");
    }
}
