//! Tells a plan from prose in what the model sent.
//!
//! A plan is passed on as the model's own text. The host reads it, and its faults come back here.

use std::collections::BTreeMap;

use neo_sdk::conversation::Signature;
use neo_sdk::model::{Answer, ToolCall};
use neo_sdk::serde_json::value::RawValue;
use neo_sdk::{Value, json, serde_json};

use crate::TOOL;

#[derive(Debug, Default, PartialEq, serde::Serialize)]
pub struct Decision {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    pub again: bool,
}

/// Holds back streamed text for as long as it may turn out to be a plan.
#[derive(Default)]
pub struct Gate {
    held: String,
    open: bool,
}

impl Gate {
    /// The text that can be shown now.
    pub fn pass(&mut self, text: &str) -> Option<String> {
        self.held += text;
        let start = self.held.trim_start();
        self.open = self.open || !("```json".starts_with(start) || may_be_json(unfenced(start)));
        self.open.then(|| std::mem::take(&mut self.held))
    }
}

fn may_be_json(text: &str) -> bool {
    let inside = text.strip_prefix('[').map_or(text, str::trim_start);
    inside.is_empty() || inside.starts_with('{')
}

fn unfenced(text: &str) -> &str {
    let text = text.trim();
    match text
        .strip_prefix("```json")
        .or_else(|| text.strip_prefix("```"))
    {
        Some(inside) => inside.strip_suffix("```").unwrap_or(inside).trim(),
        None => text,
    }
}

pub fn decide(answer: &Answer, catalogue: &[Signature]) -> Decision {
    let prose = Some(answer.text.trim().to_owned()).filter(|text| !text.is_empty());
    match answer.tool_calls.as_slice() {
        [] => from_message(unfenced(&answer.text), catalogue).unwrap_or(Decision {
            reply: prose,
            ..Decision::default()
        }),
        [call] if call.name == TOOL => with_plan(&call.arguments, prose),
        calls => with_plan(&merge(calls), prose),
    }
}

/// Words beside a plan would tell of work that has not run. JSON or a neuro's name in place of words is a failed
/// plan, and goes to the host for its faults.
pub fn decide_under_a_schema(answer: &Answer, catalogue: &[Signature]) -> Decision {
    let decision = decide(answer, catalogue);
    let is_no_reply = |reply: &String| {
        let is_the_whole_answer = reply == answer.text.trim();
        reply.starts_with('{')
            && (is_the_whole_answer || serde_json::from_str::<Value>(reply).is_err())
            || catalogue.iter().any(|neuro| neuro.name == reply.trim())
    };
    match decision {
        Decision { plan: Some(_), .. } => Decision {
            reply: None,
            ..decision
        },
        Decision {
            reply: Some(reply), ..
        } if is_no_reply(&reply) => with_plan(&answer.text, None),
        decision => decision,
    }
}

fn with_plan(text: &str, reply: Option<String>) -> Decision {
    let plan = serde_json::from_str::<Value>(text).unwrap_or_default();
    // Some models call the tool whatever they have to say.
    let is_empty = plan["nodes"] == json!({}) || plan["nodes"] == json!([]);
    if is_empty && reply.is_some() {
        return Decision {
            reply,
            ..Decision::default()
        };
    }
    Decision {
        plan: Some(text.to_owned()),
        reply,
        again: asks_again(&plan),
    }
}

fn asks_again(plan: &Value) -> bool {
    plan["again"] == true || plan["again"] == "true"
}

/// `None` for prose, and for JSON that the user may have asked to see.
fn from_message(text: &str, catalogue: &[Signature]) -> Option<Decision> {
    if !may_be_json(text) {
        return None;
    }
    let Ok(message) = serde_json::from_str::<Value>(text) else {
        return text.contains("\"neuro\"").then(|| with_plan(text, None));
    };
    if message["name"] == TOOL {
        let arguments = field(text, "arguments").or(field(text, "parameters"))?;
        return Some(with_plan(
            &serde_json::from_str(arguments).unwrap_or_else(|_| arguments.to_owned()),
            None,
        ));
    }
    let reply = message["reply"]
        .as_str()
        .filter(|reply| !reply.trim().is_empty())
        .map(str::to_owned);
    if is_work(message.get(0).unwrap_or(&message), catalogue) {
        return Some(with_plan(text, reply));
    }
    has_only(&message, &["reply", "nodes", "again"]).then_some(Decision {
        reply,
        ..Decision::default()
    })
}

/// Whether it is a graph, or one of the original Neo's forms.
fn is_work(message: &Value, catalogue: &[Signature]) -> bool {
    let has = |key| message.get(key).is_some();
    let is_neuro = |key: &str| catalogue.iter().any(|neuro| message[key] == neuro.name);
    message["nodes"].to_string().contains("\"neuro\"")
        || has("ok") && ["flow", "plan", "question", "missing"].into_iter().any(has)
        || (has("flow") || has("plan")) && has_only(message, &["flow", "plan"])
        || *message == json!({ "type": "reply" })
        || is_neuro("action")
        || is_neuro("neuro")
        || is_neuro("name") && has_only(message, &["name", "params"])
}

fn has_only(message: &Value, keys: &[&str]) -> bool {
    message
        .as_object()
        .is_some_and(|fields| fields.keys().all(|key| keys.contains(&key.as_str())))
}

/// The text of one field of a JSON object, in which each number still has all its digits.
fn field<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(object)
        .ok()?
        .get(key)
        .map(|value| value.get())
}

/// Models sometimes send several plans, or call a neuro as though it were a tool. The nodes are
/// joined as text, so that the host still sees an id that was used twice.
fn merge(calls: &[ToolCall]) -> String {
    let (mut nodes, mut again) = (Vec::new(), false);
    for (index, call) in calls.iter().enumerate() {
        let Ok(arguments) = serde_json::from_str::<Value>(&call.arguments) else {
            return call.arguments.clone();
        };
        if call.name != TOOL {
            nodes.push(format!(
                r#""n{index}":{{"neuro":{},"params":{}}}"#,
                json!(call.name),
                call.arguments
            ));
            continue;
        }
        let planned = field(&call.arguments, "nodes")
            .and_then(|all| all.strip_prefix('{')?.strip_suffix('}'));
        let Some(planned) = planned else {
            return call.arguments.clone();
        };
        nodes.extend((!planned.trim().is_empty()).then(|| planned.to_owned()));
        again |= asks_again(&arguments);
    }
    format!("{{\"nodes\":{{{}}},\"again\":{again}}}", nodes.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(text: &str) -> Decision {
        decide(
            &Answer {
                text: text.into(),
                tool_calls: Vec::new(),
            },
            &[],
        )
    }

    fn shown(pieces: &[&str]) -> String {
        let mut gate = Gate::default();
        pieces.iter().filter_map(|piece| gate.pass(piece)).collect()
    }

    #[test]
    fn prose_streams_and_json_is_held() {
        assert_eq!(shown(&["\n", "Hel", "lo {"]), "\nHello {");
        assert_eq!(shown(&["``", "`py", "thon"]), "```python");
        assert_eq!(shown(&[" {\"no", "des\""]), "");
        assert_eq!(shown(&["``", "`js", "on\n", "{"]), "");
    }

    #[test]
    fn a_json_message_is_a_plan_only_if_it_looks_like_one() {
        let plan = r#"{"nodes": {"a": {"neuro": "echo"}}, "again": true}"#;
        let expected = Decision {
            plan: Some(plan.into()),
            reply: None,
            again: true,
        };
        assert_eq!(message(&format!("```json\n{plan}\n```")), expected);
        assert!(
            message(r#"{"ok": false, "flow": null, "question": "Which?"}"#)
                .plan
                .is_some()
        );
        assert_eq!(
            message(r#"{"reply": "Hi", "nodes": {}}"#).reply.as_deref(),
            Some("Hi")
        );
        assert_eq!(
            message(r#"{"name": "Ada"}"#).reply.as_deref(),
            Some(r#"{"name": "Ada"}"#)
        );
        assert_eq!(message(&format!("You could run {plan}")).plan, None);
    }

    #[test]
    fn near_misses_are_read_as_the_model_meant_them() {
        let mut echo = Signature::default();
        echo.name = "echo".into();
        let plan_in = |text: &str| {
            from_message(text, std::slice::from_ref(&echo)).and_then(|decision| decision.plan)
        };
        assert!(plan_in(r#"[{"name": "echo", "params": {}}]"#).is_some());
        assert_eq!(
            plan_in(r#"{"name": "run_plan", "arguments": {"nodes": 1}}"#).unwrap(),
            r#"{"nodes": 1}"#
        );
        assert_eq!(plan_in(r#"{"name": "echo", "version": "1.0"}"#), None);
        assert_eq!(
            with_plan(r#"{"nodes": {}}"#, Some("Hello".into())).plan,
            None
        );
        assert!(with_plan(r#"{"again": "true"}"#, None).again);
    }

    #[test]
    fn a_neuro_called_as_a_tool_becomes_a_node() {
        let call = ToolCall {
            name: "echo".into(),
            arguments: r#"{"text":"a"}"#.into(),
        };
        assert_eq!(
            merge(&[call]),
            r#"{"nodes":{"n0":{"neuro":"echo","params":{"text":"a"}}},"again":false}"#
        );
    }
}
