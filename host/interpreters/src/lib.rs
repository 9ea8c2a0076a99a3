//! Fetches Python and its packages, and runs scripts and commands on the interpreters.
//!
//! Nothing that is fetched runs outside the sandbox. Here it is only checked, unpacked and kept.

mod agent_skill;
mod analysis;
mod cache;
mod command;
mod cpython;
mod disk;
mod native;
mod packages;
mod python_neuro;

pub use agent_skill::{AgentSkillProgram, is_a_text, may_need_the_jail};
pub use analysis::{ScriptReport, SkillReport};
pub use cache::{InterpreterCache, Setup};
pub use command::BundledCommand;
pub use packages::Requirement;
pub use python_neuro::PythonNeuro;
