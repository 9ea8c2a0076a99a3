//! Names that the Python Neo's step lists could use.

use neo_plan::Draft;
use neo_policy::Profile;
use neo_registry::Registry;

/// Each with what it stands for where it is not on offer itself.
const ALIASES: [(&str, &str); 2] = [
    ("write_file", "code_file_write"),
    ("project_creator", "code_project_manager"),
];

pub(crate) fn resolve_aliases(draft: &mut Draft, profile: &Profile, registry: &Registry) {
    for (alias, neuro) in ALIASES {
        if profile.allows(neuro) && !(profile.allows(alias) && registry.knows(alias)) {
            draft.redirect(alias, neuro);
        }
    }
}
