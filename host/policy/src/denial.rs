//! What a person withholds from a neuro's request, with `--deny`.

use serde::{Deserialize, Serialize};

use crate::glob::fold_case;
use crate::mode::Action;
use crate::{Access, Capabilities, HostPattern, Limits, Manifest, PathGlob, command_line};

const KINDS: [&str; 10] = [
    "read",
    "write",
    "hosts",
    "post",
    "secrets",
    "commands",
    "model",
    "store",
    "conversation",
    "limits",
];

/// One of [`KINDS`].
type DenialKind = &'static str;

/// `KIND` or `KIND=VALUE`. A whole kind stays denied whatever a later version asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Denial {
    kind: DenialKind,
    value: Option<Denied>,
}

#[derive(Debug, Clone, PartialEq)]
enum Denied {
    /// As it was written, and with case folded, since some file systems ignore it.
    Files(PathGlob, PathGlob),
    Host(HostPattern),
    Named(String),
}

impl TryFrom<String> for Denial {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (kind, value) = text
            .split_once('=')
            .map_or((&*text, None), |(kind, value)| {
                (kind, Some(value.to_owned()))
            });
        let unknown = || {
            format!(
                "there is no `{kind}` to deny; {}",
                neo_protocol::text::suggest(kind, KINDS)
            )
        };
        let kind = KINDS
            .into_iter()
            .find(|known| *known == kind)
            .ok_or_else(unknown)?;
        let read = |value: String| match kind {
            "read" | "write" => Ok(Denied::Files(
                value.clone().try_into()?,
                fold_case(&value).try_into()?,
            )),
            "hosts" | "post" => value.try_into().map(Denied::Host),
            "secrets" | "commands" => Ok(Denied::Named(value)),
            _ => Err(format!("`{kind}` takes no value")),
        };
        Ok(Self {
            kind,
            value: value.map(read).transpose()?,
        })
    }
}

impl From<Denial> for String {
    fn from(Denial { kind, value }: Denial) -> Self {
        match value {
            None => kind.into(),
            Some(Denied::Files(glob, _)) => format!("{kind}={glob}"),
            Some(Denied::Host(host)) => format!("{kind}={host}"),
            Some(Denied::Named(name)) => format!("{kind}={name}"),
        }
    }
}

impl Denial {
    /// Reads a flag. One that would take nothing away is an error, as it is likely a slip.
    pub fn of(manifest: &Manifest, text: &str) -> Result<Self, String> {
        let denial =
            Self::try_from(text.to_owned()).map_err(|why| format!("--deny {text}: {why}"))?;
        let asked = &manifest.capabilities;
        let carves = match (&denial.value, denial.kind) {
            (Some(Denied::Files(..) | Denied::Host(_)), _)
                if manifest.reaches_beyond_its_lists() =>
            {
                true
            }
            (Some(Denied::Files(..)), "read") => asked.readable().any(PathGlob::has_wildcard),
            (Some(Denied::Files(..)), _) => asked.write.iter().any(PathGlob::has_wildcard),
            (Some(Denied::Host(host)), "hosts") => asked.reachable().any(|wide| wide.covers(host)),
            (Some(Denied::Host(host)), _) => asked.post.iter().any(|wide| wide.covers(host)),
            _ => false,
        };
        if carves
            || cut(manifest, std::slice::from_ref(&denial)) != (asked.clone(), manifest.limits)
        {
            return Ok(denial);
        }
        Err(format!(
            "--deny {text}: `{}` does not ask for that",
            manifest.name
        ))
    }

    pub(crate) fn withholds_some_files(&self) -> bool {
        self.kind == "read" && self.value.is_some()
    }

    /// With a folder, all that is in it.
    pub(crate) fn covers_file(&self, path: &str, access: Access) -> bool {
        let Some(Denied::Files(_, glob)) = &self.value else {
            return false;
        };
        let path = fold_case(path);
        let mut ends = path
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([path.len()]);
        (self.kind == "read" || access == Access::Write)
            && ends.any(|end| glob.reach(&path[..end], None).matches)
    }

    pub(crate) fn covers_request(&self, action: Action, target: &HostPattern) -> bool {
        matches!(&self.value, Some(Denied::Host(host)) if host.covers(target))
            && (self.kind == "hosts" || action == Action::Post)
    }

    fn names(&self, entry: &str) -> bool {
        match &self.value {
            None => true,
            Some(Denied::Files(glob, _)) => glob.to_string() == entry,
            Some(Denied::Host(host)) => host.to_string() == entry,
            Some(Denied::Named(name)) => {
                entry == name || self.kind == "commands" && entry.starts_with(&format!("{name} "))
            }
        }
    }
}

/// What is left of a request. To deny writing or sending leaves reading or fetching.
pub fn cut(manifest: &Manifest, denials: &[Denial]) -> (Capabilities, Limits) {
    fn take<T: ToString>(list: &mut Vec<T>, denial: &Denial) -> Vec<T> {
        list.extract_if(.., |entry| denial.names(&entry.to_string()))
            .collect()
    }
    let mut left = manifest.capabilities.clone();
    let mut limits = manifest.limits;
    for denial in denials {
        match denial.kind {
            "read" => drop((take(&mut left.read, denial), take(&mut left.write, denial))),
            "write" => left.read.extend(take(&mut left.write, denial)),
            "hosts" => drop((take(&mut left.hosts, denial), take(&mut left.post, denial))),
            "post" => left.hosts.extend(take(&mut left.post, denial)),
            "secrets" => drop(take(&mut left.secrets, denial)),
            "commands" => left
                .commands
                .retain(|prefix| !denial.names(&command_line(prefix))),
            "model" => left.model = false,
            "store" => left.store = false,
            "conversation" => left.conversation = false,
            _ => limits = limits.at_most_default(),
        }
    }
    (left, limits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::tests::manifest;

    #[test]
    fn each_kind_but_limits_takes_a_capability_and_leaves_the_limits() {
        let asked = manifest(
            "[capabilities]\nwrite = ['**']\npost = ['a.com']\nsecrets = ['KEY']\ncommands = [['git']]\n\
             model = true\nstore = true\nconversation = true\n[limits]\nmemory = '1GiB'",
        );
        for kind in KINDS {
            let (left, limits) = cut(&asked, &[Denial::of(&asked, kind).unwrap()]);
            assert_eq!(left == asked.capabilities, kind == "limits", "{kind}");
            assert_eq!(limits == asked.limits, kind != "limits", "{kind}");
        }
    }

    #[test]
    fn a_denial_takes_a_kind_an_entry_or_a_part_of_a_wildcard() {
        let asked = manifest(
            "[capabilities]\nwrite = ['**']\npost = ['a.com', 'b.com']\ncommands = [['git', 'log']]",
        );
        let deny = |text| Denial::of(&asked, text);
        let (left, _) = cut(
            &asked,
            &["write", "post=a.com", "hosts=b.com", "commands=git"].map(|text| deny(text).unwrap()),
        );
        assert_eq!(
            left.describe(),
            ["read the files `**`", "fetch from `a.com`"]
        );
        assert!(
            deny("read=private")
                .unwrap()
                .covers_file("Private/a/b", Access::Write)
        );
        assert!(
            !deny("write=*.md")
                .unwrap()
                .covers_file("a.md", Access::Read)
        );
        assert!(
            deny("hosts=c.com").is_ok(),
            "a command may ask for any host"
        );
        for slip in ["model", "net", "store=x", "commands=gi"] {
            assert!(deny(slip).is_err(), "{slip}");
        }
    }
}
