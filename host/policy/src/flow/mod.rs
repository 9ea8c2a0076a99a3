//! Where data comes from, and whether where it is going is a risk. All of it follows from grants.

mod labels;
mod memory;
mod risk;
pub mod wording;

pub use labels::{Labels, Source};
pub use memory::{ReadAccess, StoredLabels};
pub use risk::{Danger, Exposure, Inflow, Risk, Trust};
