//! How a replay differs from the turn that it replays.

use std::collections::BTreeSet;
use std::fmt;

use neo_protocol::{Failure, FileState, Object, TurnId, text};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::checkpoints::FilesLeft;

#[derive(Debug, Serialize, ToSchema)]
pub struct Replay {
    pub turn: TurnId,
    /// Every call was replayed, and none differs.
    pub same: bool,
    pub calls: Vec<Replayed>,
    /// The turn has not run to its end, and a call that was cut off has no recording.
    pub partial: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Replayed {
    pub id: String,
    pub lane: Option<String>,
    pub neuro: String,
    pub differences: Vec<String>,
    /// Why it could not be replayed.
    pub skipped: Option<String>,
}

pub(super) fn between_results(
    was: &Result<Object, Failure>,
    is: &Result<Object, Failure>,
) -> Vec<String> {
    let shown = |value: Option<&Value>| {
        value.map_or("absent".into(), |value| {
            text::shorten(&value.to_string(), 200).into_owned()
        })
    };
    match (was, is) {
        (Ok(was), Ok(is)) => {
            let names: BTreeSet<&String> = was
                .keys()
                .chain(is.keys())
                .filter(|name| was.get(*name) != is.get(*name))
                .collect();
            names
                .into_iter()
                .map(|name| {
                    format!(
                        "`{name}` was {}, and is {}",
                        shown(was.get(name)),
                        shown(is.get(name))
                    )
                })
                .collect()
        }
        // What a rollback took back is added to a message.
        (Err(was), Err(is)) if was.kind == is.kind && was.message.starts_with(&is.message) => {
            Vec::new()
        }
        (Err(was), Err(is)) => {
            vec![format!(
                "it failed with \"{}\", and now with \"{}\"",
                was.message, is.message
            )]
        }
        (Err(was), Ok(_)) => vec![format!(
            "it failed with \"{}\", and now succeeds",
            was.message
        )],
        (Ok(_), Err(is)) => vec![format!(
            "it succeeded, and now fails with \"{}\"",
            is.message
        )],
    }
}

pub(super) fn between_files(was: &FilesLeft, is: &FilesLeft) -> Vec<String> {
    let is_alike = |a: &FileState, b: &FileState| match (a, b) {
        (FileState::File { hash: a, .. }, FileState::File { hash: b, .. }) => a == b,
        (FileState::Folder { .. }, FileState::Folder { .. }) => true,
        _ => a == b,
    };
    let difference = |path: &String| match (was.get(path), is.get(path)) {
        (Some(was), Some(is)) => {
            (!is_alike(was, is)).then(|| format!("it leaves something else in `{path}`"))
        }
        (Some(_), None) => Some(format!("it no longer changes `{path}`")),
        (None, _) => Some(format!("it now changes `{path}`")),
    };
    was.keys()
        .chain(is.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(difference)
        .collect()
}

impl fmt::Display for Replay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Replayed {
            id,
            lane,
            neuro,
            differences,
            skipped,
        } in &self.calls
        {
            let mark = if skipped.is_some() {
                '-'
            } else if differences.is_empty() {
                '='
            } else {
                '≠'
            };
            let lane = lane
                .as_ref()
                .map(|lane| format!("{lane} › "))
                .unwrap_or_default();
            writeln!(
                formatter,
                "{mark} {}",
                text::one_line(&format!("{lane}{id} {neuro}"))
            )?;
            for line in differences
                .iter()
                .cloned()
                .chain(skipped.iter().map(|why| format!("not replayed: {why}")))
            {
                writeln!(formatter, "    {}", text::one_line(&line))?;
            }
        }
        if self.partial {
            writeln!(
                formatter,
                "- The turn has not run to its end. A call that did not end has no recording."
            )?;
        }
        let skipped = self
            .calls
            .iter()
            .filter(|call| call.skipped.is_some())
            .count();
        let different = self
            .calls
            .iter()
            .filter(|call| !call.differences.is_empty())
            .count();
        write!(
            formatter,
            "Turn {}: {} the same, {different} different",
            self.turn,
            self.calls.len() - different - skipped
        )?;
        if skipped > 0 {
            write!(formatter, ", {skipped} not replayed.")
        } else {
            write!(formatter, ".")
        }
    }
}
