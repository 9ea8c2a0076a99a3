//! What would flow into a node's calls, and which of that is a risk.

use std::sync::Arc;

use neo_outside::SecretStore;
use neo_policy::flow::{Exposure, Inflow, Labels, ReadAccess, Risk, StoredLabels, wording};
use neo_policy::{FileRights, Grant};
use neo_protocol::Failure;
use serde_json::Value;

use super::files::FileLabels;
use super::taint::{OutputLabels, ParamLabels};

#[derive(Debug, Clone, Default)]
pub(crate) struct FlowAnalysis {
    pub inflow: Inflow,
    /// The part of the inflow that it could repeat word for word.
    pub quoted: Labels,
    /// What its calls can get by themselves.
    pub own: Labels,
    pub writes: Vec<String>,
    pub risks: Vec<Risk>,
    pub is_irreversible: bool,
}

impl FlowAnalysis {
    pub fn of(given: ParamLabels) -> Self {
        let ParamLabels {
            passed: OutputLabels { labels, quoted },
            author,
        } = given;
        Self {
            inflow: Inflow {
                passed: labels,
                seen: author,
                reaches_out: false,
            },
            quoted,
            ..Self::default()
        }
    }

    /// What its output is sure to carry, whatever it does.
    pub fn passed_on(&self) -> OutputLabels {
        OutputLabels {
            labels: self.inflow.all(),
            quoted: self.quoted.clone(),
        }
    }
}

/// All that a neuro could read beside its params.
pub(crate) struct FlowSources<'a> {
    pub memory: &'a StoredLabels,
    /// Empty unless it may read the conversation.
    pub conversation: Labels,
    pub store: Labels,
    pub files: FileLabels<'a>,
    pub secret_store: &'a SecretStore,
}

impl FlowSources<'_> {
    /// `calls` are a node's grants, each with the params that narrowed it.
    pub fn analyze(
        &self,
        calls: Vec<(Grant, &Value)>,
        given: ParamLabels,
    ) -> Result<FlowAnalysis, Failure> {
        let mut analysis = FlowAnalysis::of(given);
        analysis.inflow.seen.add(&self.conversation);
        let common = analysis.inflow.clone();
        for (grant, params) in calls {
            let grant = Arc::new(grant);
            let mut found = Inflow {
                reaches_out: grant.touches_files() && wording::reaches_out(params),
                ..Inflow::default()
            };
            let mut in_files = Inflow::default();
            let follow = |path: &str| neo_workspace::real_path(self.files.workspace, path);
            // A command can read them all.
            let is_limited = !grant.runs_commands() || grant.is_an_agent_skill();
            let rights = (grant.touches_files() && is_limited)
                .then(|| FileRights::new(grant.clone(), follow));
            if grant.touches_files() {
                self.memory.read(rights.as_ref(), &mut in_files);
            }
            found.reaches_out |= in_files.reaches_out;
            let exposure = exposure(self.secret_store, &grant, found.reaches_out)?;
            // Any other call gets the labels of only the files that it turns out to read.
            if grant.touches_files() && exposure.has_a_way_out() {
                let lasting = self.files.of_all(|path| {
                    rights
                        .as_ref()
                        .is_none_or(|rights| rights.shows(path, false))
                })?;
                in_files.seen.add(&lasting.without(|source| {
                    rights
                        .as_ref()
                        .is_some_and(|rights| rights.shows_the_source(source))
                }));
            }
            found.seen = exposure.news_in(in_files.seen.with(&self.store));

            let inflow = Inflow {
                seen: common.seen.clone().with(&found.seen),
                passed: common.passed.clone(),
                ..found
            };
            for risk in exposure.risks(&inflow) {
                let same = analysis
                    .risks
                    .iter_mut()
                    .find(|known| (known.danger, &known.target) == (risk.danger, &risk.target));
                match same {
                    Some(known) => known.sources.extend(risk.sources),
                    None => analysis.risks.push(risk),
                }
            }
            analysis.inflow.seen.add(&found.seen);
            analysis.inflow.reaches_out |= found.reaches_out;
            analysis.quoted.add(&found.seen);
            analysis.own.add(&exposure.own);
            analysis.is_irreversible |= exposure.is_irreversible();
            analysis.writes.extend(exposure.writes);
        }
        Ok(analysis)
    }
}

pub(crate) fn exposure(
    secret_store: &SecretStore,
    grant: &Grant,
    reaches_out: bool,
) -> Result<Exposure, Failure> {
    let secrets = if grant.secrets().is_empty() {
        Vec::new()
    } else {
        secret_store.all()?
    };
    Ok(grant.exposure(&secrets, reaches_out))
}

#[cfg(test)]
mod tests {
    use neo_policy::flow::{Danger, Source};
    use neo_policy::{ConsentState, Manifest, Mode, PolicyContext, Profile};
    use serde_json::json;

    use super::*;

    /// The dangers of one call of a neuro with these capabilities.
    fn dangers(capabilities: &str, memory: &StoredLabels, passed: Labels) -> Vec<Danger> {
        let source = format!("name = 'n'\ndescription = ''\n[capabilities]\n{capabilities}");
        let manifest = Arc::new(Manifest::parse(&source).unwrap());
        let policy = PolicyContext::new(
            Profile::parse("p", "{}", &Arc::default()).unwrap(),
            Mode::Balanced,
        );
        let consent = ConsentState {
            bundled: true,
            ..ConsentState::default()
        };
        let grant = Grant::new(&manifest, &consent, &policy, &mut Default::default()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let sources = FlowSources {
            memory,
            conversation: Labels::default(),
            store: Labels::default(),
            files: FileLabels {
                store: &neo_store::Store::open(&folder.path().join("neo.db")).unwrap(),
                workspace: folder.path(),
            },
            secret_store: &SecretStore::new(folder.path().join("secrets")),
        };
        let given = ParamLabels {
            passed: OutputLabels {
                labels: passed,
                ..Default::default()
            },
            ..Default::default()
        };
        let analysis = sources.analyze(vec![(grant, &json!({}))], given).unwrap();
        analysis.risks.iter().map(|risk| risk.danger).collect()
    }

    #[test]
    fn a_private_value_is_a_risk_only_where_it_can_leave() {
        let mut private = Labels::default();
        private.private.insert(Source::File("notes.md".into()));
        let memory = StoredLabels::default();
        assert_eq!(
            dangers("hosts = ['example.com']", &memory, private.clone()),
            [Danger::Leak]
        );
        assert_eq!(
            dangers("hosts = ['example.com']", &memory, Labels::default()),
            []
        );
        assert_eq!(dangers("write = ['out/**']", &memory, private), []);
    }

    #[test]
    fn a_label_on_a_file_reaches_only_those_who_can_read_it() {
        let mut memory = StoredLabels::default();
        memory.write(
            "inbox/page.html",
            &Labels::untrusted([Source::Neuro("stranger".into())]),
            false,
        );
        let is_steered = |glob: &str| {
            let capabilities = format!("read = ['{glob}']\npost = ['example.com']");
            dangers(&capabilities, &memory, Labels::default()).contains(&Danger::SteeredRequest)
        };
        assert!(is_steered("inbox/**"));
        assert!(!is_steered("docs/**"));
    }
}
