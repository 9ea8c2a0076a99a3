//! The interpreters of one home, each fetched and loaded when a script first needs it.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use neo_policy::sandbox::{Code, Sandbox};
use neo_policy::script::{Interpreter, Interpreters, Mount, PYTHON_START};
use neo_protocol::Failure;
use neo_protocol::task::{blocking, uninterrupted};
use tokio::sync::{OnceCell, watch};

use crate::cpython::{self, Cpython};
use crate::packages::{PackageResolver, Packages};

/// Where `neo_start.py` looks for them.
const PACKAGES: &str = "/0/packages";

/// Slow work that is done once, for a progress bar.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Setup {
    /// Python's bytes so far, and in all.
    Downloading(u64, Option<u64>),
    Loading(Interpreter),
    /// A skill's packages, for the jail.
    Installing,
}

pub struct InterpreterCache {
    pub(crate) sandbox: Arc<dyn Sandbox>,
    cpython: Cpython,
    pub(crate) resolver: PackageResolver,
    python: OnceCell<Vec<Mount>>,
    shell: OnceCell<()>,
    node: OnceCell<()>,
    setup: watch::Sender<Option<Setup>>,
}

fn trusted(wasm: Arc<[u8]>) -> Code {
    Code {
        wasm,
        bundled: true,
        source: None,
    }
}

impl InterpreterCache {
    /// `package_index` is the address of one in place of PyPI.
    pub fn new(
        sandbox: Arc<dyn Sandbox>,
        folder: PathBuf,
        package_index: Option<String>,
    ) -> Arc<Self> {
        Arc::new(Self {
            sandbox,
            cpython: Cpython::in_cache(&folder),
            resolver: PackageResolver::new(folder.join("packages"), package_index),
            python: OnceCell::new(),
            shell: OnceCell::new(),
            node: OnceCell::new(),
            setup: watch::Sender::new(None),
        })
    }

    pub fn setup(&self) -> watch::Receiver<Option<Setup>> {
        self.setup.subscribe()
    }

    /// Its version, if it has been fetched.
    pub fn python_version(&self) -> Option<&'static str> {
        self.cpython.is_fetched().then_some(cpython::VERSION)
    }

    /// Fetches and compiles Python, unless that has been done. `given` are its archives, if they are at hand.
    pub async fn prepare_python(&self, given: &[PathBuf]) -> Result<(), Failure> {
        self.python(given).await.map(drop)
    }

    /// Does all that first calls of Python and the shell would, and waits for their optimised code.
    pub async fn prepare_fully(&self, given: &[PathBuf]) -> Result<(), Failure> {
        self.prepare_python(given).await?;
        self.prepare_shell().await?;
        self.show(Some(Setup::Loading(Interpreter::Python)));
        self.sandbox.finish_compiling().await;
        self.show(None);
        Ok(())
    }

    async fn prepare_shell(&self) -> Result<(), Failure> {
        let loading = || self.load(Interpreter::Shell, neo_bundled::SHELL);
        let loaded = self.shell.get_or_try_init(loading).await;
        loaded
            .map(drop)
            .map_err(|why| Failure::failed(format!("the shell cannot run: {why}")))
    }

    async fn prepare_node(&self) -> Result<(), Failure> {
        let loading = || self.load(Interpreter::Node, neo_bundled::SCRIPT_ENGINE);
        let loaded = self.node.get_or_try_init(loading).await;
        loaded
            .map(drop)
            .map_err(|why| Failure::failed(format!("the JavaScript engine cannot run: {why}")))
    }

    async fn load(&self, interpreter: Interpreter, wasm: &[u8]) -> Result<(), String> {
        let loading = self
            .sandbox
            .load_interpreter(interpreter, trusted(wasm.into()));
        self.showing(interpreter, loading).await
    }

    async fn python(&self, given: &[PathBuf]) -> Result<&Vec<Mount>, Failure> {
        let loading = || async {
            if !self.cpython.is_fetched() {
                let progress = |bytes, total| {
                    _ = self
                        .setup
                        .send_replace(Some(Setup::Downloading(bytes, total)))
                };
                self.cpython.fetch(given, &progress).await?;
                self.setup
                    .send_replace(Some(Setup::Loading(Interpreter::Python)));
            }
            let cpython = self.cpython.clone();
            let (wasm, library) = blocking(move || Ok(cpython.read())).await??;
            self.sandbox
                .load_interpreter(Interpreter::Python, trusted(wasm.into()))
                .await?;
            Ok(library.into_iter().chain([own_modules()]).collect())
        };
        let loaded = self
            .python
            .get_or_try_init(|| self.showing(Interpreter::Python, loading()))
            .await;
        loaded.map_err(|why| Failure::failed(format!("cannot set up Python: {why}")))
    }

    pub(crate) fn show(&self, setup: Option<Setup>) {
        self.setup.send_replace(setup);
    }

    async fn showing<T>(
        &self,
        interpreter: Interpreter,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T, String> {
        self.setup.send_replace(Some(Setup::Loading(interpreter)));
        let result = work.await;
        self.setup.send_replace(None);
        result
    }
}

/// The SDK, and what starts each process.
fn own_modules() -> Mount {
    let file = |(path, text): &(&str, &'static str)| {
        (
            path.trim_start_matches("sdk/python/").to_owned(),
            Bytes::from_static(text.as_bytes()),
        )
    };
    Mount {
        path: PYTHON_START
            .rsplit_once('/')
            .map_or("", |(folder, _)| folder),
        files: Arc::new(neo_bundled::PYTHON_START.iter().map(file).collect()),
    }
}

/// The interpreters as one neuro has them, with its own packages.
#[derive(Clone)]
pub(crate) struct NeuroInterpreters {
    pub cache: Arc<InterpreterCache>,
    requirements: Arc<[String]>,
    packages: Arc<OnceCell<Packages>>,
}

impl NeuroInterpreters {
    pub fn new(cache: Arc<InterpreterCache>, requirements: Vec<String>) -> Self {
        Self {
            cache,
            requirements: requirements.into(),
            packages: Arc::default(),
        }
    }

    /// With no network, the scripts that need no package still run, and the next call tries again.
    pub async fn packages(&self) -> Packages {
        self.fetch_packages()
            .await
            .map_or_else(Packages::none_because, Packages::clone)
    }

    pub async fn fetch_packages(&self) -> Result<&Packages, String> {
        let fetching = || self.cache.resolver.packages(&self.requirements);
        self.packages.get_or_try_init(fetching).await
    }
}

#[async_trait]
impl Interpreters for NeuroInterpreters {
    async fn prepare(&self, interpreter: Interpreter) -> Result<Vec<Mount>, Failure> {
        let environment = self.clone();
        let preparing = async move {
            let cache = &environment.cache;
            match interpreter {
                Interpreter::Shell => cache.prepare_shell().await.map(|()| Vec::new()),
                Interpreter::Node => cache.prepare_node().await.map(|()| Vec::new()),
                Interpreter::Python => {
                    let mut mounts = cache.python(&[]).await?.clone();
                    mounts.push(Mount {
                        path: PACKAGES,
                        files: environment.packages().await.files,
                    });
                    Ok(mounts)
                }
            }
        };
        let is_ready = match interpreter {
            Interpreter::Python => self.cache.python.initialized() && self.packages.initialized(),
            Interpreter::Shell => self.cache.shell.initialized(),
            Interpreter::Node => self.cache.node.initialized(),
        };
        if is_ready {
            return preparing.await;
        }
        // A task of its own, so that a cancelled call does not waste a long download or compile.
        uninterrupted(preparing).await
    }

    fn first_use(&self, interpreter: Interpreter) -> Option<String> {
        let cache = &self.cache;
        let is_missing = interpreter == Interpreter::Python
            && !cache.python.initialized()
            && !cache.cpython.is_fetched();
        let megabytes = cpython::DOWNLOAD_BYTES / 1_000_000;
        is_missing.then(|| {
            format!(
                "it waits while Python is fetched ({megabytes} MB) and compiled, which is done once"
            )
        })
    }
}
