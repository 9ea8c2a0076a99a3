//! `neo` and `neo chat`.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures::TryStreamExt;
use neo_protocol::{ConversationId, Failure, TurnStatus, topic};
use neo_runtime::{Authority, Question, Runtime};

use crate::args::{ChatArgs, Global};
use crate::keyboard::{Keyboard, Typed};
use crate::signals::{Signals, Told};
use crate::transcript::Transcript;
use crate::{Exit, approval, output};

const HELP: &str = "\
Write a message, or call a neuro without a model:
  prime_checker number=97
  read_file path=notes.md | write_file filename=copy.md
  neuro_list                  shows what can be called
/log, /diff, /undo and /redo show and take back changes to files.
/mode says how much Neo does without asking, and /mode NAME changes it.
Ctrl-C cancels a turn. /exit or Ctrl-D leaves.";

/// How long a turn may be silent before Neo says what it is waiting for.
const LULL: Duration = Duration::from_millis(500);

struct Chat<'a> {
    runtime: &'a Runtime,
    cid: ConversationId,
    json: bool,
    keyboard: Keyboard,
    signals: Signals,
    /// A signal has asked for the whole chat to end, and not only a turn.
    ending: bool,
}

pub async fn run(global: &Global, runtime: &Runtime, args: ChatArgs) -> Result<Exit, Failure> {
    let cid = args.cid.map_or_else(ConversationId::generate, Ok)?;
    let (keyboard, signals) = (Keyboard::new(), Signals::listen()?);
    let mut chat = Chat { runtime, cid, json: global.json, keyboard, signals, ending: false };
    match args.prompt {
        Some(message) => chat.turn(&message).await,
        None => chat.converse().await,
    }
}

impl Chat<'_> {
    async fn converse(&mut self) -> Result<Exit, Failure> {
        let at_terminal = Keyboard::is_a_terminal();
        if at_terminal {
            self.greet();
        }
        // Held until a line is entered, so that news never lands in the line being typed.
        let (tell, news) = mpsc::channel();
        let watching = tokio::spawn(self.runtime.watch(move |change| drop(tell.send(change.clone()))));
        let mut worst = Exit::Done;
        while !self.ending {
            let typed = tokio::select! {
                typed = self.keyboard.read("› ") => typed?,
                _ = self.signals.next() => return Ok(Exit::Failed),
            };
            news.try_iter().for_each(|change| output::change(&change));
            let line = match typed {
                Typed::Line(line) => line,
                Typed::Interrupt => continue,
                Typed::End => break,
            };
            self.keyboard.remember(&line);
            match line.as_str() {
                "" => {}
                "/exit" | "/quit" => break,
                "/help" => output::line(HELP),
                message => match self.turn(message).await {
                    Ok(exit) => worst = worst.max(exit),
                    Err(failure) if at_terminal => output::error(&failure.to_string()),
                    Err(failure) => return Err(failure),
                },
            }
        }
        watching.abort();
        if at_terminal && self.runtime.last_seq(&self.cid)? > 0 {
            output::note(&format!("To go on with this conversation: neo --cid {}", self.cid));
        }
        // A script wants to know if any turn failed. A person has seen it.
        Ok(if at_terminal { Exit::Done } else { worst })
    }

    fn cancel(&mut self, told: Told) {
        self.ending |= told == Told::Terminate || !Keyboard::is_a_terminal();
        if Keyboard::is_a_terminal() {
            // The terminal has echoed ^C.
            output::prompt("\n");
        }
        self.runtime.cancel(&self.cid);
    }

    fn greet(&self) {
        let runtime = self.runtime;
        let model = runtime.model_name().unwrap_or("no model");
        let (version, workspace) = (env!("CARGO_PKG_VERSION"), runtime.workspace().display());
        output::aside(
            output::PLAIN,
            &format!(
                "Neo {version} · {model} · {} mode · {workspace}",
                runtime.mode_of(&self.cid).unwrap_or(runtime.mode())
            ),
        );
        output::note("Try `prime_checker number=97` or `neuro_list`. /help says more, and Ctrl-D leaves.");
        runtime.problems().iter().for_each(|problem| output::warning(&problem.to_string()));
    }

    async fn turn(&mut self, message: &str) -> Result<Exit, Failure> {
        let mut events = pin!(self.runtime.events(self.cid.clone(), Some(u64::MAX))?);
        let from = if Keyboard::is_a_terminal() { Authority::Owner } else { Authority::Anyone };
        let submitted = self.runtime.submit(&self.cid, message, from).await?;
        let mut transcript = Transcript::default();
        loop {
            let event = tokio::select! {
                event = events.try_next() => event?,
                told = self.signals.next() => {
                    self.cancel(told);
                    None
                }
                () = tokio::time::sleep(LULL) => {
                    transcript.show_running();
                    None
                }
            };
            let Some(event) = event.filter(|event| event.turn == submitted.turn) else { continue };
            if self.json {
                output::json_line(&event);
            } else {
                transcript.show(&event);
            }
            let is_asked = |question: &Arc<Question>| {
                event.topic == topic::APPROVAL_REQUEST && event.data["id"] == question.id
            };
            if let Some(question) = self.runtime.open_questions().into_iter().find(is_asked) {
                transcript.end_stream();
                tokio::select! {
                    () = approval::put(self.runtime, &question) => {}
                    told = self.signals.next() => self.cancel(told),
                }
            }
            if event.topic == topic::TASK_DONE {
                break;
            }
        }
        Ok(if submitted.wait().await.status == TurnStatus::Completed { Exit::Done } else { Exit::Failed })
    }
}
