//! Puts a runtime together from the flags and the environment.

mod sandbox;
mod workers;

use std::path::PathBuf;
use std::sync::Arc;

use neo_protocol::Failure;
use neo_runtime::{Approver, Home, ModelConfig, Options, Runtime};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub use self::sandbox::{COMPILE_ARGUMENT, local_sandbox};
use crate::args::{Command, Global};
use crate::{keyboard, output};

pub async fn open(global: &Global, command: &Command) -> Result<Runtime, Failure> {
    let options = options(global, command)?;
    let local = Arc::new(local_sandbox(options.home.code_cache())?);
    if matches!(
        command,
        Command::Chat(_) | Command::Serve(_) | Command::Mcp { command: None }
    ) {
        local.start_early();
    }
    let (runtime, warnings) = workers::open(local, &global.broker, command, options).await?;
    warnings.iter().for_each(|warning| output::warning(warning));
    if matches!(
        command,
        Command::Chat(_) | Command::Serve(_) | Command::Doctor { .. }
    ) {
        runtime
            .unused_model_choices()
            .iter()
            .for_each(|warning| output::warning(warning));
    }
    Ok(runtime)
}

pub fn home(global: &Global) -> Result<Home, Failure> {
    global
        .home
        .clone()
        .map_or_else(|| Ok(user_folder()?.join(".neo")), Ok)
        .map(Home::new)
}

pub fn options(global: &Global, command: &Command) -> Result<Options, Failure> {
    let approver = match command {
        Command::Serve(_) | Command::Mcp { command: None } => Approver::Readers,
        _ if keyboard::has_a_person() => Approver::Person,
        _ => Approver::Nobody,
    };
    let workspace = match &global.workspace {
        Some(workspace) => workspace.clone(),
        None if command.uses_the_workspace() => default_workspace()?,
        None => ".".into(),
    };
    let model = ModelConfig {
        model: global.model.clone().filter(|_| command.uses_the_model()),
        variables: std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect(),
        ..ModelConfig::default()
    };
    let skills = global.skills.clone();
    let profile = global.profile.clone();
    let mode = global.mode;
    let assume_yes = global.yes;
    Ok(Options {
        skills,
        profile,
        mode,
        assume_yes,
        trust: global.trust.clone(),
        approver,
        package_index: std::env::var("PIP_INDEX_URL")
            .ok()
            .filter(|address| !address.is_empty()),
        model,
        ..Options::new(home(global)?, workspace)
    })
}

fn user_folder() -> Result<PathBuf, Failure> {
    std::env::home_dir().ok_or_else(|| {
        Failure::invalid_input("HOME is not set; set it, or give --home and --workspace")
    })
}

/// The current folder, unless that would hand a neuro everything that the person owns.
fn default_workspace() -> Result<PathBuf, Failure> {
    let current = std::env::current_dir().map_err(|error| {
        Failure::invalid_input(format!(
            "cannot use the current folder: {error}; give --workspace"
        ))
    })?;
    let is_user_folder = user_folder()
        .ok()
        .and_then(|folder| folder.canonicalize().ok())
        .is_some_and(|folder| folder == current);
    if current.parent().is_some() && !is_user_folder {
        return Ok(current);
    }
    let safer = user_folder()?.join("neo");
    std::fs::create_dir_all(&safer).map_err(|error| {
        Failure::failed(format!(
            "cannot make {}: {error}; give --workspace",
            safer.display()
        ))
    })?;
    output::note(&format!(
        "Working in {}, since {} is too much to share. --workspace chooses another.",
        safer.display(),
        current.display()
    ));
    Ok(safer)
}

/// Every connection and every guest's open file counts against a default that is often only 1,024.
pub fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(65_536);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(wanted),
                maximum,
            },
        );
    }
}

/// Only Neo's own events, which hold names and numbers and never a message's text.
pub fn start_logging(global: &Global) {
    use tracing_subscriber::prelude::*;
    let Some(level) = global
        .log
        .or(global.log_json.then_some(tracing::Level::INFO.into()))
    else {
        return;
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let lines = if global.log_json {
        lines.json().flatten_event(true).boxed()
    } else {
        lines.boxed()
    };
    tracing_subscriber::registry()
        .with(
            lines.with_filter(tracing_subscriber::filter::Targets::new().with_target("neo", level)),
        )
        .init();
}
