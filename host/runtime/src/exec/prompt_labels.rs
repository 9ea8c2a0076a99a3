//! The labels of what is in every prompt: installed neuros' descriptions, and the workspace's instructions. Those have
//! a say in each plan, so most of them count only for a call that repeats their words.

use neo_policy::Confinement;
use neo_policy::flow::{Source, wording};
use neo_protocol::{json, limits, text};
use neo_registry::Neuro;
use serde_json::Value;

use super::context::RunContext;
use crate::flow::ParamLabels;
use crate::neuros::untrusted_text::signature;

pub(super) fn narrowed(
    run: &RunContext,
    neuro: &Neuro,
    params: &Value,
    mut given: ParamLabels,
) -> ParamLabels {
    let sources = given.author.untrusted.union(&given.passed.labels.untrusted);
    let sources: Vec<Source> = sources
        .filter(|source| source.is_in_every_prompt())
        .cloned()
        .collect();
    // A role is given those very words.
    if sources.is_empty() || run.policy.profile.has_role_for(&neuro.manifest.name) {
        return given;
    }
    let message = run.message();
    let is_jailed = run.policy.commands.confinement_of(&neuro.manifest) == Confinement::Jailed;
    for source in sources {
        let is_repeated =
            words_of(run, &source).is_none_or(|words| wording::echoes(params, &words, &message));
        match source {
            Source::Instructions(path) if is_repeated => {
                _ = given.author.private.insert(Source::File(path))
            }
            // Nothing can be taken back of an unconfined command, so there a guess will not do.
            Source::Description(_) if !is_repeated && is_jailed => {
                for labels in [
                    &mut given.author,
                    &mut given.passed.labels,
                    &mut given.passed.quoted,
                ] {
                    labels.untrusted.remove(&source);
                }
            }
            _ => {}
        }
    }
    given
}

fn words_of(run: &RunContext, source: &Source) -> Option<String> {
    match source {
        Source::Instructions(path) => neo_workspace::read_markdown(
            &run.host.workspace.path,
            path,
            limits::WORKSPACE_NOTES_BYTES,
        )
        .map(|bytes| text::read_loosely(&bytes)),
        Source::Description(name) => {
            let signature = signature(&run.host.catalog.registry.listing(name)?.manifest);
            Some(
                json::leaves(&signature)
                    .filter_map(Value::as_str)
                    .collect::<Vec<_>>()
                    .join(" "),
            )
        }
        _ => None,
    }
}
