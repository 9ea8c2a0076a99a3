//! Keeps a planner from replacing a file whose content it has never seen, as it may when asked to add a line.

use std::collections::HashMap;
use std::sync::Arc;

use neo_plan::{Fault, Node, NodeResult, Plan};
use neo_protocol::{Failure, Object, text};
use neo_registry::Neuro;
use serde_json::Value;

use crate::exec::background;
use crate::exec::context::RunContext;

/// Those that show before anything runs. A write that waits for another node is judged when it starts.
pub(super) fn in_the_plan(
    run: &RunContext,
    plan: &Plan,
    neuros: &HashMap<String, Arc<Neuro>>,
) -> Vec<Fault> {
    let fault = |node: &Node| {
        let (Value::Object(params), _) = node.known_params().filter(|_| !node.waits())? else {
            return None;
        };
        let failure = check(run, neuros.get(&node.neuro)?, &params).err()?;
        Some(Fault {
            node: Some(node.id.clone()),
            message: failure.message,
        })
    };
    plan.nodes().iter().filter_map(fault).collect()
}

pub(super) fn check(run: &RunContext, neuro: &Neuro, params: &Object) -> Result<(), Failure> {
    if neuro.manifest.name != run.settings.roles.file_writer {
        return Ok(());
    }
    let params = Value::from(neuro.manifest.bind_what_is_given(params.clone()));
    let Some(path) = params["path"]
        .as_str()
        .filter(|_| params["append"] != true && params["overwrite"] != true)
    else {
        return Ok(());
    };
    let workspace = &run.host.workspace;
    let real = |path: &str| workspace.real_path(&run.root().read(&mut path.to_owned()).ok()?);
    let has_content = |real: &String| {
        workspace
            .path
            .join(real)
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() > 0)
    };
    let Some(file) = real(path).filter(has_content) else {
        return Ok(());
    };
    let name = file.rsplit('/').next().unwrap_or_default();
    let seen = |record: Arc<NodeResult>| match record.result {
        Ok(_) => background::paths_seen_by(&run.settings.roles, &record.neuro, &record.params),
        Err(_) => Vec::new(),
    };
    let earlier = run
        .background
        .get()
        .into_iter()
        .flat_map(|background| background.paths.clone());
    let mut known = run
        .results
        .records()
        .into_iter()
        .flat_map(seen)
        .chain(earlier);
    if run.results.has_read(&file)
        || known.any(|path| path.ends_with(name) && real(&path).as_ref() == Some(&file))
    {
        return Ok(());
    }
    Err(Failure::invalid_input(format!(
        "`{}` exists, and has not been read. Read it first, add to it with \"append\": true, or edit it. Only if the \
         user asked to replace it, set \"overwrite\": true",
        text::shorten(path, 200)
    )))
}
