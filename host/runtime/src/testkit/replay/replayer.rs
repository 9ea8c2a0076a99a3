//! Makes each call of a turn again, in a runtime of its own.

use std::sync::Arc;

use futures::future::BoxFuture;
use neo_events::ConversationState;
use neo_protocol::{Failure, TurnId};
use neo_registry::{Neuro, Origin};
use neo_store::ChangesetSelector;
use tokio_util::sync::CancellationToken;

use super::player::Player;
use super::report::{Replay, Replayed, between_files, between_results};
use crate::checkpoints::{StoredInputs, StoredOutcome, files_left};
use crate::conversations::Conversations;
use crate::exec::Executor;
use crate::testkit::test_runtime::TestRuntime;

pub(crate) struct Replayer<'a> {
    pub executor: &'a Executor,
    pub conversations: &'a Conversations,
}

impl Replayer<'_> {
    /// With `current`, on each neuro as it is now and not as it was.
    pub fn replay(
        &self,
        turn: TurnId,
        current: bool,
        cancel: CancellationToken,
    ) -> BoxFuture<'_, Result<Replay, Failure>> {
        Box::pin(async move {
            let mut calls = Vec::new();
            for (recording, stored) in self.recorded_calls(turn).await? {
                let replaying = async {
                    let inputs = self.inputs_of(recording).await?;
                    let neuro = self.version_for(&stored.neuro, &inputs, current).await?;
                    if inputs.delegates {
                        let is_changed = neuro.version != inputs.version;
                        return Ok(Vec::from_iter(is_changed.then(|| {
                            "it has changed, and the calls below it are those that it made before"
                                .into()
                        })));
                    }
                    Ok::<_, Failure>(self.play(&neuro, &stored, &inputs, cancel.clone()).await?.0)
                };
                let (differences, skipped) = replaying.await.map_or_else(
                    |why| (Vec::new(), Some(why.to_string())),
                    |differences| (differences, None),
                );
                if cancel.is_cancelled() {
                    return Err(Failure::cancelled());
                }
                calls.push(Replayed {
                    id: stored.id,
                    lane: stored.lane,
                    neuro: stored.neuro,
                    differences,
                    skipped,
                });
            }
            let partial = !matches!(
                self.conversations.task(turn).await?.status.as_str(),
                "completed" | "failed"
            );
            Ok(Replay {
                turn,
                partial,
                same: !partial
                    && calls
                        .iter()
                        .all(|call| call.differences.is_empty() && call.skipped.is_none()),
                calls,
            })
        })
    }

    /// In the order that they ended, each with its row.
    pub(super) async fn recorded_calls(
        &self,
        turn: TurnId,
    ) -> Result<Vec<(i64, StoredOutcome)>, Failure> {
        self.conversations.task(turn).await?;
        let recordings = self.executor.host.store.recordings(turn).await?.into_iter();
        let read = |(id, json): (i64, String)| {
            Ok((
                id,
                serde_json::from_str::<StoredOutcome>(&json).map_err(unreadable)?,
            ))
        };
        let mut calls = recordings
            .filter_map(|row| Some((row.id, row.outcome?)))
            .map(read)
            .collect::<Result<Vec<_>, Failure>>()?;
        calls.sort_by_key(|(_, stored)| stored.order);
        if calls.is_empty() {
            let days = self.executor.host.settings.current().replay_days;
            return Err(Failure::failed(format!(
                "turn {turn} has no recording: it called no neuro, is a fork's copy, or is past `replay_days`, which is {days}"
            )));
        }
        Ok(calls)
    }

    pub(super) async fn inputs_of(&self, recording: i64) -> Result<StoredInputs, Failure> {
        let json = self
            .executor
            .host
            .store
            .recorded_io(recording)
            .await?
            .ok_or_else(|| Failure::failed("it never began, or recording was off"))?;
        let inputs: StoredInputs = serde_json::from_str(&json).map_err(unreadable)?;
        inputs
            .io
            .gap
            .clone()
            .map_or(Ok(inputs), |gap| Err(Failure::failed(gap)))
    }

    pub(super) async fn version_for(
        &self,
        name: &str,
        inputs: &StoredInputs,
        current: bool,
    ) -> Result<Arc<Neuro>, Failure> {
        let now = self.executor.host.catalog.load(name).await;
        if current || now.as_ref().is_ok_and(|now| now.version == inputs.version) {
            return now;
        }
        let gone =
            || Failure::failed("that version of it is no longer kept; --current uses today's");
        let path = inputs.origin.clone().ok_or_else(gone)?;
        let family = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let members = self
            .executor
            .host
            .catalog
            .registry
            .earlier(&inputs.version, &family, &Origin::Path(path))
            .await
            .ok_or_else(gone)?;
        members
            .into_iter()
            .find(|neuro| neuro.manifest.name == name)
            .ok_or_else(gone)
    }

    /// Its differences, and where it ran.
    pub(super) async fn play(
        &self,
        neuro: &Arc<Neuro>,
        stored: &StoredOutcome,
        inputs: &StoredInputs,
        cancel: CancellationToken,
    ) -> Result<(Vec<String>, TestRuntime), Failure> {
        let player = Arc::new(Player::new(inputs.io.clone()));
        let name = &neuro.manifest.name;
        let restore_files = |workspace: &std::path::Path| {
            neo_workspace::restore_files(&inputs.io.files, workspace)?;
            let project = inputs
                .project
                .as_ref()
                .filter(|_| *name != self.executor.host.settings.current().roles.project_manager);
            project.map_or(Ok(()), |project| {
                std::fs::create_dir_all(workspace.join(project))
            })
        };
        let runtime = TestRuntime::open(self.executor, player.clone(), restore_files).await?;
        let host = &runtime.executor.host;
        // For the hosts and files that it was allowed by name, and what it was denied.
        if let Some(consent) = self
            .executor
            .host
            .catalog
            .consents
            .stored(name, &neuro.origin)?
        {
            host.catalog
                .consents
                .set(&neuro.listing(), &consent)
                .await?;
        }
        let state = ConversationState {
            project: inputs.project.clone(),
            saved: vec![name.clone()],
            ..host.settings.current().launch.initial_state()
        };
        let mut run = runtime.executor.start(None, state, String::new(), cancel)?;
        run.policy.mode = inputs.mode;
        run.policy.assume_yes = inputs.approved;
        run.policy.read_only = inputs.read_only;
        let called = runtime
            .call(
                &Arc::new(run),
                neuro,
                serde_json::from_str(&inputs.params).map_err(unreadable)?,
            )
            .await?;

        let mut differences =
            between_results(&stored.result.clone().map_err(Into::into), &called.result);
        // A command is not run again, so what it wrote is not there.
        if inputs.io.commands.is_empty() {
            let changeset = host
                .store
                .changeset(host.workspace.key(), ChangesetSelector::Latest)
                .await?;
            differences.extend(between_files(
                &inputs.left,
                &files_left(
                    &changeset
                        .map(|changeset| changeset.changes)
                        .unwrap_or_default(),
                ),
            ));
        }
        differences.extend(player.differences());
        Ok((differences, runtime))
    }
}

fn unreadable(error: serde_json::Error) -> Failure {
    Failure::failed(format!("its recording cannot be read: {error}"))
}
