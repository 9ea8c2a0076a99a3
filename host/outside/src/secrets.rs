//! Swaps secrets into a request, in place of their placeholders.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT_ENCODING, IF_RANGE, RANGE};
use http::{HeaderMap, HeaderValue};
use neo_policy::{Grant, HostPattern, Secret};
use neo_protocol::{Failure, text};
use url::Url;

use crate::scrub::{Scrubber, percent_encoded};

/// One request's secrets.
pub(crate) struct SecretInjector<'a> {
    pub all: &'a [Secret],
    pub grant: &'a Grant,
    pub target: &'a HostPattern,
}

impl SecretInjector<'_> {
    /// Returns what takes the values out of the response, if any secret is bound to this host. That
    /// holds even for a neuro with no secrets, since the host may repeat what another one sent.
    pub fn apply(
        &self,
        url: &mut Url,
        headers: &mut HeaderMap,
    ) -> Result<Option<Scrubber>, Failure> {
        let mut sent = Vec::new();
        for value in headers.values_mut() {
            let Ok(text) = std::str::from_utf8(value.as_bytes()) else {
                continue;
            };
            if let Some(filled) = self.fill_header(text, &mut sent)? {
                *value = HeaderValue::try_from(filled).map_err(|_| {
                    Failure::failed("a secret does not fit in a header; set it again")
                })?;
                value.set_sensitive(true);
            }
        }
        if let Some(path) = self.fill(url.path(), true)? {
            url.set_path(&path);
        }
        if let Some(query) = self.fill(url.query().unwrap_or_default(), true)? {
            url.set_query(Some(&query));
        }

        let bound: Vec<&Secret> = self
            .all
            .iter()
            .filter(|secret| secret.is_bound_to(self.target))
            .collect();
        if bound.is_empty() {
            return Ok(None);
        }
        // A value could not be found in a compressed body, or in one that is fetched a slice at a time.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.remove(RANGE);
        headers.remove(IF_RANGE);
        Scrubber::new(&bound, sent).map(Some)
    }

    /// Basic authentication hides the placeholder in base64. `sent` gets each such header's two forms.
    fn fill_header(
        &self,
        text: &str,
        sent: &mut Vec<(String, String)>,
    ) -> Result<Option<String>, Failure> {
        let basic = text
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
        let decoded = basic.and_then(|(_, encoded)| {
            Some((
                encoded,
                String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?,
            ))
        });
        let Some((encoded, credentials)) = decoded else {
            return self.fill(text, false);
        };
        Ok(self.fill(&credentials, false)?.map(|filled| {
            let filled = STANDARD.encode(filled);
            sent.push((filled.clone(), encoded.to_owned()));
            format!("Basic {filled}")
        }))
    }

    /// `None` if the text has no placeholder of this call's.
    fn fill(&self, text: &str, in_url: bool) -> Result<Option<String>, Failure> {
        let mut filled: Option<String> = None;
        for secret in self
            .all
            .iter()
            .filter(|secret| self.grant.secrets().contains(&secret.name))
        {
            let placeholder = Secret::placeholder(&secret.name);
            if !text.contains(&placeholder) {
                continue;
            }
            self.check(secret, in_url)?;
            // Each use makes the request larger, and with Basic the search of its response too.
            if text.matches(&placeholder).count() > 1 {
                return Err(Failure::denied(format!(
                    "the secret {} may appear only once in a header or a URL's part",
                    secret.name
                )));
            }
            let value = if in_url {
                percent_encoded(&secret.value)
            } else {
                secret.value.clone()
            };
            filled = Some(
                filled
                    .as_deref()
                    .unwrap_or(text)
                    .replace(&placeholder, &value),
            );
        }
        Ok(filled)
    }

    fn check(&self, secret: &Secret, in_url: bool) -> Result<(), Failure> {
        let name = &secret.name;
        let target = self.target;
        let (what, flag) = if !secret.is_bound_to(target) {
            (format!("the secret {name} is not bound to {target}"), "")
        } else if in_url && !secret.in_url {
            (
                format!("the secret {name} may not go in a URL"),
                " --in-url",
            )
        } else {
            return Ok(());
        };
        let host = text::shell_word(&target.to_string());
        Err(Failure::denied(what).remedy(format!(
            "if you trust that, run `neo secret set {name} --host {host}{flag}`"
        )))
    }
}
