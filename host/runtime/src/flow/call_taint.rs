//! The labels of one call while it runs, and what it leaves them on.

use std::path::Path;

use neo_policy::flow::{Danger, Exposure, Inflow, Labels, Risk, Source, StoredLabels};
use neo_policy::{Action, Ask, Touched};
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

    /// Adds the labels of what it has been let to read.
    pub fn absorb(&self, labels: Labels) {
        self.taken_in.lock().add(&OutputLabels {
            labels: labels.clone(),
            quoted: labels,
        });
    }

    /// The risks of letting it reach one more host: what could go there, and what the answer could then steer. If the
    /// host `is_granted`, the person has agreed to what the neuro can get by itself.
    pub fn risks_of_reaching(
        &self,
        neuro: &str,
        Ask { action, target, .. }: &Ask,
        is_granted: bool,
    ) -> Vec<Risk> {
        let host = Source::Host(target.clone());
        let own = Source::Neuro(neuro.into());
        let mut all = self.taken_in.lock().labels.clone();
        if !is_granted {
            all.add(&self.exposure.own);
            all.private
                .extend(self.exposure.runs_commands().then(Source::every_file));
        }
        let Labels {
            mut private,
            mut untrusted,
        } = all.without(|source| *source == host || *source == own);
        if private.iter().any(Source::is_every_file) {
            private.retain(|source| !matches!(source, Source::File(_) | Source::Command(_)));
            private.insert(Source::every_file());
        }
        untrusted.retain(|source| !matches!(source, Source::Command(_)));
        let steered = (*action == Action::Post).then_some((Danger::SteeredRequest, untrusted));
        let direct = [(Danger::Leak, private)]
            .into_iter()
            .chain(steered)
            .filter(|(_, sources)| !sources.is_empty());
        let answer = Inflow {
            seen: Labels::untrusted([host.clone()]),
            ..Inflow::default()
        };
        let direct = direct.map(|(danger, sources)| Risk {
            danger,
            target: target.clone(),
            sources,
        });
        // The command that asks is running already.
        let later = self
            .exposure
            .risks(&answer)
            .into_iter()
            .filter(|risk| !risk.is_about_a_command());
        direct.chain(later).collect()
    }

    /// How to label the files that it wrote, if it may have written any.
    pub fn file_labels(
        &self,
        neuro: &Neuro,
        touched: &Touched,
        workspace: &Path,
    ) -> Option<impl Fn(&mut StoredLabels) + use<>> {
        let runs_commands = self.exposure.runs_commands();
        let places: Vec<String> =
            match touched.incomplete || self.exposure.runs_unconfined_commands() {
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
        let labels = self.left_in_files(neuro);
        // A command's own words are in no file, and what it fetched has a label.
        let reaches_out = self.reaches_out && !runs_commands;
        Some(move |memory: &mut StoredLabels| {
            places
                .iter()
                .for_each(|place| memory.write(place, &labels, reaches_out))
        })
    }

    pub fn left_in_files(&self, neuro: &Neuro) -> Labels {
        left_in_files(neuro, &self.all(), &self.exposure.own)
    }

    pub fn all(&self) -> Labels {
        self.taken_in.lock().labels.clone().with(&self.exposure.own)
    }

    pub fn output(&self, neuro: &Neuro, touched: &Touched) -> OutputLabels {
        // Writing a file tells a bundled neuro nothing that it did not know.
        let only_wrote = is_a_file_tool(neuro)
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

/// A bundled neuro that does one thing to the paths that it is given, unlike one that runs the model's code.
fn is_a_file_tool(neuro: &Neuro) -> bool {
    neuro.origin == Origin::Bundled
        && neuro
            .manifest
            .inputs
            .values()
            .any(|input| input.has_format("path"))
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
/// A file tool copies nothing into a file that it was not given.
pub(crate) fn left_in_files(neuro: &Neuro, all: &Labels, own: &Labels) -> Labels {
    let runs_commands = !neuro.manifest.capabilities.commands.is_empty();
    let mut left = all.clone().without(|source| match source {
        Source::File(_) | Source::Command(_) | Source::Conversation if runs_commands => true,
        Source::Conversation => neuro.origin == Origin::Bundled,
        Source::Instructions(_) => true,
        Source::File(_) => is_a_file_tool(neuro) && own.private.contains(source),
        _ => false,
    });
    left.private
        .extend(runs_commands.then(|| Source::Command("…".into())));
    left
}
