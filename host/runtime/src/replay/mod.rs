//! Makes each call of a turn again, in a throwaway runtime and with what it got the first time.

mod case;
mod player;
mod taped;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

pub use case::SavedCase;
use neo_protocol::{Failure, FileState, Object, TurnId, text};
use neo_registry::Origin;
use neo_store::Pick;
use serde::Serialize;
use serde_json::Value;
pub(crate) use taped::Taped;
use tokio_util::sync::CancellationToken;

use self::player::Player;
use crate::recording::{self, Kept, Left, Taken};
use crate::scope::Scope;
use crate::state::State;
use crate::throwaway::Throwaway;
use crate::{Neuro, Runtime};

#[derive(Debug, Serialize)]
pub struct Replay {
    pub turn: TurnId,
    /// Every call was replayed, and none differs.
    pub same: bool,
    pub calls: Vec<Replayed>,
    /// The turn has not run to its end, and a call that was cut off has no recording.
    pub partial: bool,
}

#[derive(Debug, Serialize)]
pub struct Replayed {
    pub id: String,
    pub lane: Option<String>,
    pub neuro: String,
    pub differences: Vec<String>,
    /// Why it could not be replayed.
    pub skipped: Option<String>,
}

impl Runtime {
    /// With `current`, on each neuro as it is now and not as it was.
    pub async fn replay(
        &self,
        turn: TurnId,
        current: bool,
        cancel: CancellationToken,
    ) -> Result<Replay, Failure> {
        let mut calls = Vec::new();
        for (recording, kept) in self.recorded_calls(turn).await? {
            let replaying = async {
                let taken = self.taken(recording).await?;
                let neuro = self.version_for(&kept.neuro, &taken, current).await?;
                if taken.delegates {
                    let is_changed = neuro.version != taken.version;
                    return Ok(Vec::from_iter(is_changed.then(|| {
                        "it has changed, and the calls below it are those that it made before".into()
                    })));
                }
                Ok::<_, Failure>(self.play(&neuro, &kept, &taken, cancel.clone()).await?.0)
            };
            let (differences, skipped) = replaying
                .await
                .map_or_else(|why| (Vec::new(), Some(why.to_string())), |differences| (differences, None));
            if cancel.is_cancelled() {
                return Err(Failure::cancelled());
            }
            calls.push(Replayed { id: kept.id, lane: kept.lane, neuro: kept.neuro, differences, skipped });
        }
        let partial = !matches!(self.task(turn).await?.status.as_str(), "completed" | "failed");
        Ok(Replay {
            turn,
            partial,
            same: !partial && calls.iter().all(|call| call.differences.is_empty() && call.skipped.is_none()),
            calls,
        })
    }

    /// In the order that they ended, each with its row.
    async fn recorded_calls(&self, turn: TurnId) -> Result<Vec<(i64, Kept)>, Failure> {
        self.task(turn).await?;
        let recordings = self.0.store.recordings(turn).await?.into_iter();
        let read =
            |(id, json): (i64, String)| Ok((id, serde_json::from_str::<Kept>(&json).map_err(unreadable)?));
        let mut calls = recordings
            .filter_map(|row| Some((row.id, row.outcome?)))
            .map(read)
            .collect::<Result<Vec<_>, Failure>>()?;
        calls.sort_by_key(|(_, kept)| kept.order);
        if calls.is_empty() {
            let days = self.0.tuning.replay_days;
            return Err(Failure::failed(format!(
                "turn {turn} has no recording: it called no neuro, is a fork's copy, or is past `replay_days`, which is {days}"
            )));
        }
        Ok(calls)
    }

    async fn taken(&self, recording: i64) -> Result<Taken, Failure> {
        let json = self
            .0
            .store
            .tape(recording)
            .await?
            .ok_or_else(|| Failure::failed("it never began, or recording was off"))?;
        let taken: Taken = serde_json::from_str(&json).map_err(unreadable)?;
        taken.reel.gap.clone().map_or(Ok(taken), |gap| Err(Failure::failed(gap)))
    }

    async fn version_for(&self, name: &str, taken: &Taken, current: bool) -> Result<Arc<Neuro>, Failure> {
        let now = self.load(name).await;
        if current || now.as_ref().is_ok_and(|now| now.version == taken.version) {
            return now;
        }
        let gone = || Failure::failed("that version of it is no longer kept; --current uses today's");
        let path = taken.origin.clone().ok_or_else(gone)?;
        let family = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let members =
            self.0.registry.earlier(&taken.version, &family, &Origin::Path(path)).await.ok_or_else(gone)?;
        members.into_iter().find(|neuro| neuro.manifest.name == name).ok_or_else(gone)
    }

    /// Its differences, and where it ran.
    async fn play(
        &self,
        neuro: &Arc<Neuro>,
        kept: &Kept,
        taken: &Taken,
        cancel: CancellationToken,
    ) -> Result<(Vec<String>, Throwaway), Failure> {
        let (player, name) = (Arc::new(Player::new(taken.reel.clone())), &neuro.manifest.name);
        let lay_out = |workspace: &std::path::Path| {
            neo_workspace::lay_out(&taken.reel.files, workspace)?;
            let project = taken.project.as_ref().filter(|_| name != crate::scope::PROJECT_MANAGER);
            project.map_or(Ok(()), |project| std::fs::create_dir_all(workspace.join(project)))
        };
        let throwaway = self.throwaway(player.clone(), lay_out).await?;
        let runtime = &throwaway.runtime;
        // For the hosts and files that it was allowed by name, and what it was denied.
        if let Some(consent) = self.consent(name, &neuro.origin)? {
            runtime.set_consent(&neuro.listing(), &consent).await?;
        }
        let state =
            State { project: taken.project.clone(), saved: vec![name.clone()], ..runtime.0.start.state() };
        let mut scope = Scope::new(runtime.clone(), None, state, String::new(), cancel)?;
        if let Some(Scope { setting, .. }) = Arc::get_mut(&mut scope) {
            (setting.mode, setting.assume_yes, setting.read_only) =
                (taken.mode, taken.approved, taken.read_only);
        }
        let called = throwaway
            .call_in(&scope, neuro, serde_json::from_str(&taken.params).map_err(unreadable)?)
            .await?;

        let mut differences = between_results(&kept.result.clone().map_err(Into::into), &called.result);
        // A command is not run again, so what it wrote is not there.
        if taken.reel.commands.is_empty() {
            let changeset = runtime.0.store.changeset(runtime.workspace_key(), Pick::Latest).await?;
            differences.extend(between_files(
                &taken.left,
                &recording::left_by(&changeset.map(|changeset| changeset.changes).unwrap_or_default()),
            ));
        }
        differences.extend(player.differences());
        Ok((differences, throwaway))
    }
}

fn unreadable(error: serde_json::Error) -> Failure {
    Failure::failed(format!("its recording cannot be read: {error}"))
}

fn between_results(was: &Result<Object, Failure>, is: &Result<Object, Failure>) -> Vec<String> {
    let shown = |value: Option<&Value>| {
        value.map_or("absent".into(), |value| text::shorten(&value.to_string(), 200).into_owned())
    };
    match (was, is) {
        (Ok(was), Ok(is)) => {
            let names: BTreeSet<&String> =
                was.keys().chain(is.keys()).filter(|name| was.get(*name) != is.get(*name)).collect();
            names
                .into_iter()
                .map(|name| format!("`{name}` was {}, and is {}", shown(was.get(name)), shown(is.get(name))))
                .collect()
        }
        // What a rollback took back is added to a message.
        (Err(was), Err(is)) if was.kind == is.kind && was.message.starts_with(&is.message) => Vec::new(),
        (Err(was), Err(is)) => {
            vec![format!("it failed with \"{}\", and now with \"{}\"", was.message, is.message)]
        }
        (Err(was), Ok(_)) => vec![format!("it failed with \"{}\", and now succeeds", was.message)],
        (Ok(_), Err(is)) => vec![format!("it succeeded, and now fails with \"{}\"", is.message)],
    }
}

fn between_files(was: &Left, is: &Left) -> Vec<String> {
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
    was.keys().chain(is.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(difference).collect()
}

impl fmt::Display for Replay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Replayed { id, lane, neuro, differences, skipped } in &self.calls {
            let mark = if skipped.is_some() {
                '-'
            } else if differences.is_empty() {
                '='
            } else {
                '≠'
            };
            let lane = lane.as_ref().map(|lane| format!("{lane} › ")).unwrap_or_default();
            writeln!(formatter, "{mark} {}", text::one_line(&format!("{lane}{id} {neuro}")))?;
            for line in
                differences.iter().cloned().chain(skipped.iter().map(|why| format!("not replayed: {why}")))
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
        let skipped = self.calls.iter().filter(|call| call.skipped.is_some()).count();
        let different = self.calls.iter().filter(|call| !call.differences.is_empty()).count();
        write!(
            formatter,
            "Turn {}: {} the same, {different} different",
            self.turn,
            self.calls.len() - different - skipped
        )?;
        if skipped > 0 { write!(formatter, ", {skipped} not replayed.") } else { write!(formatter, ".") }
    }
}
