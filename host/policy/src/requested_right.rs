//! A manifest's request as single rights, so that a person can withhold each by itself.

use serde::Serialize;
use utoipa::ToSchema;

use crate::consent::REPLACES;
use crate::{Capabilities, Consent, ConsentState, Manifest, command_line};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct RequestedRight {
    /// It ends a sentence that starts with "It may".
    pub words: String,
    /// What `--deny` takes to withhold it, if it can be withheld.
    pub deny: Option<String>,
    /// The person has granted an earlier request, which lacked this.
    pub is_new: bool,
}

impl ConsentState {
    /// All that a grant would agree to.
    pub fn requests(&self, manifest: &Manifest) -> Vec<RequestedRight> {
        let mut rights = manifest.rights(self.consent.as_ref().filter(|_| !self.bundled));
        rights.extend(self.replaces_bundled.then(|| RequestedRight {
            words: REPLACES.into(),
            deny: None,
            is_new: false,
        }));
        rights
    }
}

impl Manifest {
    pub fn rights(&self, consent: Option<&Consent>) -> Vec<RequestedRight> {
        let granted = match consent {
            Some(Consent::Granted {
                capabilities,
                limits,
                ..
            }) => Some((capabilities, limits)),
            _ => None,
        };
        let mut rights: Vec<RequestedRight> = Vec::new();
        for (deny, alone) in one_by_one(&self.capabilities) {
            let words = match (alone.write.first(), alone.post.first()) {
                (Some(glob), _) => vec![format!("change the files `{glob}`")],
                (_, Some(host)) => vec![format!("send data to `{host}`")],
                _ => alone.describe(),
            };
            let is_new = granted.is_some_and(|(own, _)| !alone.beyond(own).describe().is_empty());
            for words in words {
                if rights.iter().all(|known| known.words != words) {
                    rights.push(RequestedRight {
                        words,
                        deny: deny.clone(),
                        is_new,
                    });
                }
            }
        }
        let raised = self.limits.describe_excess();
        rights.extend((!raised.is_empty()).then(|| RequestedRight {
            words: raised.join(", and "),
            deny: Some("limits".into()),
            is_new: granted.is_some_and(|(_, own)| !self.limits.within(&own.at_least_default())),
        }));
        rights
    }
}

/// To change a file is also to read it, and to send to a host is also to fetch from it.
fn one_by_one(all: &Capabilities) -> Vec<(Option<String>, Capabilities)> {
    let mut parts = Vec::new();
    let mut add = |deny: String, set: &dyn Fn(&mut Capabilities)| {
        let mut alone = Capabilities::default();
        set(&mut alone);
        parts.push((Some(deny), alone));
    };
    // To withhold one that a shorter prefix covers would change nothing.
    let is_covered = |prefix: &&Vec<String>| {
        let mut others = all.commands.iter();
        others.any(|other| other.len() < prefix.len() && prefix.starts_with(other))
    };
    for prefix in all.commands.iter().filter(|prefix| !is_covered(prefix)) {
        let deny = match prefix.is_empty() {
            true => "commands".into(),
            false => format!("commands={}", command_line(prefix)),
        };
        add(deny, &|own| own.commands.push(prefix.clone()));
    }
    for glob in all.readable() {
        add(format!("read={glob}"), &|own| own.read.push(glob.clone()));
    }
    for glob in &all.write {
        add(format!("write={glob}"), &|own| own.write.push(glob.clone()));
    }
    for host in all.reachable() {
        add(format!("hosts={host}"), &|own| own.hosts.push(host.clone()));
    }
    for host in &all.post {
        add(format!("post={host}"), &|own| own.post.push(host.clone()));
    }
    for name in &all.secrets {
        add(format!("secrets={name}"), &|own| {
            own.secrets.push(name.clone())
        });
    }
    add("model".into(), &|own| own.model = all.model);
    add("store".into(), &|own| own.store = all.store);
    add("conversation".into(), &|own| {
        own.conversation = all.conversation
    });
    // Whatever is left is shown, and cannot be withheld by itself.
    let fixed = Capabilities {
        commands: Vec::new(),
        read: Vec::new(),
        write: Vec::new(),
        hosts: Vec::new(),
        post: Vec::new(),
        secrets: Vec::new(),
        model: false,
        store: false,
        conversation: false,
        ..all.clone()
    };
    parts.push((None, fixed));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Denial;
    use crate::denial::cut;
    use crate::manifest::tests::manifest;

    #[test]
    fn each_right_can_be_withheld_and_only_what_was_not_granted_is_new() {
        let earlier = manifest("[capabilities]\nread = ['docs/**']\nstore = true");
        let now = manifest(
            "[capabilities]\nwrite = ['docs/**']\npost = ['a.com']\nstore = true\ncommands = [['git', 'log']]\n\
             [limits]\nmemory = '1GiB'",
        );
        let rights = now.rights(Some(&Consent::grant(&earlier, None, &[]).unwrap()));
        let old = rights.iter().filter(|right| !right.is_new);
        assert_eq!(
            Vec::from_iter(old.map(|right| right.deny.as_deref().unwrap())),
            ["read=docs/**", "store"]
        );
        let denial =
            |right: &RequestedRight| Denial::of(&now, right.deny.as_ref().unwrap()).unwrap();
        let denials: Vec<Denial> = rights.iter().map(denial).collect();
        assert_eq!(cut(&now, &denials), Default::default());

        let nested = manifest("[capabilities]\ncommands = [['git'], ['git', 'push']]");
        let offered = nested.rights(None).into_iter().flat_map(|right| right.deny);
        assert_eq!(Vec::from_iter(offered), ["commands=git"]);
    }
}
