//! What the bundled file neuros share. It is a library, and not a neuro.

mod destination;
mod direct;
mod kind;
mod left_out;
mod text;
mod walk;

pub use destination::{destination, make_parent};
pub use direct::Workspace;
pub use kind::Kind;
pub use left_out::LeftOut;
pub use text::{TextFile, encoding_named, not_text};
pub use walk::{Query, Walk};
