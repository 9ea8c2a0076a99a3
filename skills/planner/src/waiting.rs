//! What the project and authoring neuros have left for the user to decide, in the variables that they share.

use neo_sdk::conversation::{self, Signature};
use neo_sdk::{Result, json};
use skill_shared::variable::{DRAFT_CHANGE_WAITS, DRAFT_NAME, FILE_PATCHES_WAIT};

#[derive(Clone, Copy)]
pub struct Patch {
    variable: &'static str,
    pub apply: &'static str,
    pub discard: &'static str,
}

const PATCHES: [Patch; 2] = [
    Patch {
        variable: FILE_PATCHES_WAIT,
        apply: "code_patch_apply",
        discard: "code_patch_discard",
    },
    Patch {
        variable: DRAFT_CHANGE_WAITS,
        apply: "dev_patch",
        discard: "dev_discard",
    },
];
const FILLER: &str =
    "yes no ok okay please now the that this it them all patch patches change changes diff";

#[derive(Default)]
pub struct Waiting {
    pub draft: Option<String>,
    /// Only those that the profile has the neuros for.
    pub patches: Vec<Patch>,
}

impl Waiting {
    /// While a patch waits, the neuros that settle it are added to a catalogue that does not list them.
    pub fn now(catalogue: &mut Vec<Signature>) -> Result<Self> {
        let mut waiting = Self {
            draft: conversation::variable(DRAFT_NAME)?.flatten(),
            patches: Vec::new(),
        };
        for patch in PATCHES {
            if conversation::variable(patch.variable)? != Some(true) {
                continue;
            }
            let settles_it =
                |neuro: &Signature| [patch.apply, patch.discard].contains(&neuro.name.as_str());
            if !catalogue.iter().any(settles_it) {
                let unlisted = conversation::catalogue()?.into_iter().filter(settles_it);
                catalogue.extend(unlisted);
            }
            waiting.patches.extend(
                catalogue
                    .iter()
                    .any(|neuro| neuro.name == patch.apply)
                    .then_some(patch),
            );
        }
        Ok(waiting)
    }

    /// The plan for "apply patch" or "discard", where that can mean only one thing.
    pub fn plan_for(&self, message: &str) -> Option<String> {
        let message = message.to_lowercase();
        let words = message
            .split(|c: char| !c.is_alphanumeric() && c != '?')
            .filter(|word| !word.is_empty());
        let rest: Vec<&str> = words
            .filter(|word| FILLER.split(' ').all(|filler| filler != *word))
            .collect();
        let neuro = match (self.patches.as_slice(), rest.as_slice()) {
            ([patch], ["apply"])
                if !message
                    .split(|c: char| !c.is_alphanumeric())
                    .any(|word| word == "no") =>
            {
                patch.apply
            }
            ([patch], ["discard"]) => patch.discard,
            _ => return None,
        };
        Some(json!({ "nodes": { "n0": { "neuro": neuro, "on_error": "abort" } } }).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_answer_settles_a_patch() {
        let waiting = Waiting {
            draft: None,
            patches: vec![PATCHES[0]],
        };
        assert!(
            waiting
                .plan_for("Yes, apply the patch!")
                .unwrap()
                .contains("code_patch_apply")
        );
        assert!(
            waiting
                .plan_for("no, discard it")
                .unwrap()
                .contains("code_patch_discard")
        );
        for message in [
            "don't apply it",
            "apply the patch?",
            "apply no changes",
            "apply it and run the program",
        ] {
            assert_eq!(waiting.plan_for(message), None, "{message}");
        }
        assert_eq!(Waiting::default().plan_for("apply patch"), None);
    }
}
