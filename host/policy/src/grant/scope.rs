//! Narrows a grant to the paths and hosts that the call's params name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use neo_protocol::{Failure, Object, text};
use serde_json::Value;
use url::Url;

use crate::command_line::argv;
use crate::glob::names;
use crate::{HostPattern, Manifest};

/// Reads every string given for an input of this format. `None` if no such input was given.
pub(super) fn of_format<T>(
    manifest: &Manifest,
    params: &mut Object,
    format: &str,
    read: impl Fn(&mut String) -> Result<T, Failure>,
) -> Result<Option<Vec<T>>, Failure> {
    let mut scope: Option<Vec<T>> = None;
    for (name, _) in manifest
        .inputs
        .iter()
        .filter(|(_, field)| field.has_format(format))
    {
        let values = match params.get_mut(name) {
            None | Some(Value::Null) => continue,
            Some(Value::Array(items)) => items.as_mut_slice(),
            Some(value) => std::slice::from_mut(value),
        };
        let scope = scope.get_or_insert_default();
        for value in values {
            if let Value::String(text) = value {
                scope.push(read(text)?);
            }
        }
    }
    Ok(scope)
}

pub(super) fn commands(
    manifest: &Manifest,
    params: &mut Object,
) -> Result<Option<Vec<Vec<String>>>, Failure> {
    let read = |(name, value): (&String, &mut Value)| {
        let field = manifest
            .inputs
            .get(name)
            .filter(|field| field.is_a_command() && !value.is_null())?;
        Some(argv(value, field.has_format("shell")))
    };
    let commands: Vec<_> = params
        .iter_mut()
        .filter_map(read)
        .collect::<Result<_, _>>()?;
    Ok(Some(commands).filter(|commands| !commands.is_empty()))
}

/// What a guest's `/` stands for.
#[derive(Debug, Clone, Default)]
pub struct GuestRoot {
    /// The absolute paths that the workspace goes by: with links resolved, and as it was given.
    pub workspace_paths: Arc<[PathBuf]>,
    /// The active project's real path in the workspace.
    pub project: Option<Arc<str>>,
    /// The neuro that leaves a project, for a refusal to name.
    pub project_manager: Arc<str>,
}

impl GuestRoot {
    /// The workspace path that an input names. One that is absolute, or has `..`, is rewritten in place.
    pub fn read(&self, given: &mut String) -> Result<String, Failure> {
        let project = self.project.as_deref().unwrap_or_default();
        if given.is_empty() || given.contains('\0') {
            return Err(Failure::invalid_input(
                "a path cannot be empty or hold a NUL; `.` is the workspace",
            ));
        }
        if given == "~" || given.starts_with("~/") {
            return Err(self.outside(given));
        }
        if given.starts_with('/') {
            let within = |root: &PathBuf| {
                Path::new(given)
                    .strip_prefix(root.join(project))
                    .ok()?
                    .to_str()
            };
            let inside = self
                .workspace_paths
                .iter()
                .find_map(within)
                .ok_or_else(|| self.outside(given))?;
            *given = if inside.is_empty() {
                ".".to_owned()
            } else {
                inside.to_owned()
            };
        }
        let path = normalise(given).ok_or_else(|| self.outside(given))?;
        // The guest could not walk through the folder that `..` comes back from.
        if names(given).any(|name| name == "..") {
            *given = if path.is_empty() {
                ".".to_owned()
            } else {
                path.clone()
            };
        }
        Ok(if project.is_empty() {
            path
        } else {
            format!("{project}/{path}").trim_end_matches('/').into()
        })
    }

    fn outside(&self, path: &str) -> Failure {
        if let Some(project) = &self.project {
            return outside_the_project(path, project, &self.project_manager);
        }
        Failure::denied(format!(
            "`{}` is outside the workspace",
            text::shorten(path, 200)
        ))
        .remedy("give a path relative to the workspace, or choose another folder with --workspace")
    }
}

pub(super) fn outside_the_project(path: &str, project: &str, manager: &str) -> Failure {
    Failure::denied(format!(
        "`{}` is outside the active project, `{project}`",
        text::shorten(path, 200)
    ))
    .remedy(format!(
        "to work in the whole workspace again, send `{manager} name=.`"
    ))
}

/// `None` if the path climbs out.
pub(super) fn normalise(path: &str) -> Option<String> {
    let mut kept = Vec::new();
    for name in names(path) {
        match name {
            "." => {}
            ".." => drop(kept.pop()?),
            _ => kept.push(name),
        }
    }
    Some(kept.join("/"))
}

/// The host that an input names. The URL is rewritten in its standard form, so that the guest and
/// the check read it alike.
pub(super) fn host(given: &mut String) -> Result<HostPattern, Failure> {
    let parsed = Url::parse(given)
        .ok()
        .and_then(|url| Some((HostPattern::of_url(&url)?, url)));
    let (host, url) = parsed.ok_or_else(|| {
        Failure::invalid_input(format!(
            "`{}` is not a URL like https://example.com/page",
            text::shorten(given, 200)
        ))
    })?;
    *given = url.into();
    Ok(host)
}

#[cfg(test)]
mod tests {
    fn read_in(project: Option<&str>, given: &str) -> Option<(String, String)> {
        let root = super::GuestRoot {
            workspace_paths: ["/work".into()].into(),
            project: project.map(Into::into),
            ..Default::default()
        };
        let mut given = given.to_owned();
        root.read(&mut given).ok().map(|scope| (given, scope))
    }

    #[test]
    fn in_a_project_a_path_starts_there_and_cannot_leave() {
        let read = |given| read_in(Some("p"), given);
        assert_eq!(read("a"), Some(("a".into(), "p/a".into())));
        assert_eq!(read("/work/p"), Some((".".into(), "p".into())));
        assert_eq!(
            (read("../a"), read("/work/a"), read("/work/pq")),
            (None, None, None)
        );
    }

    #[test]
    fn a_path_inside_is_rewritten_and_one_outside_refused() {
        let read = |given| read_in(None, given);
        assert_eq!(
            read("/work/a b/ü.md"),
            Some(("a b/ü.md".into(), "a b/ü.md".into()))
        );
        assert_eq!(read("/work"), Some((".".into(), String::new())));
        assert_eq!(read("./a/../b"), Some(("b".into(), "b".into())));
        for outside in [
            "/workshop/a",
            "/work/../etc",
            "../a",
            "a/../../b",
            "~/a",
            "",
        ] {
            assert_eq!(read(outside), None, "{outside}");
        }
    }
}
