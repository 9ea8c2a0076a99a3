//! Runs a command in the workspace, on the interpreter that it needs.

use std::sync::Arc;

use async_trait::async_trait;
use neo_policy::sandbox::{Call, Outcome, Program};
use neo_policy::script::{
    FileSet, Interpreter, Mount, Native, ProcessSpec, SKILL, Script, ScriptKind, Stdio, Streams,
    TMP, VENV, WORKSPACE,
};
use neo_protocol::{Failure, json, text};
use serde_json::Value;

use crate::cache::{InterpreterCache, NeuroInterpreters};

const VARIABLES: [(&str, &str); 6] = [
    // It is empty and read-only, so that a script which saves something there fails, and does not lose it.
    ("HOME", "/home/user"),
    ("LANG", "C.UTF-8"),
    ("PATH", "/usr/bin:/bin"),
    ("TMPDIR", TMP),
    ("USER", "user"),
    ("XDG_CACHE_HOME", "/tmp/.cache"),
];
/// In the jail. Bytecode of a skill's scripts would otherwise land in the workspace.
const NATIVE_VARIABLES: [(&str, &str); 3] = [
    ("VIRTUAL_ENV", VENV),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONPATH", ""),
];
/// The names by which skills for other agents find their own folder.
const SKILL_VARIABLES: [&str; 5] = [
    "SKILL_DIR",
    "SKILL_PATH",
    "SKILL_ROOT",
    "CLAUDE_SKILL_DIR",
    "CLAUDE_PLUGIN_ROOT",
];

#[derive(Clone)]
pub(crate) struct CommandRunner {
    pub environment: NeuroInterpreters,
    pub skill: Option<FileSet>,
    pub stdio: Option<Arc<dyn Stdio>>,
}

impl CommandRunner {
    /// With `native`, it runs in the jail.
    pub async fn run(
        &self,
        call: Call,
        argv: Vec<String>,
        stdin: &str,
        native: Option<Native>,
    ) -> Outcome {
        let own = SKILL_VARIABLES
            .iter()
            .filter(|_| self.skill.is_some())
            .map(|name| (*name, SKILL));
        // A skill with no scripts asks for no files, and the person may have denied them to any.
        let cwd = if self.skill.is_some() && !call.grant.touches_files() {
            SKILL
        } else {
            WORKSPACE
        };
        let usual = match native {
            Some(_) => NATIVE_VARIABLES.to_vec(),
            None => [&VARIABLES[..], &[("PWD", cwd)]].concat(),
        };
        let variables = usual.into_iter().chain(own);
        let script = Script {
            kind: ScriptKind::Command,
            process: ProcessSpec {
                argv: self.without_the_shell(&argv).unwrap_or(argv),
                env: variables
                    .map(|(name, value)| (name.into(), value.into()))
                    .collect(),
                cwd: cwd.into(),
            },
            streams: match &self.stdio {
                Some(stdio) => Streams::Attached(stdio.clone()),
                None => Streams::Captured(stdin.to_owned().into()),
            },
            own_files: self.skill.clone().map(|files| Mount { path: SKILL, files }),
            interpreters: Arc::new(self.environment.clone()),
            native,
        };
        self.environment
            .cache
            .sandbox
            .run_script(call, script)
            .await
    }

    /// A line that only starts Python or Node needs no shell. That is faster, and its streams are then the script's own.
    fn without_the_shell(&self, argv: &[String]) -> Option<Vec<String>> {
        let [shell, _, line] = argv else { return None };
        let mut words = shell_words::split(line).ok()?;
        let quoted: Vec<String> = words.iter().map(|word| text::shell_word(word)).collect();
        if Interpreter::named(shell) != Some(Interpreter::Shell) || quoted.join(" ") != *line {
            return None;
        }
        let first = words.first()?;
        if !["python", "python3", "node"].contains(&first.as_str()) {
            let path = first.trim_start_matches("./").trim_start_matches("/skill/");
            let content = self.skill.as_ref()?.get(path)?;
            let interpreter =
                Interpreter::of_file(path, content).filter(|found| *found != Interpreter::Shell)?;
            words.insert(0, interpreter.program().into());
        }
        Some(words)
    }
}

pub(crate) fn params_of(call: &Call) -> Result<Value, Failure> {
    json::parse(&call.params).map_err(Failure::bug)
}

/// A bundled neuro that is only an interpreter's command line.
pub struct BundledCommand {
    runner: CommandRunner,
    /// A word to a line, where `$NAME` stands for that input.
    argv: &'static str,
}

impl BundledCommand {
    pub fn new(cache: Arc<InterpreterCache>, argv: &'static str) -> Self {
        let environment = NeuroInterpreters::new(cache, Vec::new());
        Self {
            runner: CommandRunner {
                environment,
                skill: None,
                stdio: None,
            },
            argv,
        }
    }
}

#[async_trait]
impl Program for BundledCommand {
    async fn call(&self, call: Call) -> Outcome {
        let params = match params_of(&call) {
            Ok(params) => params,
            Err(failure) => return failure.into(),
        };
        let input = |name: &str| params[name].as_str().unwrap_or_default();
        let argv = self
            .argv
            .lines()
            .map(|word| word.strip_prefix('$').map_or(word, input).to_owned());
        self.runner
            .run(call, argv.collect(), input("stdin"), None)
            .await
    }

    /// A person's command is a line for the shell.
    fn attached_to(&self, stdio: Arc<dyn Stdio>) -> Option<Arc<dyn Program>> {
        let runner = CommandRunner {
            stdio: Some(stdio),
            ..self.runner.clone()
        };
        let is_the_shell =
            self.argv.lines().next().and_then(Interpreter::named) == Some(Interpreter::Shell);
        is_the_shell.then(|| {
            Arc::new(Self {
                runner,
                argv: self.argv,
            }) as Arc<dyn Program>
        })
    }
}
