//! Where a neuro can come from.

use std::fmt;
use std::path::{Path, PathBuf};

use neo_policy::ManifestFormat;
use neo_protocol::{Failure, limits, text};
use oci_client::Reference;
use reqwest::Url;

use super::artifact::Artifact;
use super::download::{self, Progress};
use super::{agent_skill, oci};
use crate::files::{self, CODE_FILE};
use crate::location::{Location, Purpose};
use crate::signature;

#[derive(Debug, Clone)]
pub enum Source {
    /// An absolute one, to a file or a folder.
    Path(PathBuf),
    Url(Url),
    Registry(Reference),
}

impl Source {
    /// A relative path starts at `base`.
    pub fn parse(written: &str, base: &Path) -> Result<Self, Failure> {
        let invalid =
            |why: &str| Failure::invalid_input(format!("`{}` {why}", text::shorten(written, 200)));
        match written.split_once("://") {
            Some(("oci", rest)) => {
                // With no host, the library would go to Docker Hub, which nobody named.
                let has_a_host = rest
                    .split_once('/')
                    .is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
                let reference = rest.parse().ok().filter(|_| has_a_host);
                reference.map(Self::Registry).ok_or_else(|| {
                    invalid("is not a reference; write it like oci://HOST/NAME:TAG, in lower case")
                })
            }
            Some(_) => match Url::parse(written).ok().filter(download::is_safe) {
                Some(url) if url.password().is_none() && url.username().is_empty() => {
                    Ok(Self::Url(url))
                }
                Some(_) => Err(Failure::invalid_input(
                    "a URL with a password would be kept in the lock file; download the file, and install that",
                )),
                None => Err(invalid("must start with https:// or oci://")),
            },
            None => {
                let path = std::path::absolute(base.join(written))
                    .map_err(|error| invalid(&format!("cannot be used: {error}")))?;
                Ok(Self::Path(path.canonicalize().unwrap_or(path)))
            }
        }
    }

    /// What a foreign component with no manifest is called.
    pub(super) fn default_name(&self) -> String {
        crate::default_name(match self {
            Self::Path(path) => path,
            Self::Url(url) => url.path().as_ref(),
            Self::Registry(reference) => reference.repository().as_ref(),
        })
    }

    pub(super) async fn read(&self, progress: Progress<'_>) -> Result<Artifact, Failure> {
        let plain = |wasm| Artifact {
            wasm,
            ..Artifact::default()
        };
        let read = match self {
            Self::Path(folder) if folder.is_dir() => {
                return of_folder(folder)
                    .map_err(|why| Failure::invalid_input(format!("{self}: {why}")));
            }
            Self::Path(file) if file.ends_with(agent_skill::FILE) => {
                return of_folder(file.parent().unwrap_or(file))
                    .map_err(|why| Failure::invalid_input(format!("{self}: {why}")));
            }
            Self::Path(file) => {
                let missing = |error: std::io::Error| {
                    let error = if error.kind() == std::io::ErrorKind::NotFound {
                        "it is not there".into()
                    } else {
                        error.to_string()
                    };
                    format!(
                        "cannot read {self}: {error}; give a .wasm file, a folder, an https:// URL or oci://"
                    )
                };
                return files::read_code(file)
                    .map(plain)
                    .map_err(|error| Failure::invalid_input(missing(error)));
            }
            Self::Url(url) => {
                download::get(url, |request| request, limits::COMPONENT_BYTES, progress)
                    .await
                    .map(plain)
            }
            Self::Registry(reference) => oci::pull(reference, progress).await,
        };
        read.map_err(|why| Failure::failed(format!("cannot fetch {self}: {why}")))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(formatter),
            Self::Url(url) => url.fmt(formatter),
            Self::Registry(reference) => write!(formatter, "oci://{}", reference.whole()),
        }
    }
}

/// The folder as one file. A signed file is taken as it is, whatever lies beside it.
fn of_folder(folder: &Path) -> Result<Artifact, String> {
    let built = files::with_extension(folder, "wasm");
    let manifests = ManifestFormat::ALL.map(|format| folder.join(format.file_name()));
    built
        .iter()
        .chain(&manifests)
        .chain(&files::wit_files(folder))
        .try_for_each(|file| files::check_inside(folder, file))?;
    let code = if let [only] = built.as_slice() {
        only.clone()
    } else {
        folder.join(CODE_FILE)
    };
    if let Some(wasm) = files::read_code(&code)
        .ok()
        .filter(|wasm| signature::split(wasm).is_some())
    {
        return Ok(Artifact {
            wasm,
            ..Artifact::default()
        });
    }
    if built.is_empty() && !files::is_script(folder) {
        if folder.join(agent_skill::FILE).exists() {
            return agent_skill::pack(folder);
        }
        return Err(match files::has_manifest(folder) {
            true => "it has only source, and installing never builds, since a build runs a stranger's code outside the \
                     sandbox. Ask for its .wasm; or if you trust it, run `neo skill build` there first",
            false => "it has no neuro.toml, .wasm file or SKILL.md; name the neuro's own folder",
        }
        .into());
    }
    Ok(Artifact {
        wasm: Location::of_folder(folder.into())
            .read(Purpose::Loading)?
            .pack(),
        ..Artifact::default()
    })
}
