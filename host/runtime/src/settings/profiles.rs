//! Finds profiles: the home's, which are read at each use so that a save counts at once, and the bundled ones.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use neo_model::Models;
use neo_policy::{Profile, Roles};
use neo_protocol::{Failure, text};
use parking_lot::Mutex;
use rustix::fs::{Access, access};
use rustix::io::Errno;

use crate::home::{invalid_file, read_text};

pub(crate) const GENERAL: &str = "general";
pub(crate) const CODE_DEV: &str = "code_dev";
pub(crate) const NEURO_DEV: &str = "neuro_dev";

pub(crate) struct Profiles {
    folder: PathBuf,
    models: Arc<Models>,
    roles: Arc<Roles>,
    pub bundled: Vec<Profile>,
    /// Each one that has been read, with its text.
    loaded: Mutex<HashMap<String, (String, Arc<Profile>)>>,
}

impl Profiles {
    pub fn new(folder: PathBuf, models: Arc<Models>, roles: Arc<Roles>) -> Result<Self, Failure> {
        let bundled = neo_bundled::PROFILES
            .iter()
            .map(|(name, source)| Profile::parse(name, source, &roles));
        let bundled = bundled.collect::<Result<_, _>>().map_err(Failure::bug)?;
        Ok(Self {
            folder,
            models,
            roles,
            bundled,
            loaded: Mutex::default(),
        })
    }

    /// The home's profile of that name, or else the bundled one.
    pub fn get(&self, name: &str) -> Result<Arc<Profile>, Failure> {
        let path = self.folder.join([name, ".json"].concat());
        // Every call gets here, and looking for a file costs less than failing to open it.
        let own = if name.contains('/') || access(&path, Access::EXISTS) == Err(Errno::NOENT) {
            None
        } else {
            read_text(&path)?
        };
        let bundled = || {
            neo_bundled::PROFILES
                .iter()
                .find(|(own, _)| *own == name)
                .map(|(_, source)| *source)
        };
        let Some(source) = own.as_deref().or_else(bundled) else {
            return Err(Failure::invalid_input(format!(
                "unknown profile `{name}`; {}",
                self.suggest(name)
            )));
        };
        if let Some((_, profile)) = self
            .loaded
            .lock()
            .get(name)
            .filter(|(read, _)| read == source)
        {
            return Ok(profile.clone());
        }
        let profile = Arc::new(
            Profile::parse(name, source, &self.roles).map_err(|why| invalid_file(&path, why))?,
        );
        profile
            .model
            .as_ref()
            .map(|model| self.models.get(model))
            .transpose()
            .map_err(|why| invalid_file(&path, why))?;
        self.loaded
            .lock()
            .insert(name.to_owned(), (source.to_owned(), profile.clone()));
        Ok(profile)
    }

    /// What it is, or else what it last was in this process.
    pub fn last_readable(&self, name: &str) -> Option<Arc<Profile>> {
        self.get(name)
            .ok()
            .or_else(|| Some(self.loaded.lock().get(name)?.1.clone()))
    }

    pub fn names(&self) -> BTreeSet<String> {
        let files = self.folder.read_dir().into_iter().flatten().flatten();
        let own = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
        own.filter(|name| !name.starts_with('.'))
            .chain(self.bundled.iter().map(|own| own.name.clone()))
            .collect()
    }

    /// The profile that a person means, whatever their case, and whether they wrote `_`, `-` or a space.
    pub fn meant_by(&self, typed: &str) -> Option<String> {
        let loosely = |name: &str| name.to_lowercase().replace(['-', ' '], "_");
        let names = self.names();
        names
            .get(typed)
            .or_else(|| names.iter().find(|name| loosely(name) == loosely(typed)))
            .cloned()
    }

    pub fn suggest(&self, typed: &str) -> String {
        text::suggest(typed, self.names().iter().map(String::as_str))
    }
}
