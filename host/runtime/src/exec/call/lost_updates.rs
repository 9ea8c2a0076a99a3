//! Keeps a write that was made from an earlier read from replacing what others have changed since.
//!
//! Locks isolate one call, and the read is another call. So a run notes the content that it last saw of each file.

use neo_protocol::{Failure, FileChange, FileState, Object, display_name, limits, text};
use neo_registry::Neuro;
use neo_store::Space;

use super::services::CallServices;
use crate::exec::context::RunContext;
use crate::exec::result::CallResult;

/// A call that opens more passes on little of each.
const NOTED_FILES: usize = 20;

pub(super) fn replaces_what_was_read(run: &RunContext, neuro: &Neuro, params: &Object) -> bool {
    let is_set = |name: &str| params.get(name).is_some_and(|value| *value == true);
    neuro.manifest.name == run.settings.roles.file_writer
        && !is_set("append")
        && !is_set("overwrite")
}

/// Call it while the call still holds its locks.
pub(super) async fn note_reads(CallServices { run, neuro, .. }: &CallServices, call: &CallResult) {
    let touched = &call.report.touched;
    let manifest = &neuro.manifest;
    let searches = || {
        let mut inputs = manifest.inputs.values();
        inputs.any(|input| input.has_format("search-path"))
    };
    if !(1..=NOTED_FILES).contains(&touched.read.len()) || call.result.is_err() || searches() {
        return;
    }
    for path in touched.read.difference(&touched.written) {
        // Any other neuro may have shown nothing of it, so the earlier read still counts.
        let is_shown = manifest.name == run.settings.roles.file_reader;
        if !is_shown && run.shared.seen_files.lock().contains_key(path) {
            continue;
        }
        let workspace = &run.host.workspace.path;
        if let Some(hash) = neo_workspace::hash_of(workspace, path, limits::PARAMS_BYTES as u64) {
            note(run, path.clone(), hash).await;
        }
    }
}

pub(super) fn check(call: &CallServices, changes: &[FileChange]) -> Result<(), Failure> {
    for change in changes.iter().filter(|_| call.replaces_what_was_read) {
        let path = display_name(&change.path);
        if let (Some(seen), Some(found)) = (seen(&call.run, &path), hash_in(&change.before))
            && seen != found
        {
            return Err(Failure::failed(format!(
                "`{}` has changed since it was read, and this would lose that change. Read it again with {}, and \
                 write from what it holds now",
                text::shorten(&path, 200),
                call.run.settings.roles.file_reader
            )));
        }
    }
    Ok(())
}

/// The run knows of its own changes.
pub(super) async fn note_changes(call: &CallServices, changes: &[FileChange]) {
    let run = &call.run;
    let wrote_it_all =
        call.neuro.manifest.name == run.settings.roles.file_writer && call.replaces_what_was_read;
    for change in changes {
        let (path, Some(after)) = (display_name(&change.path), hash_in(&change.after)) else {
            continue;
        };
        let was_current = || {
            let seen = seen(run, &path);
            seen.is_some_and(|seen| hash_in(&change.before).is_none_or(|found| found == seen))
        };
        if wrote_it_all || was_current() {
            note(run, path, after.into()).await;
        }
    }
}

fn hash_in(state: &FileState) -> Option<&str> {
    match state {
        FileState::File { hash, .. } => Some(hash),
        _ => None,
    }
}

fn seen(run: &RunContext, path: &str) -> Option<String> {
    let own = run.shared.seen_files.lock().get(path).cloned();
    own.or_else(|| {
        let stored = run.host.store.value(&of_earlier_turns(run)?, path).ok()??;
        String::from_utf8(stored).ok()
    })
}

async fn note(run: &RunContext, path: String, hash: String) {
    if let Some(space) = of_earlier_turns(run) {
        let value = Some(hash.clone().into_bytes());
        // If this fails, a later turn may have to read the file again.
        let _ = run.host.store.set_value(space, path.clone(), value).await;
    }
    run.shared.seen_files.lock().insert(path, hash);
}

/// Only a planner writes from what an earlier turn read. A person's direct call means what it says.
fn of_earlier_turns(run: &RunContext) -> Option<Space> {
    let has_a_planner = run
        .and_those_above()
        .any(|run| run.background.initialized());
    Some(Space {
        neuro: String::new(),
        origin: "seen".into(),
        conversation: run
            .turn
            .as_ref()
            .filter(|_| has_a_planner)?
            .log
            .cid
            .to_string(),
    })
}
