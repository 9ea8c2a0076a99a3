//! What a manifest asks for: its `[capabilities]` and `[limits]`.

use std::fmt::Display;
use std::time::Duration;

use neo_protocol::limits;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

use crate::{HostPattern, PathGlob};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Capabilities {
    #[schema(value_type = Vec<String>)]
    pub read: Vec<PathGlob>,
    #[schema(value_type = Vec<String>)]
    pub write: Vec<PathGlob>,
    #[schema(value_type = Vec<String>)]
    pub hosts: Vec<HostPattern>,
    #[schema(value_type = Vec<String>)]
    pub post: Vec<HostPattern>,
    pub secrets: Vec<String>,
    pub model: bool,
    pub store: bool,
    pub conversation: bool,
    pub commands: Vec<Vec<String>>,
    /// Only a bundled neuro is granted this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drafts: bool,
    /// Likewise.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub agents: bool,
    /// A workflow has this, and nothing else.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub plan: bool,
    /// The MCP server whose tool it is. Only `config.toml` can give this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp: Option<String>,
    /// The person has marked that tool as one that changes nothing.
    #[serde(skip)]
    pub mcp_only_reads: bool,
}

impl Capabilities {
    /// The first of these that only a bundled neuro may have.
    pub fn reserved(&self) -> Option<&'static str> {
        self.drafts
            .then_some("drafts")
            .or(self.agents.then_some("agents"))
            .or(self.mcp.as_ref().map(|_| "mcp"))
    }

    /// Whether a read-only agent would have no use for it.
    pub fn change_things(&self) -> bool {
        !self.write.is_empty()
            || !self.post.is_empty()
            || !self.commands.is_empty()
            || self.drafts
            || self.mcp.is_some() && !self.mcp_only_reads
    }

    /// By themselves, or through a command.
    pub fn touch_files(&self) -> bool {
        self.readable().next().is_some() || !self.commands.is_empty()
    }

    /// Globs that allow reading, which writing implies.
    pub(crate) fn readable(&self) -> impl Iterator<Item = &PathGlob> {
        self.read.iter().chain(&self.write)
    }

    /// Hosts that allow GET, which `post` implies.
    pub(crate) fn reachable(&self) -> impl Iterator<Item = &HostPattern> {
        self.hosts.iter().chain(&self.post)
    }

    pub fn check_names(&self) -> Result<(), String> {
        self.secrets
            .iter()
            .try_for_each(|name| crate::Secret::check_name(name))
    }

    /// The part of this request that `granted` does not cover.
    pub(crate) fn beyond(&self, granted: &Self) -> Self {
        fn keep<T: Clone>(wanted: &[T], covered: impl Fn(&T) -> bool) -> Vec<T> {
            wanted
                .iter()
                .filter(|wanted| !covered(wanted))
                .cloned()
                .collect()
        }
        Self {
            read: keep(&self.read, |glob| {
                granted.readable().any(|wide| wide.covers(glob))
            }),
            write: keep(&self.write, |glob| {
                granted.write.iter().any(|wide| wide.covers(glob))
            }),
            hosts: keep(&self.hosts, |host| {
                granted.reachable().any(|wide| wide.covers(host))
            }),
            post: keep(&self.post, |host| {
                granted.post.iter().any(|wide| wide.covers(host))
            }),
            secrets: keep(&self.secrets, |name| granted.secrets.contains(name)),
            model: self.model && !granted.model,
            store: self.store && !granted.store,
            conversation: self.conversation && !granted.conversation,
            drafts: self.drafts && !granted.drafts,
            agents: self.agents && !granted.agents,
            plan: self.plan && !granted.plan,
            mcp: self.mcp.clone().filter(|_| self.mcp != granted.mcp),
            mcp_only_reads: false,
            commands: keep(&self.commands, |argv| {
                granted
                    .commands
                    .iter()
                    .any(|prefix| argv.starts_with(prefix))
            }),
        }
    }

    /// In plain words, one line each.
    pub fn describe(&self) -> Vec<String> {
        fn listed(what: &str, items: &[impl Display]) -> Option<String> {
            let items: Vec<String> = items.iter().map(|item| format!("`{item}`")).collect();
            (!items.is_empty()).then(|| format!("{what} {}", items.join(", ")))
        }
        // With no `..`, so that a new capability cannot be left out of what a person agrees to.
        let Self {
            read,
            write,
            hosts,
            post,
            secrets,
            model,
            store,
            conversation,
            commands,
            drafts,
            agents,
            plan,
            mcp,
            mcp_only_reads,
        } = self;
        let prefix = |prefix: &Vec<String>| format!("{} …", crate::command_line(prefix));
        let commands = match commands.iter().any(Vec::is_empty) {
            true => Some("run any program of this machine".into()),
            false => listed("run", &Vec::from_iter(commands.iter().map(prefix))),
        };
        let lines = [
            commands.map(|line| line + " in the jail, on the workspace's files"),
            mcp.as_ref().map(|server| match mcp_only_reads {
                true => format!("read from the MCP server `{server}`, unsandboxed: its output is untrusted"),
                false => format!("run on the MCP server `{server}`, unsandboxed: nothing that it does can be undone, and its output is untrusted"),
            }),
            listed("read the files", read),
            listed("read and change the files", write),
            listed("fetch from", hosts),
            listed("fetch from and send data to", post),
            listed("use the secrets", secrets),
            model.then(|| "ask your model".into()),
            store.then(|| "keep its own data between calls".into()),
            conversation.then(|| "read the conversation".into()),
            drafts.then(|| "load and test neuros, and ask you to save one".into()),
            plan.then(|| "run a plan of your other neuros, each on its own grant".into()),
            agents.then(|| "start sub-agents, which have no more rights than the conversation".into()),
        ];
        lines.into_iter().flatten().collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub fuel: u64,
    #[serde(deserialize_with = "read_memory", serialize_with = "write_memory")]
    #[schema(value_type = String)]
    pub memory: u64,
    #[serde(deserialize_with = "read_timeout", serialize_with = "write_timeout")]
    #[schema(value_type = String)]
    pub timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: limits::DEFAULT_FUEL,
            memory: limits::DEFAULT_MEMORY_BYTES,
            timeout: limits::DEFAULT_TIMEOUT,
        }
    }
}

impl Limits {
    pub(crate) fn within(&self, other: &Self) -> bool {
        self.fuel <= other.fuel && self.memory <= other.memory && self.timeout <= other.timeout
    }

    /// Each limit raised to its default, which needs no consent.
    pub(crate) fn at_least_default(&self) -> Self {
        let default = Self::default();
        Self {
            fuel: self.fuel.max(default.fuel),
            memory: self.memory.max(default.memory),
            timeout: self.timeout.max(default.timeout),
        }
    }

    pub(crate) fn at_most_default(&self) -> Self {
        let most = Self::default();
        Self {
            fuel: self.fuel.min(most.fuel),
            memory: self.memory.min(most.memory),
            timeout: self.timeout.min(most.timeout),
        }
    }

    pub(crate) fn describe_excess(&self) -> Vec<String> {
        let default = Self::default();
        let lines = [
            (self.fuel > default.fuel).then(|| format!("burn up to {} fuel", self.fuel)),
            (self.memory > default.memory)
                .then(|| format!("use up to {} of memory", limits::size(self.memory))),
            (self.timeout > default.timeout)
                .then(|| format!("run for up to {}", self.timeout_text())),
        ];
        lines.into_iter().flatten().collect()
    }

    pub fn timeout_text(&self) -> String {
        humantime::format_duration(self.timeout).to_string()
    }
}

/// The bytes in a size such as `256MiB`.
pub fn read_size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let units = [
        ("bytes", 1),
        ("kb", 1000),
        ("mb", 1_000_000),
        ("gb", 1_000_000_000),
    ];
    let units = units
        .into_iter()
        .chain([("kib", 1 << 10), ("mib", 1 << 20), ("gib", 1 << 30)]);
    units
        .filter(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))
        .find_map(|(_, factor)| Some((number.parse::<f64>().ok()? * f64::from(factor)) as u64))
        .ok_or_else(|| format!("`{text}` is not a size; write it like \"256MiB\""))
}

fn read_memory<'de, D: Deserializer<'de>>(reader: D) -> Result<u64, D::Error> {
    let bytes = read_size(&String::deserialize(reader)?).map_err(de::Error::custom)?;
    if !(1..=limits::MOST_MEMORY_BYTES).contains(&bytes) {
        let most = limits::size(limits::MOST_MEMORY_BYTES);
        return Err(de::Error::custom(format!(
            "memory must be above zero and at most {most}"
        )));
    }
    Ok(bytes)
}

fn write_memory<S: Serializer>(bytes: &u64, writer: S) -> Result<S::Ok, S::Error> {
    writer.serialize_str(&limits::size(*bytes).replace(' ', ""))
}

fn read_timeout<'de, D: Deserializer<'de>>(reader: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(reader)?;
    let timeout = humantime::parse_duration(&text).map_err(|_| {
        de::Error::custom(format!(
            "`{text}` is not a duration; write it like \"30s\" or \"5m\""
        ))
    })?;
    if timeout.is_zero() || timeout > limits::LONGEST_TIMEOUT {
        return Err(de::Error::custom(
            "a timeout must be above zero and at most 24h",
        ));
    }
    Ok(timeout)
}

fn write_timeout<S: Serializer>(timeout: &Duration, writer: S) -> Result<S::Ok, S::Error> {
    writer.collect_str(&humantime::format_duration(*timeout))
}
