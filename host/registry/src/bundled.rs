//! The neuros in the binary, each compiled on first use.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use neo_bundled::BundledCode;
use neo_interpreters::BundledCommand;
use neo_policy::{HostPattern, Manifest, Roles};
use tokio::sync::OnceCell;
use url::Url;

use crate::files::SCRIPT_FILE;
use crate::loader::Loader;
use crate::manifest_format::ManifestFormat;
use crate::{Listing, Neuro, Origin, Package, Sources, Unavailable};

pub fn roles() -> Result<Roles, String> {
    let roles: Roles = toml::from_str(neo_bundled::ROLES).map_err(|error| error.to_string())?;
    // Each manifest starts with its name, and parsing them all would slow every start.
    let names = neo_bundled::NEUROS
        .iter()
        .filter_map(|neuro| neuro.manifest.split_once("name = \"")?.1.split('"').next());
    Ok(Roles {
        bundled: names.map(str::to_owned).collect(),
        ..roles
    })
}

pub(crate) struct Bundled {
    manifest: Arc<Manifest>,
    source: Cow<'static, str>,
    prompt: Option<Cow<'static, str>>,
    code: &'static BundledCode,
    loaded: OnceCell<Arc<Neuro>>,
}

/// The search neuro gets the one host of the `search_url` that a person set, and the address as its prompt.
pub(crate) fn all(search_url: Option<&Url>) -> Result<BTreeMap<String, Bundled>, String> {
    let search = roles()?.web_search;
    let entry = |embedded: &'static neo_bundled::BundledNeuro| {
        let mut source = Cow::from(embedded.manifest);
        let mut prompt = embedded.prompt.map(Cow::from);
        if let Some(url) =
            search_url.filter(|_| source.starts_with(&format!("name = \"{search}\"")))
        {
            let host = HostPattern::of_url(url)
                .ok_or("`search_url` must be a URL like https://example.com")?;
            source = source
                .replace("hosts = []", &format!("hosts = [\"{host}\"]"))
                .into();
            prompt = Some(url.to_string().into());
        }
        let manifest = Arc::new(Manifest::parse(&source)?);
        Ok((
            manifest.name.clone(),
            Bundled {
                manifest,
                source,
                prompt,
                code: embedded.code,
                loaded: OnceCell::new(),
            },
        ))
    };
    neo_bundled::NEUROS.iter().map(entry).collect()
}

impl Bundled {
    pub fn listing(&self) -> Listing {
        Listing {
            manifest: self.manifest.clone(),
            origin: Origin::Bundled,
            installed: None,
        }
    }

    pub async fn load(&self, loader: &Loader) -> Result<Arc<Neuro>, Unavailable> {
        // Boxed, since it runs once and every call would carry its size.
        let compile = || Box::pin(self.compile(loader));
        let loaded = self.loaded.get_or_try_init(compile).await.cloned();
        loaded.map_err(|why| {
            Unavailable::Broken(format!("`{}` cannot run: {why}", self.manifest.name))
        })
    }

    async fn compile(&self, loader: &Loader) -> Result<Arc<Neuro>, String> {
        let name = &self.manifest.name;
        let mut sources = Sources::new(ManifestFormat::NeuroToml, self.source.as_ref().into());
        sources.prompt = self.prompt.as_deref().map(Into::into);
        let package = match *self.code {
            BundledCode::Component(wasm) => Package::of_wasm(wasm.into(), sources, name)?,
            BundledCode::Script(main) => Package::of_script(Sources {
                script: [(SCRIPT_FILE.into(), main.into())].into(),
                ..sources
            })?,
            BundledCode::Command(argv) => {
                return Ok(self.command(BundledCommand::new(loader.interpreters.clone(), argv)));
            }
        };
        Ok(loader
            .load(&package, &Origin::Bundled, name)
            .await?
            .swap_remove(0))
    }

    fn command(&self, program: BundledCommand) -> Arc<Neuro> {
        Arc::new(Neuro {
            manifest: self.manifest.clone(),
            origin: Origin::Bundled,
            installed: None,
            prompt: None,
            program: Arc::new(program),
            plan: None,
            version: String::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_bundled_manifest_is_sound() {
        let all = super::all(None).unwrap();
        assert_eq!(all.len(), neo_bundled::NEUROS.len(), "two share a name");
        all.values()
            .for_each(|bundled| bundled.manifest.verify().unwrap());
    }

    #[test]
    fn every_role_names_a_bundled_neuro() {
        let all = super::all(None).unwrap();
        let roles = super::roles().unwrap();
        let called = [
            roles.planner,
            roles.replier,
            roles.small_planner,
            roles.file_writer,
            roles.classifier,
            roles.compactor,
            roles.finder,
            roles.todo_list,
        ];
        let special = [roles.sub_agent, roles.project_manager, roles.web_search];
        for name in called.iter().chain(&special).chain(&roles.essential) {
            assert!(all.contains_key(name), "{name}");
        }
        let examples = roles.examples;
        let messages = [
            examples.call,
            examples.pipe,
            examples.files,
            examples.neuros,
        ];
        for call in messages.iter().flat_map(|message| message.split('|')) {
            assert!(
                all.contains_key(call.split_whitespace().next().unwrap()),
                "{call}"
            );
        }
    }
}
