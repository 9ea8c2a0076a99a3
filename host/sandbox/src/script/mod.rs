//! Runs a script as one call: an interpreter's instance, and one more for each process that it starts.

mod processes;
mod run;

pub(crate) use processes::{LoadedInterpreter, LoadedInterpreters, Processes};
pub(crate) use run::run;
