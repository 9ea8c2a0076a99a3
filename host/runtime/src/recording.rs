//! What is kept of each call in a conversation: its outcome, so that a resumed turn does not make it
//! again, and what it got from outside, so that a replay can.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use neo_policy::Mode;
use neo_policy::sandbox::Call;
use neo_policy::tape::{IoRecorder, RecordedIo};
use neo_protocol::model::Answer;
use neo_protocol::{Failure, FileChange, FileState, Object, StoredFailure, limits, random_hex};
use neo_store::NewRecording;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call::{Part, Voice};
use crate::guard::Output;
use crate::journal::Journal;
use crate::scope::Scope;
use crate::state::State;
use crate::{CallResult, Neuro, Reach, Runtime};

const TRIM_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// How a call went. It is a stored format: add only optional keys.
#[derive(Serialize, Deserialize)]
pub(crate) struct Kept {
    pub id: String,
    pub neuro: String,
    pub part: Part,
    pub lane: Option<String>,
    /// The key of the call that started its lane.
    pub within: String,
    /// Counts the turn's calls as they ended.
    pub order: u64,
    pub result: Result<Object, StoredFailure>,
    pub fuel: u64,
    pub logs: String,
    pub output: Output,
    pub reach: Reach,
    pub is_spent: bool,
    #[serde(default)]
    pub has_changed: bool,
    pub has_lanes: bool,
    /// Only if it changed.
    pub state: Option<State>,
    pub answers: Vec<Answer>,
}

/// What a call needs to be made again. Likewise a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Taken {
    /// `None` for a bundled one.
    pub origin: Option<std::path::PathBuf>,
    pub version: String,
    /// As the guest got them.
    pub params: String,
    pub project: Option<String>,
    pub mode: Mode,
    pub approved: bool,
    pub read_only: bool,
    /// Its work was done by calls that have recordings of their own.
    pub delegates: bool,
    pub reel: RecordedIo,
    pub left: Left,
}

/// Each path that a call changed, and what it left there.
pub(crate) type Left = BTreeMap<String, FileState>;

pub(crate) fn left_by(changes: &[FileChange]) -> Left {
    changes.iter().map(|change| (change.path.clone(), change.after.clone())).collect()
}

/// A call's place in its turn, which is the same each time that the turn is run.
pub(crate) struct Slot {
    pub intent: Arc<Intent>,
    pub voice: Voice,
    pub neuro: Arc<Neuro>,
    pub tape: Option<Arc<IoRecorder>>,
    /// Its key without its number.
    stem: String,
    state: State,
    answers: usize,
    /// The params that the guest got, and whether it had a yes.
    begun: Option<(String, bool)>,
    pub delegates: bool,
}

pub(crate) struct Intent {
    pub journal: Arc<Journal>,
    pub key: String,
    /// Whether it is noted, and if so whether with a sync.
    noted: tokio::sync::Mutex<Option<bool>>,
}

impl Intent {
    pub fn new(journal: Arc<Journal>, key: String) -> Self {
        Self { journal, key, noted: Default::default() }
    }

    /// An effect that is itself in the database needs no sync, since it cannot outlast its note.
    pub async fn note(&self, what: &str, syncs: bool) -> Result<(), Failure> {
        let (mut noted, journal) = (self.noted.lock().await, &self.journal);
        if *noted < Some(syncs) {
            journal
                .runtime
                .0
                .store
                .intend(journal.turn, self.key.clone(), what.into(), journal.alongside.clone(), syncs)
                .await?;
            *noted = Some(syncs);
        }
        Ok(())
    }
}

impl Scope {
    pub fn within(&self) -> &str {
        self.lane.as_ref().map_or("", |lane| &lane.key)
    }

    /// A planner's params hold more than the turn, such as the catalogue, so it is known by its step alone.
    pub fn stem(&self, neuro: &str, params: &Object, voice: &Voice) -> String {
        match voice.part {
            Part::Role => format!("{}/{}", self.within(), voice.id),
            _ => {
                let digest = neo_outside::digest(&serde_json::to_vec(params).unwrap_or_default());
                format!("{}/{} {neuro} {}", self.within(), voice.id, &digest[..16])
            }
        }
    }

    /// `None` outside a chat, where nothing is recorded.
    pub fn slot(&self, neuro: &Arc<Neuro>, params: &Object, voice: &Voice) -> Option<Slot> {
        let (journal, stem) = (self.journal.clone()?, self.stem(&neuro.manifest.name, params, voice));
        let key = journal.key(&stem, voice.part != Part::Role);
        let seed = (self.runtime.0.tuning.replay_days > 0).then(random_hex::<32>).and_then(Result::ok);
        Some(Slot {
            intent: Arc::new(Intent::new(journal, key)),
            voice: voice.clone(),
            neuro: neuro.clone(),
            tape: seed.map(|seed| Arc::new(IoRecorder::recording(seed))),
            stem,
            state: self.state.lock().clone(),
            answers: self.answers.lock().len(),
            begun: None,
            delegates: false,
        })
    }
}

impl Slot {
    pub fn begin(&mut self, call: &Call, approved: bool) {
        self.begun = self.tape.as_ref().map(|_| (call.params.clone(), approved));
    }

    /// A planner that failed may be asked again, as after an overflow, and that is still the same step.
    pub fn end(&self, called: &CallResult) {
        if self.voice.part == Part::Role && called.result.is_ok() {
            self.intent.journal.key(&self.stem, true);
        }
    }

    pub fn recording(&self, scope: &Scope, called: &CallResult, changes: &[FileChange]) -> NewRecording {
        let (journal, name, mut reach) = (&self.intent.journal, &self.neuro.manifest.name, Reach::default());
        reach.add(&called.report.touched);
        let own = |(neuro, answer): &(String, Answer)| (neuro == name).then(|| answer.clone());
        let kept = Kept {
            id: self.voice.id.clone(),
            neuro: name.clone(),
            part: self.voice.part,
            lane: scope.lane.as_ref().map(|lane| lane.name.clone()),
            within: scope.within().into(),
            order: journal.calls_ended.fetch_add(1, Ordering::Relaxed),
            result: called.result.clone().map_err(Into::into),
            fuel: called.report.fuel,
            logs: called.report.logs.clone(),
            output: called.output.clone(),
            reach,
            is_spent: called.is_spent,
            has_changed: called.has_changed,
            has_lanes: self.delegates,
            state: Some(&*scope.state.lock()).filter(|now| **now != self.state).cloned(),
            answers: scope.answers.lock().iter().skip(self.answers).filter_map(own).collect(),
        };
        let tape = self.taken(scope, changes).map(|taken| as_json(&taken));
        let recording =
            NewRecording { turn: journal.turn, key: self.intent.key.clone(), outcome: as_json(&kept), tape };
        let bytes = recording.outcome.len() + recording.tape.as_ref().map_or(0, String::len);
        scope.runtime.0.recorded_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
        recording
    }

    fn taken(&self, scope: &Scope, changes: &[FileChange]) -> Option<Taken> {
        let (tape, (params, approved)) = self.tape.as_ref().zip(self.begun.as_ref())?;
        tape.record(params.len(), |_| ());
        let mut reel = tape.with(|reel| reel.clone());
        if scope.runtime.holds_a_secret(&reel, params) {
            reel.give_up("what it was given or read holds one of your secrets".into());
        }
        Some(Taken {
            origin: if let neo_registry::Origin::Path(path) = &self.neuro.origin {
                Some(path.clone())
            } else {
                None
            },
            version: self.neuro.version.clone(),
            params: if reel.gap.is_some() { String::new() } else { params.clone() },
            project: self.state.project.clone(),
            mode: scope.setting.mode,
            approved: *approved || scope.setting.assume_yes,
            read_only: scope.setting.read_only,
            delegates: self.delegates,
            reel,
            left: left_by(changes),
        })
    }
}

fn as_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_else(|_| Value::Null.to_string())
}

impl Runtime {
    /// If the vault cannot be read, it may.
    fn holds_a_secret(&self, reel: &RecordedIo, params: &str) -> bool {
        let Ok(secrets) = self.vault().all() else { return true };
        let values: Vec<String> =
            secrets.into_iter().map(|secret| secret.value).chain(self.0.models.keys()).collect();
        if values.is_empty() {
            return false;
        }
        let answers = as_json(&reel.answers);
        values.iter().any(|value| {
            let quoted = as_json(value);
            let escaped = &quoted[1..quoted.len() - 1];
            params.contains(escaped)
                || answers.contains(escaped)
                || reel.contents().any(|content| memchr::memmem::find(content, value.as_bytes()).is_some())
        })
    }

    /// Drops old recordings and the versions that they were made with, if that is due.
    pub(crate) async fn trim_recordings(&self) -> Result<(), Failure> {
        let (marker, days) = (self.0.home.run().join(".trimmed"), self.0.tuning.replay_days);
        let is_recent = age_of(&marker).is_some_and(|age| age < TRIM_INTERVAL);
        if days > 0 && is_recent && self.0.recorded_bytes.load(Ordering::Relaxed) < limits::RECORDED_BYTES / 8
        {
            return Ok(());
        }
        self.0.recorded_bytes.store(0, Ordering::Relaxed);
        let _ = std::fs::write(marker, "trimmed");
        self.0.store.trim_recordings(days, limits::RECORDED_BYTES).await?;

        let entries = self.0.home.versions().read_dir().into_iter().flatten().flatten();
        let mut versions: Vec<_> = entries
            .filter_map(|entry| Some((age_of(&entry.path())?, entry.metadata().ok()?.len(), entry.path())))
            .collect();
        versions.sort();
        // Its age is that of its last load, which may be long before its last call. So age alone drops none.
        let mut held = 0;
        for (_, bytes, path) in versions {
            held += bytes;
            if held > limits::RECORDED_BYTES || days == 0 {
                let _ = std::fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn age_of(path: &std::path::Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}
