//! Background tasks that another agent hands to Neo. Each is a conversation that keeps to one folder.

use std::path::Path;
use std::sync::Arc;

use neo_events::{DebugStage, EventData, LaneEvent, Question};
use neo_protocol::task::blocking;
use neo_protocol::{ConversationId, Event, Failure, Sender, TurnStatus, random_hex};
use serde::Serialize;

use super::scheduler::Scheduler;
use crate::exec::Host;
use crate::settings::{Authority, StateOverrides, TurnSettings};
use crate::slash;

const PREFIX: &str = "task-";
const LISTED: usize = 100;

#[derive(Debug, Serialize)]
pub struct Thread {
    pub thread_id: ConversationId,
    pub status: ThreadStatus,
    pub workspace: String,
    pub title: String,
    /// The last thing that it said.
    pub reply: Option<String>,
    /// What it waits for a person's yes to.
    #[serde(skip)]
    pub approval: Option<Arc<Question>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ThreadStatus {
    Running,
    WaitingForFeedback,
    Completed,
    Failed,
    Terminated,
}

#[derive(Debug)]
pub enum ThreadError {
    /// With the thread that is running there.
    Busy(ConversationId),
    Other(Failure),
}

impl From<Failure> for ThreadError {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

pub(crate) struct Threads<'a>(pub &'a Arc<Scheduler>);

impl Threads<'_> {
    fn host(&self) -> &Host {
        &self.0.executor.host
    }

    /// `folder` is absolute, or from the workspace, and must lie in it.
    pub async fn start(&self, message: &str, folder: &str) -> Result<ConversationId, ThreadError> {
        let workspace = &self.host().workspace.path;
        let cid = format!("{PREFIX}{}", random_hex::<8>()?).parse()?;
        let real = workspace
            .join(folder)
            .canonicalize()
            .ok()
            .filter(|real| real.is_dir());
        let inside = real
            .as_deref()
            .and_then(|real| real.strip_prefix(workspace).ok()?.to_str());
        let inside = inside.ok_or_else(|| {
            Failure::invalid_input(format!(
                "the workspace must be a folder that exists, in {}",
                workspace.display()
            ))
        })?;
        self.send_to_thread(&cid, message, inside.into())
            .await
            .map(|()| cid)
    }

    /// Steers it if it is running, and else goes on with it. This answers no approval.
    pub async fn give_feedback(
        &self,
        cid: &ConversationId,
        message: &str,
    ) -> Result<(), ThreadError> {
        self.send_to_thread(cid, message, self.folder_of_thread(cid).await?)
            .await
    }

    pub async fn get(&self, cid: &ConversationId) -> Result<Thread, Failure> {
        let folder = self.folder_of_thread(cid).await?;
        let store = &self.host().store;
        self.0.resume(Some(cid)).await?;
        // Before the rest is read, so that a status that has ended never comes with an earlier reply.
        let last = store.turns(Some(cid), 1).await?.pop();
        let reply = self
            .0
            .conversations
            .messages(cid)
            .await?
            .pop()
            .filter(|last| last.sender == Sender::Assistant)
            .map(|last| last.text);
        let approval = self
            .host()
            .questions
            .list()
            .into_iter()
            .find(|question| question.cid.as_ref() == Some(cid));
        let status = match last.map(|last| (last.status, last.turn)) {
            _ if approval.is_some() => ThreadStatus::WaitingForFeedback,
            Some((Some(TurnStatus::Completed), turn)) => {
                let has_asked = store
                    .events_of(turn)
                    .await?
                    .iter()
                    .any(is_a_planners_question);
                let asks = has_asked
                    || reply
                        .as_ref()
                        .is_some_and(|reply| reply.trim_end().ends_with(['?', '？', '؟']));
                if asks {
                    ThreadStatus::WaitingForFeedback
                } else {
                    ThreadStatus::Completed
                }
            }
            Some((Some(TurnStatus::Cancelled), _)) => ThreadStatus::Terminated,
            Some((Some(_), _)) => ThreadStatus::Failed,
            _ => ThreadStatus::Running,
        };
        let workspace = self
            .host()
            .workspace
            .path
            .join(folder)
            .components()
            .as_path()
            .display()
            .to_string();
        Ok(Thread {
            thread_id: cid.clone(),
            status,
            workspace,
            title: self.0.conversations.get(cid).await?.title,
            reply,
            approval,
        })
    }

    /// The latest in this workspace, newest first.
    pub async fn list(&self) -> Result<Vec<Thread>, Failure> {
        let mut threads = Vec::new();
        let mut all = self.0.conversations.list().await?;
        all.retain(|conversation| {
            conversation.cid.starts_with(PREFIX)
                && conversation.workspace == Some(self.host().workspace.key())
        });
        for conversation in all.iter().take(LISTED) {
            threads.extend(self.get(&conversation.cid.parse()?).await.ok());
        }
        Ok(threads)
    }

    /// Returns once it has stopped.
    pub async fn stop(&self, cid: &ConversationId) -> Result<Thread, Failure> {
        self.get(cid).await?;
        if self.0.queue.cancel(cid) == 0 && !self.host().store.open_turns(Some(cid))?.is_empty() {
            return Err(Failure::failed(
                "it is running in another Neo process; stop it there",
            ));
        }
        self.0.queue.until_idle(cid).await;
        self.get(cid).await
    }

    async fn folder_of_thread(&self, cid: &ConversationId) -> Result<String, Failure> {
        let is_here = self
            .0
            .conversations
            .get(cid)
            .await
            .is_ok_and(|conversation| conversation.workspace == Some(self.host().workspace.key()));
        // A turn stores its state only as it starts to run.
        let waiting = self
            .running_threads()?
            .into_iter()
            .find(|(running, _)| running == cid.as_str());
        let waiting = waiting.and_then(|(_, folder)| {
            Some(
                folder
                    .strip_prefix(&self.host().workspace.path)
                    .ok()?
                    .to_str()?
                    .to_owned(),
            )
        });
        let folder = waiting
            .or(self.0.conversations.state(cid)?.task)
            .filter(|_| is_here);
        folder.ok_or_else(|| {
            Failure::invalid_input(format!(
                "there is no task `{cid}` in this workspace; neo_list_tasks lists them"
            ))
        })
    }

    /// Of every process on this home, each with its folder.
    fn running_threads(&self) -> Result<Vec<(String, std::path::PathBuf)>, Failure> {
        let folder = |open: neo_store::OpenTurn| {
            let begun: TurnSettings = serde_json::from_str(&open.setting?).ok()?;
            Some((
                open.cid,
                Path::new(&begun.workspace).join(begun.overrides.task?),
            ))
        };
        Ok(self
            .host()
            .store
            .open_turns(None)?
            .into_iter()
            .filter_map(folder)
            .collect())
    }

    async fn send_to_thread(
        &self,
        cid: &ConversationId,
        message: &str,
        folder: String,
    ) -> Result<(), ThreadError> {
        if slash::is_for_a_person(&self.host().settings.current(), message) {
            return Err(Failure::invalid_input(
                "slash commands and changes of profile are for a person; say what is to be done in words",
            )
            .into());
        }
        let path = self.host().home.run().join(".tasks");
        let own = self.host().workspace.path.join(&folder);
        let lock = move || {
            std::fs::File::create(path)
                .and_then(|file| file.lock().map(|()| file))
                .map_err(|error| Failure::failed(format!("cannot lock the tasks: {error}")))
        };
        let _one_at_a_time = blocking(lock).await?;
        for (other, _) in self
            .running_threads()?
            .into_iter()
            .filter(|(other, theirs)| {
                other != cid.as_str() && (own.starts_with(theirs) || theirs.starts_with(&own))
            })
        {
            // If its process has died, it goes on here or is closed.
            let other = other.parse()?;
            self.0.resume(Some(&other)).await?;
            if !self
                .host()
                .store
                .open_turns(Some(&other))
                .map_err(Failure::from)?
                .is_empty()
            {
                return Err(ThreadError::Busy(other));
            }
        }
        // A model wrote it, so it cannot loosen the mode.
        self.0
            .submit(
                cid,
                message,
                Authority::Anyone,
                true,
                StateOverrides {
                    task: Some(folder),
                    ..StateOverrides::default()
                },
            )
            .await?;
        Ok(())
    }
}

fn is_a_planners_question(event: &Event) -> bool {
    let data = LaneEvent::read(event).map(|event| event.data);
    matches!(data, Ok(EventData::Debug(DebugStage::Plan(planned))) if planned.plan.question.is_some())
}
