//! Runs a command outside the jail, between two snapshots of the workspace.

use std::time::Duration;

use neo_outside::command::UnconfinedCommand;
use neo_policy::script::Stdio;
use neo_protocol::Failure;

use super::host::CommandHost;
use super::request::CommandRequest;

const PULSE: Duration = Duration::from_millis(100);

pub(super) async fn run(
    host: &CommandHost,
    request: &CommandRequest,
    stdio: &dyn Stdio,
) -> Result<Option<i32>, Failure> {
    let line = request.line();
    if let Some(transaction) = &host.env.transaction {
        transaction
            .about_to(&format!("the command `{line}`"))
            .await?;
    }
    let what = format!("what `{line}` did outside the workspace, in .git, or in ignored folders");
    host.access_log.did_the_irreversible(&what);
    // Declared before the run, so that if the call is dropped, the command is dead before this looks.
    let snapshot = host
        .clock
        .stopped_for(async { host.session.command_snapshot(&what) })
        .await?;
    let command = UnconfinedCommand {
        argv: &request.argv,
        settings: &host.settings,
        workspace: &host.workspace,
        cwd: &host.cwd,
        finds_programs_in_the_workspace: host.grant.may_find_programs_in_the_workspace(),
    };
    let pulsing = async {
        loop {
            tokio::time::sleep(PULSE).await;
            if let Some(snapshot) = &snapshot {
                snapshot.pulse();
            }
        }
    };
    tokio::select! {
        exit_code = command.run(stdio) => exit_code,
        failure = request.timed_out(&host.clock) => Err(failure),
        never = pulsing => never,
    }
}
