//! What a draft is checked against.

use std::collections::HashMap;
use std::sync::Arc;

use neo_policy::{GuestRoot, Manifest};

use crate::NodeResults;

/// What a draft is checked against.
pub struct Context<'a> {
    /// For each of [`crate::Draft::neuros`], its manifest or why it cannot be used.
    pub manifests: &'a HashMap<String, Result<Arc<Manifest>, String>>,
    /// Nodes of earlier plans, which this one may refer to.
    pub results: &'a NodeResults,
    /// The message, which a chain may refer to.
    pub goal: &'a str,
    pub root: &'a GuestRoot,
    /// The plan may change the project, so what its paths will mean is not known.
    pub root_may_move: bool,
    /// Where a path in the workspace really leads, so that two names for one file are seen to overlap.
    pub follow: &'a dyn Fn(&str) -> Option<String>,
}
