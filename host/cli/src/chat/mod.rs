//! `neo` and `neo chat`.

mod backend;
mod completion;
mod editor;
mod events;
mod graph;
mod greeting;
mod markdown;
mod model_setup;
mod piped;
mod previews;
mod refusals;
mod remote;
mod roles;
mod screen;
mod slash;
mod transcript;
mod turn;
mod type_ahead;

use std::pin::pin;
use std::sync::mpsc;

pub use backend::Backend;
use neo_protocol::{ConversationId, Failure, TurnId, text};
use neo_runtime::{Change, DirectCall, Home, Overview};
pub use remote::Remote;

use self::completion::Completion;
use self::editor::{Editor, Input};
use self::events::EventStream;
use self::refusals::Refusals;
use self::remote::{Backoff, RemoteError};
use self::screen::Screen;
use self::slash::{CommandOutcome, View};
use self::transcript::Transcript;
use self::turn::Turn;
use self::type_ahead::TypeAhead;
use crate::args::{ChatArgs, Global};
use crate::exit::Exit;
use crate::keyboard;
use crate::output::{self, CYAN, DIM, Line};
use crate::signals::{Signals, StopSignal};

struct Chat<'a> {
    global: &'a Global,
    backend: Backend,
    cid: ConversationId,
    view: View,
    signals: Signals,
    /// As it was last seen.
    overview: Overview,
    /// It is one turn, for `-p`, with no prompt after it.
    is_one_turn: bool,
    type_ahead: TypeAhead,
    ending: bool,
}

pub async fn run(
    global: &Global,
    backend: Backend,
    home: &Home,
    args: &ChatArgs,
) -> Result<Exit, Failure> {
    let cid = match &args.cid {
        Some(cid) => cid.clone(),
        None if args.continues => backend.latest_conversation().await?,
        None => ConversationId::generate()?,
    };
    let view = View {
        draws_plans: output::is_a_screen() && !args.no_dag,
        shows_events: args.debug,
        last_plan: None,
    };
    let signals = Signals::listen()?;
    let overview = Overview::default();
    let is_one_turn = args.prompt.is_some();
    let type_ahead = TypeAhead::default();
    let mut chat = Chat {
        global,
        backend,
        cid,
        view,
        signals,
        overview,
        is_one_turn,
        type_ahead,
        ending: false,
    };
    // A script is told at once that its address is wrong.
    chat.refresh_overview(keyboard::is_a_terminal()).await?;

    chat.choose_for_the_flags().await?;
    if args.dev {
        chat.choose("/dev on").await?;
    }
    match &args.prompt {
        Some(message) if message.trim().is_empty() || neo_runtime::is_a_rewind(message) => {
            chat.send(message).await
        }
        Some(message) => {
            let message = chat.with_piped_input(message).await?;
            chat.resume_interrupted().await?;
            chat.take(&message).await
        }
        None => chat.repl(Editor::new(home.history())).await,
    }
}

impl Chat<'_> {
    async fn repl(&mut self, mut editor: Editor) -> Result<Exit, Failure> {
        let at_terminal = keyboard::is_a_terminal();
        // Held until a message is entered, so that news never lands in the line being typed.
        let (tell, news) = mpsc::channel();
        let watching = match &self.backend {
            Backend::Local(runtime) => Some(tokio::spawn(
                runtime.watch(move |change| drop(tell.send(change.clone()))),
            )),
            Backend::Remote(_) => None,
        };
        if at_terminal {
            greeting::greet(&self.backend, &self.overview);
            if self.overview.seq > 0 && !self.global.json {
                let messages = self.backend.messages(&self.cid).await?;
                greeting::show_last_exchange(&messages, &self.overview);
            }
            if let Some(running) = self.overview.running.filter(|_| watching.is_none()) {
                let events = self.backend.follow(&self.cid, None).await?;
                self.follow(events, running).await?;
            }
        }
        let mut worst = self.resume_interrupted().await?;
        while !self.ending {
            // A server that has gone is waited for when there is something to send.
            let _ = self.refresh_overview(false).await;
            // The turn has said so itself, if it saved one.
            news.try_iter()
                .filter(|change| !matches!(change, Change::Live { .. }))
                .for_each(|change| output::change(&change));
            let Some(typed) = self.next_message(&mut editor).await? else {
                return Ok(Exit::Failed);
            };
            news.try_iter().for_each(|change| output::change(&change));
            match typed {
                Input::Message(message) => match self.take(&message).await {
                    Ok(exit) => worst = worst.max(exit),
                    Err(failure) if at_terminal => output::error(&failure.to_string()),
                    Err(failure) => return Err(failure),
                },
                Input::Interrupt => output::note("/exit or Ctrl-D leaves."),
                Input::End => break,
            }
        }
        watching.inspect(|watching| watching.abort());
        if at_terminal && self.overview.seq > 0 {
            let url = self
                .backend
                .server_url()
                .map(|url| format!(" --url {url}"))
                .unwrap_or_default();
            output::note(&format!(
                "To go on with this conversation: neo{url} --cid {}",
                text::shell_word(self.cid.as_str())
            ));
        }
        // A script wants to know if any turn failed. A person has seen it.
        Ok(if at_terminal { Exit::Done } else { worst })
    }

    /// A command or a direct call has no place for input, and leaves it for whatever reads it next.
    async fn with_piped_input(&mut self, message: &str) -> Result<String, Failure> {
        let is_a_call = |call: DirectCall| {
            call.neuros()
                .all(|name| self.overview.neuros.contains_key(name))
        };
        if keyboard::is_a_terminal()
            || message.starts_with('/')
            || neo_runtime::command_in(message).is_some()
            || DirectCall::parse(message).is_some_and(is_a_call)
        {
            return Ok(message.to_owned());
        }
        tokio::select! {
            message = piped::after(message) => message,
            _ = self.signals.next() => Err(Failure::failed("nothing was sent")),
        }
    }

    /// Goes on with the turns that were cut off when Neo last stopped. A server does that by itself.
    async fn resume_interrupted(&mut self) -> Result<Exit, Failure> {
        let Backend::Local(runtime) = &self.backend else {
            return Ok(Exit::Done);
        };
        let mut events = self.backend.follow(&self.cid, None).await?;
        let mut worst = Exit::Done;
        for turn in runtime.resume_turns(Some(&self.cid)).await? {
            worst = worst.max(self.follow_one(&mut events, turn).await?);
        }
        Ok(worst)
    }

    /// `None` if a signal ends the chat.
    async fn next_message(&mut self, editor: &mut Editor) -> Result<Option<Input>, Failure> {
        let prompt = self.prompt();
        let typed = if let Some(message) = self.type_ahead.messages.pop_front() {
            output::line(&(output::words_of(&prompt) + &message));
            Input::Message(message)
        } else {
            let mut reading = pin!(editor.read(
                &prompt,
                self.type_ahead.take_unfinished(),
                Completion(self.overview.clone())
            ));
            loop {
                tokio::select! {
                    typed = &mut reading => break typed?,
                    signal = self.signals.next() => if signal == StopSignal::Terminate || !keyboard::is_a_terminal() {
                        return Ok(None);
                    },
                }
                // A terminal that the editor cannot drive has dropped the line itself.
                output::prompt(&format!("\n{}", output::words_of(&prompt)));
            }
        };
        if let Input::Message(message) = &typed {
            editor.remember(message);
        }
        Ok(Some(typed))
    }

    async fn take(&mut self, message: &str) -> Result<Exit, Failure> {
        match self.view.handle(message) {
            CommandOutcome::No => return self.send(message).await,
            CommandOutcome::Misused(advice) => return Err(Failure::invalid_input(advice)),
            CommandOutcome::Exit => self.ending = true,
            CommandOutcome::New => {
                (self.cid, self.view.last_plan) = (ConversationId::generate()?, None);
                self.choose_for_the_flags().await?;
                output::note("This is a new conversation. /conversations lists the others.");
            }
            CommandOutcome::Setup => self.set_up_a_model().await?,
            CommandOutcome::Done => {}
        }
        Ok(Exit::Done)
    }

    async fn set_up_a_model(&mut self) -> Result<(), Failure> {
        let runtime = match (&self.backend, &self.overview.model) {
            (_, Some(model)) => {
                return Err(Failure::invalid_input(format!(
                    "Neo already uses `{model}`; /model chooses another"
                )));
            }
            (Backend::Local(runtime), None) if keyboard::has_a_person() => runtime.clone(),
            _ => {
                return Err(Failure::invalid_input(
                    "/setup needs a terminal, and a chat without --url",
                ));
            }
        };
        let is_chosen = tokio::select! {
            is_chosen = model_setup::run(&runtime) => is_chosen?,
            _ = self.signals.next() => false,
        };
        self.refresh_overview(false).await?;
        if let Some(model) = self.overview.model.as_ref().filter(|_| is_chosen) {
            output::note(&format!(
                "Neo now uses {model}. That is saved in {}.",
                runtime.home().config().display()
            ));
        }
        Ok(())
    }

    async fn send(&mut self, message: &str) -> Result<Exit, Failure> {
        let (events, turn) = self.submit(message).await?;
        self.follow(events, turn).await
    }

    async fn submit(&mut self, message: &str) -> Result<(EventStream, TurnId), Failure> {
        self.refresh_overview(true).await?;
        let events = self
            .backend
            .follow(&self.cid, Some(self.overview.seq))
            .await?;
        Ok((
            events,
            self.backend.submit(&self.cid, message, false).await?,
        ))
    }

    /// Follows a turn, and then each message that was entered meanwhile and came too late to steer it.
    async fn follow(&mut self, mut events: EventStream, turn: TurnId) -> Result<Exit, Failure> {
        let mut exit = self.follow_one(&mut events, turn).await;
        while exit.is_ok()
            && let Some((turn, message)) = self.type_ahead.sent.pop_front()
        {
            output::line(&(output::words_of(&self.prompt()) + &message));
            exit = self.follow_one(&mut events, turn).await;
        }
        self.type_ahead.sent.clear();
        exit
    }

    async fn follow_one(
        &mut self,
        events: &mut EventStream,
        turn: TurnId,
    ) -> Result<Exit, Failure> {
        let Self {
            global,
            backend,
            cid,
            view,
            signals,
            ending,
            type_ahead,
            is_one_turn,
            ..
        } = self;
        let keeps_typing = !*is_one_turn && !global.json;
        let transcript = Transcript::new(view, Screen::new(output::is_a_screen() && !global.json));
        let mut fork = None;
        let exit = Turn {
            fork: &mut fork,
            global,
            backend,
            cid,
            signals,
            ending,
            keeps_typing,
            refusals: is_one_turn.then(Refusals::default),
            type_ahead,
            transcript,
            events,
            backlog: Default::default(),
        }
        .follow(turn)
        .await;
        self.cid = fork.unwrap_or_else(|| self.cid.clone());
        exit
    }

    /// A server has its own flags, so these become the conversation's choices.
    async fn choose_for_the_flags(&mut self) -> Result<(), Failure> {
        if matches!(self.backend, Backend::Remote(_)) {
            let profile = self
                .global
                .profile
                .as_ref()
                .map(|name| format!("/profile {name}"));
            for command in profile
                .into_iter()
                .chain(self.global.mode.map(|mode| format!("/mode {mode}")))
            {
                self.choose(&command).await?;
            }
        }
        Ok(())
    }

    /// Sends a command on behalf of a flag. Its reply is shown only if it was refused.
    async fn choose(&mut self, command: &str) -> Result<(), Failure> {
        let (events, turn) = self.submit(command).await?;
        let (is_done, reply) = backend::outcome(events, turn).await?;
        if !is_done || reply.starts_with("unknown profile") {
            return Err(Failure::invalid_input(text::one_line(
                reply.trim_start_matches("⚠️"),
            )));
        }
        self.refresh_overview(true).await
    }

    /// Brings the overview up to date. If `waits`, it does so for a server that cannot be reached.
    async fn refresh_overview(&mut self, waits: bool) -> Result<(), Failure> {
        let Self {
            backend,
            cid,
            signals,
            ..
        } = self;
        let fetching = async {
            let mut backoff = Backoff::new();
            let mut is_first = true;
            loop {
                match backend.overview(cid).await {
                    Err(error @ RemoteError::Unreachable(_)) if waits => {
                        let why = backoff.after(error)?;
                        if std::mem::take(&mut is_first) {
                            output::warning(&why);
                        }
                        backoff.wait().await;
                    }
                    fetched => return fetched.map_err(Failure::from),
                }
            }
        };
        self.overview = tokio::select! {
            biased;
            overview = fetching => overview?,
            signal = signals.next() => {
                self.ending |= signal == StopSignal::Terminate;
                output::prompt("\n");
                return Err(Failure::failed("nothing was sent"));
            }
        };
        Ok(())
    }

    /// Names the profile and the project, where they are not the usual.
    fn prompt(&self) -> Line {
        let Overview {
            profile, project, ..
        } = &self.overview;
        let names = Some(profile)
            .filter(|profile| *profile != "general")
            .into_iter()
            .chain(project);
        let names = names.map(|name| {
            (
                DIM,
                text::for_terminal(&text::shorten(&text::one_line(name), 30)) + " ",
            )
        });
        names.chain([(CYAN, "› ".into())]).collect()
    }
}
