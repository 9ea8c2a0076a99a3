//! `neo` and `neo chat`.

use std::io::{IsTerminal, stdin};
use std::pin::pin;
use std::sync::mpsc;

use futures::TryStreamExt;
use neo_protocol::{ConversationId, Failure, TurnStatus, topic};
use neo_runtime::Runtime;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::args::{ChatArgs, Global};
use crate::transcript::Transcript;
use crate::{Exit, output, wiring};

const HELP: &str = "\
Write a message, or call a neuro without a model:
  prime_checker number=97
  read_file path=notes.md | write_file filename=copy.md
  neuro_list                  shows what can be called
Ctrl-C cancels a turn. /exit or Ctrl-D leaves.";

struct Chat {
    runtime: Runtime,
    cid: ConversationId,
    json: bool,
}

pub async fn run(global: &Global, args: ChatArgs) -> Result<Exit, Failure> {
    let cid = args.cid.map_or_else(ConversationId::generate, Ok)?;
    let chat = Chat { runtime: wiring::open(global).await?, cid, json: global.json };
    match args.prompt {
        Some(message) => chat.turn(&message).await,
        None => chat.converse().await,
    }
}

impl Chat {
    async fn converse(&self) -> Result<Exit, Failure> {
        let at_terminal = stdin().is_terminal();
        if at_terminal {
            self.greet();
        }
        // Held until the next prompt, so that news never lands in the line being typed.
        let (tell, news) = mpsc::channel();
        let watching = tokio::spawn(self.runtime.watch(move |change| drop(tell.send(change.clone()))));
        let cannot_read = |error| Failure::failed(format!("cannot read from the terminal: {error}"));
        let mut editor = DefaultEditor::new().map_err(cannot_read)?;
        let mut worst = Exit::Done;
        loop {
            let read = tokio::task::block_in_place(|| editor.readline(if at_terminal { "› " } else { "" }));
            news.try_iter().for_each(|change| output::change(&change));
            let line = match read {
                Ok(line) => line,
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => break,
                Err(error) => return Err(cannot_read(error)),
            };
            let _ = editor.add_history_entry(&line);
            match line.trim_start_matches('\u{feff}').trim() {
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

    fn greet(&self) {
        let runtime = &self.runtime;
        let model = runtime.model_name().unwrap_or("no model");
        let (version, workspace) = (env!("CARGO_PKG_VERSION"), runtime.workspace().display());
        output::aside(
            output::PLAIN,
            &format!("Neo {version} · {model} · {} mode · {workspace}", runtime.mode()),
        );
        output::note("Try `prime_checker number=97` or `neuro_list`. /help says more, and Ctrl-D leaves.");
        runtime.problems().iter().for_each(|problem| output::warning(&problem.to_string()));
    }

    async fn turn(&self, message: &str) -> Result<Exit, Failure> {
        let mut stop = pin!(wiring::stop_signal()?.cancelled_owned());
        let mut events = pin!(self.runtime.events(self.cid.clone(), Some(u64::MAX))?);
        let submitted = self.runtime.submit(&self.cid, message).await?;
        let (mut transcript, mut stopping) = (Transcript::default(), false);
        loop {
            let event = tokio::select! {
                event = events.try_next() => event?,
                () = &mut stop, if !stopping => {
                    stopping = true;
                    self.runtime.cancel(&self.cid);
                    continue;
                }
            };
            let Some(event) = event.filter(|event| event.turn == submitted.turn) else { continue };
            if self.json {
                output::json_line(&event);
            } else {
                transcript.show(&event);
            }
            if event.topic == topic::TASK_DONE {
                break;
            }
        }
        Ok(if submitted.wait().await.status == TurnStatus::Completed { Exit::Done } else { Exit::Failed })
    }
}
