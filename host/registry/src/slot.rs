//! One place on disk that holds a neuro, or a foreign component's several, and the version that runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use neo_protocol::task;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::contents::Contents;
use crate::files::read_manifest;
use crate::last_good::LastGood;
use crate::loader::{Loader, version_of};
use crate::location::{Location, Purpose};
use crate::stamp::Stamp;
use crate::{Change, Listing, Neuro, Origin, Problem};

/// Files are read only once they have been still for this long. Half a manifest can still parse,
/// and two writes within one tick of the file system's clock look like one.
const QUIET: Duration = Duration::from_millis(20);
/// The same for a manifest that is only the start of the last good one, as in the middle of a slow save.
const QUIET_WHEN_SHORTENED: Duration = Duration::from_secs(1);
/// Files that never settle are read anyway, after this many times as long.
const QUIET_WAITS: u32 = 10;
/// Code that has vanished still runs for this long, since it may be about to be replaced.
pub(crate) const GRACE: Duration = Duration::from_millis(500);

/// What every slot of a registry uses.
pub(crate) struct SlotContext {
    pub loader: Loader,
    pub last_good: PathBuf,
    pub changes: broadcast::Sender<Change>,
}

pub(crate) struct NeuroSlot {
    pub location: Location,
    shared: Arc<SlotContext>,
    state: Mutex<SlotState>,
    loading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct SlotState {
    /// The files as they were last seen.
    seen: Option<Stamp>,
    /// The files as they were last loaded, whether or not that worked.
    tried: Option<Stamp>,
    /// The version that a call should get, as far as is known without compiling.
    listed: Option<Arc<Contents>>,
    /// The name in the manifest on disk, even if there is no code yet.
    written_name: Option<String>,
    live: Option<LoadedVersion>,
    problem: Option<String>,
    missing_since: Option<Instant>,
    /// Whether the last load failed.
    was_broken: bool,
    real_paths: Vec<PathBuf>,
}

#[derive(Clone)]
struct LoadedVersion {
    neuros: Vec<Arc<Neuro>>,
    contents: Arc<Contents>,
    digest: String,
    manifest_text: String,
}

impl NeuroSlot {
    pub fn new(location: Location, shared: Arc<SlotContext>) -> Arc<Self> {
        Arc::new(Self {
            location,
            shared,
            state: Mutex::default(),
            loading: tokio::sync::Mutex::default(),
        })
    }

    pub fn listings(&self) -> Vec<Listing> {
        let listed = self.state.lock().listed.clone();
        let manifests = listed
            .iter()
            .flat_map(|contents| &contents.neuros)
            .map(|(manifest, _)| manifest.clone());
        let installed = listed
            .as_ref()
            .and_then(|contents| contents.installed.clone());
        manifests
            .map(|manifest| Listing {
                manifest,
                origin: self.origin(),
                installed: installed.clone(),
            })
            .collect()
    }

    /// Its neuros' names, if `name` is only what they start with.
    pub fn family(&self, name: &str) -> Vec<String> {
        let listed = self
            .state
            .lock()
            .listed
            .clone()
            .filter(|contents| contents.name == name);
        let names = listed
            .iter()
            .flat_map(|contents| &contents.neuros)
            .map(|(manifest, _)| manifest.name.clone());
        names.filter(|own| own != name).collect()
    }

    /// The names that a call might mean it by. One that is too broken to have a name goes by its folder's.
    pub fn names(&self) -> Vec<String> {
        let state = self.state.lock();
        let mut names: Vec<String> = state.written_name.iter().cloned().collect();
        for contents in state
            .listed
            .iter()
            .chain(state.live.iter().map(|live| &live.contents))
        {
            names.push(contents.name.clone());
            names.extend(
                contents
                    .neuros
                    .iter()
                    .map(|(manifest, _)| manifest.name.clone()),
            );
            names.extend(contents.refused.iter().map(|(name, _)| name.clone()));
        }
        if names.is_empty() {
            names.push(self.location.default_name.clone());
        }
        names.sort();
        names.dedup();
        names
    }

    /// Whether it is too broken to tell its name.
    pub fn is_nameless(&self) -> bool {
        let state = self.state.lock();
        state.listed.is_none() && state.written_name.is_none()
    }

    /// Why its files are not what runs, or else why the chosen functions are left out.
    pub fn problem(&self, chosen: impl Fn(&str) -> bool) -> Option<Problem> {
        let state = self.state.lock();
        Some(Problem {
            path: self.location.path.clone(),
            message: state
                .problem
                .clone()
                .or_else(|| state.listed.as_ref()?.refusals(chosen))?,
            last_good_runs: state.listed.is_some() && state.problem.is_some(),
        })
    }

    pub fn real_paths(&self) -> Vec<PathBuf> {
        self.state.lock().real_paths.clone()
    }

    pub fn stamp(&self) -> Option<Stamp> {
        self.state.lock().seen.clone()
    }

    /// Whether its code has vanished, and its grace is running.
    pub fn is_leaving(&self) -> bool {
        self.state.lock().missing_since.is_some()
    }

    /// Brings the listing up to date with the files. Nothing is compiled.
    pub fn rescan(&self) {
        let mut state = self.state.lock();
        let stamp = self.location.stamp();
        if !stamp.has_code() && state.listed.is_some() {
            if state
                .missing_since
                .get_or_insert_with(Instant::now)
                .elapsed()
                < GRACE
            {
                return;
            }
            if let Some(listed) = std::mem::take(&mut *state).listed {
                self.last_good().delete();
                self.announce_each(&listed, |name, path| Change::Removed { name, path });
            }
        }
        state.missing_since = None;
        if state.seen.as_ref() == Some(&stamp) {
            return;
        }
        let read = self
            .location
            .read(Purpose::Listing)
            .map(|package| Arc::new(package.contents));
        let beside = || {
            Some(
                read_manifest(self.location.folder()?)
                    .ok()??
                    .parse_manifest()
                    .ok()?
                    .name,
            )
        };
        state.written_name = read
            .as_ref()
            .map_or_else(|_| beside(), |contents| Some(contents.name.clone()));
        state.problem = read.as_ref().err().cloned();
        let falls_back = stamp.has_code() && !self.location.is_installed();
        state.listed = read
            .ok()
            .or_else(|| self.last_good_contents(&state).filter(|_| falls_back));
        state.real_paths = self.location.real_paths();
        state.seen = Some(stamp);
    }

    /// The neuro that a call gets: what is on disk if that works, or else the last good version.
    pub async fn current(self: &Arc<Self>, name: &str) -> Option<Arc<Neuro>> {
        self.catch_up().await;
        self.state
            .lock()
            .live
            .as_ref()?
            .neuros
            .iter()
            .find(|neuro| neuro.manifest.name == name)
            .cloned()
    }

    pub async fn catch_up(self: &Arc<Self>) {
        let stamp = self.location.stamp();
        if self.state.lock().tried.as_ref() != Some(&stamp) {
            // A task of its own, so that a cancelled call does not waste a long compile.
            let slot = self.clone();
            let _ = task::spawn(async move { slot.reload().await }).await;
        }
    }

    async fn reload(&self) {
        let _loading = self.loading.lock().await;
        let stamp = self.quiet_stamp().await;
        self.rescan();
        if !stamp.has_code() || self.state.lock().tried.as_ref() == Some(&stamp) {
            return;
        }
        let (version, problem) = match self.load(self.location.clone()).await {
            Ok(version) => (Some(version), None),
            // Nobody edits an installed neuro, so a change is not a save in progress.
            Err(problem) if self.location.is_installed() => (None, Some(problem)),
            Err(problem) => (self.fall_back().await, Some(problem)),
        };
        let digest = |version: &Option<LoadedVersion>| {
            version.as_ref().map(|version| version.digest.clone())
        };
        let mut state = self.state.lock();
        let is_new = digest(&state.live) != digest(&version);
        // A return to the last good content is no new version, but it is news.
        let is_mended = std::mem::replace(&mut state.was_broken, problem.is_some());
        state.listed = version.as_ref().map(|version| version.contents.clone());
        (state.live, state.problem, state.seen, state.tried) =
            (version, problem, Some(stamp.clone()), Some(stamp));
        let news = state
            .listed
            .clone()
            .filter(|_| (is_new || is_mended) && state.problem.is_none());
        drop(state);
        if let Some(contents) = news {
            self.announce_each(&contents, |name, path| Change::Live { name, path });
        }
        if let Some(problem) = self.problem(|_| is_new) {
            self.announce(Change::Broken(problem));
        }
    }

    async fn quiet_stamp(&self) -> Stamp {
        let started = Instant::now();
        loop {
            let stamp = self.location.stamp();
            let quiet = if self.is_shortened() {
                QUIET_WHEN_SHORTENED
            } else {
                QUIET
            };
            match stamp.age() {
                Some(age) if age < quiet && started.elapsed() < quiet * QUIET_WAITS => {
                    tokio::time::sleep((quiet - age).min(QUIET)).await;
                }
                _ => return stamp,
            }
        }
    }

    fn is_shortened(&self) -> bool {
        let Some(good) = self
            .state
            .lock()
            .live
            .as_ref()
            .map(|live| live.manifest_text.clone())
        else {
            return false;
        };
        let now = self
            .location
            .folder()
            .and_then(|folder| read_manifest(folder).ok()?);
        now.is_some_and(|now| {
            good.trim_end().len() > now.manifest.len()
                && good.starts_with(&now.manifest)
                && now.parse_manifest().is_ok()
        })
    }

    async fn fall_back(&self) -> Option<LoadedVersion> {
        let live = self.state.lock().live.clone();
        if live.is_some() {
            return live;
        }
        self.load(self.last_good().location(&self.location)?)
            .await
            .ok()
    }

    async fn load(&self, from: Location) -> Result<LoadedVersion, String> {
        let code_name = from.code_name();
        let read = task::spawn_blocking(move || {
            let package = from.read(Purpose::Loading)?;
            let packed = package.pack();
            Ok::<_, String>((package, version_of(&packed), packed))
        });
        let (package, digest, packed) = read.await.map_err(|error| error.to_string())??;
        let neuros = self
            .shared
            .loader
            .load(&package, &self.origin(), &code_name)
            .await?;

        let last_good = self.last_good();
        let name = digest.clone();
        if package.contents.installed.is_none() {
            // If this fails, the version still runs. It just will not outlive a broken save and a restart.
            let _ = task::spawn_blocking(move || last_good.save(&name, &packed)).await;
        }
        Ok(LoadedVersion {
            neuros,
            contents: Arc::new(package.contents),
            digest,
            manifest_text: package.sources.manifest,
        })
    }

    fn last_good_contents(&self, state: &SlotState) -> Option<Arc<Contents>> {
        let stored = || {
            self.last_good()
                .location(&self.location)?
                .read(Purpose::Listing)
                .ok()
        };
        state
            .live
            .as_ref()
            .map(|live| live.contents.clone())
            .or_else(|| Some(Arc::new(stored()?.contents)))
    }

    fn origin(&self) -> Origin {
        Origin::Path(self.location.path.clone())
    }

    fn last_good(&self) -> LastGood {
        LastGood::of(&self.shared.last_good, &self.location.path)
    }

    fn announce_each(&self, contents: &Contents, change: fn(String, PathBuf) -> Change) {
        for (manifest, _) in &contents.neuros {
            self.announce(change(manifest.name.clone(), self.location.path.clone()));
        }
    }

    fn announce(&self, change: Change) {
        // Nobody may be listening.
        let _ = self.shared.changes.send(change);
    }
}
