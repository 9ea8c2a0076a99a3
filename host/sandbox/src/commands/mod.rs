//! Host commands: the `commands` import, and a skill's scripts that need the machine's own programs.

mod host;
mod import;
mod jailed;
mod request;
mod run;
mod unconfined;

pub(crate) use request::{CommandRequest, SkillParts};
pub(crate) use run::run;
