//! Works out what a node's calls need a yes for, gets it, and saves the answers that are to last.

use std::collections::HashSet;
use std::sync::Arc;

use neo_events::{Answer, AskedNode};
use neo_policy::flow::{Labels, Risk};
use neo_policy::{Consent, Field, Grant};
use neo_protocol::Failure;
use neo_registry::Neuro;
use neo_store::ConsentChange;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::ask::{ask, can_ask};
use super::context::RunContext;
use super::labels;
use crate::approvals::{AnswerKeys, Permit, RequiredApprovals};
use crate::flow::{FlowAnalysis, FlowSources, ParamLabels, TaintState, stored};
use crate::neuros::change_to;
use crate::settings::Approver;

/// `params` is one call's, or a list of them. They may lack inputs, and then narrow the grant less.
pub(super) fn required_approvals(
    run: &RunContext,
    taint: &TaintState,
    id: &str,
    neuro: &Neuro,
    params: &Value,
    given: ParamLabels,
) -> Result<RequiredApprovals, Failure> {
    let host = &run.host;
    let manifest = &neuro.manifest;
    let mut required = RequiredApprovals {
        node: AskedNode {
            id: id.to_owned(),
            neuro: manifest.name.clone(),
            ..AskedNode::default()
        },
        results: run.results.ended(),
        ..RequiredApprovals::default()
    };
    if !host.catalog.consents.is_needed_by(neuro) {
        return Ok(RequiredApprovals {
            analysis: FlowAnalysis::of(given),
            ..required
        });
    }
    let mut consent = host.catalog.consents.state(&neuro.listing())?;
    if host.settings.approver == Approver::Person {
        required.node.consent = consent.wishes(manifest);
    }
    if !required.node.consent.is_empty() {
        consent.consent =
            Some(Consent::grant(manifest, consent.consent.take(), &[]).map_err(Failure::failed)?);
    }

    let policy = run.policy_for(&manifest.name);
    // If no input narrows the grant, the params need not be copied. A planner's are large.
    let is_narrowed = manifest.inputs.values().any(Field::narrows_the_grant);
    // One that is refused outright will say so when it is called.
    let grant = |call: &Value| {
        let params = call
            .as_object()
            .filter(|_| is_narrowed)
            .cloned()
            .unwrap_or_default();
        Grant::new(
            manifest,
            &consent,
            &policy,
            &mut manifest.bind_what_is_given(params),
        )
        .ok()
    };
    let calls = params
        .as_array()
        .map_or(std::slice::from_ref(params), Vec::as_slice);
    let calls: Vec<(Grant, &Value)> = calls
        .iter()
        .filter_map(|call| Some((grant(call)?, call)))
        .collect();
    required.node.asks = calls.iter().flat_map(|(grant, _)| grant.asks()).collect();
    required.is_asked_about = !required.node.asks.is_empty();
    let sources = FlowSources {
        memory: &taint.memory,
        conversation: match manifest.capabilities.conversation {
            true => labels::of_the_conversation(run, taint)?,
            false => Labels::default(),
        },
        store: stored::store_labels(&host.store, neuro)?,
        workspace: &host.workspace.path,
        secret_store: &host.secrets,
    };
    required.analysis = sources.analyze(calls, given)?;

    drop_what_is_answered(run, neuro, params, &mut required);
    if !required.is_met() {
        required.node.params = params.clone();
    }
    Ok(required)
}

fn drop_what_is_answered(
    run: &RunContext,
    neuro: &Neuro,
    params: &Value,
    required: &mut RequiredApprovals,
) {
    let keys = answer_keys(run, params);
    let origin = neuro.origin.to_string();
    let is_saved = |key: String| {
        run.host
            .store
            .is_approved(&neuro.manifest.name, &origin, conversation(run), &key)
            .unwrap_or(false)
    };
    let mut seen = HashSet::new();
    required
        .node
        .asks
        .retain(|ask| seen.insert(json!(ask).to_string()) && !is_saved(keys.of_ask(ask)));
    let is_answered =
        |risk: &Risk| run.host.settings.trust.covers(risk) || is_saved(keys.of_risk(risk));
    required.keep_risks(|risk| !run.policy.mode.asks_about_flows() || !is_answered(risk));
}

/// With nobody to ask, a node runs on what the mode allows, unless data would flow where it must not.
pub(super) async fn authorize(
    run: &RunContext,
    neuro: &Arc<Neuro>,
    required: RequiredApprovals,
    cancel: &CancellationToken,
) -> Result<Permit, Failure> {
    if let Some(refusal) = required.refusal_of_flows(run.policy.mode, can_ask(run)) {
        return Err(refusal);
    }
    let is_asked = !required.is_met() && can_ask(run);
    if is_asked {
        ask_for_all(run, &[(neuro, &required)], cancel).await?;
    }
    Ok(required.into_permit(is_asked))
}

/// One question for all of them.
pub(super) async fn ask_for_all(
    run: &RunContext,
    nodes: &[(&Arc<Neuro>, &RequiredApprovals)],
    cancel: &CancellationToken,
) -> Result<(), Failure> {
    let answer = ask(
        run,
        nodes
            .iter()
            .map(|(_, required)| required.node.clone())
            .collect(),
        cancel,
    )
    .await?;
    let holds_in = match answer {
        Answer::Always => Some(""),
        Answer::Conversation => Some(conversation(run)).filter(|cid| !cid.is_empty()),
        Answer::Once | Answer::No => None,
    };
    for (neuro, RequiredApprovals { node, analysis, .. }) in nodes {
        let keys = answer_keys(run, &node.params);
        let all = node
            .asks
            .iter()
            .map(|ask| keys.of_ask(ask))
            .chain(analysis.risks.iter().map(|risk| keys.of_risk(risk)));
        let answers: Vec<_> = all
            .filter_map(|key| Some((holds_in?.to_owned(), key)))
            .collect();
        let gives_consent = !node.consent.is_empty();
        if answers.is_empty() && !gives_consent {
            continue;
        }
        let manifest = neuro.manifest.clone();
        let decide = move |earlier| match earlier {
            // It was revoked while the question was open, and the later word counts.
            Some(Consent::Revoked) => Ok(ConsentChange::default()),
            earlier if gives_consent => {
                let consent = Consent::grant(&manifest, earlier, &[]).map_err(Failure::failed)?;
                Ok(ConsentChange {
                    answers,
                    ..change_to(&consent)
                })
            }
            _ => Ok(ConsentChange {
                answers,
                ..ConsentChange::default()
            }),
        };
        run.host
            .catalog
            .consents
            .change(&neuro.listing(), decide)
            .await?;
    }
    Ok(())
}

fn conversation(run: &RunContext) -> &str {
    run.turn.as_ref().map_or("", |turn| turn.log.cid.as_str())
}

fn answer_keys<'a>(run: &'a RunContext, params: &'a Value) -> AnswerKeys<'a> {
    AnswerKeys {
        workspace: &run.host.workspace.path,
        project: run.state.lock().project.clone(),
        params,
    }
}
