//! Puts a call's questions to the client's user: in a request of its own, or since the protocol of 2026 in the
//! call's result, which the client answers by calling again.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use neo_protocol::{Failure, task, text};
use neo_runtime::{Answer, AskedNode, Question, Runtime};
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{CallToolResponse, InputRequiredResult, InputResponses, ProtocolVersion};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use super::call::{PendingCall, error_result};

const KEY: &str = "approval";

#[derive(Clone)]
pub(super) struct Elicitor {
    runtime: Runtime,
    /// Calls that wait for an answer, by their question's id.
    suspended: Arc<Mutex<HashMap<String, PendingCall>>>,
}

fn form(question: &Question) -> Value {
    let lines = question.in_words(false);
    let allow = json!({ "type": "boolean", "title": "Allow this once", "default": false });
    let schema =
        json!({ "type": "object", "properties": { "allow": allow }, "required": ["allow"] });
    json!({ "mode": "form", "message": text::for_terminal(&format!("Neo needs your yes:\n{}", lines.join("\n"))), "requestedSchema": schema })
}

impl Elicitor {
    pub(super) fn new(runtime: Runtime) -> Self {
        Self {
            runtime,
            suspended: Arc::default(),
        }
    }

    /// Runs the work to its end, or to a question that the client must come back with.
    pub(super) async fn drive(
        &self,
        mut call: PendingCall,
        context: &RequestContext<RoleServer>,
    ) -> CallToolResponse {
        loop {
            let question = tokio::select! {
                biased;
                result = &mut call.result => return result.into(),
                Some(question) = call.questions.recv() => question,
                () = context.ct.cancelled() => {
                    call.cancel.cancel();
                    return call.result.await.into();
                }
            };
            // A yes to these would grant or install.
            if question.nodes.iter().any(AskedNode::changes_neo) {
                self.answer(&question.id, &Value::Null);
            } else if context
                .protocol_version()
                .is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
            {
                return self.suspend(call, &question);
            } else {
                let elicitor = self.clone();
                let peer = context.peer.clone();
                task::spawn(async move {
                    let asking = async {
                        peer.create_elicitation(serde_json::from_value(form(&question)).ok()?)
                            .await
                            .ok()
                    };
                    let reply = asking.await;
                    elicitor.answer(&question.id, &json!(reply));
                });
            }
        }
    }

    fn suspend(&self, call: PendingCall, question: &Question) -> CallToolResponse {
        // The rest of its plan, and the question's deadline, go on meanwhile.
        let running = task::spawn(call.result)
            .map(|ended| ended.unwrap_or_else(|panic| error_result(&Failure::bug(panic))));
        let mut suspended = self.suspended.lock();
        let open = self.runtime.open_questions();
        suspended.retain(|id, _| open.iter().any(|question| question.id == *id));
        suspended.insert(
            question.id.clone(),
            PendingCall {
                result: running.boxed(),
                ..call
            },
        );
        let requests = serde_json::from_value(
            json!({ KEY: { "method": "elicitation/create", "params": form(question) } }),
        );
        InputRequiredResult::new(requests.ok(), Some(question.id.clone())).into()
    }

    pub(super) fn resume(
        &self,
        id: &str,
        responses: Option<&InputResponses>,
        can_ask: bool,
    ) -> Result<PendingCall, Failure> {
        let call = can_ask.then(|| self.suspended.lock().remove(id)).flatten();
        let call = call.ok_or_else(|| {
            Failure::invalid_input("that question is no longer open; make the call again")
        })?;
        self.answer(
            id,
            responses
                .and_then(|responses| responses.get(KEY))
                .unwrap_or(&Value::Null),
        );
        Ok(call)
    }

    /// Anything but a clear yes is a no.
    pub(super) fn answer(&self, id: &str, reply: &Value) {
        let is_a_yes = reply["action"] == "accept" && reply["content"]["allow"] == true;
        // If it has just expired, the call says so.
        let _ = self
            .runtime
            .answer(id, if is_a_yes { Answer::Once } else { Answer::No });
    }
}
