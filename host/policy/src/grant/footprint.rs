//! The files that a call could touch, known before it runs. A plan orders its nodes by them.

use neo_protocol::Object;

use super::{Grant, GuestRoot, scope};
use crate::glob::{fold_case, is_within};
use crate::{Manifest, PathGlob};

/// Stands for the conversation's one draft. No real path can hold a NUL.
const DRAFT: &str = "\0draft";

/// Folders and files, each with all that lies under it. It errs on the side of overlap.
#[derive(Debug, Clone, Default)]
pub struct Footprint {
    pub read: Vec<String>,
    pub write: Vec<String>,
}

impl Grant {
    /// All that the call could touch. `follow` gives the real path behind a path input.
    pub fn footprint(&self, follow: &dyn Fn(&str) -> Option<String>) -> Footprint {
        if self.runs_commands() {
            return Footprint {
                read: Vec::new(),
                write: vec![String::new()],
            };
        }
        let scope = match &self.paths {
            Some(paths) => paths
                .iter()
                .flat_map(|path| [Some(path.clone()), follow(path)])
                .flatten()
                .collect(),
            None => vec![self.root().to_owned()],
        };
        let requested = self.requested();
        Footprint {
            read: narrowed(&requested.read, &scope),
            write: narrowed(&requested.write, &scope),
        }
    }
}

/// The parts of `scope` that the globs reach into.
fn narrowed(globs: &[PathGlob], scope: &[String]) -> Vec<String> {
    let bases = globs.iter().map(PathGlob::base);
    bases
        .flat_map(|base| scope.iter().filter_map(move |path| deeper(&base, path)))
        .collect()
}

impl Footprint {
    /// `params` is `None` while a path input is not known yet.
    pub fn of(
        manifest: &Manifest,
        params: Option<Object>,
        root: &GuestRoot,
        follow: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        if !manifest.capabilities.commands.is_empty()
            || manifest.capabilities.agents
            || manifest.capabilities.plan
        {
            return Self {
                read: Vec::new(),
                write: vec![String::new()],
            };
        }
        if manifest.capabilities.drafts {
            return Self {
                read: Vec::new(),
                write: vec![DRAFT.into()],
            };
        }
        let scope = params.and_then(|mut params| {
            scope::of_format(manifest, &mut params, "path", |path| {
                root.read(path).map(|path| follow(&path).unwrap_or(path))
            })
            .ok()?
        });
        let scope = scope.unwrap_or_else(|| vec![String::new()]);
        let folded = |globs| {
            narrowed(globs, &scope)
                .iter()
                .map(|path| fold_case(path))
                .collect()
        };
        Self {
            read: folded(&manifest.capabilities.read),
            write: folded(&manifest.capabilities.write),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.read.is_empty() && self.write.is_empty()
    }

    /// Whether the two overlap, with one of them writing.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let overlap = |a: &[String], b: &[String]| {
            a.iter()
                .any(|a| b.iter().any(|b| is_within(a, b) || is_within(b, a)))
        };
        overlap(&self.write, &other.write)
            || overlap(&self.write, &other.read)
            || overlap(&self.read, &other.write)
    }
}

/// What two folders have in common: the one that lies within the other.
pub(super) fn deeper(a: &str, b: &str) -> Option<String> {
    [(a, b), (b, a)]
        .into_iter()
        .find(|(inner, outer)| is_within(inner, outer))
        .map(|(inner, _)| inner.to_owned())
}
