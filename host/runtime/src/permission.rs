//! Works out what calls need a yes for, gets it, and remembers the answers that stand.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use neo_policy::flow::Risk;
use neo_policy::{Action, Ask, Consent, Grant};
use neo_protocol::{Failure, Object, text};
use neo_store::ConsentChange;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::guard::{Given, Judged, Marks};
use crate::neuros::change_to;
use crate::scope::Scope;
use crate::{Answer, Approver, AskedNode};
use crate::{Flow, Neuro};

/// What one node needs before it can run in full.
#[derive(Clone)]
pub(crate) struct Needs {
    neuro: Arc<Neuro>,
    pub node: AskedNode,
    /// Its risks are those that no answer covers yet.
    pub judged: Judged,
    /// The mode asks about something, even if an answer covers it.
    is_asked_about: bool,
    /// The results that it was judged with, and so may read.
    results: usize,
}

/// What lets a node's calls start.
#[derive(Default)]
pub(crate) struct Clearance {
    /// There is a yes to whatever the mode asks.
    pub approved: bool,
    pub judged: Judged,
    pub results: usize,
    /// It ended before the turn was resumed, so none of its calls is made. One with no outcome gives this.
    pub ended_with: Option<Failure>,
}

impl Clearance {
    pub fn of_what_ended(failure: Option<Failure>) -> Self {
        let changed = || Failure::failed("it had ended before Neo stopped, but with other params");
        Self { ended_with: Some(failure.unwrap_or_else(changed)), ..Self::default() }
    }
}

impl Needs {
    pub fn is_irreversible(&self) -> bool {
        self.node.asks.iter().any(|ask| ask.action.is_irreversible())
            || self.judged.is_irreversible && !self.judged.risks.is_empty()
    }

    pub fn is_met(&self) -> bool {
        self.node.asks.is_empty() && self.node.consent.is_empty() && self.node.flows.is_empty()
    }

    /// What is left, given a yes to what was foreseen. One that was asked only for consent has no yes for
    /// whatever its final params need.
    pub fn after(mut self, approved: &Self) -> Self {
        if !approved.node.asks.is_empty() {
            self.node.asks.clear();
        }
        self.keep_risks(|risk| !approved.judged.risks.iter().any(|known| known.covers(risk)));
        self
    }

    fn keep_risks(&mut self, is_open: impl Fn(&Risk) -> bool) {
        self.judged.risks.retain(is_open);
        self.node.flows = self.judged.risks.iter().map(|risk| Flow::of(risk, &self.node.id)).collect();
    }
}

impl Scope {
    pub fn needs(
        &self,
        id: &str,
        neuro: &Arc<Neuro>,
        params: &Value,
        given: Given,
    ) -> Result<Needs, Failure> {
        self.needs_given(&self.marks.lock(), id, neuro, params, given)
    }

    /// `params` is one call's, or a list of them. They may lack inputs, and then narrow the grant less.
    pub fn needs_given(
        &self,
        marks: &Marks,
        id: &str,
        neuro: &Arc<Neuro>,
        params: &Value,
        given: Given,
    ) -> Result<Needs, Failure> {
        let manifest = &neuro.manifest;
        let node = AskedNode { id: id.to_owned(), neuro: manifest.name.clone(), ..AskedNode::default() };
        let mut needs = Needs {
            neuro: neuro.clone(),
            node,
            judged: Judged::default(),
            is_asked_about: false,
            results: self.ledger.ended(),
        };
        if !self.runtime.has_a_standing(neuro) {
            return Ok(Needs { judged: Judged::of(given), ..needs });
        }
        let setting = self.setting_for(&manifest.name);
        let mut standing = self.runtime.standing(&neuro.listing())?;
        if self.runtime.0.audience == Approver::Person {
            needs.node.consent = standing.wishes(manifest);
        }
        if !needs.node.consent.is_empty() {
            standing.consent =
                Some(Consent::grant(manifest, standing.consent.take(), &[]).map_err(Failure::failed)?);
        }
        // One that is refused outright will say so when it is called.
        let grant = |call: &Value| {
            let params = call.as_object().filter(|_| narrows(manifest)).cloned().unwrap_or_else(Object::new);
            Grant::new(manifest, &standing, &setting, &mut manifest.bind_what_is_given(params)).ok()
        };
        let calls = params.as_array().map_or(std::slice::from_ref(params), Vec::as_slice);
        let calls: Vec<(Grant, &Value)> =
            calls.iter().filter_map(|call| Some((grant(call)?, call))).collect();
        needs.node.asks = calls.iter().flat_map(|(grant, _)| grant.asks()).collect();
        needs.is_asked_about = !needs.node.asks.is_empty();
        needs.judged = self.judge(marks, neuro, calls, given)?;

        let origin = neuro.origin.to_string();
        let stands = |key: String| {
            self.runtime
                .0
                .store
                .is_approved(&manifest.name, &origin, self.conversation(), &key)
                .unwrap_or(false)
        };
        let mut seen = HashSet::new();
        needs.node.asks.retain(|ask| seen.insert(json!(ask).to_string()) && !stands(self.key(ask, params)));
        let is_answered =
            |risk: &Risk| self.runtime.0.trust.covers(risk) || stands(self.flow_key(risk, params));
        needs.keep_risks(|risk| !self.setting.mode.asks_about_flows() || !is_answered(risk));
        if !needs.is_met() {
            needs.node.params = params.clone();
        }
        Ok(needs)
    }

    /// Why its flows are refused unasked, if they are.
    pub fn refusal_of_flows(&self, needs: &Needs) -> Option<Failure> {
        let mode = needs.judged.risks.first().map(|_| self.setting.mode)?;
        let sentences: Vec<&str> = needs.node.flows.iter().map(|flow| flow.sentence.as_str()).collect();
        let refusal = Failure::denied(sentences.join("; "));
        if !mode.asks_about_flows() {
            return Some(
                refusal
                    .remedy(format!("{mode} mode allows no such flow; choose another with /mode or --mode")),
            );
        }
        let names: BTreeSet<&str> = needs.judged.risks.iter().flat_map(Risk::needs_trust_in).collect();
        let flags: String =
            names.into_iter().map(|name| format!(" --trust {}", text::shell_word(name))).collect();
        (!self.can_ask()).then(|| {
            refusal
                .remedy(format!("to allow it, answer in a chat or at a terminal, or start Neo with{flags}"))
        })
    }

    /// With nobody to ask, a node runs on what the mode allows, unless data would flow where it must not.
    pub async fn clear(&self, needs: Needs, cancel: &CancellationToken) -> Result<Clearance, Failure> {
        if let Some(refusal) = self.refusal_of_flows(&needs) {
            return Err(refusal);
        }
        let is_asked = !needs.is_met() && self.can_ask();
        if is_asked {
            self.ask_for(&[&needs], cancel).await?;
        }
        let approved = needs.is_asked_about && (is_asked || needs.is_met());
        Ok(Clearance { approved, judged: needs.judged, results: needs.results, ended_with: None })
    }

    /// One question for all of them.
    pub async fn ask_for(&self, all: &[&Needs], cancel: &CancellationToken) -> Result<(), Failure> {
        let answer = self.ask(all.iter().map(|needs| needs.node.clone()).collect(), cancel).await?;
        let stands_in = match answer {
            Answer::Always => Some(""),
            Answer::Conversation => Some(self.conversation()).filter(|cid| !cid.is_empty()),
            Answer::Once | Answer::No => None,
        };
        for Needs { neuro, node, judged, .. } in all {
            let asks = node.asks.iter().map(|ask| self.key(ask, &node.params));
            let keys = asks.chain(judged.risks.iter().map(|risk| self.flow_key(risk, &node.params)));
            let answers: Vec<_> = keys.filter_map(|key| Some((stands_in?.to_owned(), key))).collect();
            let (manifest, gives_consent) = (neuro.manifest.clone(), !node.consent.is_empty());
            if answers.is_empty() && !gives_consent {
                continue;
            }
            let decide = move |earlier| match earlier {
                // It was revoked while the question was open, and the later word counts.
                Some(Consent::Revoked) => Ok(ConsentChange::default()),
                earlier if gives_consent => {
                    let consent = Consent::grant(&manifest, earlier, &[]).map_err(Failure::failed)?;
                    Ok(ConsentChange { answers, ..change_to(&consent) })
                }
                _ => Ok(ConsentChange { answers, ..ConsentChange::default() }),
            };
            self.runtime.change_consent(&neuro.listing(), decide).await?;
        }
        Ok(())
    }

    fn conversation(&self) -> &str {
        self.journal.as_ref().map_or("", |journal| journal.cid.as_str())
    }

    /// What a standing answer is kept under. A yes to one exact command includes the rest of its params,
    /// since `python3` does whatever its stdin says.
    fn key(&self, ask: &Ask, params: &Value) -> String {
        let mut key = json!(ask);
        if ask.action == Action::Command && !ask.target.ends_with('…') {
            key["params"] = hex::encode(Sha256::digest(params.to_string())).into();
        }
        // Elsewhere, the same words run another `main.py`.
        if ask.action == Action::Command {
            key["in"] = json!([self.runtime.0.workspace.display().to_string(), self.state.lock().project]);
        }
        key.to_string()
    }

    /// A yes to a request or a command is none to the data in it, so this differs from their own keys.
    fn flow_key(&self, risk: &Risk, params: &Value) -> String {
        let action = if risk.is_about_a_command() { Action::Command } else { Action::Get };
        json!([risk.danger, self.key(&Ask { action, target: risk.target.clone() }, params)]).to_string()
    }
}

/// If not, its params need not be copied to find its grant. A planner's are large.
fn narrows(manifest: &neo_policy::Manifest) -> bool {
    manifest.inputs.values().any(neo_policy::Field::narrows_the_grant)
}
