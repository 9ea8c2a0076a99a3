//! Why one try at a request failed, sorted by what to do next.

use crate::provider_error::ProviderError;

/// Why there is no answer. The texts read on from "the model server".
pub(crate) enum AttemptError {
    Api(Box<ProviderError>),
    /// Another try may go better.
    Retryable(String),
    Fatal(String),
}

impl From<ProviderError> for AttemptError {
    fn from(provider_error: ProviderError) -> Self {
        Self::Api(Box::new(provider_error))
    }
}
