//! Model providers. A [`Model`] streams an answer, whatever its server's format and quirks.

mod api;
mod arguments;
mod catalogue;
mod decoder;
mod endpoint;
mod error;
mod exchange;
mod fields;
mod model;
mod probe;
mod provider;
mod provider_error;
mod published;
mod quirks;
mod response_builder;
mod schema;
mod settings;
mod target;
mod think;
mod wire;

pub use catalogue::{Models, NO_MODEL};
pub use decoder::decode;
pub use model::Model;
pub use settings::{ModelConfig, ModelSettings, ProviderSettings};
