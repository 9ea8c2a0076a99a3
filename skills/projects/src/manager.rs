//! Chooses the active project. Unlike every other neuro, this one's `/` is always the workspace.

use std::path::{Component, Path};

use neo_sdk::{Error, Result, Value, json};
use skill_shared::{host, neo};

use crate::patches;

#[derive(serde::Deserialize)]
pub struct Input {
    project_name: Option<String>,
}

pub fn choose(input: Input) -> Result<Value> {
    let workspace = host(neo::workspace())?;
    let named = input
        .project_name
        .as_deref()
        .map(str::trim)
        .filter(|name| !name.is_empty());
    if let Some(name) = named {
        let folder = folder_for(name, &workspace)?;
        if let Some(folder) = &folder {
            std::fs::create_dir_all(folder).map_err(|error| {
                Error::failed(format!("cannot make the folder `{folder}`: {error}"))
            })?;
        }
        host(neo::choose_project(folder.as_deref()))?;
        patches::note_whether_any_wait()?;
    }
    let Some(project) = host(neo::project())? else {
        let reply = format!("No project is active, so files are in the workspace, `{workspace}`.");
        return Ok(json!({ "reply": reply, "project_path": workspace }));
    };
    let path = Path::new(&workspace).join(&project).display().to_string();
    let reply = match named {
        Some(_) => format!("✅ Project **{project}** ready at `{path}`"),
        None if !Path::new(&project).is_dir() => {
            format!("The active project is **{project}**, but `{path}` is gone.")
        }
        None => format!("The active project is **{project}**, at `{path}`"),
    };
    Ok(json!({ "reply": reply, "project_path": path }))
}

/// `None` is the workspace itself. Spaces become `_`, unless the folder exists with them.
fn folder_for(name: &str, workspace: &str) -> Result<Option<String>> {
    let path = Path::new(name)
        .strip_prefix(workspace)
        .unwrap_or(Path::new(name));
    let step = |part| match part {
        Component::CurDir => None,
        Component::Normal(name) if name != "~" => Some(Ok(name.to_string_lossy())),
        _ => Some(Err(Error::invalid_input(format!(
            "`{name}` is outside the workspace; name a folder in it"
        )))),
    };
    let folder = path
        .components()
        .filter_map(step)
        .collect::<Result<Vec<_>>>()?
        .join("/");
    let folder = if Path::new(&folder).is_dir() {
        folder
    } else {
        folder.replace(char::is_whitespace, "_")
    };
    Ok(Some(folder).filter(|folder| !folder.is_empty()))
}
