//! Tells from a skill's source which of its scripts can run here. Nothing is run, so it is a good guess and no proof.

mod imports;
mod node;
mod report;
mod tables;

pub use report::{ScriptReport, SkillReport};
pub(crate) use report::{native_packages, well_known_packages};
pub(crate) use tables::{is_a_host_program, is_well_known};
