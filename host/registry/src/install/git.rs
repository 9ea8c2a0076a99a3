//! A git repository as a source. Its files are written out with no hook, filter or submodule, so none of it runs.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use neo_outside::download;
use neo_protocol::{limits, text};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use url::Url;

/// A line of `git ls-tree` has about this much, on average.
const LISTED_BYTES: usize = 256;

#[derive(Debug, Clone)]
pub struct Repository {
    url: Url,
    /// A branch, a tag or a commit. By default, its `HEAD`.
    revision: Option<String>,
    /// The neuro's folder in it.
    pub(super) folder: String,
}

pub(super) struct Checkout {
    temporary: TempDir,
    /// The same repository, at the commit that was fetched.
    pub pinned: Repository,
}

impl Repository {
    /// `URL[@REVISION][#FOLDER]`, or the address of a folder's page on GitHub.
    pub fn parse(written: &str) -> Option<Self> {
        let (address, folder) = written.split_once('#').unwrap_or((written, ""));
        let mut url = Url::parse(address).ok()?;
        let path = url.path().to_owned();
        let on_github = path
            .split_once("/tree/")
            .filter(|_| url.host_str() == Some("github.com"));
        let (path, revision, folder) = match (on_github, path.rsplit_once('@')) {
            (Some((path, rest)), _) => {
                let (revision, folder) = rest.split_once('/').unwrap_or((rest, ""));
                (path, Some(revision), folder)
            }
            (None, Some((path, revision))) if !revision.contains('/') => {
                (path, Some(revision), folder)
            }
            _ => (path.as_str(), None, folder),
        };
        url.set_path(path.trim_end_matches('/'));
        let is_a_revision =
            |name: &str| name.starts_with(char::is_alphanumeric) && !name.contains([':', '*']);
        let is_sound = (download::is_safe(&url) || url.scheme() == "file")
            && url.username().is_empty()
            && url.password().is_none()
            && revision.is_none_or(is_a_revision)
            && folder.split('/').all(|name| name != "..");
        is_sound.then(|| Self {
            url,
            revision: revision.map(Into::into),
            folder: folder.trim_matches('/').into(),
        })
    }

    pub fn with_folder(&self, folder: &Path) -> Self {
        Self {
            folder: folder.display().to_string(),
            ..self.clone()
        }
    }

    pub fn without_revision(&self) -> Self {
        Self {
            revision: None,
            ..self.clone()
        }
    }

    /// For a skill that is the whole repository.
    pub(super) fn name(&self) -> String {
        crate::default_name(Path::new(self.url.path()).join(&self.folder).as_path())
    }

    pub(super) async fn check_out(&self) -> Result<Checkout, String> {
        let checking_out = async {
            let temporary = tempfile::Builder::new()
                .prefix("neo-git-")
                .tempdir()
                .map_err(|error| error.to_string())?;
            let git = |arguments: &[&str]| git(temporary.path(), arguments);
            run(isolated(git(&["init", "--quiet", "--template=", "tree"]))).await?;
            let revision = self.revision.as_deref().unwrap_or("HEAD");
            // Only this step has the person's own settings, for their proxy and their credentials.
            let mut fetch = git(&[
                "-C",
                "tree",
                "-c",
                "core.hooksPath=/dev/null",
                "fetch",
                "--quiet",
                "--depth=1",
            ]);
            fetch.args([
                "--no-tags",
                "--no-recurse-submodules",
                "--",
                self.url.as_str(),
                revision,
            ]);
            run(fetch).await?;
            let in_the_tree =
                |arguments: &[&str]| isolated(git(&[&["-C", "tree"], arguments].concat()));
            let commit = run(in_the_tree(&["rev-parse", "FETCH_HEAD^{commit}"]))
                .await?
                .trim()
                .to_owned();
            check_size(&run(in_the_tree(&["ls-tree", "-r", "--long", &commit])).await?)?;
            run(in_the_tree(&["checkout", "--quiet", &commit])).await?;
            Ok(Checkout {
                temporary,
                pinned: Self {
                    revision: Some(commit),
                    ..self.clone()
                },
            })
        };
        tokio::time::timeout(limits::DOWNLOAD_TIME, checking_out)
            .await
            .map_err(|_| "the download took too long; try again")?
    }
}

impl Checkout {
    pub fn root(&self) -> PathBuf {
        self.temporary.path().join("tree")
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "git+{}", self.url)?;
        if let Some(revision) = &self.revision {
            write!(formatter, "@{revision}")?;
        }
        if !self.folder.is_empty() {
            write!(formatter, "#{}", self.folder)?;
        }
        Ok(())
    }
}

fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut git = Command::new("git");
    // Neo may itself have been started by a hook.
    for variable in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
    ] {
        git.env_remove(variable);
    }
    git.current_dir(folder)
        .args(arguments)
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_ALLOW_PROTOCOL", "https:http:file");
    git.stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    git
}

/// A repository's `.gitattributes` could otherwise choose one of the person's filters.
fn isolated(mut git: Command) -> Command {
    git.env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    git.env_remove("GIT_CONFIG_COUNT")
        .env_remove("GIT_CONFIG_PARAMETERS");
    git
}

/// Gives its stdout.
async fn run(mut git: Command) -> Result<String, String> {
    let mut child = git
        .spawn()
        .map_err(|error| format!("cannot start git ({error}); install it"))?;
    let stdout = child.stdout.take().ok_or("git has no stdout")?;
    let most = limits::REPOSITORY_FILES * LISTED_BYTES;
    let reading = async {
        let mut printed = Vec::new();
        stdout
            .take(most as u64)
            .read_to_end(&mut printed)
            .await
            .map(|_| printed)
    };
    let (printed, output) =
        tokio::try_join!(reading, child.wait_with_output()).map_err(|error| error.to_string())?;
    if printed.len() == most {
        return Err(too_large());
    } else if !output.status.success() {
        let said = text::one_line(&text::read_loosely(&output.stderr));
        return Err(format!("git said: {}", text::shorten(&said, 400)));
    }
    Ok(text::read_loosely(&printed))
}

/// A small repository can unfold into a huge one.
fn check_size(listing: &str) -> Result<(), String> {
    let sizes = listing
        .lines()
        .filter_map(|line| line.split_whitespace().nth(3)?.parse::<u64>().ok());
    let is_small = listing.lines().count() <= limits::REPOSITORY_FILES
        && sizes.sum::<u64>() <= limits::REPOSITORY_BYTES;
    is_small.then_some(()).ok_or_else(too_large)
}

fn too_large() -> String {
    let files = limits::REPOSITORY_FILES;
    let size = limits::size(limits::REPOSITORY_BYTES);
    format!(
        "it has more than {files} files or {size}; clone it yourself, and install the skill's folder"
    )
}
