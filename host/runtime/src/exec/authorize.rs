//! Works out what a node's calls need a yes for, gets it, and saves the answers that are to last.

use std::collections::HashSet;
use std::sync::Arc;

use neo_events::{Answer, AskedNode, Question};
use neo_policy::flow::Labels;
use neo_policy::{Agreement, Ask, Confinement, Consent, Field, Grant, Right};
use neo_protocol::Failure;
use neo_registry::Neuro;
use neo_store::ConsentChange;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::ask::{ask, can_ask};
use super::context::RunContext;
use super::{labels, prompt_labels};
use crate::approvals::keys::{AnswerKeys, in_words};
use crate::approvals::{EarlierAnswers, Permit, RequiredApprovals};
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
    if host.settings.current().approver == Approver::Person {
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
        files: host.file_labels(),
        secret_store: &host.secrets,
    };
    required.analysis =
        sources.analyze(calls, prompt_labels::narrowed(run, neuro, params, given))?;

    drop_what_is_answered(run, neuro, params, &mut required);
    if !required.is_met() {
        required.node.params = params.clone();
    }
    Ok(required)
}

pub(super) fn drop_what_is_answered(
    run: &RunContext,
    neuro: &Neuro,
    params: &Value,
    required: &mut RequiredApprovals,
) {
    let answers = EarlierAnswers {
        keys: answer_keys(run, neuro, params),
        is_saved: &|key| is_saved(run, neuro, key),
        agreement: run.agreement.as_deref(),
        trust: run.trust(),
        mode: run.policy.mode,
    };
    answers.apply(&neuro.manifest.name, required);
}

fn is_saved(run: &RunContext, neuro: &Neuro, key: &str) -> bool {
    let name = &neuro.manifest.name;
    let agreement = run.agreement.as_ref();
    // An answer for always was not given for this job.
    let wider = if agreement.is_some() {
        conversation(run)
    } else {
        ""
    };
    let store = &run.host.store;
    let origin = neuro.origin.to_string();
    let is_outside_a_chat = agreement.is_some() && run.turn.is_none();
    agreement.is_some_and(|agreed| agreed.covers_flow(name, key))
        || !is_outside_a_chat
            && store
                .is_approved(name, &origin, [conversation(run), wider], key)
                .unwrap_or(false)
}

/// Adds what a node needs, as the person will be shown it.
pub(crate) fn add_to_agreement(
    agreement: &mut Agreement,
    run: &RunContext,
    neuro: &Neuro,
    required: &RequiredApprovals,
) {
    let name = &neuro.manifest.name;
    for Ask { action, target, .. } in &required.node.asks {
        agreement.add(Right {
            neuro: Some(name.clone()),
            action: *action,
            target: target.clone(),
        });
    }
    let flows = flow_keys(run, neuro, required).into_iter();
    agreement.flows.extend(flows.map(|key| (name.clone(), key)));
}

/// With nobody to ask, a node runs on what the mode allows, unless data would flow where it must not.
pub(super) async fn authorize(
    run: &RunContext,
    neuro: &Arc<Neuro>,
    mut required: RequiredApprovals,
    cancel: &CancellationToken,
) -> Result<Permit, Failure> {
    if let Some(refusal) = required.refusal_of_flows(run.policy.mode, can_ask(run)) {
        return Err(refusal);
    }
    let is_asked = !required.is_met() && can_ask(run);
    if is_asked {
        // Boxed, since few calls come here and every call would carry its size.
        let holds_in =
            Box::pin(ask_for_all(run, &[(neuro, &required)], Vec::new(), cancel)).await?;
        required = required.answered(holds_in);
    }
    Ok(required.into_permit(is_asked))
}

/// One question for all of them. After a yes that stands, it gives the conversation that this holds in, or an empty one for all.
pub(super) async fn ask_for_all(
    run: &RunContext,
    nodes: &[(&Arc<Neuro>, &RequiredApprovals)],
    also_starts: Vec<String>,
    cancel: &CancellationToken,
) -> Result<Option<String>, Failure> {
    let keys: Vec<Vec<String>> = nodes
        .iter()
        .map(|(neuro, required)| keys_of(run, neuro, required))
        .collect();
    let mut standing_lets = Vec::new();
    let mut seen = HashSet::new();
    for ((neuro, _), keys) in nodes.iter().zip(&keys) {
        let lines = keys.iter().map(|key| in_words(&neuro.manifest.name, key));
        standing_lets.extend(lines.filter(|line| seen.insert(line.clone())));
    }
    let question = Question {
        nodes: nodes
            .iter()
            .map(|(_, required)| required.node.clone())
            .collect(),
        also_starts,
        standing_lets,
        ..Question::default()
    };
    let holds_in = match ask(run, question, cancel).await? {
        Answer::Always if run.agreement.is_none() => Some(String::new()),
        Answer::Always | Answer::Conversation => {
            Some(conversation(run).to_owned()).filter(|cid| !cid.is_empty())
        }
        Answer::Once | Answer::No => None,
    };
    for ((neuro, RequiredApprovals { node, .. }), keys) in nodes.iter().zip(keys) {
        let answers: Vec<_> = keys
            .into_iter()
            .filter_map(|key| Some((holds_in.clone()?, key)))
            .collect();
        let gives_consent = !node.consent.is_empty();
        if gives_consent || !answers.is_empty() {
            save(run, neuro, answers, gives_consent).await?;
        }
    }
    Ok(holds_in)
}

/// For a request that a call makes on the standing yes that it has just had.
pub(super) async fn save_answer(
    run: &RunContext,
    neuro: &Neuro,
    holds_in: &str,
    ask: &Ask,
) -> Result<(), Failure> {
    let answers = vec![(
        holds_in.to_owned(),
        answer_keys(run, neuro, &Value::Null).of_ask(ask),
    )];
    save(run, neuro, answers, false).await
}

async fn save(
    run: &RunContext,
    neuro: &Neuro,
    answers: Vec<(String, String)>,
    gives_consent: bool,
) -> Result<(), Failure> {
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
        .await
}

fn keys_of(run: &RunContext, neuro: &Neuro, required: &RequiredApprovals) -> Vec<String> {
    let keys = answer_keys(run, neuro, &required.node.params);
    let asks = required.node.asks.iter().map(|ask| keys.of_ask(ask));
    asks.chain(flow_keys(run, neuro, required)).collect()
}

fn flow_keys(run: &RunContext, neuro: &Neuro, required: &RequiredApprovals) -> Vec<String> {
    let keys = &answer_keys(run, neuro, &required.node.params);
    let flows = required.analysis.risks.iter().flat_map(|risk| {
        risk.sources
            .iter()
            .filter_map(|source| keys.of_flow(risk, source))
    });
    flows.collect()
}

fn conversation(run: &RunContext) -> &str {
    run.turn.as_ref().map_or("", |turn| turn.log.cid.as_str())
}

fn answer_keys<'a>(run: &'a RunContext, neuro: &Neuro, params: &'a Value) -> AnswerKeys<'a> {
    AnswerKeys {
        is_jailed: run.policy.commands.confinement_of(&neuro.manifest) == Confinement::Jailed,
        workspace: &run.host.workspace.path,
        project: run.state.lock().project.clone(),
        params,
    }
}
