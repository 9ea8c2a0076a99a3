//! Turns a package into neuros that can be called.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use neo_interpreters::{AgentSkillProgram, InterpreterCache, PythonNeuro};
use neo_policy::sandbox::{Call, Code, EntryPoint, Outcome, Program, Sandbox};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::package::{Kind, Package};
use crate::{Neuro, Origin, files};

pub(crate) struct Loader {
    sandbox: Arc<dyn Sandbox>,
    pub interpreters: Arc<InterpreterCache>,
    script_engine: OnceCell<Arc<dyn Program>>,
    /// Where each version that was loaded is kept, for replays.
    pub versions: Option<PathBuf>,
}

async fn load_script_engine(sandbox: &dyn Sandbox) -> Result<Arc<dyn Program>, String> {
    sandbox
        .load(Code {
            wasm: neo_bundled::SCRIPT_ENGINE.into(),
            bundled: true,
            source: None,
        })
        .await?
        .program(&EntryPoint::Run)
}

pub(crate) fn version_of(packed: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(packed))
}

impl Loader {
    pub fn new(
        sandbox: Arc<dyn Sandbox>,
        interpreters: Arc<InterpreterCache>,
        versions: Option<PathBuf>,
    ) -> Self {
        Self {
            sandbox,
            interpreters,
            versions,
            script_engine: OnceCell::new(),
        }
    }

    /// None of its own code runs. `code_name` is for errors.
    pub async fn load(
        &self,
        package: &Package,
        origin: &Origin,
        code_name: &str,
    ) -> Result<Vec<Arc<Neuro>>, String> {
        let neuros = &package.contents.neuros;
        let bundled = *origin == Origin::Bundled;
        neuros
            .iter()
            .try_for_each(|(manifest, _)| package.sources.verify(manifest))?;
        let plan = package
            .sources
            .plan
            .as_deref()
            .filter(|_| package.kind == Kind::Workflow)
            .map(neo_policy::read_json)
            .transpose();
        let plan = plan
            .map_err(|why| format!("{}: {why}", files::PLAN_FILE))?
            .map(Arc::new);
        let programs = if plan.is_some() {
            vec![Arc::new(NoCode) as Arc<dyn Program>]
        } else if package.kind == Kind::Script {
            vec![self.script(package, bundled).await?]
        } else {
            let source = if let Origin::Path(path) = origin {
                Some(path.clone())
            } else {
                None
            };
            let linked = self
                .sandbox
                .load(Code {
                    wasm: package.wasm.clone(),
                    bundled,
                    source,
                })
                .await;
            let programs = linked.and_then(|linked| {
                neuros
                    .iter()
                    .map(|(_, entry)| linked.program(entry))
                    .collect()
            });
            programs.map_err(|why| format!("{code_name}: {why}"))?
        };
        let prompt: Option<Arc<str>> = package.sources.prompt.as_deref().map(Arc::from);
        let version = if bundled {
            String::new()
        } else {
            self.keep(package)
        };
        let neuros = neuros.iter().zip(programs).map(|((manifest, _), program)| {
            Arc::new(Neuro {
                manifest: manifest.clone(),
                origin: origin.clone(),
                installed: package.contents.installed.clone(),
                prompt: prompt.clone(),
                program,
                plan: plan.clone(),
                version: version.clone(),
            })
        });
        Ok(neuros.collect())
    }

    /// Returns its version. If it cannot be kept, a replay says so.
    fn keep(&self, package: &Package) -> String {
        let packed = package.pack();
        let version = version_of(&packed);
        let Some(folder) = &self.versions else {
            return version;
        };
        let path = folder.join(format!("{version}.wasm"));
        if std::fs::File::open(&path)
            .and_then(|kept| kept.set_modified(std::time::SystemTime::now()))
            .is_err()
        {
            let _ = std::fs::create_dir_all(folder)
                .and_then(|()| files::write_atomically(&path, &packed));
        }
        version
    }

    async fn script(&self, package: &Package, bundled: bool) -> Result<Arc<dyn Program>, String> {
        let sources = &package.sources;
        let cache = self.interpreters.clone();
        if !sources.agent_skill.is_empty() {
            return Ok(Arc::new(AgentSkillProgram::new(
                cache,
                sources.agent_skill.0.clone(),
            )));
        } else if !sources.python.is_empty() {
            let neuro =
                PythonNeuro::load(cache, sources.python.0.clone(), &sources.parse_manifest()?)
                    .await?;
            return Ok(Arc::new(neuro));
        }
        let engine = self
            .script_engine
            .get_or_try_init(|| load_script_engine(self.sandbox.as_ref()))
            .await?
            .clone();
        let modules = json!(package.sources.script).to_string();
        if !bundled {
            // Given no params, the engine only parses and links the modules.
            engine
                .call(Call::without_rights(modules.clone()))
                .await
                .result
                .map_err(|failure| failure.message)?;
        }
        Ok(Arc::new(Script { engine, modules }))
    }
}

/// A workflow has no guest to run. The runtime runs its plan once this has returned.
struct NoCode;

#[async_trait]
impl Program for NoCode {
    async fn call(&self, _: Call) -> Outcome {
        Outcome {
            result: Ok("{}".into()),
            report: Default::default(),
        }
    }
}

/// To the sandbox, a script is a call of the engine with the script's modules before its params.
struct Script {
    engine: Arc<dyn Program>,
    modules: String,
}

#[async_trait]
impl Program for Script {
    async fn call(&self, call: Call) -> Outcome {
        self.engine
            .call(Call {
                params: format!("{}\n{}", self.modules, call.params).into(),
                ..call
            })
            .await
    }
}
