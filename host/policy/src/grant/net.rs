//! Which HTTP requests a call may make. Addresses are checked later, once a name is resolved.

use std::net::IpAddr;
use std::sync::Arc;

use neo_protocol::{Failure, limits, text};
use url::{Host, Position, Url};

use super::{Ask, Grant};
use crate::mode::{Action, Decision};
use crate::{Capabilities, HostPattern};

#[derive(Clone)]
pub struct NetRights(pub Arc<Grant>);

/// How a request stands with the grant, if it is not refused outright.
#[derive(Debug, Clone, PartialEq)]
pub enum HostAccess {
    /// It was granted before the call began, and its flows were judged then.
    Preflighted,
    /// It is granted, and what could go there has yet to be judged.
    Granted,
    /// It ends with this refusal unless the person says yes.
    NeedsAYes(Failure),
}

impl HostAccess {
    /// What comes of it with nobody to ask.
    pub fn unasked(self) -> Result<(), Failure> {
        match self {
            Self::NeedsAYes(refusal) => Err(refusal),
            Self::Preflighted | Self::Granted => Ok(()),
        }
    }
}

impl NetRights {
    /// Checks a request by method, scheme, host and port. Also gives what the person would be asked about it.
    pub fn access(&self, method: &str, url: &Url) -> Result<(Ask, HostAccess), Failure> {
        let grant = &self.0;
        let action = action(method);
        let target = self.check_all_but_the_host(method, url)?;
        let is_listed = patterns(grant.requested(), action).any(|pattern| pattern.covers(&target));
        let access = match self.check_the_host(method, url, &target) {
            Ok(()) if is_listed || !grant.asks_while_it_runs() => HostAccess::Preflighted,
            Ok(()) => HostAccess::Granted,
            Err(refusal) => {
                let is_granted = self.granted(action).any(|pattern| pattern.covers(&target));
                let may_ask = grant.rule(action) != Decision::No
                    && (is_granted || grant.mode.asks_about_flows());
                if !may_ask || !grant.asks_while_it_runs() {
                    return Err(refusal);
                }
                HostAccess::NeedsAYes(refusal)
            }
        };
        let request = (action == Action::Post).then(|| {
            format!(
                "{method} {}",
                &url[Position::BeforePath..Position::AfterQuery]
            )
        });
        Ok((
            Ask {
                request,
                ..Ask::new(action, target.to_string())
            },
            access,
        ))
    }

    fn check_all_but_the_host(&self, method: &str, url: &Url) -> Result<HostPattern, Failure> {
        let grant = &self.0;
        let target = HostPattern::of_url(url)
            .ok_or_else(|| Failure::denied("it may use only http and https, to a valid host"))?;
        let what = || refused(method, &target);
        let action = match method {
            "GET" | "HEAD" => Action::Get,
            "POST" | "PUT" | "PATCH" | "DELETE" | "OPTIONS" => Action::Post,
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
        Ok(target)
    }

    fn check_the_host(&self, method: &str, url: &Url, target: &HostPattern) -> Result<(), Failure> {
        let action = action(method);
        let what = || refused(method, target);
        // `*` covers an address as long as it proves to be public, which the caller checks.
        let is_address = !matches!(url.host(), Some(Host::Domain(_)));
        let any_address = |pattern: &HostPattern| {
            is_address && pattern.is_any() && pattern.shares_port_with(target)
        };
        if !self
            .granted(action)
            .any(|pattern| pattern.covers(target) || any_address(pattern))
        {
            return Err(self.refusal(action, what(), target));
        }
        self.0.check_mode(action, what)
    }

    /// For the audit trail, and since a yes to an address names it.
    pub fn note_answer(&self, method: &str, url: &Url, is_approved: bool) {
        let mut answers = self.0.answers.lock();
        let answer = HostPattern::of_url(url).map(|host| (action(method), host, is_approved));
        let answer = answer.filter(|answer| {
            !answers.contains(answer) && (is_approved || answers.len() < limits::HOST_QUESTIONS)
        });
        answers.extend(answer);
    }

    /// A yes to sending is one to fetching too.
    fn approved(&self, action: Action) -> Vec<HostPattern> {
        let answers = self.0.answers.lock();
        answers
            .iter()
            .filter(|(asked, _, is_approved)| {
                *is_approved && (*asked == action || *asked == Action::Post)
            })
            .map(|(_, host, _)| host.clone())
            .collect()
    }

    /// The private addresses that this method may reach on this port, sorted.
    pub fn named_addresses(&self, method: &str, port: u16) -> Vec<IpAddr> {
        let approved = self.approved(action(method));
        let mut named: Vec<_> = self
            .granted(action(method))
            .chain(&approved)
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
            Some(named) => self.refusal(action, what, &named),
            None => Failure::denied(what),
        }
    }

    fn granted(&self, action: Action) -> impl Iterator<Item = &HostPattern> {
        let extended = self.can_be_extended(action);
        patterns(self.0.requested(), action)
            .chain(patterns(&self.0.allowed, action).filter(move |_| extended))
    }

    /// Whether `--allow` can add hosts to it.
    fn can_be_extended(&self, action: Action) -> bool {
        self.0.asks_while_it_runs() || patterns(self.0.requested(), action).any(HostPattern::is_any)
    }

    fn refusal(&self, action: Action, what: String, target: &HostPattern) -> Failure {
        let key = if action == Action::Get {
            "hosts"
        } else {
            "post"
        };
        if self.can_be_extended(action) {
            self.0.unnamed(what, key, &target.to_string())
        } else {
            self.0.unrequested(what, &format!("{key} = [\"{target}\"]"))
        }
    }
}

fn refused(method: &str, target: &HostPattern) -> String {
    format!("it may not send {} to {target}", text::shorten(method, 20))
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
        rights.access(method, &url.parse().unwrap()).is_ok()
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
