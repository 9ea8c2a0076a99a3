//! `neo doctor`.

use std::path::PathBuf;

use neo_builder::Language;
use neo_policy::sandbox::WorkerInfo;
use neo_protocol::{Failure, text};
use neo_runtime::Runtime;
use serde::Serialize;

use crate::args::Global;
use crate::exit::Exit;
use crate::progress::Spinner;

const TOOLCHAINS: [(&str, Language); 6] = [
    ("js", Language::Script),
    ("rust", Language::Rust),
    ("python", Language::Python),
    ("ts", Language::Package),
    ("go", Language::Go),
    ("c", Language::C),
];
const SET_A_MODEL: &str =
    "export OPENAI_API_KEY=KEY, or ANTHROPIC_API_KEY=KEY, or NEO_MODEL=ollama/NAME";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum CheckStatus {
    Ok,
    /// Neo works without it.
    Missing,
    Broken,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    state: CheckStatus,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

impl Check {
    fn new(name: &'static str, state: CheckStatus, detail: impl ToString) -> Self {
        Self {
            name,
            state,
            detail: detail.to_string(),
            fix: None,
        }
    }

    fn fix(self, command: impl Into<String>) -> Self {
        Self {
            fix: Some(command.into()),
            ..self
        }
    }

    fn describe(&self) -> String {
        let mark = match self.state {
            CheckStatus::Ok => '✓',
            CheckStatus::Missing => '-',
            CheckStatus::Broken => '✗',
        };
        let fix = self
            .fix
            .as_ref()
            .map(|fix| format!("\n{:11}fix: {fix}", ""))
            .unwrap_or_default();
        format!(
            "{mark} {:8} {}{fix}",
            self.name,
            text::one_line(&self.detail)
        )
    }
}

pub async fn fetch_and_run(
    global: &Global,
    runtime: &Runtime,
    archives: &[PathBuf],
) -> Result<Exit, Failure> {
    runtime.interpreters().prepare_fully(archives).await?;
    Ok(run(global, Ok(runtime)).await)
}

/// `opened` is the runtime, or why there is none.
pub async fn run(global: &Global, opened: Result<&Runtime, Failure>) -> Exit {
    let spinner = Spinner::if_slow("Checking");
    let mut checks = match opened {
        Ok(runtime) => {
            let own = [home(runtime), model(runtime).await].into_iter();
            own.chain(neuros(runtime).await)
                .chain(workers(runtime).await)
                .chain([scripts(runtime), jail(runtime)])
                .collect()
        }
        Err(failure) => vec![Check::new("start", CheckStatus::Broken, failure)],
    };
    checks.extend(TOOLCHAINS.map(|(name, language)| match language.check() {
        Ok(version) => Check::new(name, CheckStatus::Ok, version),
        Err(lack) => Check::new(name, CheckStatus::Missing, lack.cause).fix(lack.fix),
    }));
    drop(spinner);
    global.report(&checks, || {
        checks
            .iter()
            .map(Check::describe)
            .collect::<Vec<_>>()
            .join("\n")
    });
    if checks
        .iter()
        .any(|check| check.state == CheckStatus::Broken)
    {
        Exit::Failed
    } else {
        Exit::Done
    }
}

fn home(runtime: &Runtime) -> Check {
    use std::os::unix::fs::PermissionsExt;
    let path = runtime.home().path();
    let quoted = text::shell_word(&path.display().to_string());
    let broken = |why: &str| {
        Check::new(
            "home",
            CheckStatus::Broken,
            format!("{} {why}", path.display()),
        )
    };
    let folders = [
        path.to_owned(),
        runtime.home().skills(),
        runtime.home().code_cache(),
    ];
    if folders
        .iter()
        .any(|folder| rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_err())
    {
        return broken("cannot all be written").fix(format!(
            "sudo chown -R \"$USER\" {quoted} && chmod -R u+rwX {quoted}"
        ));
    }
    if path
        .metadata()
        .is_ok_and(|found| found.permissions().mode() & 0o022 != 0)
    {
        return broken("can be changed by other users, who could then run code as you")
            .fix(format!("chmod 700 {quoted}"));
    }
    match runtime.secrets() {
        Ok(_) => Check::new("home", CheckStatus::Ok, path.display()),
        Err(failure) => Check::new("home", CheckStatus::Broken, failure),
    }
}

fn scripts(runtime: &Runtime) -> Check {
    match runtime.interpreters().python_version() {
        Some(version) => Check::new(
            "scripts",
            CheckStatus::Ok,
            format!("Python {version} and the shell run in the sandbox"),
        ),
        None => Check::new(
            "scripts",
            CheckStatus::Missing,
            "the sandbox's Python is fetched when a script first needs it",
        )
        .fix("neo doctor --fetch"),
    }
}

fn jail(runtime: &Runtime) -> Check {
    let settings = runtime.command_settings();
    let Some(why) = settings.jail.why_not() else {
        return match settings.unconfined {
            true => Check::new(
                "jail",
                CheckStatus::Missing,
                "it works, but commands run outside it, with all of your rights",
            )
            .fix("remove `unconfined_commands` from config.toml"),
            false => Check::new(
                "jail",
                CheckStatus::Ok,
                "commands run in it, and can be undone",
            ),
        };
    };
    let is_set_to = |setting: &str, value: &str| {
        std::fs::read_to_string(format!("/proc/sys/{setting}")).is_ok_and(|own| own.trim() == value)
    };
    let fix = if !cfg!(target_os = "linux") {
        "run Neo on Linux, as in a virtual machine"
    } else if is_set_to("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0, or give neo an AppArmor profile with `userns,`"
    } else if is_set_to("user/max_user_namespaces", "0") {
        "sudo sysctl user.max_user_namespaces=15000"
    } else if is_set_to("kernel/unprivileged_userns_clone", "0") {
        "sudo sysctl kernel.unprivileged_userns_clone=1"
    } else if why.contains("belongs to") {
        "work in a copy that is your own, or first run `newgrp` with the workspace's group"
    } else if why.contains("/workspace") || why.contains("Neo's home") {
        "keep Neo's home on a local disk, and use a workspace with no other mount inside it"
    } else {
        "use Linux 5.14 or later; start a container with --security-opt seccomp=unconfined --security-opt systempaths=unconfined"
    };
    let meaning = if settings.unconfined {
        ""
    } else {
        ", so each command takes a yes"
    };
    Check::new(
        "jail",
        CheckStatus::Missing,
        format!("there is none{meaning}: {why}"),
    )
    .fix(fix)
}

async fn model(runtime: &Runtime) -> Check {
    let Some(name) = runtime
        .overview(None)
        .ok()
        .and_then(|overview| overview.model)
    else {
        return Check::new(
            "model",
            CheckStatus::Missing,
            "none is set up, so only direct calls work",
        )
        .fix(SET_A_MODEL);
    };
    match runtime.check_model().await {
        Ok(()) => Check::new("model", CheckStatus::Ok, format!("{name} answers")),
        Err(failure) => Check::new("model", CheckStatus::Broken, format!("{name}: {failure}")),
    }
}

async fn workers(runtime: &Runtime) -> Vec<Check> {
    let listed = |WorkerInfo {
                      name,
                      version,
                      slots,
                  }: WorkerInfo| {
        Check::new(
            "worker",
            CheckStatus::Ok,
            format!("{name} runs {slots} calls at once, with Neo {version}"),
        )
    };
    match runtime.workers().await {
        None => Vec::new(),
        Some(Err(failure)) => vec![Check::new("workers", CheckStatus::Broken, failure)],
        Some(Ok(workers)) if workers.is_empty() => {
            vec![
                Check::new(
                    "workers",
                    CheckStatus::Broken,
                    "the broker answers, but no worker does",
                )
                .fix("neo worker --nats URL"),
            ]
        }
        Some(Ok(workers)) => workers.into_iter().map(listed).collect(),
    }
}

async fn neuros(runtime: &Runtime) -> Vec<Check> {
    let all = match runtime.neuros().await {
        Ok(all) => all,
        Err(failure) => return vec![Check::new("neuros", CheckStatus::Broken, failure)],
    };
    let listed = Check::new(
        "neuros",
        CheckStatus::Ok,
        format!("{} are listed", all.len()),
    );
    let problems = runtime.problems().into_iter().map(|problem| {
        // A foreign component works, even if some of its functions are left out.
        if !problem.last_good_runs && all.iter().any(|neuro| problem.path == neuro.origin) {
            return Check::new("neuros", CheckStatus::Missing, problem);
        }
        let check = Check::new("neuros", CheckStatus::Broken, &problem);
        match Language::of(&problem.path) {
            Some(_) => check.fix(format!(
                "neo skill build {}",
                text::shell_word(&problem.path.display().to_string())
            )),
            None => check,
        }
    });
    [listed].into_iter().chain(problems).collect()
}
