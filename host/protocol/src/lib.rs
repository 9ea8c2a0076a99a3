//! Words that every part of Neo shares: ids, events, failures and limits.

mod change;
mod ends;
mod event;
mod failure;
mod ids;
pub mod json;
pub mod limits;
pub mod model;
mod picture;
mod sampling;
pub mod schema;
pub mod task;
pub mod text;

pub use change::{Attributes, FileChange, FileState, decode_name, display_name, encode_name};
pub use ends::Ends;
pub use event::{Event, Message, Sender, TurnStatus, topic};
pub use failure::{Failure, FailureKind, StoredFailure};
pub use ids::{ConversationId, TurnId, random_hex};
pub use picture::Picture;
pub use sampling::Sampling;

/// A JSON object, in written order.
pub type Object = serde_json::Map<String, serde_json::Value>;
