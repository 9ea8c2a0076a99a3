//! The instructions that a person keeps in files: one in the home, one in the workspace, and their memories.

use neo_policy::flow::{Labels, Source};
use neo_protocol::{limits, text};
use neo_registry::Neuro;

use crate::exec::RunContext;
use crate::exec::ranking::rank_memories;
use crate::home::memories::{self, Memory};

/// The first that is there counts.
const NAMES: [&str; 3] = ["AGENTS.md", "NEO.md", "CLAUDE.md"];

#[derive(Default)]
pub(super) struct Notes {
    pub text: Option<String>,
    /// The workspace's guide the model, but are not the person's word.
    pub labels: Labels,
}

impl Notes {
    /// The files take at most a fifth of the `available` bytes, and the memories a tenth.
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
        let mut labels = Labels::untrusted(path.map(Source::Instructions));
        let remembered = remembered(
            run,
            (available / 10).min(limits::RECALLED_BYTES),
            &mut labels,
        );
        Self {
            text: own
                .into_iter()
                .chain(local)
                .chain(remembered)
                .reduce(|own, local| format!("{own}\n\nAnd in {local}")),
            labels,
        }
    }
}

/// Those that share words with the message, and then the latest: a wish for metric units shares none with a question
/// about a distance. One with labels comes only if it is found, since those would make a question of much else.
fn remembered(run: &RunContext, bytes: usize, labels: &mut Labels) -> Option<String> {
    let all = memories::all(&run.host.home);
    let rest = all.iter().filter(|memory| memory.labels.is_empty());
    let mut shown = Vec::<(&Memory, &str)>::new();
    let mut room = bytes;
    for memory in rank_memories(&all, &[&run.goal]).into_iter().chain(rest) {
        let text = text::start_of(&memory.text, bytes / 2);
        let left = room.checked_sub(memory.name.len() + text.len());
        if let Some(left) = left.filter(|_| shown.iter().all(|(own, _)| own.name != memory.name)) {
            labels.add(&memory.labels);
            shown.push((memory, text));
            room = left;
        }
    }
    // The same memories then give the same text, which a provider can cache.
    shown.sort_by_key(|(memory, _)| &memory.name);
    let line = |(memory, text): &(&Memory, &str)| format!("\n- {text} (memory `{}`)", memory.name);
    let lines: String = shown.iter().map(line).collect();
    (!lines.is_empty()).then(|| format!("what they asked you to remember:{lines}"))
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
