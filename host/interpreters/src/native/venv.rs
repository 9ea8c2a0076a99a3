//! A skill's own virtual environment, made from wheels by the machine's Python. That too runs in the jail.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use neo_outside::command::{
    Captured, JailMount, JailedCommand, RunFolder, environments, remove_tree,
};
use neo_policy::CommandSettings;
use neo_policy::script::VENV;
use neo_protocol::{Ends, Failure, limits, task};
use tokio::sync::OnceCell;
use url::Url;

use super::index::IndexOnly;
use crate::packages::Requirement;

/// It takes the requirements as arguments. If they do not install together, the scripts that need only some still run.
const MAKE: &str = include_str!("make_venv.sh");
const SOME_ARE_LACKING: i32 = 3;

#[derive(Clone)]
pub(crate) struct Venv {
    requirements: Arc<[String]>,
    index: String,
    made: Arc<OnceCell<PathBuf>>,
}

impl Venv {
    /// Only a package by name is taken, since pip would build one from a URL.
    pub fn new(mut requirements: Vec<String>, index: String) -> Self {
        requirements.retain(|line| Requirement::parse(line).is_some());
        requirements.sort();
        requirements.dedup();
        Self {
            requirements: requirements.into(),
            index,
            made: Arc::default(),
        }
    }

    pub fn requirements(&self) -> &[String] {
        &self.requirements
    }

    /// Makes it if need be, and then first calls `before_making`.
    pub async fn folder(
        &self,
        settings: &Arc<CommandSettings>,
        before_making: impl FnOnce(),
    ) -> Result<PathBuf, Failure> {
        let name = neo_outside::digest(
            format!("{}\n{}", self.index, self.requirements.join("\n")).as_bytes(),
        );
        let folder = environments(&settings.state)?.join(&name[..32]);
        // The Python that it was made from may have been removed since.
        if folder.join("bin/python3").exists() {
            let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
            return Ok(folder);
        }
        if !self.made.initialized() {
            before_making();
        }
        let venv = self.clone();
        let settings = settings.clone();
        // A task of its own, so that a cancelled call does not waste a long download.
        let making = async move {
            venv.made
                .get_or_try_init(|| venv.make(&settings, folder))
                .await
                .cloned()
        };
        task::uninterrupted(making).await
    }

    async fn make(&self, settings: &CommandSettings, folder: PathBuf) -> Result<PathBuf, Failure> {
        let cannot =
            |why: String| Failure::failed(format!("cannot make its Python environment: {why}"));
        let index =
            Url::parse(&self.index).map_err(|error| cannot(format!("PIP_INDEX_URL: {error}")))?;
        let run = RunFolder::new(&settings.state)?;
        let made = run
            .make("venv")
            .map_err(|error| cannot(error.to_string()))?;
        let argv: Vec<String> = ["sh", "-c", MAKE, "sh"]
            .map(String::from)
            .into_iter()
            .chain(self.requirements.iter().cloned())
            .collect();
        let command = JailedCommand {
            argv: &argv,
            settings,
            protected: std::slice::from_ref(&settings.state),
            workspace: Path::new(VENV),
            cwd: Path::new(VENV),
            mounts: vec![JailMount::Writable {
                source: made.clone(),
                target: VENV.into(),
            }],
            variables: vec![("PIP_INDEX_URL".into(), self.index.clone())],
            first_on_the_path: None,
            finds_programs_in_the_workspace: false,
            is_a_skills: true,
            caches: run.path().join("caches"),
            placeholders: &[],
            untracked: &[],
            watched: Vec::new(),
        };
        let too_slow = async {
            tokio::time::sleep(limits::DOWNLOAD_TIME).await;
            cannot("it took too long".into())
        };
        let printed = Captured::new(Default::default());
        let finished = command
            .start(&run)?
            .finish(&printed, Arc::new(IndexOnly(index)), drop, too_slow)
            .await?;
        let folder = match finished.exit_code? {
            Some(0) => folder,
            // Under another name, so that the next process tries again.
            Some(SOME_ARE_LACKING) => folder.with_extension("partial"),
            _ => {
                let errors = String::from_utf8_lossy(&printed.take(None).stderr).into_owned();
                return Err(cannot(Ends::of_text(errors.trim(), 1_000))
                    .remedy("it needs a `python3` with the `venv` module, and the package index"));
            }
        };
        // Another process may have made the same meanwhile.
        if !folder.join("bin/python3").exists() || folder.extension().is_some() {
            let _ = remove_tree(&folder);
        }
        match fs::rename(made, &folder) {
            Err(error) if !folder.exists() => Err(cannot(error.to_string())),
            _ => Ok(folder),
        }
    }
}
