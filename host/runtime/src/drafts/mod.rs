//! Script neuros that a model wrote: trying one in the sandbox, and saving it once a person has said yes.

pub(crate) mod folder;

use std::path::PathBuf;
use std::sync::Arc;

use neo_policy::sandbox::DraftFiles;
use neo_policy::{Consent, Manifest, Mode};
use neo_protocol::{Failure, Object, limits, text};
use neo_registry::files::is_script;
use neo_registry::{Listing, Origin};
use serde::Serialize;
use tempfile::TempDir;

use crate::blocking;
use crate::scope::Scope;
use crate::{AskedNode, Neuro, Runtime, Saving, Suite};

#[derive(Default, Serialize)]
pub(crate) struct Trial {
    name: String,
    requests: Vec<String>,
    replaces: bool,
    passed: usize,
    /// With none, it may be offered.
    faults: Vec<String>,
}

/// A draft that loads.
struct Staged {
    stage: TempDir,
    neuro: Arc<Neuro>,
    /// Where it would be saved.
    folder: PathBuf,
}

impl Runtime {
    pub(crate) async fn source_of(&self, name: &str) -> Result<DraftFiles, Failure> {
        self.0.registry.refresh().await;
        let cannot =
            |why: &str| Failure::invalid_input(format!("`{name}` cannot be changed in the chat: {why}"));
        match self.0.registry.origin_of(name).ok_or_else(|| self.unknown(name))? {
            Origin::Path(path) if is_script(&path) => folder::read(&path)
                .and_then(|draft| folder::check(&draft).map(|()| draft))
                .map_err(|why| cannot(&why)),
            Origin::Path(_) if self.shelf()?.holds(name) => Err(cannot("it is installed, and so pinned")),
            Origin::Path(path) => Err(cannot(&format!("it is not a script; edit it in {}", path.display()))),
            Origin::Mcp(_) => Err(cannot("it is an MCP server's tool")),
            Origin::Bundled => Err(cannot("it is bundled; ask for a new neuro that does what you need")),
        }
    }

    /// None of its code runs. The error is for the model to mend.
    async fn stage(&self, draft: &DraftFiles) -> Result<Staged, String> {
        folder::check(draft)?;
        let cannot_write = |error| format!("its files cannot be written: {error}");
        let stage = tempfile::Builder::new().prefix("neo-draft-").tempdir().map_err(cannot_write)?;
        folder::write(stage.path(), draft).map_err(cannot_write)?;
        let neuro = self.0.registry.try_folder(stage.path()).await?.swap_remove(0);
        let Manifest { name, build, capabilities, .. } = &*neuro.manifest;
        if build.is_some() || capabilities.drafts {
            return Err("neuro.toml: a script may have neither [build] nor `drafts`".into());
        }
        self.0.registry.refresh().await;
        let fresh = self.0.home.skills().canonicalize().map_err(cannot_write)?.join(name);
        let folder = match self.0.registry.origin_of(name) {
            Some(Origin::Path(path)) if is_script(&path) => path,
            None if fresh.symlink_metadata().is_err() => fresh,
            _ => return Err(format!("neuro.toml: the name `{name}` is taken; choose another")),
        };
        Ok(Staged { stage, neuro, folder })
    }

    /// Consent does not outlive a change that a model wrote, so all of it goes before any file is written.
    async fn put_in_place(
        &self,
        Staged { neuro, folder, .. }: Staged,
        draft: DraftFiles,
    ) -> Result<(), Failure> {
        let name = &neuro.manifest.name;
        let place = folder.display().to_string();
        let cannot = move |error| Failure::failed(format!("cannot save in {place}: {error}"));
        let _lock = self.lock_the_shelf().await?;

        let listing = Listing { origin: Origin::Path(folder.clone()), ..neuro.listing() };
        if !folder.exists() {
            // Other code's folder may have been moved away by hand, a moment ago.
            self.0.store.detach(listing.origin.to_string()).await?;
        }
        self.withdraw_consent(&listing).await?;
        let now = humantime::format_rfc3339_micros(std::time::SystemTime::now());
        let copy = self.0.home.replaced().join(format!("{name}-{now}"));
        let write = move || match folder.exists() {
            true => Ok(folder::replace(&folder, &draft, &copy)),
            false => Ok(folder::create(&folder, |stage| folder::write(stage, &draft))),
        };
        blocking(write).await?.map_err(cannot)?;
        self.0.registry.refresh().await;
        self.load(name).await?;
        let consent = Consent::grant(&neuro.manifest, None, &[]).map_err(Failure::failed)?;
        self.set_consent(&listing, &consent).await
    }
}

impl Scope {
    pub async fn try_draft(&self, draft: DraftFiles) -> Result<Trial, Failure> {
        let staged = self.runtime.stage(&draft).await;
        let loaded = staged
            .and_then(|staged| Ok((Suite::of_a_draft(staged.neuro.clone(), staged.stage.path())?, staged)));
        let (suite, Staged { neuro, folder, .. }) = match loaded {
            Ok(loaded) => loaded,
            Err(fault) => return Ok(Trial { faults: vec![fault], ..Trial::default() }),
        };
        let mut trial = Trial {
            name: neuro.manifest.name.clone(),
            requests: neuro.manifest.describe_request(),
            replaces: folder.exists(),
            passed: 0,
            faults: self.globs_that_miss_the_project(&neuro.manifest),
        };
        let stop = self.cancel.child_token();
        let testing = async {
            for case in suite.cases.iter().take_while(|_| !stop.is_cancelled()) {
                let (faults, logs) = match self.runtime.run_case(&suite, case, stop.clone()).await {
                    Ok(result) => (result.faults, result.logs),
                    Err(failure) => (vec![failure.message], String::new()),
                };
                if faults.is_empty() {
                    trial.passed += 1;
                    continue;
                }
                let logged = if logs.is_empty() {
                    logs
                } else {
                    format!("; it logged {:?}", text::shorten(&logs, 500))
                };
                trial.faults.push(format!("the case `{}` failed: {}{logged}", case.name, faults.join("; ")));
            }
            stop.cancel();
        };
        let timing = async {
            let is_late = tokio::time::timeout(limits::DRAFT_TEST_TIME, stop.cancelled()).await.is_err();
            stop.cancel();
            is_late
        };
        if futures::future::join(testing, timing).await.1 {
            let limit = humantime::format_duration(limits::DRAFT_TEST_TIME);
            trial.faults.push(format!("its cases ran for longer than {limit} together"));
        }
        if self.cancel.is_cancelled() { Err(Failure::cancelled()) } else { Ok(trial) }
    }

    /// Its cases have no project, so they would pass, and then it would find no files.
    fn globs_that_miss_the_project(&self, manifest: &Manifest) -> Vec<String> {
        let Some(project) = self.state.lock().project.clone() else { return Vec::new() };
        let globs = manifest.capabilities.read.iter().chain(&manifest.capabilities.write);
        let fault = |glob| {
            format!("neuro.toml: `{glob}` matches nothing in the project `{project}`; write `**/{glob}`")
        };
        globs.filter(|glob| !glob.could_match_under(&project)).map(fault).collect()
    }

    /// Returns its folder.
    pub async fn save_draft(&self, node: String, draft: DraftFiles) -> Result<String, Failure> {
        if self.setting.mode == Mode::ReadOnly {
            return Err(
                Failure::denied("no neuro is saved in read-only mode").remedy("choose another with /mode")
            );
        }
        if !self.can_ask() {
            return Err(Failure::denied("saving a neuro takes a person's yes, and there is nobody to ask")
                .remedy("go on with this conversation at a terminal, with --cid"));
        }
        let staged = self.runtime.stage(&draft).await.map_err(Failure::failed)?;
        let (name, folder) = (staged.neuro.manifest.name.clone(), staged.folder.display().to_string());
        let question = AskedNode {
            id: node,
            neuro: name.clone(),
            params: draft
                .iter()
                .map(|(name, text)| (name.clone(), text.as_str().into()))
                .collect::<Object>()
                .into(),
            consent: staged.neuro.manifest.describe_request(),
            saves: Some(Saving { folder: folder.clone(), replaces: staged.folder.exists() }),
            ..AskedNode::default()
        };
        self.ask(vec![question], &self.cancel).await?;
        self.runtime.put_in_place(staged, draft).await?;
        self.change_state(|state| {
            state.saved.retain(|saved| *saved != name);
            state.saved.push(name);
        })
        .await?;
        Ok(folder)
    }
}
