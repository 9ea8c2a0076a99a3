//! What a person is shown before a stranger's neuro is put in place, and whether that takes their yes.

use std::sync::Arc;

use neo_interpreters::{AgentSkillProgram, SkillReport};
use neo_policy::{Consent, ConsentState, Denial, Manifest};
use neo_protocol::{Failure, limits};
use neo_registry::install::{Fetched, InstallSource, InstallStore, signed_by};
use neo_registry::{Origin, Pin};
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::catalog::Catalog;
use super::consent::denials;
use super::untrusted_text;
use crate::undo::DIFF_TIME;

const NO_JAIL: &str = "This machine has no jail, so its scripts have only the sandbox. `neo doctor` says how to get one.";
const REVOKED: &str = "You revoked it, and that holds until `neo skill grant`.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    /// It is installed already, just so.
    Nothing,
    /// It is new code, with the same words and no more rights.
    Replacing,
    Consent,
}

#[derive(Serialize)]
pub struct Review {
    #[serde(flatten)]
    pub pin: Pin,
    pub need: Need,
    /// What it would be granted, in plain words.
    pub rights: Vec<String>,
    pub denied: Vec<Denial>,
    /// All that a planner will read of it, a line at a time.
    pub descriptions: Vec<String>,
    /// An Agent Skill's, which a model reads when it uses it.
    pub instructions: Option<String>,
    /// Which of an Agent Skill's scripts can run here.
    #[serde(flatten)]
    pub analysis: SkillReport,
    pub notes: Vec<String>,
    /// Other installed neuros that its key has signed.
    pub same_publisher: Vec<String>,
    /// The version that it would replace.
    pub earlier: Option<Pin>,
    pub asks_more: Vec<String>,
    pub asks_less: Vec<String>,
    /// The lines of its descriptions and instructions that differ, each after a `+` or a `-`.
    pub reworded: Vec<String>,
    /// A person has read the words of the version that is installed.
    pub was_read: bool,
    #[serde(skip)]
    pub(super) fetched: Fetched,
}

impl Review {
    /// One, unless it is a foreign component.
    pub fn manifests(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.fetched.package.manifests()
    }
}

/// Checks all that can be checked short of putting it in place. It is compiled, and none of it runs.
pub(super) async fn review(
    catalog: &Catalog,
    store: &InstallStore,
    fetched: Fetched,
    deny: &[String],
) -> Result<Review, Failure> {
    store
        .pin(&fetched.pin.name)?
        .map(|earlier| check_succession(&earlier, &fetched.pin))
        .transpose()?;
    review_successor(catalog, store, fetched, deny).await
}

/// For one that is known to have the same publisher.
pub(super) async fn review_successor(
    catalog: &Catalog,
    store: &InstallStore,
    fetched: Fetched,
    deny: &[String],
) -> Result<Review, Failure> {
    let pin = fetched.pin.clone();
    let folder = store.folder.join(&pin.name);
    let earlier = store.pin(&pin.name)?;
    catalog.registry.refresh().await;
    check_names(catalog, &fetched, store)?;
    let descriptions = descriptions(&fetched);
    if descriptions.iter().map(String::len).sum::<usize>() > limits::SIGNATURES_BYTES {
        let limit = limits::size(limits::SIGNATURES_BYTES);
        return Err(Failure::failed(format!(
            "the descriptions of `{}` come to more than {limit}, which nobody would read; ask its publisher for shorter ones",
            pin.name
        )));
    }
    let manifest = first(&fetched)?;
    if let Some(key) = manifest.capabilities.reserved() {
        return Err(Failure::failed(format!(
            "`{}` asks for `{key}`, which only bundled neuros have",
            pin.name
        )));
    }
    // A foreign component's first function may be a new one, so each that it had is looked at.
    let current = store.current(&pin.name);
    let origin = Origin::Path(folder.clone());
    let mut kept = Vec::new();
    let mut was_read = true;
    let mut notes = fetched.notes.clone();
    let files = Vec::from_iter(fetched.texts().into_keys());
    notes.extend((!files.is_empty()).then(|| {
        format!(
            "The model can also read its files: {}",
            neo_protocol::text::some_of(&files)
        )
    }));
    for known in current.as_ref().unwrap_or(&fetched).package.manifests() {
        let stored = catalog
            .consents
            .stored(&known.name, &origin)?
            .filter(|_| earlier.is_some());
        kept.extend(stored.iter().flat_map(Consent::denied).cloned());
        if stored == Some(Consent::Revoked) && !notes.contains(&REVOKED.into()) {
            notes.push(REVOKED.into());
        }
        was_read &= stored.is_some_and(|stored| stored.was_read());
    }
    let consent = Consent::grant(&manifest, None, &[]).map_err(Failure::failed)?;
    let consent = consent.denying(denials(&manifest, &kept, deny)?);
    catalog
        .try_package(&fetched.package, &folder)
        .await
        .map_err(|failure| Failure::failed(format!("`{}` does not load: {failure}", pin.name)))?;

    let is_same = earlier
        .as_ref()
        .is_some_and(|earlier| earlier.digest == pin.digest);
    // A damaged one is compared with nothing, unless these are the very bytes that were agreed to.
    let before = current.as_ref().or(is_same.then_some(&fetched));
    let asked_before = before.map(first).transpose()?.unwrap_or_default();
    let asks_more = manifest.asks_beyond(&asked_before);
    let reworded = differences(&before.map(words).unwrap_or_default(), &words(&fetched));
    // A repository's other folders may have moved on.
    let is_as_installed = |earlier: &Pin| {
        *earlier
            == Pin {
                resolved: earlier.resolved.clone(),
                ..pin.clone()
            }
    };
    let state = ConsentState {
        consent: Some(consent),
        ..ConsentState::default()
    };
    let wants_the_jail =
        fetched.files().is_some() && !state.remainder(&manifest).commands.is_empty();
    let lacks_the_jail = wants_the_jail && catalog.commands.jail.why_not().is_some();
    notes.extend(lacks_the_jail.then(|| NO_JAIL.into()));
    let analysis = match agent_skill(catalog, &fetched) {
        Some(skill) => skill.analyze(wants_the_jail && !lacks_the_jail).await,
        None => SkillReport::default(),
    };
    let need = match () {
        () if before.is_none() || !asks_more.is_empty() || !reworded.is_empty() => Need::Consent,
        () if earlier.as_ref().is_some_and(is_as_installed)
            && current.is_some()
            && deny.is_empty() =>
        {
            Need::Nothing
        }
        () => Need::Replacing,
    };
    let has_signed = |name: &String| {
        *name != pin.name
            && store
                .pin(name)
                .is_ok_and(|other| other.is_some_and(|other| other.publisher == pin.publisher))
    };
    Ok(Review {
        need,
        rights: state.describe_rights(&manifest),
        denied: state.denied().to_vec(),
        descriptions,
        instructions: fetched.instructions().map(neo_protocol::text::visible),
        analysis,
        notes,
        same_publisher: store
            .names()
            .into_iter()
            .filter(|_| pin.publisher.is_some())
            .filter(has_signed)
            .collect(),
        asks_less: asked_before.asks_beyond(&manifest),
        was_read,
        asks_more: if earlier.is_some() {
            asks_more
        } else {
            Vec::new()
        },
        reworded: if earlier.is_some() {
            reworded
        } else {
            Vec::new()
        },
        earlier,
        pin,
        fetched,
    })
}

pub(super) fn agent_skill(catalog: &Catalog, fetched: &Fetched) -> Option<AgentSkillProgram> {
    Some(AgentSkillProgram::new(
        catalog.registry.interpreters().clone(),
        fetched.files()?.clone(),
    ))
}

/// A stranger's neuro never takes the place of another, nor hides behind one.
pub(super) fn check_names(
    catalog: &Catalog,
    fetched: &Fetched,
    store: &InstallStore,
) -> Result<(), Failure> {
    let own = &fetched.pin.name;
    let folder = store.folder.join(&fetched.pin.name);
    let clash = |name: &str, rival: String| {
        Failure::failed(format!(
            "the name `{name}` is taken by {rival}, so `{own}` was not installed; remove that, or ask the publisher for another name"
        ))
    };
    if !store.holds(own) && folder.symlink_metadata().is_ok() {
        return Err(clash(own, folder.display().to_string()));
    }
    for name in fetched
        .package
        .manifests()
        .map(|manifest| &manifest.name)
        .chain([own])
    {
        match catalog.registry.origin_of(name) {
            _ if catalog.registry.is_bundled(name) => {
                return Err(clash(name, "a bundled neuro".into()));
            }
            Some(Origin::Path(path)) if path != folder && path.exists() => {
                return Err(clash(name, path.display().to_string()));
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_succession(earlier: &Pin, next: &Pin) -> Result<(), Failure> {
    let why = match &earlier.publisher {
        Some(key) if next.publisher.as_ref() != Some(key) => {
            format!(
                "was signed by {key} when it was installed, but this one is {}",
                signed_by(next.publisher.as_deref())
            )
        }
        None if InstallSource::without_version(&earlier.source)
            != InstallSource::without_version(&next.source) =>
        {
            format!(
                "is unsigned and came from {}, so nothing shows that this one has the same publisher",
                earlier.source
            )
        }
        _ => return Ok(()),
    };
    let name = &earlier.name;
    Err(Failure::failed(format!(
        "`{name}` {why}; if you trust it all the same, run `neo skill remove {name}` first"
    )))
}

/// The neuros of a foreign component all ask for the same.
pub(super) fn first(fetched: &Fetched) -> Result<Arc<Manifest>, Failure> {
    let manifest = fetched.package.manifests().next().cloned();
    manifest.ok_or_else(|| {
        Failure::failed(format!(
            "`{}` has no function that Neo can call",
            fetched.pin.name
        ))
    })
}

fn descriptions(fetched: &Fetched) -> Vec<String> {
    let mut lines = Vec::new();
    for manifest in fetched.package.manifests() {
        let signature = untrusted_text::clean_signature(manifest);
        lines.push(format!(
            "{}: {}",
            manifest.name,
            signature["description"].as_str().unwrap_or_default()
        ));
        // An Agent Skill's inputs and outputs are in Neo's own words.
        let sides = [("takes", "inputs"), ("gives", "outputs")];
        for (verb, side) in sides.into_iter().filter(|_| !fetched.has_neos_signature()) {
            let fields = signature[side].as_object().into_iter().flatten();
            lines.extend(
                fields.map(|(name, schema)| format!("  {verb} {name}: {}", in_words(schema))),
            );
        }
    }
    lines
}

/// Such as `string, the city's name, {"maxLength":80}`. Nothing is left out.
fn in_words(schema: &Value) -> String {
    let mut rest = schema.as_object().cloned().unwrap_or_default();
    let named = ["type", "description"].map(|key| rest.shift_remove(key));
    let is_optional = rest.shift_remove("optional") == Some(true.into());
    let usual = rest
        .shift_remove("default")
        .map(|default| format!("by default {default}"))
        .or(is_optional.then(|| "optional".into()));
    let parts = named
        .into_iter()
        .flatten()
        .chain(usual.map(Value::from))
        .chain((!rest.is_empty()).then_some(Value::Object(rest)));
    let parts: Vec<String> = parts
        .map(|part| {
            part.as_str()
                .map_or_else(|| part.to_string(), str::to_owned)
        })
        .collect();
    if parts.is_empty() {
        "anything".into()
    } else {
        parts.join(", ")
    }
}

fn words(fetched: &Fetched) -> String {
    let instructions = fetched.instructions().map(neo_protocol::text::visible);
    let texts = fetched
        .texts()
        .into_iter()
        .map(|(path, text)| neo_protocol::text::visible(&format!("{path}:\n{text}")));
    descriptions(fetched)
        .into_iter()
        .chain(instructions)
        .chain(texts)
        .map(|part| part + "\n")
        .collect()
}

fn differences(before: &str, after: &str) -> Vec<String> {
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(before, after);
    let changed = diff
        .iter_all_changes()
        .filter(|change| change.tag() != similar::ChangeTag::Equal);
    changed
        .map(|change| format!("{} {}", change.tag(), change.value().trim_end()))
        .collect()
}
