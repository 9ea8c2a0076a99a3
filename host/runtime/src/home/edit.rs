//! A person's change to a text, which must not overwrite another that they have not seen.

use neo_protocol::{Failure, text};
use serde::Deserialize;
use utoipa::ToSchema;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub text: String,
    /// The text that it was made from. `null` for a new one.
    pub was: Option<String>,
}

impl Edit {
    pub(crate) fn check_against(&self, name: &str, now: Option<&str>) -> Result<(), Failure> {
        if now == self.was.as_deref() || now == Some(&self.text) {
            return Ok(());
        }
        Err(Failure::failed(format!(
            "`{}` was changed elsewhere meanwhile, so nothing was saved; look at it again",
            text::shorten(name, 80)
        )))
    }
}
