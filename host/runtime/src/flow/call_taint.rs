//! The labels of one call while it runs, and what it leaves them on.

use std::path::Path;

use neo_policy::Touched;
use neo_policy::flow::{Exposure, Inflow, Labels, Memory, Risk, Source};
use neo_registry::{Neuro, Origin};
use parking_lot::Mutex;

use super::analysis::FlowAnalysis;
use super::taint::OutputLabels;

pub(crate) struct CallTaint {
    exposure: Exposure,
    reaches_out: bool,
    /// All that has come into it so far.
    taken_in: Mutex<OutputLabels>,
}

impl CallTaint {
    pub fn new(exposure: Exposure, analysis: &FlowAnalysis) -> Self {
        Self {
            exposure,
            reaches_out: analysis.inflow.reaches_out,
            taken_in: analysis.passed_on().into(),
        }
    }

    /// Adds the labels of a value that another call stored after this one was authorized. It gives the
    /// first new risk that is not accepted, and then the call must not have the value.
    pub fn take_in(&self, labels: Labels, is_accepted: impl Fn(&Risk) -> bool) -> Result<(), Risk> {
        let labels = self.exposure.news_in(labels);
        let mut taken_in = self.taken_in.lock();
        // It may be reading back what it has just set.
        if labels.lie_within(&taken_in.labels.clone().with(&self.exposure.own)) {
            return Ok(());
        }
        let inflow = Inflow {
            seen: labels.clone(),
            reaches_out: self.reaches_out,
            ..Inflow::default()
        };
        if let Some(risk) = self
            .exposure
            .risks(&inflow)
            .into_iter()
            .find(|risk| !is_accepted(risk))
        {
            return Err(risk);
        }
        taken_in.add(&OutputLabels {
            labels: labels.clone(),
            quoted: labels,
        });
        Ok(())
    }

    /// How to label the files that it wrote, if it may have written any.
    pub fn file_labels(
        &self,
        neuro: &Neuro,
        touched: &Touched,
        workspace: &Path,
    ) -> Option<impl Fn(&mut Memory) + use<>> {
        let runs_commands = self.exposure.runs_commands();
        let places: Vec<String> = match touched.incomplete || runs_commands {
            true => self
                .exposure
                .writes
                .iter()
                .flat_map(|place| [place.clone(), format!("{place}/")])
                .collect(),
            false => touched
                .written
                .iter()
                .map(|path| place_of(workspace, path))
                .collect(),
        };
        if places.is_empty() {
            return None;
        }
        let labels = left_in_files(neuro, &self.all(), &self.exposure.own);
        // A command's own words are in no file, and what it fetched has a label.
        let reaches_out = self.reaches_out && !runs_commands;
        Some(move |memory: &mut Memory| {
            places
                .iter()
                .for_each(|place| memory.write(place, &labels, reaches_out))
        })
    }

    pub fn all(&self) -> Labels {
        self.taken_in.lock().labels.clone().with(&self.exposure.own)
    }

    pub fn output(&self, neuro: &Neuro, touched: &Touched) -> OutputLabels {
        // Writing a file tells a bundled neuro nothing that it did not know.
        let only_wrote = neuro.origin == Origin::Bundled
            && !self.exposure.writes.is_empty()
            && touched.read.is_empty()
            && !touched.incomplete;
        let own = self
            .exposure
            .own
            .clone()
            .without(|source| only_wrote && matches!(source, Source::File(_)));
        let mut output = self.taken_in.lock().clone();
        output.add(&OutputLabels {
            labels: own.clone(),
            quoted: own,
        });
        output
    }
}

/// A folder that was moved brings its files along, and a path that was cut short stands for its folder.
fn place_of(workspace: &Path, written: &str) -> String {
    match written.strip_suffix('…') {
        Some(start) => format!(
            "{}/",
            start.rsplit_once('/').map_or("", |(folder, _)| folder)
        ),
        None if is_full(&workspace.join(written)) => format!("{written}/"),
        None => written.to_owned(),
    }
}

fn is_full(folder: &Path) -> bool {
    folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
}

/// A command could have copied any file to any other, so one private label stands for all that it read.
/// A bundled neuro copies nothing into a file that it was not given.
pub(crate) fn left_in_files(neuro: &Neuro, all: &Labels, own: &Labels) -> Labels {
    let runs_commands = !neuro.manifest.capabilities.commands.is_empty();
    let mut left = all.clone().without(|source| match source {
        Source::File(_) | Source::Command(_) | Source::Conversation if runs_commands => true,
        Source::Conversation => neuro.origin == Origin::Bundled,
        Source::File(_) => neuro.origin == Origin::Bundled && own.private.contains(source),
        _ => false,
    });
    left.private
        .extend(runs_commands.then(|| Source::Command("…".into())));
    left
}
