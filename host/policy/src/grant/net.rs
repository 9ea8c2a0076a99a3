//! Which HTTP requests a call may make. Addresses are checked later, once a name is resolved.

use std::net::IpAddr;
use std::sync::Arc;

use neo_protocol::{Failure, text};
use url::{Host, Url};

use super::Grant;
use crate::mode::Action;
use crate::{Capabilities, HostPattern};

#[derive(Clone)]
pub struct NetRights(pub Arc<Grant>);

impl NetRights {
    /// Checks a request by method, scheme, host and port, and gives the host as it was understood.
    pub fn check(&self, method: &str, url: &Url) -> Result<HostPattern, Failure> {
        let grant = &self.0;
        let target = HostPattern::of_url(url)
            .ok_or_else(|| Failure::denied("it may use only http and https, to a valid host"))?;
        let what = || format!("it may not send {} to {target}", text::shorten(method, 20));
        let (action, key) = match method {
            "GET" | "HEAD" => (Action::Get, "hosts"),
            "POST" | "PUT" | "PATCH" | "DELETE" | "OPTIONS" => (Action::Post, "post"),
            _ => {
                return Err(Failure::denied(format!(
                    "{}: no neuro may use that method",
                    what()
                )));
            }
        };
        if grant
            .hosts
            .as_ref()
            .is_some_and(|named| !named.contains(&target))
        {
            return Err(Failure::denied(format!(
                "{}, since the call's params name another host",
                what()
            )));
        }
        if grant
            .denied
            .iter()
            .any(|denial| denial.covers_request(action, &target))
        {
            return Err(grant.withheld(what()));
        }
        // `*` covers an address as long as it proves to be public, which the caller checks.
        let is_address = !matches!(url.host(), Some(Host::Domain(_)));
        let any_address = |pattern: &HostPattern| {
            is_address && pattern.is_any() && pattern.shares_port_with(&target)
        };
        if !self
            .granted(action)
            .any(|pattern| pattern.covers(&target) || any_address(pattern))
        {
            return Err(self.refusal(action, what(), key, &target));
        }
        grant.check_mode(action, what)?;
        Ok(target)
    }

    /// The private addresses that this method may reach on this port, sorted.
    pub fn named_addresses(&self, method: &str, port: u16) -> Vec<IpAddr> {
        let mut named: Vec<_> = self
            .granted(action(method))
            .flat_map(|host| host.named_addresses(port))
            .collect();
        named.sort();
        named.dedup();
        named
    }

    /// The refusal for a host that turned out to have the private `address`.
    pub fn refuse_private(&self, method: &str, url: &Url, address: IpAddr) -> Failure {
        let what =
            format!("it may not reach {address}, a private address that its grant does not name");
        let mut url = url.clone();
        let action = action(method);
        match url
            .set_ip_host(address)
            .ok()
            .and_then(|()| HostPattern::of_url(&url))
        {
            Some(named) => self.refusal(
                action,
                what,
                if action == Action::Get {
                    "hosts"
                } else {
                    "post"
                },
                &named,
            ),
            None => Failure::denied(what),
        }
    }

    fn granted(&self, action: Action) -> impl Iterator<Item = &HostPattern> {
        let extended = self.has_wildcard(action);
        patterns(self.0.requested(), action)
            .chain(patterns(&self.0.allowed, action).filter(move |_| extended))
    }

    fn has_wildcard(&self, action: Action) -> bool {
        patterns(self.0.requested(), action).any(HostPattern::is_any)
    }

    fn refusal(&self, action: Action, what: String, key: &str, target: &HostPattern) -> Failure {
        if self.has_wildcard(action) {
            self.0.unnamed(what, key, &target.to_string())
        } else {
            self.0.unrequested(what, &format!("{key} = [\"{target}\"]"))
        }
    }
}

fn action(method: &str) -> Action {
    if matches!(method, "GET" | "HEAD") {
        Action::Get
    } else {
        Action::Post
    }
}

fn patterns(capabilities: &Capabilities, action: Action) -> impl Iterator<Item = &HostPattern> {
    capabilities.post.iter().chain(
        capabilities
            .hosts
            .iter()
            .filter(move |_| action == Action::Get),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Mode;
    use crate::grant::tests::{grant, setting};

    const MANIFEST: &str = "[inputs]\nu = { format = 'uri', optional = true }\n\
        [capabilities]\nhosts = ['*']\npost = ['api.test']";

    fn sends(mode: Mode, params: Value, method: &str, url: &str) -> bool {
        let rights = NetRights(
            grant(
                MANIFEST,
                &["hosts=http://localhost:9000"],
                &setting(mode),
                params,
            )
            .unwrap(),
        );
        rights.check(method, &url.parse().unwrap()).is_ok()
    }

    #[test]
    fn the_method_picks_the_list_and_the_mode_rules_on_it() {
        for (mode, method, url, expected) in [
            (Mode::ReadOnly, "GET", "https://a.test", true),
            (Mode::Strict, "GET", "https://a.test", false),
            (Mode::Autonomous, "POST", "https://a.test", false),
            (Mode::Autonomous, "POST", "https://api.test", true),
            (Mode::Balanced, "POST", "https://api.test", false),
            (Mode::Autonomous, "CONNECT", "https://api.test", false),
            (Mode::Balanced, "GET", "http://localhost:9000", true),
            (Mode::Balanced, "GET", "http://localhost:9001", false),
        ] {
            assert_eq!(
                sends(mode, json!({}), method, url),
                expected,
                "{mode} {method} {url}"
            );
        }
    }

    #[test]
    fn a_uri_input_narrows_the_hosts() {
        let params = json!({ "u": "https://a.test/page" });
        assert!(sends(
            Mode::Balanced,
            params.clone(),
            "GET",
            "https://a.test/other"
        ));
        assert!(!sends(Mode::Balanced, params, "GET", "https://b.test"));
    }
}
