//! The neuros in the binary, each compiled on first use.

use std::collections::BTreeMap;
use std::sync::Arc;

use neo_policy::sandbox::{Code, Sandbox};
use neo_policy::{Manifest, ManifestFormat};
use tokio::sync::OnceCell;

use crate::{Listing, Neuro, Origin, Unavailable};

pub(crate) struct Bundled {
    manifest: Arc<Manifest>,
    embedded: &'static neo_bundled::Neuro,
    loaded: OnceCell<Arc<Neuro>>,
}

pub(crate) fn all() -> Result<BTreeMap<String, Bundled>, String> {
    let entry = |embedded: &'static neo_bundled::Neuro| {
        let manifest = Arc::new(Manifest::parse(ManifestFormat::NeuroToml, embedded.manifest)?);
        Ok((manifest.name.clone(), Bundled { manifest, embedded, loaded: OnceCell::new() }))
    };
    neo_bundled::NEUROS.iter().map(entry).collect()
}

impl Bundled {
    pub fn listing(&self) -> Listing {
        Listing { manifest: self.manifest.clone(), origin: Origin::Bundled }
    }

    pub async fn load(&self, sandbox: &dyn Sandbox) -> Result<Arc<Neuro>, Unavailable> {
        let load = || async {
            let program = sandbox.load(Code { wasm: self.embedded.wasm.into(), bundled: true }).await;
            let program = program
                .map_err(|why| Unavailable::Broken(format!("`{}` cannot run: {why}", self.manifest.name)))?;
            let prompt = self.embedded.prompt.map(Arc::from);
            Ok(Arc::new(Neuro { manifest: self.manifest.clone(), origin: Origin::Bundled, prompt, program }))
        };
        self.loaded.get_or_try_init(load).await.cloned()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_bundled_manifest_is_sound() {
        let all = super::all().unwrap();
        assert_eq!(all.len(), neo_bundled::NEUROS.len(), "two share a name");
        all.values().for_each(|bundled| bundled.manifest.verify().unwrap());
    }
}
