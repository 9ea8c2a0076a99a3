//! A grant, as the data-flow guard sees it.

use super::footprint::deeper;
use super::{FileRights, Grant};
use crate::flow::{Exposure, ReadAccess, Source};
use crate::mode::{Action, Decision};
use crate::{Capabilities, HostPattern, PathGlob, Secret};

impl ReadAccess for FileRights {
    fn shows(&self, path: &str, is_folder: bool) -> bool {
        FileRights::shows(self, path, is_folder)
    }
}

impl Grant {
    /// `reaches_out` is whether an unconfined command of this call shows a sign of using the network.
    pub fn exposure(&self, secrets: &[Secret], reaches_out: bool) -> Exposure {
        let requested = self.requested();
        let allowed = |action| {
            if self.rule(action) == Decision::No {
                Vec::new()
            } else {
                self.targets(action)
            }
        };
        let mut exposure = Exposure {
            posts: allowed(Action::Post),
            // A skill's script has the same reach in the jail as in the sandbox.
            commands: if self.is_an_agent_skill() {
                Vec::new()
            } else {
                allowed(Action::Command)
            },
            is_jailed: self.runs_jailed_commands(),
            ..Exposure::default()
        };
        let private = &mut exposure.own.private;
        let untrusted = &mut exposure.own.untrusted;

        let globs: Vec<String> = requested.readable().map(PathGlob::to_string).collect();
        let files = self
            .paths
            .as_ref()
            .filter(|_| !globs.is_empty())
            .unwrap_or(&globs);
        private.extend(files.iter().map(|path| Source::named(Source::File, path)));
        private.extend(requested.conversation.then_some(Source::Conversation));
        untrusted.extend(
            self.installed
                .then(|| Source::Neuro(self.manifest.name.clone())),
        );
        for command in &exposure.commands {
            private.insert(Source::named(Source::Command, command));
            untrusted.insert(if reaches_out && !exposure.is_jailed {
                Source::Host("*".into())
            } else {
                Source::named(Source::Command, command)
            });
        }

        // It may hold any of the person's data, and may pass on whatever it is given.
        for server in allowed(Action::Mcp) {
            private.insert(Source::Host(server.clone()));
            untrusted.insert(Source::Host(server.clone()));
            exposure.hosts.push((server.clone(), true));
            exposure
                .posts
                .extend((!requested.mcp_only_reads).then_some(server));
        }

        let granted: Vec<&HostPattern> = requested
            .reachable()
            .chain(
                self.added_beforehand()
                    .into_iter()
                    .flat_map(Capabilities::reachable),
            )
            .collect();
        let narrowed = self.hosts.as_ref().filter(|_| !granted.is_empty());
        for host in narrowed.map_or_else(|| granted.clone(), |hosts| hosts.iter().collect()) {
            let is_named = granted
                .iter()
                .any(|named| !named.is_any() && named.covers(host));
            exposure.hosts.push((host.to_string(), is_named));
            untrusted.insert(Source::Host(host.to_string()));
            let bound = secrets
                .iter()
                .filter(|secret| requested.secrets.contains(&secret.name))
                .flat_map(|secret| &secret.hosts);
            let backed = bound.filter_map(|bound| {
                if bound.covers(host) {
                    Some(host)
                } else {
                    host.covers(bound).then_some(bound)
                }
            });
            private.extend(backed.map(|host| Source::Host(host.to_string())));
        }

        let bases = requested.write.iter().map(PathGlob::base);
        exposure.writes = match &self.paths {
            _ if self.runs_commands() => vec![String::new()],
            Some(paths) => bases
                .flat_map(|base| paths.iter().filter_map(move |path| deeper(&base, path)))
                .collect(),
            None => bases.collect(),
        };
        exposure
    }
}
