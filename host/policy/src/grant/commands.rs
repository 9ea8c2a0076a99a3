//! Which host programs a call may run, and how.

use neo_protocol::{Failure, text};

use super::Grant;
use crate::Confinement;
use crate::command_line::command_line;
use crate::mode::Action;

impl Grant {
    pub fn runs_commands(&self) -> bool {
        !self.requested().commands.is_empty()
    }

    pub fn runs_jailed_commands(&self) -> bool {
        self.runs_commands() && self.confinement == Confinement::Jailed
    }

    pub fn runs_unconfined_commands(&self) -> bool {
        self.runs_commands() && self.confinement != Confinement::Jailed
    }

    /// If not, it could put a program of its own in the workspace, under a name that its prefixes allow.
    pub fn may_find_programs_in_the_workspace(&self) -> bool {
        let requested = self.requested();
        requested.commands.iter().any(Vec::is_empty) || requested.write.is_empty()
    }

    /// No manifest says which hosts its scripts or commands want, so each is judged when it is reached for.
    pub fn asks_while_it_runs(&self) -> bool {
        self.is_an_agent_skill() || self.runs_jailed_commands()
    }

    pub fn check_command(&self, argv: &[String]) -> Result<(), Failure> {
        let what = || {
            format!(
                "it may not run `{}`",
                text::shorten(&command_line(argv), 200)
            )
        };
        if !self
            .requested()
            .commands
            .iter()
            .any(|prefix| argv.starts_with(prefix))
        {
            let program = argv
                .first()
                .map(|program| text::shorten(program, 200))
                .unwrap_or_default();
            return Err(self.unrequested(what(), &format!("commands = [[{program:?}]]")));
        }
        if self
            .commands
            .as_ref()
            .is_some_and(|named| !named.iter().any(|named| named == argv))
        {
            return Err(Failure::denied(format!(
                "{}, since the call's params name another command",
                what()
            )));
        }
        self.check_mode(Action::Command, what)
            .map_err(|refusal| match self.confinement {
                Confinement::Unavailable => Failure {
                    remedy: refusal
                        .remedy
                        .map(|remedy| format!("{remedy}; `neo doctor` says how to get a jail")),
                    message: format!("{}, and this machine has no jail for it", refusal.message),
                    ..refusal
                },
                _ => refusal,
            })
    }
}
