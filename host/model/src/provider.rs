//! One model server: its address, its key and its HTTP client.

use std::sync::OnceLock;
use std::time::Duration;

use neo_outside::root_cause;
use neo_protocol::limits;
use reqwest::Client;
use url::Url;

use crate::api::Api;
use crate::settings::ContextSize;

const CONNECT_TIME: Duration = Duration::from_secs(15);

pub(crate) struct Provider {
    pub api: Api,
    pub url: Url,
    /// Where a person sets it, for messages.
    pub url_setting: String,
    pub key: Option<String>,
    pub key_setting: String,
    /// It would refuse the prompt, so that is not sent.
    pub lacks_its_key: bool,
    /// It is the provider's own service, and no look-alike.
    pub is_hosted: bool,
    pub context: Option<ContextSize>,
    pub retries: u32,
    pub read_timeout: Duration,
    pub client: OnceLock<Result<Client, String>>,
}

impl Provider {
    pub fn client(&self) -> Result<&Client, String> {
        let build = || {
            let mut builder = neo_outside::client_builder(self.url.scheme() == "https");
            if matches!(
                self.url.host_str(),
                Some("localhost" | "127.0.0.1" | "[::1]")
            ) {
                builder = builder.no_proxy();
            }
            let builder = builder
                .connect_timeout(CONNECT_TIME)
                .read_timeout(self.read_timeout)
                .timeout(limits::MODEL_ANSWER_TIME);
            builder.build().map_err(|error| {
                format!(
                    "cannot be asked, since HTTPS cannot be set up: {}",
                    root_cause(&error)
                )
            })
        };
        self.client
            .get_or_init(build)
            .as_ref()
            .map_err(String::clone)
    }

    /// A whole sentence about the server, with nothing that may be a credential.
    pub fn error_message(&self, what: &str) -> String {
        let message = format!(
            "the model server at {} {what}",
            self.url.origin().ascii_serialization()
        );
        // Servers quote a wrong key back, and this message will be stored. Short ones are placeholders.
        let key = self.key.as_ref().filter(|key| key.len() >= 8);
        key.map_or_else(|| message.clone(), |key| message.replace(key, "[key]"))
    }
}
