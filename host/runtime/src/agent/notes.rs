//! The instructions that a person keeps in files: one in the home, and one in the workspace.

use neo_policy::flow::{Labels, Source};
use neo_protocol::{limits, text};
use neo_registry::Neuro;

use crate::exec::RunContext;

/// The first that is there counts.
const NAMES: [&str; 3] = ["AGENTS.md", "NEO.md", "CLAUDE.md"];

#[derive(Default)]
pub(super) struct Notes {
    pub text: Option<String>,
    /// The workspace's guide the model, but are not the person's word.
    pub labels: Labels,
}

impl Notes {
    /// They take at most a fifth of the `available` bytes.
    pub fn for_role(run: &RunContext, role: &Neuro, available: usize) -> Self {
        if !role.manifest.inputs.contains_key("notes") || !role.manifest.capabilities.conversation {
            return Self::default();
        }
        let bytes = (available / 5).min(limits::WORKSPACE_NOTES_BYTES);
        let own = of_the_home(run, bytes / 2);
        let (path, local) = of_the_workspace(
            run,
            bytes.saturating_sub(own.as_ref().map_or(0, String::len)),
        )
        .unzip();
        Self {
            text: own
                .into_iter()
                .chain(local)
                .reduce(|own, local| format!("{own}\n\nAnd in {local}")),
            labels: Labels::untrusted(path.map(Source::Instructions)),
        }
    }
}

/// It may be a link to anywhere, since only the person can write in the home.
fn of_the_home(run: &RunContext, bytes: usize) -> Option<String> {
    let real = NAMES
        .iter()
        .find_map(|name| run.host.home.path().join(name).canonicalize().ok())?;
    let start =
        neo_workspace::read_markdown(real.parent()?, real.file_name()?.to_str()?, bytes + 1)?;
    Some(shown("their notes for every workspace", &start, bytes))
}

/// The path and the text of the active project's, or else the workspace's.
fn of_the_workspace(run: &RunContext, bytes: usize) -> Option<(String, String)> {
    let project = run
        .state
        .lock()
        .project
        .as_ref()
        .map(|project| format!("{project}/"));
    let mut paths = project
        .into_iter()
        .chain([String::new()])
        .flat_map(|folder| NAMES.map(|name| format!("{folder}{name}")));
    paths.find_map(|path| {
        let start = neo_workspace::read_markdown(&run.host.workspace.path, &path, bytes + 1)?;
        let text = shown(&path, &start, bytes);
        Some((path, text))
    })
}

fn shown(place: &str, start: &[u8], bytes: usize) -> String {
    let rest = if start.len() > bytes {
        "\n[The file goes on.]"
    } else {
        ""
    };
    format!("{place}:\n{}{rest}", text::read_loosely(start))
}
