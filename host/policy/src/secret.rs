//! A secret, the hosts that it is bound to, and the placeholder that a guest holds instead.

use serde::{Deserialize, Serialize};

use crate::HostPattern;

/// A shorter value would turn up by chance in responses, and be cut out of them.
const SHORTEST: usize = 8;
const LONGEST: usize = 8 * 1024;

/// Stored as JSON, so its fields are part of the home's format. It has no `Debug`, on purpose.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret {
    pub name: String,
    pub value: String,
    pub hosts: Vec<HostPattern>,
    /// It may go in a URL as well as in headers.
    pub in_url: bool,
}

impl Secret {
    pub fn new(name: &str, value: &str, hosts: &[String], in_url: bool) -> Result<Self, String> {
        let hosts = Self::check_binding(name, hosts)?;
        let value = value.trim();
        if !(SHORTEST..=LONGEST).contains(&value.len()) || value.contains(char::is_control) {
            return Err(format!(
                "a secret's value must be one line of {SHORTEST} to {LONGEST} bytes"
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            value: value.to_owned(),
            hosts,
            in_url,
        })
    }

    /// The checks that need no value, so that a person is not asked for one in vain.
    pub fn check_binding(name: &str, hosts: &[String]) -> Result<Vec<HostPattern>, String> {
        Self::check_name(name)?;
        let hosts: Vec<HostPattern> = hosts
            .iter()
            .cloned()
            .map(HostPattern::try_from)
            .collect::<Result<_, _>>()?;
        if hosts.is_empty() || hosts.iter().any(HostPattern::is_any) {
            return Err(
                "a secret must be bound to named hosts, as in --host api.github.com".into(),
            );
        }
        Ok(hosts)
    }

    /// It becomes the name of an environment variable, and of a file.
    pub fn check_name(name: &str) -> Result<(), String> {
        let is_variable = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name
                .chars()
                .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        if is_variable && name.len() <= 64 && name != "PWD" {
            return Ok(());
        }
        Err(format!(
            "`{name}` cannot name a secret; use up to 64 capitals, digits and `_`, like GITHUB_TOKEN"
        ))
    }

    /// The same on every machine, and unchanged by URL encoding. Knowing it grants nothing.
    pub fn placeholder(name: &str) -> String {
        format!("neo-secret.{name}.placeholder")
    }

    pub fn is_bound_to(&self, target: &HostPattern) -> bool {
        self.hosts.iter().any(|host| host.covers(target))
    }
}
