//! A neuro that is only a `main.py`, run from its source. `sdk/python/neo/_runtime/live.py` is the other half.

use std::sync::Arc;

use async_trait::async_trait;
use neo_policy::Manifest;
use neo_policy::sandbox::{Call, Outcome, Program};
use neo_policy::script::{FileSet, Mount, ProcessSpec, Script, ScriptKind, Streams};

use crate::cache::{InterpreterCache, NeuroInterpreters};
use crate::packages;

/// Where a built one has its files too.
const OWN_FOLDER: &str = "/0/app";
/// Python looks in the current folder first, and a neuro must never load code from the workspace.
const START: &str = "import sys; del sys.path[0]; from neo._runtime import live; live.main()";

pub struct PythonNeuro {
    environment: NeuroInterpreters,
    files: FileSet,
    inputs: Vec<String>,
}

impl PythonNeuro {
    /// Fails if its `main.py` does not parse, or a package that it names cannot be had. None of its code runs.
    pub async fn load(
        cache: Arc<InterpreterCache>,
        files: FileSet,
        manifest: &Manifest,
    ) -> Result<Self, String> {
        let neuro = Self {
            environment: NeuroInterpreters::new(cache, packages::declared(&files)),
            inputs: manifest.inputs.keys().cloned().collect(),
            files,
        };
        // A download that fails may work later, so each call tries it again and reports it.
        if neuro.environment.cache.prepare_python(&[]).await.is_err() {
            return Ok(neuro);
        }
        if let Ok(packages) = neuro.environment.fetch_packages().await
            && let Some(why) = packages.lacking.first()
        {
            return Err(why.clone());
        }
        let checked = neuro.call(Call::without_rights(String::new())).await;
        checked
            .result
            .map(|_| neuro)
            .map_err(|failure| failure.to_string())
    }
}

#[async_trait]
impl Program for PythonNeuro {
    async fn call(&self, call: Call) -> Outcome {
        let start = ["python3", "-c", START].map(String::from);
        let script = Script {
            kind: ScriptKind::Neuro,
            process: ProcessSpec {
                argv: [&start, self.inputs.as_slice()].concat(),
                // Or else `zoneinfo` would look in the workspace before it tries the `tzdata` package.
                env: [("PYTHONTZPATH".into(), String::new())].into(),
                cwd: "/".into(),
            },
            native: None,
            streams: Streams::Captured(call.params.as_bytes().to_vec().into()),
            own_files: Some(Mount {
                path: OWN_FOLDER,
                files: self.files.clone(),
            }),
            interpreters: Arc::new(self.environment.clone()),
        };
        self.environment
            .cache
            .sandbox
            .run_script(call, script)
            .await
    }
}
