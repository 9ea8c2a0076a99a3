//! One command, as a guest or a skill asks for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use neo_policy::command_line;
use neo_policy::script::{FileSet, Native, Streams};
use neo_protocol::{Failure, FailureKind, text};

pub(crate) struct CommandRequest {
    pub argv: Vec<String>,
    pub streams: Streams,
    pub timeout: Option<Duration>,
    pub skill: Option<SkillParts>,
}

pub(crate) struct SkillParts {
    pub files: FileSet,
    pub native: Native,
    pub variables: BTreeMap<String, String>,
}

impl CommandRequest {
    pub fn line(&self) -> String {
        text::shorten(&command_line(&self.argv), 200).into_owned()
    }

    /// Ends when its own time is up. The call's deadline holds anyway.
    pub async fn timed_out(&self, clock: &Arc<neo_policy::Clock>) -> Failure {
        let Some(timeout) = self.timeout else {
            return std::future::pending().await;
        };
        clock.within(timeout, std::future::pending::<()>()).await;
        Failure::new(
            FailureKind::Timeout,
            format!("`{}` ran for longer than {timeout:?}", self.line()),
        )
    }
}
