//! Gives a scenario a runtime of its own, and takes it through its steps.

use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use neo_policy::sandbox::Sandbox;
use neo_protocol::{ConversationId, Failure};
use neo_runtime::{Approver, CancellationToken, Home, ModelConfig, Options, Runtime};
use neo_server::ScriptedModel;

use crate::format::Scenario;
use crate::observer::Observer;
use crate::report::{ScenarioReport, StepReport, Verdict};
use crate::step::StepRunner;

/// What every scenario of one run shares.
pub struct ScenarioSetup {
    pub options: Options,
    /// Run in the options' home itself. Otherwise only its settings and profiles are copied.
    pub keeps_the_home: bool,
    pub keeps_the_workspace: bool,
    /// Ask the real model, whatever replies a file scripts.
    pub is_live: bool,
    /// For a step that gives none.
    pub timeout: Duration,
    pub sandbox: Arc<dyn Sandbox>,
    pub stop: CancellationToken,
}

impl ScenarioSetup {
    pub async fn run(
        &self,
        scenario: &Scenario,
        observer: &mut impl Observer,
    ) -> Result<ScenarioReport, Failure> {
        let cannot = |error| {
            Failure::failed(format!(
                "cannot set up a folder for {}: {error}",
                scenario.file
            ))
        };
        let folder = tempfile::Builder::new()
            .prefix("neo-scenario-")
            .tempdir()
            .map_err(cannot)?;
        let mut options = Options {
            approver: Approver::Person,
            ..self.options.clone()
        };
        if !self.keeps_the_home {
            options.home = Home::new(folder.path().join("home")).create()?;
            options.protected.push(self.options.home.path().into());
            copy_settings(&self.options.home, &options.home).map_err(cannot)?;
        }
        if !self.keeps_the_workspace {
            options.workspace = folder.path().join("workspace");
            fs::create_dir(&options.workspace).map_err(cannot)?;
        }
        let is_scripted = !self.is_live && scenario.steps.iter().any(|step| step.model.is_some());
        let model = if is_scripted {
            Some(ScriptedModel::start().await?)
        } else {
            None
        };
        if let Some(model) = &model {
            options.model = ModelConfig {
                scripted_url: Some(model.url().into()),
                ..ModelConfig::default()
            };
        }

        let (runtime, _) = Runtime::open(options, self.sandbox.clone()).await?;
        if self.is_live && runtime.overview(None)?.model.is_none() {
            return Err(Failure::invalid_input(
                "--live needs a model; give one with --model",
            ));
        }
        let runner = StepRunner {
            runtime: &runtime,
            cid: ConversationId::generate()?,
            model: model.as_ref(),
            default_timeout: self.timeout,
            // With --yes there is nothing to answer, and a real model may take another way.
            expects_every_answer: !self.options.assume_yes && !self.is_live,
            is_live: self.is_live,
            stop: &self.stop,
        };
        let mut steps: Vec<StepReport> = Vec::new();
        for step in &scenario.steps {
            // Each builds on those before it.
            let report = match steps
                .last()
                .is_none_or(|last| last.verdict == Verdict::Passed)
            {
                true => runner.run(step, observer).await,
                false => step.report(Verdict::Skipped),
            };
            observer.step_ended(&report);
            steps.push(report);
        }
        runtime.stop().await;
        Ok(ScenarioReport {
            file: scenario.file.clone(),
            steps,
        })
    }
}

fn copy_settings(from: &Home, to: &Home) -> io::Result<()> {
    fs::create_dir_all(to.profiles())?;
    let profiles = from.profiles().read_dir().into_iter().flatten().flatten();
    let profiles = profiles.map(|entry| (entry.path(), to.profiles().join(entry.file_name())));
    let mut files = profiles
        .chain([(from.config(), to.config()), (from.keys(), to.keys())])
        .filter(|(file, _)| file.is_file());
    files.try_for_each(|(file, copy)| fs::copy(file, copy).map(drop))
}
