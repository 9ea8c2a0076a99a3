//! The labels of one call while it runs, and what it leaves them on.

use neo_policy::flow::{Exposure, Inflow, Labels, Source};
use neo_policy::{Grant, Touched};
use neo_protocol::Failure;
use neo_registry::Origin;
use parking_lot::Mutex;
use serde_json::json;

use super::{Judged, KEY, Output, read_labels, store_space};
use crate::scope::Scope;
use crate::services::CallServices;
use crate::{Flow, Neuro};

pub(crate) struct Tracker {
    exposure: Exposure,
    reaches_out: bool,
    /// All that has come into it so far.
    taken_in: Mutex<Output>,
}

impl Scope {
    pub fn tracker(&self, grant: &Grant, judged: &Judged) -> Result<Tracker, Failure> {
        let reaches_out = judged.inflow.reaches_out;
        Ok(Tracker {
            exposure: self.exposure(grant, reaches_out)?,
            reaches_out,
            taken_in: judged.passed_on().into(),
        })
    }

    /// Labels the files that a call wrote. Call it before they are kept.
    pub async fn label_files(
        &self,
        neuro: &Neuro,
        tracker: &Tracker,
        touched: &Touched,
    ) -> Result<(), Failure> {
        let is_listed = !touched.incomplete && !tracker.exposure.runs_commands();
        let places: Vec<String> = match is_listed {
            true => touched.written.iter().map(|path| place_of(self, path)).collect(),
            false => tracker
                .exposure
                .writes
                .iter()
                .flat_map(|place| [place.clone(), format!("{place}/")])
                .collect(),
        };
        if places.is_empty() {
            return Ok(());
        }
        let labels = left_in_files(neuro, &tracker.all(), &tracker.exposure.own);
        // A command's own words are in no file, and what it fetched has a label.
        let reaches_out = tracker.reaches_out && !tracker.exposure.runs_commands();
        self.remember(|memory| places.iter().for_each(|place| memory.write(place, &labels, reaches_out)))
            .await
    }
}

/// A folder that was moved brings its files along, and a path that was cut short stands for its folder.
fn place_of(scope: &Scope, written: &str) -> String {
    match written.strip_suffix('…') {
        Some(start) => format!("{}/", start.rsplit_once('/').map_or("", |(folder, _)| folder)),
        None if is_full(&scope.runtime.0.workspace.join(written)) => format!("{written}/"),
        None => written.to_owned(),
    }
}

fn is_full(folder: &std::path::Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

/// A command could have copied any file to any other, so one private label stands for all that it read.
/// A bundled neuro copies nothing into a file that it was not given.
pub(super) fn left_in_files(neuro: &Neuro, all: &Labels, own: &Labels) -> Labels {
    let runs_commands = !neuro.manifest.capabilities.commands.is_empty();
    let mut left = all.clone().without(|source| match source {
        Source::File(_) | Source::Command(_) | Source::Conversation if runs_commands => true,
        Source::Conversation => neuro.origin == Origin::Bundled,
        Source::File(_) => neuro.origin == Origin::Bundled && own.private.contains(source),
        _ => false,
    });
    left.private.extend(runs_commands.then(|| Source::Command("…".into())));
    left
}

impl Tracker {
    pub fn all(&self) -> Labels {
        self.taken_in.lock().labels.clone().with(&self.exposure.own)
    }

    pub fn output(&self, neuro: &Neuro, touched: &Touched) -> Output {
        // Writing a file tells a bundled neuro nothing that it did not know.
        let only_wrote = neuro.origin == Origin::Bundled
            && !self.exposure.writes.is_empty()
            && touched.read.is_empty()
            && !touched.incomplete;
        let own = self.exposure.own.clone().without(|source| only_wrote && matches!(source, Source::File(_)));
        let mut output = self.taken_in.lock().clone();
        output.add(&Output { labels: own.clone(), quoted: own });
        output
    }
}

impl CallServices {
    /// Call it after reading the store, which another call may have written since this one was judged.
    pub fn took_from_the_store(&self) -> Result<(), Failure> {
        self.took_in(self.tracker.exposure.news_in(self.scope.in_the_store(&self.neuro)?))
    }

    /// Likewise for a variable.
    pub fn took_from_the_conversation(&self) -> Result<(), Failure> {
        let said = self.scope.marks.lock().memory.said().clone();
        self.took_in(self.tracker.exposure.news_in(said))
    }

    fn took_in(&self, labels: Labels) -> Result<(), Failure> {
        let Tracker { exposure, reaches_out, taken_in } = &*self.tracker;
        let mut taken_in = taken_in.lock();
        // It may be reading back what it has just set.
        if labels.lie_within(&taken_in.labels.clone().with(&exposure.own)) {
            return Ok(());
        }
        let risks =
            exposure.risks(&Inflow { seen: labels.clone(), reaches_out: *reaches_out, ..Inflow::default() });
        let is_new = |risk: &&neo_policy::flow::Risk| {
            !self.scope.runtime.0.trust.covers(risk) || !self.scope.setting.mode.asks_about_flows()
        };
        if let Some(risk) = risks.iter().find(is_new) {
            let sentence = Flow::of(risk, &self.voice.id).sentence;
            return Err(Failure::denied(format!("its data changed while it ran, and {sentence}"))
                .remedy("run it again"));
        }
        taken_in.add(&Output { labels: labels.clone(), quoted: labels });
        Ok(())
    }

    /// Call it before the value is stored.
    pub async fn label_the_store(&self) -> Result<(), Failure> {
        let labels = self.tracker.all().without(|source| matches!(source, Source::Description(_)));
        if labels.lie_within(&self.scope.in_the_store(&self.neuro)?) {
            return Ok(());
        }
        let added = move |stored| json!(read_labels(stored).with(&labels)).to_string().into_bytes();
        Ok(self.store().change_value(store_space(&self.neuro), KEY, added).await?)
    }

    /// Likewise for a variable.
    pub async fn label_the_conversation(&self) -> Result<(), Failure> {
        self.scope.label_what_is_said(&self.tracker.all()).await
    }
}
