//! The `commands` import: the grant's check, the survey that undo needs, and the run.

use std::time::Duration;

use neo_outside::command::Prepared;
use neo_policy::command_line;
use neo_policy::recorder::{Bytes, Command};
use neo_policy::sandbox::CommandOutput;
use neo_protocol::{Failure, limits, text};

use crate::bindings::neo::skill::commands as wit;
use crate::capabilities::Reply;
use crate::state::InstanceState;

const PULSE: Duration = Duration::from_millis(100);

impl wit::Host for InstanceState {
    async fn run(
        &mut self,
        argv: Vec<String>,
        stdin: Vec<u8>,
        timeout_ms: Option<u32>,
    ) -> Reply<wit::Output> {
        let ran = self
            .run_command(
                &argv,
                &stdin,
                timeout_ms.map(|ms| Duration::from_millis(ms.into())),
            )
            .await;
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

impl InstanceState {
    async fn run_command(
        &mut self,
        argv: &[String],
        stdin: &[u8],
        timeout: Option<Duration>,
    ) -> Result<CommandOutput, Failure> {
        self.capabilities.grant.check_command(argv)?;
        self.commands_run += 1;
        if self.commands_run > limits::COMMANDS {
            return Err(Failure::quota(format!(
                "one call may run {} commands at most",
                limits::COMMANDS
            )));
        }
        if let Some(mock_io) = &self.env.mock_io {
            return mock_io.command(argv, stdin);
        }
        let ran = self.run_on_the_host(argv, stdin, timeout).await;
        if let Some(recorder) = self
            .env
            .recorder
            .as_ref()
            .filter(|recorder| recorder.is_recording())
        {
            let bytes = ran
                .as_ref()
                .map_or(0, |output| output.stdout.len() + output.stderr.len());
            let result = ran.as_ref().map(|output| {
                (
                    output.exit_code,
                    Bytes(output.stdout.clone()),
                    Bytes(output.stderr.clone()),
                    output.truncated,
                )
            });
            let command = Command {
                argv: argv.into(),
                result: result.map_err(|failure| failure.clone().into()),
            };
            recorder.record(bytes + argv.concat().len(), |reel| {
                reel.commands.push(command)
            });
        }
        ran
    }

    async fn run_on_the_host(
        &mut self,
        argv: &[String],
        stdin: &[u8],
        timeout: Option<Duration>,
    ) -> Result<CommandOutput, Failure> {
        let prepared = Prepared::new(argv, self.capabilities.grant.root(), &self.env)?;
        let what = format!(
            "what `{}` did outside the workspace, in .git, or in ignored folders",
            text::shorten(&command_line(argv), 200)
        );
        if let Some(transaction) = &self.env.transaction {
            transaction
                .about_to(&format!(
                    "the command `{}`",
                    text::shorten(&command_line(argv), 200)
                ))
                .await?;
        }
        self.trail.did_the_irreversible(&what);
        // Declared before the run, so that if the call is dropped, the command is dead before this looks.
        let command_snapshot = self
            .clock
            .stopped_for(async { self.session.command_snapshot(&what) })
            .await?;
        let mut running = std::pin::pin!(prepared.run(stdin, timeout));
        loop {
            if let Ok(output) = tokio::time::timeout(PULSE, &mut running).await {
                return output;
            }
            command_snapshot
                .iter()
                .for_each(neo_workspace::CommandSnapshot::pulse);
        }
    }
}
