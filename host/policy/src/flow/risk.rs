//! Judges one call: what comes into it, against where its grant lets that go.

use std::collections::BTreeSet;

use neo_protocol::text;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Labels, Source};

/// What a grant lets a call learn, and where it lets it act.
#[derive(Debug, Default)]
pub struct Exposure {
    /// The labels of what it can get by itself.
    pub own: Labels,
    /// Each host that it can reach, and whether the person's consent names it.
    pub(crate) hosts: Vec<(String, bool)>,
    pub(crate) posts: Vec<String>,
    pub(crate) commands: Vec<String>,
    /// Its commands are in the jail, where each host that they reach for is judged by itself.
    pub(crate) is_jailed: bool,
    /// The folders and files that it can change.
    pub writes: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Inflow {
    /// Put into its params by references.
    pub passed: Labels,
    /// What its planner had seen, and what it can find in the conversation, its store and written files.
    pub seen: Labels,
    /// Its params, or a file written earlier, show a sign of using the network.
    pub reaches_out: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Danger {
    /// Private data can reach a host that did not supply it.
    Leak,
    LeakToCommand,
    /// Untrusted data decides a request other than a GET.
    SteeredRequest,
    SteeredCommand,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Risk {
    pub danger: Danger,
    /// A host, or a command.
    pub target: String,
    pub sources: BTreeSet<Source>,
}

impl Inflow {
    pub fn all(&self) -> Labels {
        self.passed.clone().with(&self.seen)
    }
}

impl Exposure {
    pub fn runs_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    pub fn runs_unconfined_commands(&self) -> bool {
        self.runs_commands() && !self.is_jailed
    }

    pub fn is_irreversible(&self) -> bool {
        self.runs_unconfined_commands() || !self.posts.is_empty()
    }

    /// What it left in its store or a file is nothing new to it. Each command is another program, though.
    pub fn news_in(&self, left: Labels) -> Labels {
        let is_own = |source: &Source| {
            self.own.private.contains(source) || self.own.untrusted.contains(source)
        };
        left.without(|source| !self.runs_commands() && is_own(source))
    }

    pub fn has_a_way_out(&self) -> bool {
        self.runs_unconfined_commands() || !self.hosts.is_empty()
    }

    pub fn risks(&self, inflow: &Inflow) -> Vec<Risk> {
        let mut risks = Vec::new();
        let all = inflow.all();
        let mut note = |danger, target: &String, sources: BTreeSet<Source>| {
            risks.extend((!sources.is_empty()).then(|| Risk {
                danger,
                target: target.clone(),
                sources,
            }));
        };
        for (host, is_named) in &self.hosts {
            let own = self.own.private.iter().filter(|_| !is_named);
            let is_supplier =
                |source: &Source| !host.contains('*') && *source == Source::Host(host.clone());
            note(
                Danger::Leak,
                host,
                all.private
                    .iter()
                    .chain(own)
                    .filter(|source| !is_supplier(source))
                    .cloned()
                    .collect(),
            );
        }
        // Consent covers what it does with the hosts that were named, and not with any that a wildcard lets it read.
        let fetched = self
            .hosts
            .iter()
            .filter(|(_, is_named)| !is_named)
            .map(|(host, _)| Source::Host(host.clone()));
        for host in &self.posts {
            let others = fetched
                .clone()
                .filter(|source| host.contains('*') || *source != Source::Host(host.clone()));
            note(
                Danger::SteeredRequest,
                host,
                all.untrusted.iter().cloned().chain(others).collect(),
            );
        }
        // Or else reading a file before running its tests would be a question each time.
        let seen = inflow
            .seen
            .clone()
            .without(|source| source.is_local() && !inflow.reaches_out);
        let Labels {
            mut private,
            mut untrusted,
        } = seen.with(&inflow.passed);
        if self.is_jailed {
            private.clear();
            untrusted.retain(|source| !source.is_local());
        }
        for command in &self.commands {
            note(Danger::LeakToCommand, command, private.clone());
            note(
                Danger::SteeredCommand,
                command,
                untrusted.iter().cloned().chain(fetched.clone()).collect(),
            );
        }
        risks
    }
}

impl Risk {
    pub fn is_about_a_command(&self) -> bool {
        matches!(self.danger, Danger::LeakToCommand | Danger::SteeredCommand)
    }

    /// The least that `--trust` would have to name.
    pub fn needs_trust_in(&self) -> Vec<&str> {
        let named = self.sources.iter().map(|source| match source {
            Source::Host(name) | Source::Neuro(name) | Source::Description(name) => {
                Some(name.as_str())
            }
            _ => None,
        });
        let steering = matches!(self.danger, Danger::SteeredRequest | Danger::SteeredCommand)
            .then(|| named.collect())
            .flatten();
        steering.unwrap_or_else(|| {
            vec![if self.is_about_a_command() {
                "*"
            } else {
                &self.target
            }]
        })
    }

    /// Whether a yes to this one is a yes to `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let has = |source: &Source| {
            self.sources.contains(source)
                || matches!(source, Source::File(_))
                    && self.sources.iter().any(Source::is_every_file)
        };
        (self.danger, &self.target) == (other.danger, &other.target)
            && other.sources.iter().all(has)
    }

    /// Such as "notes.md would go to example.com, through b".
    pub fn sentence(&self, node: &str) -> String {
        let mut sources: Vec<String> = self.sources.iter().map(Source::to_string).collect();
        let last = sources.pop().unwrap_or_default();
        let sources = if sources.is_empty() {
            last
        } else {
            format!("{} and {last}", sources.join(", "))
        };
        let host = if self.target == "*" {
            "any host"
        } else {
            &self.target
        };
        let command = if self.target == "…" {
            "a command".into()
        } else {
            format!("`{}`", text::shorten(&self.target, 200))
        };
        let fate = match self.danger {
            Danger::Leak => format!("go to {host}"),
            Danger::LeakToCommand => format!("go to {command}, which can reach any host"),
            Danger::SteeredRequest => format!("decide what is sent to {host}"),
            Danger::SteeredCommand if self.target == "…" => format!("decide {command}"),
            Danger::SteeredCommand => format!("decide the command {command}"),
        };
        text::one_line(&text::visible(&format!(
            "{sources} would {fate}, through {node}"
        )))
    }
}

/// The hosts and installed neuros that `--trust` names.
#[derive(Debug, Clone, Default)]
pub struct Trust(pub Vec<String>);

impl Trust {
    /// Whether it answers for a risk: by the host that the data goes to, or by all that could steer it.
    pub fn covers(&self, risk: &Risk) -> bool {
        let is_trusted = |source: &Source| match source {
            Source::Host(host) => self.has_host(host),
            Source::Neuro(name) | Source::Description(name) | Source::Instructions(name) => {
                self.0.contains(name)
            }
            _ => false,
        };
        let is_steered = matches!(risk.danger, Danger::SteeredRequest | Danger::SteeredCommand);
        self.has_host(if risk.is_about_a_command() {
            "*"
        } else {
            &risk.target
        }) || is_steered && risk.sources.iter().all(is_trusted)
    }

    /// One that gives no scheme or port stands for any.
    fn has_host(&self, host: &str) -> bool {
        let with_port = host.trim_start_matches("http://");
        let name = with_port
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(with_port, |(name, _)| name);
        self.0.iter().any(|trusted| {
            let trusted = trusted
                .trim_start_matches("https://")
                .trim_end_matches('/')
                .to_lowercase();
            let is_under = trusted
                .strip_prefix('*')
                .is_some_and(|end| end.is_empty() || end.starts_with('.') && name.ends_with(end));
            is_under
                || [host, with_port, name]
                    .iter()
                    .any(|form| form.eq_ignore_ascii_case(&trusted))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trust_names_whole_hosts() {
        let has = |trusted: &str, host| Trust(vec![trusted.into()]).has_host(host);
        assert!(has("127.0.0.1", "http://127.0.0.1:9") && has("127.0.0.1:9", "http://127.0.0.1:9"));
        assert!(has("https://A.com/", "a.com") && has("*.a.com", "b.a.com") && has("*", "*"));
        assert!(
            !has("127.0.0.1:8", "http://127.0.0.1:9")
                && !has("a.com", "ba.com")
                && !has("a.com", "*")
        );
        assert!(!has("*a.com", "ba.com"));
    }
}
