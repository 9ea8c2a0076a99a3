//! The tools that hand Neo a whole task, to run in the background.

use std::time::Duration;

use futures::FutureExt;
use neo_protocol::{ConversationId, Failure, Object, json as values};
use neo_runtime::{Runtime, Thread, ThreadError, Tool};
use rmcp::model::CallToolResult;
use serde_json::{Value, json};

use super::call::{PendingCall, error_in_text, error_result};
use super::elicitation::Elicitor;

const MESSAGES: u64 = 20;
const POLL: Duration = Duration::from_millis(50);

/// Each one's name, its params with `?` after an optional one, and what it does.
const TOOLS: [(&str, &[&str], &str); 6] = [
    (
        "neo_submit_task",
        &["message", "workspace"],
        "Starts a task in the background, and returns its thread_id at once. One task runs in a workspace at a time.",
    ),
    (
        "neo_task_status",
        &["thread_id"],
        "Gives a task's status, RUNNING, WAITING_FOR_FEEDBACK, COMPLETED, FAILED or TERMINATED, and its last reply.",
    ),
    (
        "neo_send_feedback",
        &["thread_id", "message"],
        "Answers a task's question, or adds to a task. It cannot approve anything.",
    ),
    (
        "neo_get_messages",
        &["thread_id", "limit?", "before?"],
        "Gives a task's latest messages, oldest first.",
    ),
    (
        "neo_stop_task",
        &["thread_id"],
        "Stops a task. What it has finished stays.",
    ),
    (
        "neo_list_tasks",
        &[],
        "Lists the latest tasks, newest first.",
    ),
];

fn schema_of(param: &str) -> Value {
    match param {
        "workspace" => {
            json!({ "type": "string", "description": "A folder in Neo's own workspace, or \".\" for all of it" })
        }
        "limit" => json!({ "type": "integer", "minimum": 0, "default": MESSAGES }),
        "before" => json!({ "type": "integer", "minimum": 0, "description": "A message's id" }),
        _ => json!({ "type": "string" }),
    }
}

pub(super) fn tools() -> impl Iterator<Item = Tool> {
    TOOLS.into_iter().map(|(name, params, description)| {
        let properties: Object = params.iter().map(|param| param.trim_end_matches('?')).map(|param| (param.into(), schema_of(param))).collect();
        let (required, acts): (Vec<_>, _) = (params.iter().filter(|param| !param.ends_with('?')).collect(), params.contains(&"message"));
        Tool {
            name: name.into(),
            description: description.into(),
            input_schema: json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }),
            output_schema: json!({ "type": "object" }),
            is_read_only: !acts && name != "neo_stop_task",
            is_destructive: acts,
            reaches_out: acts,
        }
    })
}

fn shown(thread: &Thread) -> Value {
    let mut status = json!(thread);
    if let Some(question) = &thread.approval {
        let lines = question.in_words(false);
        status["needs_approval"] = format!(
            "Only the user can allow this, and feedback does not:\n{}",
            lines.join("\n")
        )
        .into();
    }
    status
}

pub(super) struct TaskTools<'a> {
    pub runtime: &'a Runtime,
    pub elicitor: &'a Elicitor,
    pub is_on_stdio: bool,
}

impl TaskTools<'_> {
    /// `None` if it is not one of these.
    pub(super) async fn call(
        &self,
        name: &str,
        params: &Object,
        can_ask: bool,
    ) -> Result<Option<PendingCall>, Failure> {
        let Some((_, known, _)) = TOOLS.iter().find(|(own, ..)| *own == name) else {
            return Ok(None);
        };
        if let Some(unknown) = params.keys().find(|key| {
            known
                .iter()
                .all(|known| known.trim_end_matches('?') != *key)
        }) {
            return Err(Failure::invalid_input(format!(
                "unknown parameter `{unknown}`; it takes [{}]",
                known.join(", ")
            )));
        }
        let runtime = self.runtime;
        let given = |key: &str| params.get(key).unwrap_or(&Value::Null);
        let wrong = |key: &str, wanted| {
            Failure::invalid_input(format!(
                "`{key}` must be {wanted}, not {}",
                values::describe(given(key))
            ))
        };
        let words = |key| given(key).as_str().ok_or_else(|| wrong(key, "a string"));
        let number = |key, default| {
            given(key)
                .as_u64()
                .or(given(key).is_null().then_some(default))
                .ok_or_else(|| wrong(key, "a whole number"))
        };
        let cid = || words("thread_id")?.parse::<ConversationId>();
        let started = |cid: ConversationId| json!({ "thread_id": cid, "status": "RUNNING" });
        let answer = match name {
            "neo_submit_task" => runtime
                .start_thread(words("message")?, words("workspace")?)
                .await
                .map(started),
            "neo_send_feedback" => runtime
                .give_feedback(&cid()?, words("message")?)
                .await
                .and(Ok(shown(&runtime.thread(&cid()?).await?))),
            "neo_task_status" => return self.status(cid()?, can_ask).await.map(Some),
            "neo_stop_task" => Ok(shown(&runtime.stop_thread(&cid()?).await?)),
            "neo_list_tasks" => Ok(
                json!({ "tasks": runtime.threads().await?.iter().map(shown).collect::<Value>() }),
            ),
            _ => {
                let all = runtime
                    .messages(&runtime.thread(&cid()?).await?.thread_id)
                    .await?;
                let end = number("before", u64::MAX)?
                    .saturating_sub(1)
                    .min(all.len() as u64);
                let start = end.saturating_sub(number("limit", MESSAGES)?);
                let numbered = (1..).zip(all).take(end as usize).skip(start as usize);
                let messages: Value = numbered.map(|(id, message)| json!({ "id": id, "sender": message.sender, "text": message.text, "ts": message.ts })).collect();
                Ok(json!({ "messages": messages, "has_more": start > 0 }))
            }
        };
        Ok(Some(PendingCall::done(match answer {
            Ok(answer) => CallToolResult::structured(answer),
            Err(ThreadError::Other(failure)) => error_result(&failure),
            Err(ThreadError::Busy(owner)) => {
                let message = format!(
                    "the task {owner} is running in that workspace; wait for it, or stop it"
                );
                error_in_text(
                    &json!({ "error": "WORKSPACE_BUSY", "message": message, "thread_id": owner }),
                )
            }
        })))
    }

    /// A task has no request of its own to ask in, so its question is put when its status is asked for.
    async fn status(&self, cid: ConversationId, can_ask: bool) -> Result<PendingCall, Failure> {
        let runtime = self.runtime.clone();
        let thread = self.runtime.thread(&cid).await?;
        let Some(question) = thread
            .approval
            .clone()
            .filter(|_| can_ask || self.is_on_stdio)
        else {
            return Ok(PendingCall::done(CallToolResult::structured(shown(
                &thread,
            ))));
        };
        Ok(PendingCall::new(can_ask, |caller| {
            match caller.questions {
                Some(questions) => _ = questions.send(question.clone()),
                None => self.elicitor.answer(&question.id, &Value::Null),
            }
            async move {
                while !caller.cancel.is_cancelled()
                    && runtime.open_questions().iter().any(|open| open.id == question.id)
                {
                    tokio::time::sleep(POLL).await;
                }
                runtime.thread(&cid).await.map_or_else(
                    |failure| error_result(&failure),
                    |thread| {
                        let mut shown = shown(&thread);
                        if !can_ask {
                            shown["notice"] =
                                "Its question counted as a no, since this client offers no elicitation."
                                    .into();
                        }
                        CallToolResult::structured(shown)
                    },
                )
            }
            .boxed()
        }))
    }
}
