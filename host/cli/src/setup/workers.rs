//! Chooses whether calls run in this process or on workers.

use std::sync::Arc;

use neo_policy::sandbox::Sandbox;
use neo_protocol::Failure;
use neo_remote::RemoteSandbox;
use neo_runtime::{Options, Runtime};

use crate::args::{BrokerArgs, Command};

/// Opens the runtime on a sandbox that sends to workers what is meant for them, or on `local` itself if nothing is.
pub async fn open(
    local: Arc<dyn Sandbox>,
    flags: &BrokerArgs,
    command: &Command,
    mut options: Options,
) -> Result<(Runtime, Vec<String>), Failure> {
    let settings = flags.settings(&options.home)?;
    options
        .protected
        .extend(settings.credentials.iter().chain(&settings.key).cloned());
    let is_looking =
        matches!(command, Command::Doctor { .. }) && (settings.nats.is_some() || flags.is_typed);
    if !command.uses_workers() || settings.remote.written().next().is_none() && !is_looking {
        let unused = "no neuro would run on a worker; name some with --remote GLOB, or `remote` under [workers]";
        return if flags.is_typed {
            Err(Failure::invalid_input(unused))
        } else {
            Runtime::open(options, local).await
        };
    }
    let (runtime, mut warnings) =
        Runtime::open(options, Arc::new(RemoteSandbox::new(local, &settings)?)).await?;
    warnings.extend(settings.warning());
    let neuros = runtime.neuros().await?;
    let unmatched = settings
        .remote
        .unmatched(neuros.iter().map(|neuro| neuro.manifest.name.as_str()));
    warnings.extend(
        unmatched.map(|glob| format!("`{glob}` is meant to run on workers, but matches no neuro")),
    );
    Ok((runtime, warnings))
}
