//! What a guest sees beside the workspace: a scratch folder, and read-only files such as an interpreter's library.

mod content;
mod open;
mod read_only;
mod route;
mod scratch;

pub(crate) use open::Mounts;
pub(crate) use route::Route;
