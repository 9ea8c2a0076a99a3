//! Script neuros that a model wrote: trying one in the sandbox, and saving it once a person has said yes.

use std::path::PathBuf;
use std::sync::Arc;

use neo_events::{AskedNode, Saving};
use neo_policy::sandbox::DraftFiles;
use neo_policy::{Consent, Manifest, Mode};
use neo_protocol::task::blocking;
use neo_protocol::{Failure, Object, limits, text};
use neo_registry::files::is_script;
use neo_registry::{Listing, Neuro, Origin};
use serde::Serialize;
use tempfile::TempDir;

use crate::exec::ask::{ask_about, can_ask};
use crate::exec::{Host, RunContext};
use crate::neuros::source_folder;
use crate::testkit::{Suite, run_case};

#[derive(Default, Serialize)]
pub(crate) struct DraftReport {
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

pub(crate) async fn load(host: &Host, name: &str) -> Result<DraftFiles, Failure> {
    host.catalog.registry.refresh().await;
    let cannot = |why: &str| {
        Failure::invalid_input(format!("`{name}` cannot be changed in the chat: {why}"))
    };
    match host
        .catalog
        .registry
        .origin_of(name)
        .ok_or_else(|| host.catalog.unknown(name))?
    {
        Origin::Path(path) if is_script(&path) => source_folder::read(&path)
            .and_then(|draft| source_folder::check(&draft).map(|()| draft))
            .map_err(|why| cannot(&why)),
        Origin::Path(_) if host.installer.store()?.holds(name) => {
            Err(cannot("it is installed, and so pinned"))
        }
        Origin::Path(path) => Err(cannot(&format!(
            "it is not a script; edit it in {}",
            path.display()
        ))),
        Origin::Mcp(_) => Err(cannot("it is an MCP server's tool")),
        Origin::Bundled => Err(cannot(
            "it is bundled; ask for a new neuro that does what you need",
        )),
    }
}

/// None of its code runs. The error is for the model to repair.
async fn stage(host: &Host, draft: &DraftFiles) -> Result<Staged, String> {
    source_folder::check(draft)?;
    let cannot_write = |error| format!("its files cannot be written: {error}");
    let stage = tempfile::Builder::new()
        .prefix("neo-draft-")
        .tempdir()
        .map_err(cannot_write)?;
    source_folder::write(stage.path(), draft).map_err(cannot_write)?;
    let neuro = host
        .catalog
        .registry
        .try_folder(stage.path())
        .await?
        .swap_remove(0);
    let Manifest {
        name,
        build,
        capabilities,
        ..
    } = &*neuro.manifest;
    if build.is_some() || capabilities.drafts {
        return Err("neuro.toml: a script may have neither [build] nor `drafts`".into());
    }
    host.catalog.registry.refresh().await;
    let fresh = host
        .home
        .skills()
        .canonicalize()
        .map_err(cannot_write)?
        .join(name);
    let folder = match host.catalog.registry.origin_of(name) {
        Some(Origin::Path(path)) if is_script(&path) => path,
        None if fresh.symlink_metadata().is_err() => fresh,
        _ => {
            return Err(format!(
                "neuro.toml: the name `{name}` is taken; choose another"
            ));
        }
    };
    Ok(Staged {
        stage,
        neuro,
        folder,
    })
}

/// Consent does not outlive a change that a model wrote, so all of it goes before any file is written.
async fn put_in_place(
    host: &Host,
    Staged { neuro, folder, .. }: Staged,
    draft: DraftFiles,
) -> Result<(), Failure> {
    let name = &neuro.manifest.name;
    let place = folder.display().to_string();
    let cannot = move |error| Failure::failed(format!("cannot save in {place}: {error}"));
    let _lock = host.installer.lock().await?;

    let listing = Listing {
        origin: Origin::Path(folder.clone()),
        ..neuro.listing()
    };
    if !folder.exists() {
        // Other code's folder may have been moved away by hand, a moment ago.
        host.store.detach(listing.origin.to_string()).await?;
    }
    host.catalog.consents.withdraw(&listing).await?;
    let now = humantime::format_rfc3339_micros(std::time::SystemTime::now());
    let copy = host.home.replaced().join(format!("{name}-{now}"));
    let write = move || match folder.exists() {
        true => Ok(source_folder::replace(&folder, &draft, &copy)),
        false => Ok(source_folder::create(&folder, |stage| {
            source_folder::write(stage, &draft)
        })),
    };
    blocking(write).await?.map_err(cannot)?;
    host.catalog.registry.refresh().await;
    host.catalog.load(name).await?;
    let consent = Consent::grant(&neuro.manifest, None, &[]).map_err(Failure::failed)?;
    host.catalog.consents.set(&listing, &consent).await
}

pub(crate) async fn try_out(run: &RunContext, draft: DraftFiles) -> Result<DraftReport, Failure> {
    let staged = stage(&run.host, &draft).await;
    let loaded = staged.and_then(|staged| {
        Ok((
            Suite::of_a_draft(staged.neuro.clone(), staged.stage.path())?,
            staged,
        ))
    });
    let (suite, Staged { neuro, folder, .. }) = match loaded {
        Ok(loaded) => loaded,
        Err(fault) => {
            return Ok(DraftReport {
                faults: vec![fault],
                ..DraftReport::default()
            });
        }
    };
    let mut report = DraftReport {
        name: neuro.manifest.name.clone(),
        requests: neuro.manifest.describe_request(),
        replaces: folder.exists(),
        passed: 0,
        faults: globs_that_miss_the_project(run, &neuro.manifest),
    };
    let stop = run.cancel.child_token();
    let testing = async {
        for case in suite.cases.iter().take_while(|_| !stop.is_cancelled()) {
            let (faults, logs) =
                match run_case(&run.shared.executor, &suite, case, stop.clone()).await {
                    Ok(result) => (result.faults, result.logs),
                    Err(failure) => (vec![failure.message], String::new()),
                };
            if faults.is_empty() {
                report.passed += 1;
                continue;
            }
            let logged = if logs.is_empty() {
                logs
            } else {
                format!("; it logged {:?}", text::shorten(&logs, 500))
            };
            report.faults.push(format!(
                "the case `{}` failed: {}{logged}",
                case.name,
                faults.join("; ")
            ));
        }
        stop.cancel();
    };
    let timing = async {
        let is_late = tokio::time::timeout(limits::DRAFT_TEST_TIME, stop.cancelled())
            .await
            .is_err();
        stop.cancel();
        is_late
    };
    if futures::future::join(testing, timing).await.1 {
        let limit = humantime::format_duration(limits::DRAFT_TEST_TIME);
        report
            .faults
            .push(format!("its cases ran for longer than {limit} together"));
    }
    if run.cancel.is_cancelled() {
        Err(Failure::cancelled())
    } else {
        Ok(report)
    }
}

/// Its cases have no project, so they would pass, and then it would find no files.
fn globs_that_miss_the_project(run: &RunContext, manifest: &Manifest) -> Vec<String> {
    let Some(project) = run.state.lock().project.clone() else {
        return Vec::new();
    };
    let globs = manifest
        .capabilities
        .read
        .iter()
        .chain(&manifest.capabilities.write);
    let fault = |glob| {
        format!(
            "neuro.toml: `{glob}` matches nothing in the project `{project}`; write `**/{glob}`"
        )
    };
    globs
        .filter(|glob| !glob.could_match_under(&project))
        .map(fault)
        .collect()
}

/// Returns its folder.
pub(crate) async fn save(
    run: &RunContext,
    node: String,
    draft: DraftFiles,
) -> Result<String, Failure> {
    if run.policy.mode == Mode::ReadOnly {
        return Err(Failure::denied("no neuro is saved in read-only mode")
            .remedy("choose another with /mode"));
    }
    if !can_ask(run) {
        return Err(Failure::denied(
            "saving a neuro takes a person's yes, and there is nobody to ask",
        )
        .remedy("go on with this conversation at a terminal, with --cid"));
    }
    let staged = stage(&run.host, &draft).await.map_err(Failure::failed)?;
    let name = staged.neuro.manifest.name.clone();
    let folder = staged.folder.display().to_string();
    let question = AskedNode {
        id: node,
        neuro: name.clone(),
        params: draft
            .iter()
            .map(|(name, text)| (name.clone(), text.as_str().into()))
            .collect::<Object>()
            .into(),
        consent: staged.neuro.manifest.describe_request(),
        saves: Some(Saving {
            folder: folder.clone(),
            replaces: staged.folder.exists(),
        }),
        ..AskedNode::default()
    };
    ask_about(run, question, &run.cancel).await?;
    put_in_place(&run.host, staged, draft).await?;
    run.change_state(|state| {
        state.saved.retain(|saved| *saved != name);
        state.saved.push(name);
    })
    .await?;
    Ok(folder)
}
