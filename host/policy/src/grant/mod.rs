//! One call's rights: the manifest's request, cut down by consent, profile, mode and params.

mod asks;
mod commands;
mod context;
mod exposure;
mod files;
mod footprint;
mod net;
mod rights;
mod scope;
mod spec;

pub use asks::Ask;
pub use context::PolicyContext;
pub use files::FileRights;
pub use footprint::Footprint;
pub use net::{HostAccess, NetRights};
pub use rights::{Capability, Grant};
pub use scope::GuestRoot;
pub use spec::GrantSpec;

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::{Value, json};

    use std::sync::Arc;

    use neo_protocol::Failure;

    use super::*;
    use crate::manifest::tests::manifest;
    use crate::{Consent, ConsentState, Mode, Profile};

    pub fn setting(mode: Mode) -> PolicyContext {
        let profile = Profile::parse("p", "{}", &Default::default()).unwrap();
        let root = GuestRoot {
            workspace_paths: ["/work".into()].into(),
            ..GuestRoot::default()
        };
        PolicyContext {
            root,
            ..PolicyContext::new(profile, mode)
        }
    }

    pub fn grant(
        rest: &str,
        allow: &[&str],
        setting: &PolicyContext,
        params: Value,
    ) -> Result<Arc<Grant>, Failure> {
        let manifest = Arc::new(manifest(rest));
        let allow: Vec<String> = allow.iter().map(|entry| entry.to_string()).collect();
        let consent = Some(Consent::grant(&manifest, None, &allow).unwrap());
        let consent_state = ConsentState {
            consent,
            ..ConsentState::default()
        };
        Grant::new(
            &manifest,
            &consent_state,
            setting,
            &mut params.as_object().cloned().unwrap(),
        )
        .map(Arc::new)
    }

    #[test]
    fn a_capability_is_off_when_absent() {
        let grant = grant(
            "[capabilities]\nstore = true",
            &[],
            &setting(Mode::Autonomous),
            json!({}),
        )
        .unwrap();
        assert!(grant.check(Capability::Store).is_ok());
        assert!(
            grant
                .check(Capability::Model)
                .unwrap_err()
                .remedy
                .unwrap()
                .contains("`model = true`")
        );
    }

    #[test]
    fn a_profile_forbids_what_it_hides() {
        let profile = Profile::parse("p", r#"{"neuros": "other"}"#, &Default::default()).unwrap();
        assert!(
            grant(
                "",
                &[],
                &PolicyContext::new(profile, Mode::Balanced),
                json!({})
            )
            .is_err()
        );
    }
}
