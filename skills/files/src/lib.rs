//! What the bundled file neuros share. It is a library, and not a neuro.

mod text;
mod walk;

pub use text::TextFile;
pub use walk::{Found, Walk};
