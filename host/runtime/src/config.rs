//! What the person chose: the caller's options first, then `config.toml`, then the defaults.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use neo_model::{Model, ModelChoice};
use neo_policy::{Mode, Profile};
use neo_protocol::{Failure, limits, text};
use serde::Deserialize;

use crate::{Audience, Home};
use neo_policy::sandbox::CommandSettings;
use std::time::Duration;

const DEFAULT_PROFILE: &str = "general";

#[derive(Clone)]
pub struct Options {
    pub home: Home,
    pub workspace: PathBuf,
    /// More folders of neuros. A later one wins a name.
    pub skills: Vec<PathBuf>,
    pub profile: Option<String>,
    pub mode: Option<Mode>,
    /// Answer yes to whatever the mode would ask.
    pub assume_yes: bool,
    pub audience: Audience,
    pub model: ModelChoice,
}

impl Options {
    pub fn new(home: Home, workspace: PathBuf) -> Self {
        Self {
            home,
            workspace,
            skills: Vec::new(),
            profile: None,
            mode: None,
            assume_yes: false,
            audience: Audience::Nobody,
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
    profile: Option<String>,
    mode: Option<String>,
    approval_timeout: Option<String>,
    #[serde(default)]
    command_folders: Vec<PathBuf>,
    #[serde(default)]
    unconfined_commands: bool,
}

pub(crate) struct Settled {
    pub profile: Profile,
    pub roles: Vec<String>,
    pub mode: Mode,
    pub model: Option<Model>,
    pub approval_timeout: Duration,
    pub commands: CommandSettings,
}

pub(crate) fn settle(options: &Options, home: &Home) -> Result<Settled, Failure> {
    let path = home.config();
    let in_config = |why: String| invalid_file(&path, why);
    let file: ConfigFile = read(&path)?
        .map(|source| neo_policy::read_toml(&source))
        .transpose()
        .map_err(in_config)?
        .unwrap_or_default();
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
    let commands = CommandSettings { folders, unconfined: file.unconfined_commands };

    let given = |value: &Option<String>| value.clone().filter(|value| !value.trim().is_empty());
    let choice = ModelChoice {
        model: given(&options.model.model).or(file.model),
        openai_base_url: given(&options.model.openai_base_url).or(file.openai_base_url),
        openai_api_key: options.model.openai_api_key.clone(),
        timeout: options.model.timeout.or(duration("model_timeout", file.model_timeout)?),
    };
    let profile =
        profile(home, options.profile.as_deref().or(file.profile.as_deref()).unwrap_or(DEFAULT_PROFILE))?;
    let bundled: Vec<Profile> =
        neo_bundled::PROFILES.iter().filter_map(|(name, source)| Profile::parse(name, source).ok()).collect();
    let roles = bundled
        .iter()
        .chain([&profile])
        .flat_map(|profile| [profile.planner.clone(), profile.replier.clone()])
        .collect();
    Ok(Settled {
        approval_timeout,
        commands,
        profile,
        roles,
        mode: options.mode.or(mode).unwrap_or_default(),
        model: Model::new(&choice).map_err(Failure::invalid_input)?,
    })
}

/// The home's profile of that name, or else the bundled one.
fn profile(home: &Home, name: &str) -> Result<Profile, Failure> {
    let path = home.profiles().join(format!("{name}.json"));
    let own = if name.contains('/') { None } else { read(&path)? };
    let bundled =
        neo_bundled::PROFILES.iter().find(|(bundled, _)| *bundled == name).map(|(_, source)| *source);
    if let Some(source) = own.as_deref().or(bundled) {
        return Profile::parse(name, source).map_err(|why| invalid_file(&path, why));
    }
    let files = home.profiles().read_dir().into_iter().flatten().flatten();
    let own: Vec<String> =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned())).collect();
    let known = neo_bundled::PROFILES.iter().map(|(name, _)| *name).chain(own.iter().map(String::as_str));
    Err(Failure::invalid_input(format!("unknown profile `{name}`; {}", text::suggest(name, known))))
}

fn read(path: &Path) -> Result<Option<String>, Failure> {
    match File::open(path).and_then(|file| text::read(file, limits::TEXT_FILE_BYTES)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(|error| invalid_file(path, error.to_string())),
    }
}

fn invalid_file(path: &Path, why: String) -> Failure {
    Failure::invalid_input(format!("{}: {why}", path.display()))
}
