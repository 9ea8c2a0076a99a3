//! Slash commands, which need no model. Any other text that starts with `/` is an ordinary message.

use neo_policy::Mode;
use neo_protocol::{ConversationId, Failure};

use crate::history::{Direction, LogEntry};
use crate::{Runtime, render};

/// Who sent a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    /// A person at the terminal, or a client with the token. Only they can loosen the mode.
    Owner,
    Anyone,
}

const LOGGED: u32 = 20;

impl Runtime {
    /// The reply, if the message is a command.
    pub(crate) async fn slash_command(
        &self,
        cid: &ConversationId,
        message: &str,
        from: Authority,
    ) -> Option<Result<String, Failure>> {
        let message = message.trim().strip_prefix('/').filter(|command| command.len() < 100)?.to_lowercase();
        let words: Vec<&str> = message.split_whitespace().collect();
        let (force, rest): (Vec<&str>, Vec<&str>) =
            words.get(1..)?.iter().partition(|word| **word == "--force");
        let usage = |form: &str| Failure::invalid_input(format!("write it as `{form}`"));
        let id = |form: &str| match rest[..] {
            _ if !force.is_empty() && !form.contains("--force") => Err(usage(form)),
            [] => Ok(None),
            [id] => id.parse().map(Some).map_err(|_| usage(form)),
            _ => Err(usage(form)),
        };
        let restore = async |direction, form| {
            Ok(self.restore(direction, id(form)?, !force.is_empty()).await?.to_string())
        };
        Some(match words[..] {
            ["log"] => self.log(LOGGED).await.map(|entries| render::fenced(&LogEntry::list(&entries), "")),
            ["log", ..] => Err(usage("/log")),
            ["diff", ..] => {
                async { Ok(render::fenced(&self.diff(id("/diff [ID]")?).await?.diff, "diff")) }.await
            }
            ["undo", ..] => restore(Direction::Undo, "/undo [ID] [--force]").await,
            ["redo", ..] => restore(Direction::Redo, "/redo [ID] [--force]").await,
            ["mode"] => self.mode_of(cid).map(|mode| format!("Current mode: {mode}")),
            ["mode", name] => self.choose_mode(cid, name, from).await,
            ["mode", ..] => Err(usage("/mode [read-only|strict|balanced|autonomous]")),
            _ => return None,
        })
    }

    /// The mode that `/mode` chose. It lapses if Neo has since been started in a different and stricter one.
    pub fn mode_of(&self, cid: &ConversationId) -> Result<Mode, Failure> {
        let now = self.mode();
        let stored = self
            .0
            .store
            .mode(cid)?
            .and_then(|(chosen, started_in)| Some((chosen.parse::<Mode>().ok()?, started_in)));
        Ok(stored
            .filter(|(chosen, started_in)| started_in == now.name() || !chosen.is_looser_than(now))
            .map_or(now, |(chosen, _)| chosen))
    }

    async fn choose_mode(
        &self,
        cid: &ConversationId,
        name: &str,
        from: Authority,
    ) -> Result<String, Failure> {
        let (mode, current): (Mode, _) = (name.parse().map_err(Failure::invalid_input)?, self.mode_of(cid)?);
        if from != Authority::Owner && mode.is_looser_than(current) {
            return Err(Failure::denied(format!(
                "{mode} mode allows something that {current} mode does not"
            ))
            .remedy(
                "to choose it, type that at a terminal, send the server's token, or start Neo with --mode",
            ));
        }
        self.0.store.set_mode(cid, mode.name(), self.mode().name()).await?;
        Ok(format!("This conversation is now in {mode} mode."))
    }
}
