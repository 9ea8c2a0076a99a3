//! Gives a call the labels of the files that it read, and leaves its own on those that it changed.

use neo_policy::Touched;
use neo_policy::flow::Labels;
use neo_protocol::{Failure, FileChange};
use neo_registry::Origin;
use neo_store::LabelledFile;

use super::invoke::Instance;
use super::services::CallServices;
use crate::exec::result::CallResult;
use crate::flow::belongs_to_a_tool;

/// Call it once the guest has ended. A file that it also changed is left for [`label_changes`], which knows how it was.
pub(super) fn take_in_what_was_read(
    services: &CallServices,
    result: &CallResult,
) -> Result<(), Failure> {
    let files = services.run.host.file_labels();
    let Touched {
        read,
        written,
        incomplete,
        ..
    } = &result.report.touched;
    if read.is_empty() && !incomplete || !files.are_any()? {
        return Ok(());
    }
    // A search opens every file, and passes on something of only those that it names.
    let is_a_search = services.neuro.origin == Origin::Bundled
        && services.neuro.manifest.name == services.run.settings.roles.file_search;
    let output = result
        .result
        .as_ref()
        .ok()
        .filter(|_| is_a_search)
        .map(|output| serde_json::json!(output).to_string());
    let is_passed_on = |path: &str| {
        let name = serde_json::json!(path.rsplit('/').next()).to_string();
        output
            .as_ref()
            .is_none_or(|output| output.contains(name.trim_matches('"')))
    };
    let mut labels = if *incomplete {
        let rights = services.running().file_rights();
        files.of_all(|path| rights.shows(path, false) && is_passed_on(path))?
    } else {
        files.of(read.iter().filter(|path| is_passed_on(path)))?
    };
    if result.result.is_err() {
        labels.add(&files.ever_of(read.intersection(written))?);
    }
    services.taint.absorb(labels);
    Ok(())
}

pub(super) fn label_changes(
    Instance {
        services, grant, ..
    }: &Instance,
    changes: &[FileChange],
    result: &mut CallResult,
) -> Result<Vec<LabelledFile>, Failure> {
    let files = services.run.host.file_labels();
    let touched = &result.report.touched;
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let earlier = if files.are_any()? {
        files.before(changes)?
    } else {
        Vec::new()
    };
    let was_read = |change: &FileChange| touched.read.contains(&change.path) || touched.incomplete;
    let read = earlier.iter().filter(|(change, _)| was_read(change));
    services
        .taint
        .absorb(read.fold(Labels::default(), |all, (_, labels)| all.with(labels)));
    result
        .labels
        .add(&services.taint.output(&services.neuro, touched));

    let mut labelled = files.after(
        changes,
        &earlier,
        services.taint.left_in_files(&services.neuro),
    );
    let start = files.workspace.to_string_lossy().len();
    if grant.runs_commands() {
        let is_a_tools = |file: &LabelledFile| belongs_to_a_tool(&file.path[start..]);
        labelled.retain(|file| {
            !is_a_tools(file) || file.is_foreign && !file.path[start..].contains("/.git/")
        });
        labelled
            .iter_mut()
            .for_each(|file| file.is_foreign &= !is_a_tools(file));
    }
    Ok(labelled)
}
