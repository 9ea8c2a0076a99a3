//! The `commands` import.

use std::time::Duration;

use neo_policy::sandbox::CommandOutput;
use neo_policy::script::Streams;

use super::request::CommandRequest;
use super::run::run;
use crate::bindings::neo::skill::commands as wit;
use crate::capabilities::Reply;
use crate::state::InstanceState;

impl wit::Host for InstanceState {
    async fn run(
        &mut self,
        argv: Vec<String>,
        stdin: Vec<u8>,
        timeout_ms: Option<u32>,
    ) -> Reply<wit::Output> {
        let request = CommandRequest {
            argv,
            streams: Streams::Captured(stdin.into()),
            timeout: timeout_ms.map(|ms| Duration::from_millis(ms.into())),
            skill: None,
        };
        let ran = run(self, request).await;
        self.reply(ran.map(
            |CommandOutput {
                 exit_code,
                 stdout,
                 stderr,
                 truncated,
             }| wit::Output {
                exit_code,
                stdout,
                stderr,
                truncated,
            },
        ))
    }
}
