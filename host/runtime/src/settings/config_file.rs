//! Reads `config.toml`, and lays the caller's options over it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use neo_model::{ModelConfig, ModelSettings, Models, ProviderSettings};
use neo_policy::flow::Trust;
use neo_policy::{Budget, CommandSettings, JailSupport, Mode};
use neo_protocol::model::Effort;
use neo_protocol::{Failure, limits};
use serde::Deserialize;
use serde::de::IgnoredAny;
use url::Url;

use super::launch::Launch;
use super::options::Options;
use super::profiles::{GENERAL, Profiles};
use super::resolved::{McpServer, Settings};
use crate::home::{Home, invalid_file};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile {
    model: Option<String>,
    openai_base_url: Option<String>,
    model_timeout: Option<String>,
    model_retries: Option<u8>,
    effort: Option<Effort>,
    #[serde(default)]
    providers: BTreeMap<String, ProviderSettings>,
    #[serde(default)]
    models: BTreeMap<String, ModelSettings>,
    #[serde(default)]
    neuro_models: BTreeMap<String, String>,
    #[serde(default)]
    budget: Budget,
    agent_timeout: Option<String>,
    search_url: Option<String>,
    replay_days: Option<u16>,
    #[serde(default)]
    mcp: BTreeMap<String, neo_outside::mcp::McpSettings>,
    profile: Option<String>,
    mode: Option<String>,
    approval_timeout: Option<String>,
    #[serde(default)]
    command_folders: Vec<PathBuf>,
    #[serde(default)]
    command_variables: Vec<String>,
    command_memory: Option<String>,
    command_disk: Option<String>,
    #[serde(default)]
    unconfined_commands: bool,
    /// Whoever makes the sandbox reads this.
    #[serde(rename = "workers")]
    _workers: Option<IgnoredAny>,
}

pub(crate) fn load(options: &Options, home: &Home) -> Result<Settings, Failure> {
    let settings = resolve(options, home, home.read_config()?)
        .map_err(|why| invalid_file(&home.config(), why))?;
    if let Some(name) = settings.models.chosen() {
        settings.models.get(&name).map_err(Failure::invalid_input)?;
    }
    let Launch {
        profile,
        mode: given,
        mode_is_given,
        ..
    } = &settings.launch;
    // Neither is the stricter of the two, so either choice would allow what the other forbids.
    let clashes =
        |mode: &Mode| *mode_is_given && mode.is_looser_than(*given) && given.is_looser_than(*mode);
    match settings.profiles.get(profile)?.mode.filter(clashes) {
        Some(mode) => Err(Failure::invalid_input(format!(
            "the profile `{profile}` is in {mode} mode, which clashes with --mode {given}; drop one"
        ))),
        None => Ok(settings),
    }
}

fn resolve(options: &Options, home: &Home, mut file: ConfigFile) -> Result<Settings, String> {
    let mut choice = model_choice(options.model.clone(), &mut file)?;
    for (variable, key) in home.read_keys().map_err(|failure| failure.message)? {
        choice.variables.entry(variable).or_insert(key);
    }
    let models = Arc::new(Models::new(choice)?);
    for (neuro, model) in &file.neuro_models {
        models
            .get(model)
            .map_err(|why| format!("`{neuro}` under [neuro_models]: {why}"))?;
    }
    let mode = file.mode.map(|mode| mode.parse()).transpose()?;
    let roles = Arc::new(neo_registry::bundled_roles()?);
    Ok(Settings {
        launch: Launch {
            profile: options
                .profile
                .clone()
                .or(file.profile)
                .unwrap_or_else(|| GENERAL.into()),
            profile_is_given: options.profile.is_some(),
            mode: options.mode.or(mode).unwrap_or_default(),
            mode_is_given: options.mode.is_some(),
        },
        assume_yes: options.assume_yes,
        trust: Trust(options.trust.clone()),
        approver: options.approver,
        approval_timeout: duration("approval_timeout", file.approval_timeout)?
            .unwrap_or(limits::APPROVAL_TIME),
        profiles: Profiles::new(home.profiles(), models.clone(), roles.clone())
            .map_err(|failure| failure.message)?,
        roles,
        models,
        effort: file.effort,
        neuro_models: file.neuro_models,
        budget: file.budget,
        agent_timeout: duration("agent_timeout", file.agent_timeout)?.unwrap_or(limits::AGENT_TIME),
        search_url: file.search_url.map(search_url).transpose()?,
        replay_days: file.replay_days.unwrap_or(limits::RECORDED_DAYS),
        commands: Arc::new(CommandSettings {
            state: home.command_cache(),
            memory: size("command_memory", file.command_memory)?,
            disk: size("command_disk", file.command_disk)?,
            jail: jail_support(home.command_cache(), options.workspace.clone()),
            folders: file
                .command_folders
                .into_iter()
                .map(command_folder)
                .collect::<Result<_, _>>()?,
            variables: file.command_variables,
            unconfined: file.unconfined_commands,
        }),
        mcp_servers: file
            .mcp
            .into_iter()
            .map(|(name, own)| McpServer::new(name, own))
            .collect::<Result<_, _>>()?,
    })
}

fn model_choice(mut choice: ModelConfig, file: &mut ConfigFile) -> Result<ModelConfig, String> {
    choice.model = choice
        .model
        .filter(|name| !name.trim().is_empty())
        .or(file.model.take());
    choice.timeout = choice
        .timeout
        .or(duration("model_timeout", file.model_timeout.take())?);
    choice.retries = choice.retries.or(file.model_retries.map(u32::from));
    choice.providers = std::mem::take(&mut file.providers)
        .into_iter()
        .chain(choice.providers)
        .collect();
    choice.models = std::mem::take(&mut file.models)
        .into_iter()
        .chain(choice.models)
        .collect();
    if let Some(url) = file.openai_base_url.take() {
        choice
            .providers
            .entry("openai".into())
            .or_default()
            .url
            .get_or_insert(url);
    }
    Ok(choice)
}

fn duration(key: &str, written: Option<String>) -> Result<Option<Duration>, String> {
    let Some(written) = written else {
        return Ok(None);
    };
    match humantime::parse_duration(&written) {
        Ok(parsed) if !parsed.is_zero() && parsed <= limits::LONGEST_TIMEOUT => Ok(Some(parsed)),
        _ => Err(format!(
            "`{key}` is `{written}`; write it like \"5m\", and at most \"24h\""
        )),
    }
}

fn size(key: &str, written: Option<String>) -> Result<Option<u64>, String> {
    match written.as_deref().map(neo_policy::read_size).transpose() {
        Ok(Some(0)) => Err(format!("`{key}` must be above zero")),
        size => size.map_err(|why| format!("`{key}`: {why}")),
    }
}

fn jail_support(state: PathBuf, workspace: PathBuf) -> JailSupport {
    JailSupport::found_by(move || {
        neo_outside::command::probe(
            &state,
            &workspace
                .canonicalize()
                .map_err(|error| error.to_string())?,
        )
    })
}

fn command_folder(written: PathBuf) -> Result<PathBuf, String> {
    match (written.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(user)) if user.is_absolute() => Ok(user.join(rest)),
        _ if written.is_absolute() => Ok(written),
        _ => Err(format!(
            "`command_folders` has {}; start it with / or ~/",
            written.display()
        )),
    }
}

fn search_url(written: String) -> Result<Url, String> {
    let url = Url::parse(&written)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        format!("`search_url` is `{written}`; write it like \"http://127.0.0.1:8888\"")
    })
}

impl McpServer {
    pub fn new(name: String, settings: neo_outside::mcp::McpSettings) -> Result<Self, String> {
        let checked = neo_policy::check_name(&name).and_then(|()| settings.check());
        checked.map_err(|why| format!("under [mcp.{name}]: {why}"))?;
        Ok(Self {
            name,
            timeout: duration("timeout", settings.timeout.clone())?
                .unwrap_or(limits::MCP_CALL_TIME),
            settings,
        })
    }
}
