//! Runs a command in the jail, on an overlay of the workspace, and then keeps its changes or drops them.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neo_outside::HttpSession;
use neo_outside::command::{JailMount, JailedCommand, RunFolder, Running, workspace_state};
use neo_policy::Secret;
use neo_policy::script::{FileSet, SKILL, Stdio, Streams, VENV, WORKSPACE};
use neo_protocol::{Failure, decode_name, task};
use neo_workspace::Overlay;

use super::host::CommandHost;
use super::request::{CommandRequest, SkillParts};

pub(super) async fn run(
    host: &CommandHost,
    request: &CommandRequest,
    stdio: &dyn Stdio,
) -> Result<Option<i32>, Failure> {
    if let (Streams::Attached(_), Some(transaction)) = (&request.streams, &host.env.transaction) {
        // A person is watching its output, so it must not have to start again.
        transaction.make_irrevocable()?;
    }
    let watched: Arc<[String]> = host
        .services
        .as_ref()
        .map_or(Ok(Vec::new()), |services| services.files_to_watch())?
        .into();
    // Declared first, so that it is removed only once the command is dead.
    let folder = RunFolder::new(&host.settings.state)?;
    let (overlay, running) = host
        .clock
        .stopped_for(async { start(host, request, &folder, &watched) })
        .await?;

    let web = HttpSession::new(
        host.pools.clone(),
        host.grant.clone(),
        &host.env,
        host.services.clone(),
        host.access_log.clone(),
    );
    let web = Arc::new(web.with_clock(host.clock.clone()).for_a_command());
    let access_log = host.access_log.clone();
    let all = watched.clone();
    let on_opened = move |opened| {
        among(&all, opened)
            .iter()
            .for_each(|path| access_log.read(path))
    };
    let finished = running
        .finish(stdio, web, on_opened, request.timed_out(&host.clock))
        .await?;

    let keeping = async {
        let dropped = |failure: Failure| failure.adding("its changes were dropped");
        let ended = match finished.exit_code {
            Ok(exit_code) => host
                .session
                .changes_in(&overlay)
                .map(|changes| (exit_code, changes)),
            Err(failure) => Err(dropped(failure)),
        };
        if let Some(services) = &host.services {
            let has_changes = ended.as_ref().is_ok_and(|(_, changes)| changes.matter());
            let admitting = services.admit_command(
                request.line(),
                among(&watched, finished.opened),
                has_changes,
            );
            admitting.await.map_err(dropped)?;
        }
        let (exit_code, changes) = ended?;
        host.session.commit(&overlay, &changes).map(|()| exit_code)
    };
    let exit_code = host.clock.stopped_for(keeping).await;
    // The caller need not wait while it is removed.
    task::spawn_blocking(move || drop(folder));
    exit_code
}

fn among(watched: &[String], positions: Vec<usize>) -> Vec<String> {
    positions
        .into_iter()
        .filter_map(|position| watched.get(position).cloned())
        .collect()
}

fn start(
    host: &CommandHost,
    request: &CommandRequest,
    folder: &RunFolder,
    watched: &[String],
) -> Result<(Overlay, Running), Failure> {
    let state = workspace_state(&host.settings.state, &host.workspace)?;
    let mut overlay = host
        .session
        .overlay(folder.path(), &state.join("listings.json"))?;
    let placeholder = |name: &String| (name.clone(), Secret::placeholder(name));
    let mut variables: Vec<_> = host.grant.secrets().iter().map(placeholder).collect();
    let mut mounts = Vec::new();
    if let Some(skill) = &request.skill {
        mounts = mounts_of(skill, &mut overlay, folder).map_err(|error| {
            Failure::failed(format!("cannot unpack the skill's files: {error}"))
        })?;
        variables.extend(skill.variables.clone());
    }
    mounts.push(JailMount::Overlay {
        lower: overlay.lower.clone(),
        upper: overlay.upper.clone(),
        work: overlay.work.clone(),
        target: overlay.target.clone(),
    });
    // So that one neuro cannot plant a package for another.
    let caches = format!(
        "caches-{}{}",
        host.grant.name(),
        if host.grant.is_bundled() {
            ""
        } else {
            ".added"
        }
    );
    let has_a_venv = request
        .skill
        .as_ref()
        .is_some_and(|skill| skill.native.python.is_some());
    let command = JailedCommand {
        argv: &request.argv,
        settings: &host.settings,
        protected: &host.env.protected,
        workspace: &host.workspace,
        cwd: &host.cwd,
        mounts,
        variables,
        first_on_the_path: has_a_venv.then(|| Path::new(VENV).join("bin")),
        finds_programs_in_the_workspace: host.grant.may_find_programs_in_the_workspace(),
        is_a_skills: request.skill.is_some(),
        caches: state.join(caches),
        placeholders: &overlay.placeholders,
        untracked: &Vec::from_iter(overlay.skill_files.iter().cloned()),
        watched: watched
            .iter()
            .map(|path| host.workspace.join(decode_name(path)))
            .collect(),
    };
    let running = command.start(folder)?;
    Ok((overlay, running))
}

/// A script finds its folder and the workspace where it would in the sandbox.
fn mounts_of(
    skill: &SkillParts,
    overlay: &mut Overlay,
    folder: &RunFolder,
) -> io::Result<Vec<JailMount>> {
    let unpacked = folder.make("skill")?;
    unpack(&skill.files, &unpacked)?;
    overlay.show_skill(&skill.files, &unpacked)?;
    let mut mounts = vec![JailMount::ReadOnly {
        source: unpacked,
        target: SKILL.into(),
    }];
    mounts.extend(
        skill
            .native
            .python
            .clone()
            .map(|source| JailMount::ReadOnly {
                source,
                target: VENV.into(),
            }),
    );
    if !overlay.target.starts_with(WORKSPACE) {
        mounts.push(JailMount::Link {
            to: overlay.target.clone(),
            target: WORKSPACE.into(),
        });
    }
    Ok(mounts)
}

fn unpack(files: &FileSet, folder: &Path) -> io::Result<()> {
    for (path, content) in files.iter() {
        let is_inside = Path::new(path)
            .components()
            .all(|name| matches!(name, std::path::Component::Normal(_)));
        let target: PathBuf = folder.join(
            Some(path)
                .filter(|_| is_inside)
                .ok_or(io::ErrorKind::InvalidFilename)?,
        );
        if path.ends_with('/') {
            fs::create_dir_all(target)?;
            continue;
        }
        fs::create_dir_all(target.parent().unwrap_or(folder))?;
        // A packed skill has no modes.
        let is_a_program = content.starts_with(b"#!") || path.starts_with("scripts/");
        let mode = if is_a_program { 0o755 } else { 0o644 };
        OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(target)?
            .write_all(content)?;
    }
    Ok(())
}
