//! What a skill's scripts need to run on the machine's own programs, in the jail.

mod choice;
mod index;
mod venv;

pub(crate) use choice::needs_the_jail;
pub(crate) use venv::Venv;
