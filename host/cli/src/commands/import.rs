//! `neo import`.

use std::path::Path;

use neo_builder::Language;
use neo_protocol::{Failure, text};
use neo_runtime::{ImportOutcome, Imported, Item, Runtime};

use super::skill::authoring;
use crate::args::Global;
use crate::exit::Exit;
use crate::output;

pub async fn run(
    global: &Global,
    runtime: &Runtime,
    original: &Path,
    builds: bool,
) -> Result<Exit, Failure> {
    let mut all = runtime.import(original).await?;
    for item in all.iter_mut().filter(|item| item.kind == Item::Neuro) {
        finish(runtime, item, builds).await;
    }
    global.report(&all, || {
        all.iter()
            .filter_map(describe)
            .chain(totals(&all))
            .collect::<Vec<_>>()
            .join("\n")
    });
    Ok(
        if all.iter().any(|item| item.outcome == ImportOutcome::Failed) {
            Exit::Failed
        } else {
            Exit::Done
        },
    )
}

/// Builds a neuro that was copied, and notes what is left before it runs.
async fn finish(runtime: &Runtime, item: &mut Imported, builds: bool) {
    let name = &item.name;
    let Some(folder) = &item.unbuilt else { return };
    if !builds {
        return item
            .notes
            .push(format!("to build it, run: neo skill build {name}"));
    }
    let built = match Language::Python.check() {
        Ok(_) => {
            output::note(&format!("Building {name}"));
            authoring::compile(runtime, folder)
                .await
                .map_err(|failure| failure.to_string())
        }
        Err(lack) => Err(format!("{}; to fix that, run: {}", lack.cause, lack.fix)),
    };
    match built {
        Ok(built) => {
            item.outcome = ImportOutcome::Imported;
            item.notes.extend(
                (!built.granted).then(|| format!("it needs your consent: neo skill grant {name}")),
            );
        }
        Err(why) => {
            item.outcome = ImportOutcome::Failed;
            item.notes.push(format!(
                "it is in {}, but was not built: {why}",
                folder.display()
            ));
        }
    }
}

/// Conversations are many, so one that came in is only counted.
fn describe(item: &Imported) -> Option<String> {
    let mark = match item.outcome {
        ImportOutcome::Imported | ImportOutcome::Unchanged
            if item.notes.is_empty()
                && (item.kind == Item::Conversation
                    || item.outcome == ImportOutcome::Unchanged) =>
        {
            return None;
        }
        ImportOutcome::Imported | ImportOutcome::Unchanged => '✓',
        ImportOutcome::Skipped => '-',
        ImportOutcome::Failed => '✗',
    };
    let separator = if item.notes.len() == 1 {
        ": "
    } else {
        "\n    "
    };
    let notes: String = item
        .notes
        .iter()
        .map(|note| format!("{separator}{}", text::one_line(note)))
        .collect();
    Some(format!(
        "{mark} {} {}{notes}",
        noun(item.kind),
        text::one_line(&item.name)
    ))
}

fn totals(all: &[Imported]) -> [String; 3] {
    [Item::Conversation, Item::Profile, Item::Neuro].map(|kind| {
        let count = |outcome| all.iter().filter(|item| (item.kind, item.outcome) == (kind, outcome)).count();
        let [imported, unchanged, skipped, failed] =
            [ImportOutcome::Imported, ImportOutcome::Unchanged, ImportOutcome::Skipped, ImportOutcome::Failed].map(count);
        format!(
            "{}s: {imported} imported, {unchanged} here already, {skipped} skipped, {failed} failed",
            noun(kind)
        )
    })
}

fn noun(kind: Item) -> &'static str {
    match kind {
        Item::Conversation => "conversation",
        Item::Profile => "profile",
        Item::Neuro => "neuro",
    }
}
