//! Looks neuros up by name, among those on disk, the bundled ones and MCP tools.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use neo_interpreters::InterpreterCache;
use neo_policy::sandbox::Sandbox;
use neo_protocol::task;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::bundled::{self, Bundled};
use crate::index::Scanner;
use crate::loader::{self, Loader};
use crate::location::{Location, Purpose};
use crate::slot::{NeuroSlot, SlotContext};
use crate::{Change, Listing, Neuro, Origin, Package, Problem, Unavailable, files};

/// The version of the neuro in a folder or a file, if it can be read. Nothing is compiled.
pub fn version_at(path: &Path) -> Option<String> {
    let location = if path.is_dir() {
        Location::of_folder
    } else {
        Location::of_file
    }(path.into());
    Some(loader::version_of(
        &location.read(Purpose::Loading).ok()?.pack(),
    ))
}

pub struct Registry {
    pub(crate) scanner: Scanner,
    shared: Arc<SlotContext>,
    bundled: BTreeMap<String, Bundled>,
    /// MCP servers' tools, which take no name from any other.
    tools: Mutex<BTreeMap<String, Arc<Neuro>>>,
}

impl Registry {
    /// `last_good` is a folder for the latest working version of each neuro.
    pub fn new(
        roots: Vec<PathBuf>,
        last_good: PathBuf,
        versions: Option<PathBuf>,
        search_url: Option<&url::Url>,
        sandbox: Arc<dyn Sandbox>,
        interpreters: Arc<InterpreterCache>,
    ) -> Result<Arc<Self>, String> {
        let shared = Arc::new(SlotContext {
            loader: Loader::new(sandbox, interpreters, versions),
            last_good,
            changes: broadcast::channel(256).0,
        });
        let registry = Self {
            scanner: Scanner::new(roots, shared.clone()),
            shared,
            bundled: bundled::all(search_url)?,
            tools: Mutex::default(),
        };
        Ok(Arc::new(registry))
    }

    pub fn interpreters(&self) -> &Arc<InterpreterCache> {
        &self.shared.loader.interpreters
    }

    /// Looks for neuros that were added, changed or removed. Nothing is compiled.
    pub async fn refresh(self: &Arc<Self>) {
        let registry = self.clone();
        let asked = Instant::now();
        let _ = task::spawn_blocking(move || registry.scanner.scan(Some(asked))).await;
    }

    /// The same, unless the next use would look anyway.
    pub async fn refresh_what_is_known(self: &Arc<Self>) {
        if self.scanner.has_scanned() {
            self.refresh().await;
        }
    }

    /// For a folder that was removed on purpose, and so is not being replaced.
    pub async fn forget(self: &Arc<Self>, folder: &Path) {
        self.scanner.remove(folder);
        self.refresh().await;
    }

    /// Replaces the tools of one MCP server. Returns the names that others have taken.
    pub fn set_tools(&self, server: &Origin, tools: Vec<Neuro>) -> Vec<String> {
        let is_a_neuros = |name: &str| {
            self.is_bundled(name) || self.scanner.index_for(name).by_name.contains_key(name)
        };
        let (shadowed, free): (Vec<_>, Vec<_>) = tools
            .into_iter()
            .partition(|tool| is_a_neuros(&tool.manifest.name));
        let name = |tool: &Neuro| tool.manifest.name.clone();
        let mut taken: Vec<String> = shadowed.iter().map(name).collect();
        let mut all = self.tools.lock();
        all.retain(|_, tool| tool.origin != *server);
        for tool in free {
            match all.entry(name(&tool)) {
                Entry::Occupied(other) => taken.push(other.key().clone()),
                Entry::Vacant(place) => _ = place.insert(Arc::new(tool)),
            }
        }
        taken
    }

    /// The current version of a neuro, compiled. It stays whole for as long as the caller holds it.
    pub async fn get(self: &Arc<Self>, name: &str) -> Result<Arc<Neuro>, Unavailable> {
        // A new neuro may take over a name that another has now.
        if !self.scanner.is_stale()
            && let Some(found) = self.find(name).await
        {
            return found;
        }
        self.refresh().await;
        self.find(name)
            .await
            .unwrap_or_else(|| Err(self.explain_absence(name)))
    }

    /// Compiles a package that is not in place yet, to prove that it would load.
    pub async fn try_package(
        &self,
        package: &Package,
        folder: &Path,
    ) -> Result<Vec<Arc<Neuro>>, String> {
        self.shared
            .loader
            .load(package, &Origin::Path(folder.into()), files::CODE_FILE)
            .await
    }

    /// Loads what is in any folder now, with no last good version to fall back on.
    pub async fn try_folder(&self, folder: &Path) -> Result<Vec<Arc<Neuro>>, String> {
        let location = Location::of_folder(folder.into());
        let package = location.read(Purpose::Loading)?;
        self.shared
            .loader
            .load(
                &package,
                &Origin::Path(folder.into()),
                &location.code_name(),
            )
            .await
    }

    /// A version that was loaded once, if it is still kept. `family` names a foreign component that has no manifest.
    pub async fn earlier(
        &self,
        version: &str,
        family: &str,
        origin: &Origin,
    ) -> Option<Vec<Arc<Neuro>>> {
        let mut location = Location::of_file(
            self.shared
                .loader
                .versions
                .as_ref()?
                .join(format!("{version}.wasm")),
        );
        location.default_name = family.to_owned();
        self.shared
            .loader
            .load(
                &location.read(Purpose::Loading).ok()?,
                origin,
                files::CODE_FILE,
            )
            .await
            .ok()
    }

    /// The neuros of the foreign component with this name. None if a neuro has the name itself.
    pub fn family(&self, name: &str) -> Vec<String> {
        let listings = self
            .scanner
            .index()
            .by_name
            .get(name)
            .and_then(|slots| Some(slots.first()?.family(name)));
        listings
            .filter(|_| !self.is_bundled(name))
            .unwrap_or_default()
    }

    /// The neuros that can be called, by name.
    pub fn list(&self) -> Vec<Listing> {
        let mut listed: BTreeMap<String, Listing> = self
            .bundled
            .iter()
            .map(|(name, bundled)| (name.clone(), bundled.listing()))
            .collect();
        listed.extend(
            self.tools
                .lock()
                .iter()
                .map(|(name, tool)| (name.clone(), tool.listing())),
        );
        for listing in self
            .scanner
            .index()
            .slots
            .iter()
            .rev()
            .flat_map(|slot| slot.listings())
        {
            listed.insert(listing.manifest.name.clone(), listing);
        }
        listed.into_values().collect()
    }

    /// The entry that [`Self::list`] has for this name.
    pub fn listing(&self, name: &str) -> Option<Listing> {
        let index = self.scanner.index_for(name);
        let mut on_disk = index
            .by_name
            .get(name)
            .into_iter()
            .flatten()
            .flat_map(|slot| slot.listings());
        on_disk
            .find(|listing| listing.manifest.name == name)
            .or_else(|| Some(self.tools.lock().get(name)?.listing()))
            .or_else(|| self.bundled.get(name).map(Bundled::listing))
    }

    pub fn has_installed(&self) -> bool {
        self.scanner
            .index()
            .slots
            .iter()
            .flat_map(|slot| slot.listings())
            .any(|listing| listing.installed.is_some())
    }

    /// Whether a neuro has this name, even a broken one.
    pub fn knows(&self, name: &str) -> bool {
        self.bundled.contains_key(name)
            || self.scanner.index_for(name).by_name.contains_key(name)
            || self.tools.lock().contains_key(name)
    }

    pub fn is_bundled(&self, name: &str) -> bool {
        self.bundled.contains_key(name)
    }

    /// The folder of the neuro with this name, even one that is broken or not built yet.
    pub fn folder_of(&self, name: &str) -> Option<PathBuf> {
        self.scanner
            .index()
            .by_name
            .get(name)?
            .iter()
            .find_map(|slot| slot.location.folder().map(PathBuf::from))
    }

    /// Where the neuro that has this name is, even one that is broken.
    pub fn origin_of(&self, name: &str) -> Option<Origin> {
        let on_disk = self
            .scanner
            .index()
            .by_name
            .get(name)
            .and_then(|slots| Some(slots.first()?.location.path.clone()));
        let tool = || Some(self.tools.lock().get(name)?.origin.clone());
        on_disk
            .map(Origin::Path)
            .or_else(|| self.is_bundled(name).then_some(Origin::Bundled))
            .or_else(tool)
    }

    /// Each place whose files are not what runs, and why.
    pub fn problems(&self) -> Vec<Problem> {
        let mut winners: HashMap<String, PathBuf> = HashMap::new();
        let problem = |slot: &Arc<NeuroSlot>| {
            let path = slot.location.path.clone();
            let rival = slot.listings().into_iter().filter_map(|listing| {
                let name = &listing.manifest.name;
                let winner = winners.entry(name.clone()).or_insert_with(|| path.clone());
                (*winner != path).then(|| {
                    format!(
                        "{} has the name `{name}` too, and wins; rename one",
                        winner.display()
                    )
                })
            });
            let rival = rival.last();
            rival
                .map(|message| Problem {
                    path,
                    message,
                    last_good_runs: false,
                })
                .or_else(|| slot.problem(|_| true))
        };
        self.scanner
            .index()
            .slots
            .iter()
            .filter_map(problem)
            .collect()
    }

    /// The problems of the places that have this name. If none has it, of those that might.
    pub fn problems_of(&self, name: &str) -> Vec<Problem> {
        let problem = |slot: &Arc<NeuroSlot>| slot.problem(|refused| refused == name);
        match self.scanner.index_for(name).by_name.get(name) {
            Some(slots) => slots.iter().filter_map(problem).collect(),
            None if self.is_bundled(name) => Vec::new(),
            None => self
                .scanner
                .index()
                .slots
                .iter()
                .filter(|slot| slot.is_nameless())
                .filter_map(problem)
                .collect(),
        }
    }

    /// Whether a path lies in a skills folder that is there to be looked in.
    pub fn covers(&self, path: &Path) -> bool {
        self.scanner
            .roots
            .iter()
            .any(|root| path.starts_with(root) && root.is_dir())
    }

    /// What no guest may touch: the skills folders, and whatever they link to.
    pub fn protected_paths(&self) -> Vec<PathBuf> {
        let index = self.scanner.index();
        let linked = index
            .searched
            .folders
            .iter()
            .cloned()
            .chain(index.slots.iter().flat_map(|slot| slot.real_paths()));
        let mut paths = self.scanner.roots.clone();
        paths.extend(
            linked.filter(|path| !self.scanner.roots.iter().any(|root| path.starts_with(root))),
        );
        paths
    }

    /// News of swaps, broken saves and removals.
    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.shared.changes.subscribe()
    }

    async fn find(&self, name: &str) -> Option<Result<Arc<Neuro>, Unavailable>> {
        for slot in self
            .scanner
            .index_for(name)
            .by_name
            .get(name)
            .into_iter()
            .flatten()
        {
            if let Some(neuro) = slot.current(name).await {
                return Some(Ok(neuro));
            }
        }
        match self.bundled.get(name) {
            Some(bundled) => Some(bundled.load(&self.shared.loader).await),
            None => self.tools.lock().get(name).cloned().map(Ok),
        }
    }

    fn explain_absence(&self, name: &str) -> Unavailable {
        // A foreign component that does not load has no neuros, only the name that theirs start with.
        let prefixes = name
            .match_indices('_')
            .map(|(end, _)| &name[..end])
            .filter(|prefix| self.is_broken(prefix));
        let mut problems = prefixes
            .chain([name])
            .rev()
            .filter(|name| self.knows(name))
            .flat_map(|name| self.problems_of(name));
        match problems.next() {
            Some(problem) => Unavailable::Broken(format!("`{name}` cannot run: {problem}")),
            None => Unavailable::Unknown,
        }
    }

    fn is_broken(&self, name: &str) -> bool {
        self.scanner
            .index()
            .by_name
            .get(name)
            .is_some_and(|slots| slots.iter().all(|slot| slot.listings().is_empty()))
    }
}
