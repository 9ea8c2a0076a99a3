//! Pure Python packages: which ones a neuro names, and their files. Only wheels are used, and only as data.

mod declared;
mod index;
mod marker;
mod requirement;
mod resolver;
mod wheel;

pub(crate) use declared::declared;
pub use requirement::Requirement;
pub(crate) use resolver::{PackageResolver, Packages};
