//! Taint tracking: which labels a turn's data carries, and what each call would do with them.

mod analysis;
mod call_taint;
mod files;
pub(crate) mod stored;
mod taint;

pub(crate) use analysis::{FlowAnalysis, FlowSources, exposure};
pub(crate) use call_taint::{CallTaint, left_in_files};
pub(crate) use files::{FileLabels, belongs_to_a_tool};
pub(crate) use taint::{OutputLabels, ParamLabels, TaintState};
