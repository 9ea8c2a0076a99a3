//! Brings in what an installation of the Python Neo holds. Nothing here or there is overwritten.

use std::path::Path;
use std::sync::Arc;

use neo_protocol::Failure;
use neo_python_neo::{CONVERSATIONS, NEUROS, PROFILES};
use neo_registry::Registry;
use neo_registry::files::with_extension;
use neo_store::Store;

use super::report::{Imported, Item, stem};
use crate::home::Home;
use crate::settings::Settings;

/// `original` is the folder with its `conversations/`, `profiles/` and `neuros/`.
pub(crate) async fn import(
    original: &Path,
    home: &Home,
    store: &Store,
    registry: &Arc<Registry>,
    settings: &Settings,
) -> Result<Vec<Imported>, Failure> {
    let parts = [CONVERSATIONS, PROFILES, NEUROS].map(|part| original.join(part));
    if !parts.iter().any(|part| part.is_dir()) {
        return Err(Failure::invalid_input(format!(
            "{} has no {CONVERSATIONS}/, {PROFILES}/ or {NEUROS}/; name the folder that the original Neo ran in",
            original.display()
        )));
    }
    if let Some((part, error)) = parts
        .iter()
        .find_map(|part| Some((part, part.read_dir().err().filter(|_| part.exists())?)))
    {
        return Err(Failure::failed(format!(
            "cannot read {}: {error}",
            part.display()
        )));
    }
    let [conversations, profiles, neuros] = parts;
    let mut all = Vec::new();
    for file in with_extension(&conversations, "json") {
        all.push(Imported::new(
            Item::Conversation,
            stem(&file),
            super::conversations::import(store, &file).await,
        ));
    }
    all.extend(super::neuros::import_all(home, registry, &neuros).await);
    registry.refresh().await;
    for file in with_extension(&profiles, "json") {
        all.push(Imported::new(
            Item::Profile,
            stem(&file),
            super::profiles::import(home, registry, settings, &file),
        ));
    }
    Ok(all)
}
