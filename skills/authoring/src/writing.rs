//! Has the model write a draft, and fix it until it loads and passes its own tests.

use neo_sdk::model::{Message, Request, Role};
use neo_sdk::{Error, Result, Value, conversation, serde_json};
use skill_shared::{host, markdown, neo};

use crate::draft::{Draft, LAST_SAVED};
use crate::{WRITERS, answer, reply};

const REPAIRS: usize = 3;
const HISTORY_MESSAGES: u32 = 12;
const SDK: &str = include_str!("../../../sdk/js/neo.d.ts");

#[derive(serde::Deserialize)]
pub struct Input {
    text: Option<String>,
    neuro: Option<String>,
}

#[derive(Default, serde::Deserialize)]
struct Trial {
    name: String,
    requests: Vec<String>,
    replaces: bool,
    passed: usize,
    faults: Vec<String>,
}

pub fn create(input: Input) -> Result<Value> {
    offer(&input, open_unless_another_is_named(&input)?)
}

pub fn edit(input: Input) -> Result<Value> {
    let base = match (
        open_unless_another_is_named(&input)?,
        input.neuro.clone().or(conversation::variable(LAST_SAVED)?),
    ) {
        (Some(open), _) => open,
        (None, Some(name)) => Draft::named(&name)?,
        (None, None) => {
            return Err(Error::invalid_input(
                "there is no draft; name a `neuro` to change, or start one with dev_new",
            ));
        }
    };
    offer(
        &Input {
            neuro: None,
            ..input
        },
        Some(base),
    )
}

fn open_unless_another_is_named(input: &Input) -> Result<Option<Draft>> {
    Ok(Draft::open()?.filter(|open| input.neuro.as_ref().is_none_or(|name| *name == open.name)))
}

/// Writes a draft from `base`, and opens it.
fn offer(input: &Input, base: Option<Draft>) -> Result<Value> {
    let (draft, trial) = write(input, base.as_ref())?;
    let name = &draft.name;
    let base = base.filter(|base| base.name == *name);
    let diff = base.as_ref().map(|base| draft.diff_from(base));
    if diff.as_ref().is_some_and(String::is_empty) {
        return reply(format!(
            "The model left **{name}** as it was. Say more exactly what should change."
        ));
    }
    let displaced = draft.open_after(base.as_ref())?;

    let rights = match trial.requests.as_slice() {
        [] => "It asks for no rights.".to_owned(),
        requests => requests
            .iter()
            .fold("It asks to:".to_owned(), |text, request| {
                format!("{text}\n- {request}")
            }),
    };
    let verdict = format!(
        "It passed {} in the sandbox. {rights}",
        markdown::count(trial.passed, "test")
    );
    let text = match diff {
        Some(diff) => format!(
            "✏️ Draft for **{name}** changed\n\n{}\n\n{verdict}\n\nSay **apply patch** to keep this change, or **discard**.",
            markdown::fenced(&diff, "diff")
        ),
        None => format!(
            "🆕 Draft for **{name}** created\n\n{}\n\n{verdict}\n\nSay what to change, or send `dev_save` to make it live{}.",
            draft.shown(),
            if trial.replaces {
                " in place of your neuro of that name"
            } else {
                ""
            }
        ),
    };
    reply(text + &displaced)
}

fn write(input: &Input, base: Option<&Draft>) -> Result<(Draft, Trial)> {
    // Or else a planner that tries again would multiply the repairs.
    let gave_up = |result: &Value| {
        result["error"] == "failed" && WRITERS.iter().any(|name| result["neuro"] == *name)
    };
    if conversation::results()?.iter().any(gave_up) {
        return Err(Error::failed(
            "a draft has failed in this turn already; tell the user, who can reword the request",
        ));
    }
    let system = format!(
        "{}\nThe module \"neo\"\n{}",
        neo_sdk::prompt()?,
        markdown::fenced(SDK, "ts")
    );
    let mut messages = vec![
        Message::system(system),
        Message::user(request(input, base)?),
    ];
    let (mut draft, mut faults) = (base.cloned().unwrap_or_default(), String::new());
    for attempt in 1..=1 + REPAIRS {
        let answer = Request::new(messages.clone()).send()?.text;
        let mut trial: Trial = match answer::files(&answer) {
            files if files.is_empty() => Trial {
                faults: vec![
                    "the answer has no files; put each one's name on a line, and its text in a fenced block"
                        .into(),
                ],
                ..Trial::default()
            },
            files => {
                draft.files.extend(files);
                draft.files.retain(|_, text| !text.trim().is_empty());
                serde_json::from_str(&host(neo::try_draft(&draft.listed()))?)?
            }
        };
        if let Some(name) = input
            .neuro
            .as_ref()
            .filter(|name| trial.replaces && **name != trial.name)
        {
            trial.faults.push(format!(
                "neuro.toml: the name `{}` is taken; call it `{name}`",
                trial.name
            ));
        }
        if trial.faults.is_empty() {
            draft.began_as.take_if(|_| draft.name != trial.name);
            draft.name.clone_from(&trial.name);
            return Ok((draft, trial));
        }
        faults = trial
            .faults
            .iter()
            .map(|fault| format!("\n- {fault}"))
            .collect();
        log(attempt, &trial.faults);
        messages.push(Message::assistant(answer));
        messages.push(Message::user(format!(
            "That does not work yet:{faults}\nMend the cause, and send the files that change."
        )));
    }
    Err(Error::failed(format!(
        "its draft still failed after {REPAIRS} repairs; reword the request, or try another model. The last faults were:{faults}"
    )))
}

#[expect(clippy::print_stderr, reason = "a neuro's stderr is its log")]
fn log(attempt: usize, faults: &[String]) {
    faults
        .iter()
        .for_each(|fault| eprintln!("attempt {attempt}: {fault}"));
}

fn request(input: &Input, base: Option<&Draft>) -> Result<String> {
    let goal = conversation::goal()?;
    let task = input.text.as_ref().unwrap_or(&goal);
    if input.text.is_none()
        && WRITERS
            .iter()
            .any(|name| goal.split_whitespace().next() == Some(name))
    {
        return Err(Error::invalid_input(
            "say what the neuro should do, as in text=\"count the words in a file\"",
        ));
    }
    let history = conversation::history(HISTORY_MESSAGES)?
        .into_iter()
        .filter(|message| message.role == Role::User);
    let said: String = history
        .map(|message| message.text)
        .chain([goal.clone()])
        .map(|text| format!("\n- {text}"))
        .collect();
    let mut request = format!("What the user has said, oldest first:{said}\n\n");
    if let Some(base) = base {
        request += &format!("The draft so far:\n\n{}\n\n", base.shown());
    }
    if let Some(name) = &input.neuro {
        request += &format!("Call it `{}`.\n", name.trim().replace(' ', "_"));
    }
    Ok(format!("{request}Your task: {task}"))
}
