//! Which host programs a call may run.

use neo_protocol::{Failure, text};

use super::Grant;
use crate::command_line::command_line;
use crate::mode::Action;

impl Grant {
    pub fn runs_commands(&self) -> bool {
        !self.requested().commands.is_empty()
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
    }
}
