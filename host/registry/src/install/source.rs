//! Where a neuro can come from.

use std::fmt;
use std::path::{Path, PathBuf};

use neo_protocol::{Failure, limits, text};
use oci_client::Reference;
use reqwest::Url;

use super::artifact::Artifact;
use super::git::{Checkout, Repository};
use super::{folder, oci};
use crate::files::{self, AGENT_SKILL_FILE};
use neo_outside::download::{self, DownloadProgress};

const GIT_HOSTS: [&str; 4] = ["bitbucket.org", "codeberg.org", "github.com", "gitlab.com"];

#[derive(Debug, Clone)]
pub enum InstallSource {
    /// An absolute one, to a file or a folder.
    Path(PathBuf),
    Url(Url),
    Registry(Reference),
    Git(Repository),
}

/// A source whose files are on this machine.
pub(super) enum SourceTree {
    Folder(PathBuf),
    Git(Box<Repository>, Checkout),
}

impl InstallSource {
    /// A relative path starts at `base`.
    pub fn parse(written: &str, base: &Path) -> Result<Self, Failure> {
        let invalid =
            |why: &str| Failure::invalid_input(format!("`{}` {why}", text::shorten(written, 200)));
        let repository = |address: &str| {
            let form = "is not a repository's address; write it like https://HOST/NAME.git@TAG#FOLDER, with no password";
            Repository::parse(address)
                .map(Self::Git)
                .ok_or_else(|| invalid(form))
        };
        match written.split_once("://") {
            Some(_) if is_a_repository(written) => repository(written.trim_start_matches("git+")),
            None if is_on_github(written, base) => {
                repository(&format!("https://github.com/{written}"))
            }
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
                None => Err(invalid("must start with https://, oci:// or file://")),
            },
            None => {
                let path = std::path::absolute(base.join(written))
                    .map_err(|error| invalid(&format!("cannot be used: {error}")))?;
                Ok(Self::Path(path.canonicalize().unwrap_or(path)))
            }
        }
    }

    /// As it is written with no tag, digest or commit, which is the same for all of a neuro's versions.
    pub fn without_version(written: &str) -> String {
        if let Some(repository) = written.strip_prefix("git+").and_then(Repository::parse) {
            return repository.without_revision().to_string();
        }
        let name = written.rfind('/').filter(|_| written.starts_with("oci://"));
        let end = name.and_then(|start| Some(start + written[start..].find([':', '@'])?));
        written[..end.unwrap_or(written.len())].to_owned()
    }

    /// What a foreign component with no manifest is called.
    pub(super) fn default_name(&self) -> String {
        crate::default_name(match self {
            Self::Path(path) => path,
            Self::Url(url) => url.path().as_ref(),
            Self::Registry(reference) => reference.repository().as_ref(),
            Self::Git(repository) => return repository.name(),
        })
    }

    /// `None` if it is a single file.
    pub(super) async fn tree(&self) -> Result<Option<SourceTree>, Failure> {
        Ok(match self {
            Self::Path(folder) if folder.is_dir() => Some(SourceTree::Folder(folder.clone())),
            Self::Path(file) if file.ends_with(AGENT_SKILL_FILE) => file
                .parent()
                .map(|folder| SourceTree::Folder(folder.into())),
            Self::Git(repository) => {
                let checkout = repository.check_out().await;
                let checkout = checkout
                    .map_err(|why| Failure::failed(format!("cannot fetch {self}: {why}")))?;
                Some(SourceTree::Git(Box::new(repository.clone()), checkout))
            }
            _ => None,
        })
    }

    /// For a URL that gave no neuro.
    pub(super) async fn as_a_repository(&self) -> Option<SourceTree> {
        match self {
            Self::Url(url) if !url.path().ends_with(".wasm") => {
                Self::Git(Repository::parse(url.as_str())?)
                    .tree()
                    .await
                    .ok()?
            }
            _ => None,
        }
    }

    pub(super) async fn read(&self, progress: DownloadProgress<'_>) -> Result<Artifact, Failure> {
        let plain = |wasm| Artifact {
            wasm,
            ..Artifact::default()
        };
        if let Some(tree) = self.tree().await? {
            return Ok(tree.read(Path::new(""))?.1);
        }
        let read = match self {
            Self::Git(_) => Err("it is not a file".into()),
            Self::Path(file) => {
                let missing = |error: std::io::Error| {
                    let error = if error.kind() == std::io::ErrorKind::NotFound {
                        "it is not there".into()
                    } else {
                        error.to_string()
                    };
                    format!(
                        "cannot read {self}: {error}; give a .wasm file, a folder, a repository, an https:// URL or oci://"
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

impl fmt::Display for InstallSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(formatter),
            Self::Url(url) => url.fmt(formatter),
            Self::Registry(reference) => write!(formatter, "oci://{}", reference.whole()),
            Self::Git(repository) => repository.fmt(formatter),
        }
    }
}

impl SourceTree {
    /// The one that the source names.
    pub fn folder(&self) -> Result<PathBuf, Failure> {
        match self {
            Self::Folder(folder) => Ok(folder.clone()),
            Self::Git(repository, checkout) => {
                let folder = checkout.root().join(&repository.folder);
                let is_there =
                    folder.is_dir() && files::check_inside(&checkout.root(), &folder).is_ok();
                is_there.then_some(folder).ok_or_else(|| {
                    Failure::invalid_input(format!("{repository} has no such folder"))
                })
            }
        }
    }

    /// The neuro in a folder under that one, with the source that names it alone.
    pub fn read(&self, inner: &Path) -> Result<(InstallSource, Artifact), Failure> {
        let path: PathBuf = self.folder()?.join(inner).components().collect();
        let (source, resolved) = match self {
            Self::Folder(_) => (InstallSource::Path(path.clone()), None),
            Self::Git(repository, checkout) => {
                let folder: PathBuf = Path::new(&repository.folder)
                    .join(inner)
                    .components()
                    .collect();
                (
                    InstallSource::Git(repository.with_folder(&folder)),
                    Some(checkout.pinned.with_folder(&folder).to_string()),
                )
            }
        };
        let artifact = folder::pack(&path, &source.default_name());
        let artifact =
            artifact.map_err(|why| Failure::invalid_input(format!("{source}: {why}")))?;
        Ok((
            source,
            Artifact {
                resolved,
                ..artifact
            },
        ))
    }
}

fn is_a_repository(address: &str) -> bool {
    let is_plainly_one = |url: Url| {
        let path = url
            .path()
            .split('@')
            .next()
            .unwrap_or_default()
            .trim_matches('/');
        let is_a_page = path.split('/').count() == 2 || path.split('/').nth(2) == Some("tree");
        url.scheme() == "file"
            || path.ends_with(".git")
            || is_a_page && GIT_HOSTS.contains(&url.host_str().unwrap_or_default())
    };
    address.starts_with("git+") || Url::parse(address).is_ok_and(is_plainly_one)
}

/// `OWNER/REPOSITORY`, unless that could be a path here with a slip in it.
fn is_on_github(written: &str, base: &Path) -> bool {
    let is_a_name =
        |name: &str| name.starts_with(char::is_alphanumeric) && !name.contains(['/', ' ']);
    let name = written.split(['#', '@']).next().unwrap_or_default();
    name.split_once('/').is_some_and(|(owner, repository)| {
        is_a_name(owner)
            && is_a_name(repository)
            && !repository.ends_with(".wasm")
            && !base.join(owner).exists()
    })
}
