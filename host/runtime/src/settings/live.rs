//! Keeps the settings up to date with `config.toml`.

use std::sync::Arc;

use neo_protocol::Failure;
use parking_lot::Mutex;
use toml::Table;

use super::config_file::load;
use super::options::Options;
use super::resolved::Settings;
use crate::home::Home;

/// What these set up lasts as long as the process.
const READ_AT_THE_START: [&str; 3] = ["search_url", "replay_days", "workers"];

pub(crate) struct LiveSettings {
    options: Options,
    home: Home,
    /// With the file that they were made from.
    current: Mutex<(Table, Arc<Settings>)>,
    warning: Mutex<Option<String>>,
}

impl LiveSettings {
    pub fn load(options: &Options, home: &Home) -> Result<Self, Failure> {
        let current = (home.read_config()?, Arc::new(load(options, home)?));
        Ok(Self {
            options: options.clone(),
            home: home.clone(),
            current: current.into(),
            warning: Mutex::default(),
        })
    }

    pub fn current(&self) -> Arc<Settings> {
        self.current.lock().1.clone()
    }

    pub fn set_up_key(&self, key: &str) -> Result<(), Failure> {
        let (variable, model) = self
            .current()
            .models
            .for_a_key(key)
            .map_err(Failure::invalid_input)?;
        self.home.keep_key(variable, key)?;
        self.set_up_model(&model)
    }

    pub fn set_up_model(&self, name: &str) -> Result<(), Failure> {
        self.current()
            .models
            .get(name)
            .map_err(Failure::invalid_input)?;
        self.home.add_to_config("model", name)?;
        self.refresh()
    }

    /// Says once that a change needs a restart.
    pub fn take_warning(&self) -> Option<String> {
        self.warning.lock().take()
    }

    /// Takes in any change to the file.
    pub fn refresh(&self) -> Result<(), Failure> {
        let mut current = self.current.lock();
        let (file, (old_file, old)): (Table, _) = (self.home.read_config()?, &*current);
        if file == *old_file {
            return Ok(());
        }
        let settings = Settings {
            search_url: old.search_url.clone(),
            replay_days: old.replay_days,
            ..load(&self.options, &self.home)?
        };
        let waiting = READ_AT_THE_START
            .into_iter()
            .filter(|key| file.get(*key) != old_file.get(*key));
        let waiting: Vec<String> = waiting.map(|key| format!("`{key}`")).collect();
        *current = (file, Arc::new(settings));
        if !waiting.is_empty() {
            *self.warning.lock() = Some(format!(
                "restart Neo for the change to {} in config.toml to count",
                waiting.join(" and ")
            ));
        }
        Ok(())
    }
}
