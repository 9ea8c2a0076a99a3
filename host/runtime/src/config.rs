//! What the person chose: the caller's options first, then `config.toml`, then the defaults.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use neo_model::{ModelChoice, ModelSettings, Models, ProviderSettings};
use neo_policy::sandbox::CommandSettings;
use neo_policy::{Budget, Mode};
use neo_protocol::model::Effort;
use neo_protocol::{Failure, limits, text};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use url::Url;

use crate::profiles::{GENERAL, Profiles};
use crate::state::Start;
use crate::tool_servers::ToolServer;
use crate::{Approver, Home};

#[derive(Clone)]
pub struct Options {
    pub home: Home,
    pub workspace: PathBuf,
    /// More folders of neuros. A later one wins a name.
    pub skills: Vec<PathBuf>,
    /// More folders that no neuro may touch.
    pub protected: Vec<PathBuf>,
    pub profile: Option<String>,
    pub mode: Option<Mode>,
    /// Answer yes to whatever the mode would ask.
    pub assume_yes: bool,
    /// Hosts and installed neuros whose data flows need no yes.
    pub trust: Vec<String>,
    pub audience: Approver,
    pub model: ModelChoice,
}

impl Options {
    pub fn new(home: Home, workspace: PathBuf) -> Self {
        Self {
            home,
            workspace,
            skills: Vec::new(),
            protected: Vec::new(),
            profile: None,
            mode: None,
            assume_yes: false,
            trust: Vec::new(),
            audience: Approver::Nobody,
            model: ModelChoice::default(),
        }
    }
}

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
    mcp: BTreeMap<String, neo_outside::mcp::Settings>,
    profile: Option<String>,
    mode: Option<String>,
    approval_timeout: Option<String>,
    #[serde(default)]
    command_folders: Vec<PathBuf>,
    #[serde(default)]
    command_variables: Vec<String>,
    #[serde(default)]
    unconfined_commands: bool,
    /// Whoever makes the sandbox reads this.
    #[serde(rename = "workers")]
    _workers: Option<IgnoredAny>,
}

impl Home {
    /// Its `config.toml`, or the defaults if it has none.
    pub fn read_config<T: DeserializeOwned + Default>(&self) -> Result<T, Failure> {
        let path = self.config();
        let parsed = read(&path)?.map(|source| neo_policy::read_toml(&source)).transpose();
        parsed.map(Option::unwrap_or_default).map_err(|why| invalid_file(&path, why))
    }
}

pub(crate) struct Settled {
    pub start: Start,
    pub profiles: Profiles,
    pub models: Arc<Models>,
    pub tuning: Tuning,
    pub approval_timeout: Duration,
    pub commands: CommandSettings,
    pub mcp: Vec<ToolServer>,
}

/// How turns go where a conversation or its profile does not say.
pub(crate) struct Tuning {
    pub effort: Option<Effort>,
    pub neuro_models: BTreeMap<String, String>,
    pub budget: Budget,
    pub agent_timeout: Duration,
    pub search_url: Option<Url>,
    pub replay_days: u16,
}

pub(crate) fn settle(options: &Options, home: &Home) -> Result<Settled, Failure> {
    let path = home.config();
    let in_config = |why: String| invalid_file(&path, why);
    let file: ConfigFile = home.read_config()?;
    let mode = file.mode.map(|mode| mode.parse()).transpose().map_err(in_config)?;
    let duration = |key: &str, written: Option<String>| {
        let Some(written) = written else { return Ok(None) };
        let parsed = humantime::parse_duration(&written)
            .ok()
            .filter(|parsed| !parsed.is_zero() && *parsed <= limits::LONGEST_TIMEOUT);
        parsed.map(Some).ok_or_else(|| {
            in_config(format!("`{key}` is `{written}`; write it like \"5m\", and at most \"24h\""))
        })
    };
    let approval_timeout =
        duration("approval_timeout", file.approval_timeout)?.unwrap_or(limits::APPROVAL_TIME);
    let folder = |written: PathBuf| {
        let folder = written
            .strip_prefix("~")
            .ok()
            .zip(std::env::home_dir())
            .map_or(written.clone(), |(rest, user)| user.join(rest));
        folder.is_absolute().then_some(folder).ok_or_else(|| {
            in_config(format!("`command_folders` has {}; start it with / or ~/", written.display()))
        })
    };
    let folders = file.command_folders.into_iter().map(folder).collect::<Result<_, _>>()?;
    let commands =
        CommandSettings { folders, variables: file.command_variables, unconfined: file.unconfined_commands };

    let tool_server = |(name, settings): (String, neo_outside::mcp::Settings)| {
        let checked = neo_policy::check_name(&name).and_then(|()| Ok(settings.check()?));
        checked.map_err(|why| in_config(format!("under [mcp.{name}]: {why}")))?;
        let timeout = duration("timeout", settings.timeout.clone())?.unwrap_or(limits::MCP_CALL_TIME);
        let (origin, is_remote) = (neo_registry::Origin::Mcp(name), settings.command.is_empty());
        // Not in the workspace, where a neuro could plant what a relative path would run.
        Ok(ToolServer {
            origin,
            is_remote,
            timeout,
            server: neo_outside::mcp::Server::new(settings, home.path().into()),
        })
    };
    let mcp = file.mcp.into_iter().map(tool_server).collect::<Result<_, Failure>>()?;

    let mut choice = options.model.clone();
    choice.model = choice.model.filter(|name| !name.trim().is_empty()).or(file.model);
    choice.timeout = choice.timeout.or(duration("model_timeout", file.model_timeout)?);
    choice.retries = choice.retries.or(file.model_retries.map(u32::from));
    choice.providers = file.providers.into_iter().chain(choice.providers).collect();
    choice.models = file.models.into_iter().chain(choice.models).collect();
    if let Some(url) = file.openai_base_url {
        choice.providers.entry("openai".into()).or_default().url.get_or_insert(url);
    }
    let models = Arc::new(Models::new(choice).map_err(in_config)?);
    models.chosen().map(|name| models.get(&name)).transpose().map_err(Failure::invalid_input)?;
    for (neuro, model) in &file.neuro_models {
        models.get(model).map_err(|why| in_config(format!("`{neuro}` under [neuro_models]: {why}")))?;
    }
    let search_url = |written: String| {
        let url = Url::parse(&written).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            in_config(format!("`search_url` is `{written}`; write it like \"http://127.0.0.1:8888\""))
        })
    };
    let tuning = Tuning {
        effort: file.effort,
        replay_days: file.replay_days.unwrap_or(limits::RECORDED_DAYS),
        neuro_models: file.neuro_models,
        budget: file.budget,
        agent_timeout: duration("agent_timeout", file.agent_timeout)?.unwrap_or(limits::AGENT_TIME),
        search_url: file.search_url.map(search_url).transpose()?,
    };
    let start = Start {
        profile: options.profile.clone().or(file.profile).unwrap_or_else(|| GENERAL.into()),
        profile_is_given: options.profile.is_some(),
        mode: options.mode.or(mode).unwrap_or_default(),
        mode_is_given: options.mode.is_some(),
    };
    let profiles = Profiles::new(home.profiles(), models.clone())?;
    // Neither is the stricter of the two, so either choice would allow what the other forbids.
    let clashes = |mode: &Mode| {
        start.mode_is_given && mode.is_looser_than(start.mode) && start.mode.is_looser_than(*mode)
    };
    if let Some(mode) = profiles.get(&start.profile)?.mode.filter(clashes) {
        let (profile, given) = (&start.profile, start.mode);
        return Err(Failure::invalid_input(format!(
            "the profile `{profile}` is in {mode} mode, which clashes with --mode {given}; drop one"
        )));
    }
    Ok(Settled { start, profiles, models, tuning, approval_timeout, commands, mcp })
}

/// `None` if it is not there.
pub(crate) fn read(path: &Path) -> Result<Option<String>, Failure> {
    match File::open(path).and_then(|file| text::read(file, limits::TEXT_FILE_BYTES)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(|error| invalid_file(path, error.to_string())),
    }
}

pub(crate) fn invalid_file(path: &Path, why: String) -> Failure {
    Failure::invalid_input(format!("{}: {why}", path.display()))
}
