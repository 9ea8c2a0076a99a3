//! The neuros that a package holds.

use std::sync::Arc;

use neo_policy::Manifest;
use neo_policy::sandbox::EntryPoint;
use neo_protocol::text;

use crate::Pin;

/// What a package holds, as far as is known without compiling it.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    /// The neuro's name, or what the names of a foreign component's neuros start with.
    pub name: String,
    pub neuros: Vec<(Arc<Manifest>, EntryPoint)>,
    /// The names that a foreign component's other functions would have had, and why they cannot be called.
    pub refused: Vec<(String, String)>,
    pub installed: Option<Arc<Pin>>,
}

impl Contents {
    /// Why each of the chosen names is left out.
    pub fn refusals(&self, chosen: impl Fn(&str) -> bool) -> Option<String> {
        let refused = self.refused.iter().filter(|(name, _)| chosen(name));
        let lines: Vec<String> = refused
            .map(|(name, why)| format!("`{name}` is left out, since {why}"))
            .collect();
        (!lines.is_empty()).then(|| text::shorten(&lines.join("; "), 1000).into_owned())
    }
}
