//! The questions that can be asked only while a call runs: about a request that it sends, or what its command opened.

use std::sync::Arc;

use neo_events::AskedNode;
use neo_policy::flow::{Danger, Labels, Risk, Source};
use neo_policy::{Action, Ask, HostAccess};
use neo_protocol::{Failure, limits, task};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::running::RunningCall;
use crate::approvals::{PostCover, RequiredApprovals};
use crate::exec::ask::can_ask;
use crate::exec::authorize::{ask_for_all, drop_what_is_answered, save_answer};

pub(super) struct Gate {
    params: Value,
    posts: PostCover,
    cancel: CancellationToken,
    /// What the person has said to each host in this call. It is held while they are asked, so that they are asked once.
    answers: Mutex<Vec<(Ask, Result<(), Failure>)>>,
}

impl Gate {
    pub fn new(params: Value, posts: PostCover, cancel: CancellationToken) -> Self {
        Self {
            params,
            posts,
            cancel,
            answers: Mutex::default(),
        }
    }

    /// `--yes` is no answer here, since a request can carry all that the call has read.
    pub async fn admit_request(
        &self,
        call: &RunningCall<'_>,
        ask: Ask,
        access: HostAccess,
        read: Option<Vec<String>>,
    ) -> Result<(), Failure> {
        let mut answers = self.answers.lock().await;
        let is_about_it = |(asked, answer): &&(Ask, Result<(), Failure>)| {
            // A yes to sending is one to fetching too, and a no to fetching is one to sending.
            let implied = if answer.is_ok() {
                Action::Post
            } else {
                Action::Get
            };
            asked.target == ask.target && [ask.action, implied].contains(&asked.action)
        };
        if let Some((_, answer)) = answers.iter().find(is_about_it) {
            return answer.clone();
        }

        let mut required = self.required(call);
        let is_new = matches!(access, HostAccess::NeedsAYes(_));
        if access != HostAccess::Preflighted {
            call.take_in_files(read.as_deref())?;
            required.analysis.risks =
                call.taint
                    .risks_of_reaching(&call.neuro.manifest.name, &ask, !is_new);
        }
        let needs_an_agreement = access == HostAccess::Granted && call.run.agreement.is_some();
        if is_new
            || needs_an_agreement
            || ask.action == Action::Post && self.posts == PostCover::SavedRequests
        {
            required.node.asks.push(ask.clone());
        }
        drop_what_is_answered(call.run, call.neuro, &self.params, &mut required);
        if !required.is_met() {
            let refusal = refusal(call, &ask, access.clone(), &required);
            if !may_ask(call, &required) || answers.len() >= limits::HOST_QUESTIONS {
                return Err(refusal);
            }
            let answer = self.ask(call, required).await.map_err(|no| Failure {
                remedy: refusal.remedy,
                ..no
            });
            answers.push((ask.clone(), answer.clone()));
            answer?;
        }
        if access != HostAccess::Preflighted {
            call.taint
                .absorb(Labels::untrusted([Source::Host(ask.target.clone())]));
        }
        match &self.posts {
            PostCover::AnyAndSave(holds_in) if ask.action == Action::Post => {
                save_answer(call.run, call.neuro, holds_in, &ask).await
            }
            _ => Ok(()),
        }
    }

    /// Only now is it known whether a command had to do with a file that came from elsewhere.
    pub async fn admit_command(
        &self,
        call: &RunningCall<'_>,
        line: String,
        opened: &[String],
        has_changes: bool,
    ) -> Result<(), Failure> {
        let known = call.taint.all().untrusted;
        // It may have changed them, but its changes are not in the workspace yet.
        let labels = call.run.host.file_labels().of(opened)?;
        let is_new = |source: &&Source| !source.is_local() && !known.contains(source);
        let sources: std::collections::BTreeSet<Source> =
            labels.untrusted.iter().filter(is_new).cloned().collect();
        call.taint.absorb(labels);
        if sources.is_empty() || !has_changes || call.grant.is_an_agent_skill() {
            return Ok(());
        }
        let mut required = self.required(call);
        required.analysis.risks = vec![Risk {
            danger: Danger::SteeredCommand,
            target: line,
            sources,
        }];
        drop_what_is_answered(call.run, call.neuro, &self.params, &mut required);
        match required.refusal_of_flows(call.run.policy.mode, can_ask(call.run)) {
            Some(refusal) => Err(refusal),
            None if required.is_met() => Ok(()),
            None => self.ask(call, required).await,
        }
    }

    fn required(&self, call: &RunningCall<'_>) -> RequiredApprovals {
        RequiredApprovals {
            node: AskedNode {
                id: call.site.id.clone(),
                neuro: call.neuro.manifest.name.clone(),
                params: self.params.clone(),
                is_running: true,
                ..AskedNode::default()
            },
            ..RequiredApprovals::default()
        }
    }

    /// In a task of its own, so that the question is closed properly if the call stops waiting for it.
    async fn ask(
        &self,
        call: &RunningCall<'_>,
        required: RequiredApprovals,
    ) -> Result<(), Failure> {
        let run = Arc::clone(call.run);
        let neuro = call.neuro.clone();
        let cancel = self.cancel.child_token();
        let _closes_it = cancel.clone().drop_guard();
        let asking = async move {
            ask_for_all(&run, &[(&neuro, &required)], Vec::new(), &cancel)
                .await
                .map(drop)
        };
        task::uninterrupted(asking).await
    }
}

fn may_ask(call: &RunningCall<'_>, required: &RequiredApprovals) -> bool {
    can_ask(call.run)
        && required
            .refusal_of_flows(call.run.policy.mode, true)
            .is_none()
}

/// What a request ends with if nobody can be asked.
fn refusal(
    call: &RunningCall<'_>,
    ask: &Ask,
    access: HostAccess,
    required: &RequiredApprovals,
) -> Failure {
    let of_the_grant = access
        .unasked()
        .err()
        .filter(|_| !required.node.asks.is_empty());
    of_the_grant
        .or_else(|| required.refusal_of_flows(call.run.policy.mode, false))
        .unwrap_or_else(|| {
            let request =
                neo_protocol::text::shorten(ask.request.as_deref().unwrap_or_default(), 200);
            Failure::denied(format!(
                "it may not send `{request}` to {}, since your standing yes was to other requests",
                ask.target
            ))
            .remedy("to allow it, answer in a chat or at a terminal, or start Neo with --yes")
        })
}
