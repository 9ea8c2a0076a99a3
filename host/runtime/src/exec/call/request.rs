//! Which neuro is called, from where, and on whose word.

use std::sync::Arc;

use neo_registry::Neuro;
use tokio_util::sync::CancellationToken;

use crate::approvals::Permit;
use crate::checkpoints::CallKind;
use crate::exec::context::RunContext;
use crate::flow::ParamLabels;

pub(crate) struct CallRequest<'a> {
    pub run: &'a Arc<RunContext>,
    pub neuro: &'a Arc<Neuro>,
    pub site: CallSite,
    pub cancel: &'a CancellationToken,
}

/// Who a call is, in the events that it causes.
#[derive(Clone, Default)]
pub(crate) struct CallSite {
    pub id: String,
    /// Its reply is for the person, so it may be shown as it is written.
    pub streams: bool,
    pub kind: CallKind,
}

pub(crate) enum Authorization<'a> {
    /// A node has one permit for all of its items and retries.
    Given(&'a Permit),
    /// With the labels on its params.
    Needed(ParamLabels),
}

impl<'a> CallRequest<'a> {
    /// For a call that is no node of a plan.
    pub fn new(run: &'a Arc<RunContext>, neuro: &'a Arc<Neuro>, id: &str) -> Self {
        Self {
            run,
            neuro,
            site: CallSite {
                id: id.into(),
                ..CallSite::default()
            },
            cancel: &run.cancel,
        }
    }
}
