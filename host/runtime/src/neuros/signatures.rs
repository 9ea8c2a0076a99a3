//! What a planner is shown of each neuro. All turns share it, since it is most of what a waiting turn holds.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use neo_policy::Manifest;
use neo_registry::Listing;
use parking_lot::Mutex;
use serde_json::Value;

use super::untrusted_text::{clean_signature, signature};

/// By the neuro's name.
#[derive(Default)]
pub(crate) struct Signatures(Mutex<HashMap<String, Cached>>);

struct Cached {
    manifest: Weak<Manifest>,
    /// `None` unless the neuro is a stranger's.
    is_signed: Option<bool>,
    signature: Arc<Value>,
}

impl Signatures {
    pub fn of(&self, listing: &Listing) -> Arc<Value> {
        let manifest = &listing.manifest;
        let pin = listing.installed.as_ref();
        let has_a_publisher = || pin.is_some_and(|pin| pin.publisher.is_some());
        let is_signed = listing.is_a_strangers().then(has_a_publisher);
        let mut all = self.0.lock();
        if let Some(cached) = all.get(&manifest.name)
            && cached.manifest.as_ptr() == Arc::as_ptr(manifest)
            && cached.is_signed == is_signed
        {
            return cached.signature.clone();
        }
        if all.len() == all.capacity() {
            all.retain(|_, cached| cached.manifest.strong_count() > 0);
        }
        let signature = Arc::new(match is_signed {
            None => signature(manifest),
            Some(is_signed) => {
                let mut signature = clean_signature(manifest);
                signature["untrusted"] = true.into();
                signature["signed"] = is_signed.into();
                signature
            }
        });
        let cached = Cached {
            manifest: Arc::downgrade(manifest),
            is_signed,
            signature: signature.clone(),
        };
        all.insert(manifest.name.clone(), cached);
        signature
    }
}

#[cfg(test)]
mod tests {
    use neo_registry::Origin;

    use super::*;

    fn listing(description: &str) -> Listing {
        let source = format!("name = 'a'\ndescription = '{description}'");
        Listing {
            manifest: Arc::new(Manifest::parse(&source).unwrap()),
            origin: Origin::Bundled,
            installed: None,
        }
    }

    #[test]
    fn it_is_shared_until_the_manifest_or_its_origin_changes() {
        let signatures = Signatures::default();
        let first = listing("one");
        assert!(Arc::ptr_eq(&signatures.of(&first), &signatures.of(&first)));
        let mut second = listing("two");
        assert_eq!(signatures.of(&second)["description"], "two");
        second.origin = Origin::Mcp("server".into());
        assert_eq!(signatures.of(&second)["untrusted"], true);
    }
}
