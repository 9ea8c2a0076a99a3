//! An Agent Skill with scripts or assets, as a neuro. It gives its instructions, or runs a command.

use std::sync::Arc;

use async_trait::async_trait;
use neo_policy::CommandSettings;
use neo_policy::sandbox::{Call, Outcome, Program, Report};
use neo_policy::script::{FileSet, Interpreter, Native, SKILL, Stdio};
use neo_protocol::{Failure, text};
use serde_json::{Value, json};

use crate::analysis::{self, ScriptReport, SkillReport};
use crate::cache::{InterpreterCache, NeuroInterpreters, Setup};
use crate::command::{CommandRunner, params_of};
use crate::native::{Venv, needs_the_jail};
use crate::packages::{self, Requirement};

const PAGE_CHARS: usize = 10_000;
/// A page and the rest of the output must fit in what a model is shown of it.
const LISTED_FILES: usize = 60;
const LISTED_SCRIPTS: usize = 20;
const TEXTS: [&str; 7] = ["md", "txt", "json", "yaml", "yml", "csv", "xml"];

/// Whether a model can ask for a skill's file by name.
pub fn is_a_text(path: &str) -> bool {
    !path.starts_with("scripts/")
        && path
            .rsplit_once('.')
            .is_some_and(|(_, extension)| TEXTS.contains(&extension))
}

/// Whether a skill asks for the jail. It goes by the files alone, so that they always make the same neuro.
pub fn may_need_the_jail(files: &FileSet) -> bool {
    let may_be_native = |line: &String| {
        Requirement::parse(line).is_some_and(|wanted| !analysis::is_well_known(&wanted.name))
    };
    packages::declared(files).iter().any(may_be_native)
        || SkillReport::with_no_packages(files)
            .scripts
            .iter()
            .any(ScriptReport::gains_from_the_jail)
}

#[derive(Clone)]
pub struct AgentSkillProgram {
    runner: CommandRunner,
    files: FileSet,
    /// `None` if it has no Python.
    venv: Option<Venv>,
}

impl AgentSkillProgram {
    pub fn new(cache: Arc<InterpreterCache>, files: FileSet) -> Self {
        let mut requirements = packages::declared(&files);
        requirements.extend(analysis::well_known_packages(&files));
        let has_python = files.iter().any(|(path, content)| {
            Interpreter::of_file(path, content) == Some(Interpreter::Python)
        });
        let all = || [requirements.clone(), analysis::native_packages(&files)].concat();
        let venv = has_python.then(|| Venv::new(all(), cache.resolver.index().into()));
        let environment = NeuroInterpreters::new(cache, requirements);
        Self {
            venv,
            runner: CommandRunner {
                environment,
                skill: Some(files.clone()),
                stdio: None,
            },
            files,
        }
    }

    /// Fetches its packages, and tells which scripts can run. None of them is run.
    pub async fn analyze(&self, has_the_jail: bool) -> SkillReport {
        let mut analysis = SkillReport::of(&self.files, &self.runner.environment.packages().await);
        let declares_more = !analysis.lacking.is_empty();
        for script in analysis
            .scripts
            .iter_mut()
            .filter(|script| has_the_jail && !script.is_sure_to_run())
        {
            script.is_jailed = declares_more || script.gains_from_the_jail();
        }
        if let Some(venv) = self
            .venv
            .as_ref()
            .filter(|_| analysis.scripts.iter().any(|script| script.is_jailed))
        {
            analysis.native_packages = venv.requirements().into();
        }
        analysis
    }

    /// Makes its virtual environment, unless that has been done.
    pub async fn prepare_for_the_jail(
        &self,
        settings: &Arc<CommandSettings>,
        before_making: impl FnOnce(),
    ) -> Result<Native, Failure> {
        let Some(venv) = &self.venv else {
            return Ok(Native { python: None });
        };
        let cache = &self.runner.environment.cache;
        let announce = || {
            cache.show(Some(Setup::Installing));
            before_making();
        };
        let folder = venv.folder(settings, announce).await;
        cache.show(None);
        Ok(Native {
            python: Some(folder?),
        })
    }

    async fn run(&self, call: Call, line: &str, stdin: &str) -> Outcome {
        let argv = ["bash", "-c", line].map(String::from).to_vec();
        let preparing = async {
            let Some(settings) = call
                .env
                .commands
                .as_ref()
                .filter(|_| call.grant.runs_commands())
            else {
                return Ok(None);
            };
            if !needs_the_jail(line, &self.analyze(true).await) {
                return Ok(None);
            } else if call.env.mock_io.is_some() {
                return Ok(Some(Native { python: None }));
            }
            call.grant.check_command(&argv)?;
            let notice = "it waits while its Python packages are installed, which is done once";
            let announce = || {
                if let Some(services) = &call.services {
                    services.warn(notice.into());
                }
            };
            self.prepare_for_the_jail(settings, announce)
                .await
                .map(Some)
        };
        match call.cancel.run_until_cancelled(preparing).await {
            Some(Ok(native)) => self.runner.run(call, argv, stdin, native).await,
            Some(Err(failure)) => failure.into(),
            None => Failure::cancelled().into(),
        }
    }

    async fn page(&self, call: &Call, params: &Value) -> Result<String, Failure> {
        let file = params["file"]
            .as_str()
            .map(|file| file.trim_start_matches("./"));
        let whole = match file {
            None => call.prompt.as_deref().unwrap_or_default().to_owned(),
            Some(file) => {
                let content = self
                    .files
                    .get(file)
                    .filter(|_| is_a_text(file))
                    .ok_or_else(|| {
                        let file = text::shorten(file, 200);
                        Failure::invalid_input(format!(
                            "it has no text {file}; a `command` can list and read all of {SKILL}"
                        ))
                    })?;
                text::read_loosely(content).replace("\r\n", "\n")
            }
        };
        let pages = whole.chars().count().div_ceil(PAGE_CHARS).max(1);
        let page = params["page"]
            .as_u64()
            .and_then(|page| usize::try_from(page).ok())
            .unwrap_or(usize::MAX);
        if !(1..=pages).contains(&page) {
            return Err(Failure::invalid_input(format!(
                "that text has {pages} page(s)"
            )));
        }
        let text: String = whole
            .chars()
            .skip((page - 1) * PAGE_CHARS)
            .take(PAGE_CHARS)
            .collect();
        let files: Vec<&String> = self
            .files
            .keys()
            .filter(|path| *path != "SKILL.md")
            .take(LISTED_FILES)
            .collect();
        let mut output = json!({ "text": text, "pages": pages, "files": files, "replan": true });
        if file.is_none() && page == 1 {
            output["how_to_run"] =
                how_to_run(&self.analyze(call.grant.runs_commands()).await).into();
        }
        Ok(output.to_string())
    }
}

fn how_to_run(analysis: &SkillReport) -> String {
    let lacking = analysis
        .scripts
        .iter()
        .filter(|script| !script.is_sure_to_run() && !script.is_jailed);
    let lacking: String = lacking
        .take(LISTED_SCRIPTS)
        .map(|script| format!(" {script}."))
        .collect();
    let programs = match analysis.scripts.iter().any(|script| script.is_jailed) {
        true => "the user's own programs, and a python that has this skill's packages",
        false => {
            "bash, coreutils, grep, sed, awk, find, jq, curl and python, and no other programs"
        }
    };
    format!(
        "To follow these instructions, call this neuro with a `command`. It runs in the workspace, in a sandbox with \
         {programs}. This skill's own folder is {SKILL}, and paths such as scripts/… work as they are written.{lacking}"
    )
}

#[async_trait]
impl Program for AgentSkillProgram {
    async fn call(&self, call: Call) -> Outcome {
        let params = match params_of(&call) {
            Ok(params) => params,
            Err(failure) => return failure.into(),
        };
        let result = match (params["command"].as_str(), params["stdin"].as_str()) {
            (Some(_), _) if !params["file"].is_null() => {
                Err(Failure::invalid_input("give `command` or `file`, not both"))
            }
            (Some(line), stdin) => return self.run(call, line, stdin.unwrap_or_default()).await,
            (None, Some(_)) => Err(Failure::invalid_input(
                "`stdin` is for a `command`; give one",
            )),
            (None, None) => self.page(&call, &params).await,
        };
        Outcome {
            result,
            report: Report::default(),
        }
    }

    fn attached_to(&self, stdio: Arc<dyn Stdio>) -> Option<Arc<dyn Program>> {
        let mut attached = self.clone();
        attached.runner.stdio = Some(stdio);
        Some(Arc::new(attached))
    }
}
