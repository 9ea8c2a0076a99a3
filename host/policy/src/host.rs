//! Patterns for the hosts that a neuro may reach.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};
use url::{Host, Url};

#[derive(Debug, Clone, PartialEq)]
enum Hosts {
    Any,
    /// Names under this one, which starts with a dot.
    Under(String),
    One(Host),
}

/// `example.com`, `*.example.com`, `*`, or any of them with a scheme and a port. HTTPS is the default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    https: bool,
    hosts: Hosts,
    port: u16,
}

/// A URL may have more in its host, such as `*`, which would be stored and then read as a wildcard.
fn is_a_label(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}

impl HostPattern {
    /// The pattern for exactly this URL's scheme, host and port.
    pub fn of_url(url: &Url) -> Option<Self> {
        let host = match url.host()? {
            Host::Domain(name) => {
                let name = name.strip_suffix('.').unwrap_or(name);
                Host::Domain(name.split('.').all(is_a_label).then(|| name.to_owned())?)
            }
            address => address.to_owned(),
        };
        let https = url.scheme() == "https";
        (https || url.scheme() == "http").then_some(Self {
            https,
            hosts: Hosts::One(host),
            port: url.port_or_known_default()?,
        })
    }

    /// Whether it matches all that `other` does. A wildcard does not cover a named address or
    /// `localhost`, since naming one allows it even if it is private.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let name = match &other.hosts {
            Hosts::One(Host::Domain(name)) if name != "localhost" => Some(name),
            Hosts::Under(name) => Some(name),
            _ => None,
        };
        let hosts_match = self.hosts == other.hosts
            || match &self.hosts {
                Hosts::Any => name.is_some(),
                Hosts::Under(end) => name.is_some_and(|name| name.ends_with(end)),
                Hosts::One(_) => false,
            };
        hosts_match && self.shares_port_with(other)
    }

    /// Whether scheme and port are the same.
    pub(crate) fn shares_port_with(&self, other: &Self) -> bool {
        (self.https, self.port) == (other.https, other.port)
    }

    pub(crate) fn is_any(&self) -> bool {
        self.hosts == Hosts::Any
    }

    /// The addresses that it names outright on this port, which may then be private ones.
    pub(crate) fn named_addresses(&self, port: u16) -> Vec<IpAddr> {
        match &self.hosts {
            _ if port != self.port => Vec::new(),
            Hosts::One(Host::Ipv4(address)) => vec![(*address).into()],
            Hosts::One(Host::Ipv6(address)) => vec![address.to_canonical()],
            Hosts::One(Host::Domain(name)) if name == "localhost" => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            _ => Vec::new(),
        }
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const PLACEHOLDER: &str = "wildcard";
        let bad = || {
            format!(
                "`{text}` is not a host; write it like \"example.com\", \"*.example.com\" or \"http://127.0.0.1:9000\""
            )
        };
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", &text));
        let wildcard = rest.strip_prefix('*');
        let authority =
            wildcard.map_or_else(|| rest.to_owned(), |rest| format!("{PLACEHOLDER}{rest}"));
        let url = Url::parse(&format!("{scheme}://{authority}")).map_err(|_| bad())?;
        if authority.contains(['*', '@', '?', '#', ',']) || url.path() != "/" {
            return Err(bad());
        }
        let mut pattern = Self::of_url(&url).ok_or_else(bad)?;
        if let (Some(_), Hosts::One(Host::Domain(name))) = (wildcard, &pattern.hosts) {
            pattern.hosts = match name.strip_prefix(PLACEHOLDER) {
                Some("") => Hosts::Any,
                Some(end) if end.starts_with('.') => Hosts::Under(end.to_owned()),
                _ => return Err(bad()),
            };
        }
        Ok(pattern)
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.https { "" } else { "http://" })?;
        match &self.hosts {
            Hosts::Any => formatter.write_str("*")?,
            Hosts::Under(end) => write!(formatter, "*{end}")?,
            Hosts::One(host) => host.fmt(formatter)?,
        }
        let usual_port = if self.https { 443 } else { 80 };
        if self.port == usual_port {
            Ok(())
        } else {
            write!(formatter, ":{}", self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scheme_host_and_port_must_all_match() {
        for (pattern, url, expected) in [
            ("example.com", "https://EXAMPLE.com./a", true),
            ("example.com", "http://example.com", false),
            ("example.com", "https://example.com:8443", false),
            ("example.com", "https://example.com@evil.test", false),
            ("example.com", "https://a.example.com", false),
            ("*.example.com", "https://a.b.example.com", true),
            ("*.example.com", "https://example.com", false),
            ("*.example.com", "https://badexample.com", false),
            ("bücher.example", "https://xn--bcher-kva.example", true),
            ("*", "https://example.com", true),
            ("*", "https://localhost", false),
            ("*", "https://2130706433", false),
            ("http://127.0.0.1:9000", "http://0x7f.1:9000/", true),
        ] {
            let pattern = HostPattern::try_from(pattern.to_owned()).unwrap();
            let target = HostPattern::of_url(&url.parse().unwrap()).unwrap();
            assert_eq!(pattern.covers(&target), expected, "{pattern} on {url}");
            assert_eq!(HostPattern::try_from(pattern.to_string()), Ok(pattern));
        }
    }

    #[test]
    fn a_pattern_is_only_a_host() {
        for text in [
            "",
            "a.com/x",
            "user@a.com",
            "ftp://a.com",
            "a.*.com",
            "*a.com",
            "a.com b.com",
        ] {
            assert!(HostPattern::try_from(text.to_owned()).is_err(), "{text}");
        }
    }

    #[test]
    fn no_spelling_of_one_host_becomes_a_wildcard() {
        for host in ["%2A", "%2a.a.com", "＊", "＊.a.com", "a%2Cb"] {
            assert!(HostPattern::try_from(host.to_owned()).is_err(), "{host}");
        }
        for url in ["https://*/", "https://*.a.com/", "https://%2A/"] {
            assert_eq!(HostPattern::of_url(&url.parse().unwrap()), None, "{url}");
        }
    }
}
