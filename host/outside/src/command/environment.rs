//! A command's environment variables. It gets none that is not listed here or in `command_variables`.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

/// They say where the person's tools are, which version to use, and who the person is to git.
const INHERITED: &str = "USER LOGNAME TZ EMAIL GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL \
    VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV PYENV_ROOT PYENV_VERSION PYTHONPATH PYTHONDONTWRITEBYTECODE \
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN NVM_DIR NVM_BIN VOLTA_HOME JAVA_HOME GOROOT GOPATH \
    ASDF_DIR ASDF_DATA_DIR RBENV_ROOT RBENV_VERSION GEM_HOME GEM_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH";
const FIXED: [(&str, &str); 5] = [
    // Nobody is there to edit a message.
    ("GIT_EDITOR", "true"),
    ("LANG", "C.UTF-8"),
    ("TERM", "dumb"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // So that `git status` changes nothing.
    ("GIT_OPTIONAL_LOCKS", "0"),
];
/// Each tells some tools which certificates to trust.
const CERTIFICATE_VARIABLES: &str = "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO \
    CARGO_HTTP_CAINFO NODE_EXTRA_CA_CERTS DENO_CERT AWS_CA_BUNDLE";
const FOR_THE_PROXY: [(&str, &str); 5] = [
    ("NODE_USE_ENV_PROXY", "1"),
    // Each of these is a request that nobody wanted, and would be a question.
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_audit", "false"),
    ("npm_config_update_notifier", "false"),
    ("RUSTUP_AUTO_INSTALL", "0"),
];

pub(super) type EnvVars = BTreeMap<String, String>;

pub(super) fn common(more: &[String], path: &[PathBuf]) -> EnvVars {
    let inherited = INHERITED
        .split_whitespace()
        .chain(more.iter().map(String::as_str));
    let inherited = inherited.filter_map(|name| Some((name.to_owned(), env::var(name).ok()?)));
    let path = env::join_paths(path)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    owned(FIXED)
        .chain(inherited)
        .chain([("PATH".into(), path)])
        .collect()
}

/// There is no `no_proxy`, since the proxy also tells the jail's own loopback from the machine's.
pub(super) fn of_the_proxy(certificate: &Path) -> impl Iterator<Item = (String, String)> {
    let address = format!("http://127.0.0.1:{}", neo_jail::PROXY_PORT);
    let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"]
        .map(|name| (name.into(), address.clone()));
    let certificates = CERTIFICATE_VARIABLES
        .split_whitespace()
        .map(|name| (name.into(), certificate.display().to_string()));
    owned(FOR_THE_PROXY).chain(proxies).chain(certificates)
}

fn owned(
    pairs: impl IntoIterator<Item = (&'static str, &'static str)>,
) -> impl Iterator<Item = (String, String)> {
    pairs
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()))
}

/// The absolute paths in a variable that lists some.
pub(super) fn paths_in(variable: &str) -> Vec<PathBuf> {
    let listed = env::var_os(variable).unwrap_or_default();
    env::split_paths(&listed)
        .filter(|path| path.is_absolute())
        .collect()
}

pub(super) fn path() -> Vec<PathBuf> {
    let own = Some(paths_in("PATH")).filter(|path| !path.is_empty());
    own.unwrap_or_else(|| {
        ["/usr/local/bin", "/usr/bin", "/bin"]
            .map(PathBuf::from)
            .into()
    })
}

pub(super) fn outside_of(workspace: &Path, path: &[PathBuf]) -> Vec<PathBuf> {
    let is_outside = |folder: &&PathBuf| {
        !folder.starts_with(workspace)
            && folder
                .canonicalize()
                .is_ok_and(|real| !real.starts_with(workspace))
    };
    path.iter().filter(is_outside).cloned().collect()
}

/// Not every system has bash, and most lines need only `sh`.
pub(super) fn with_a_shell_that_exists(argv: &[String], path: &[PathBuf]) -> Vec<String> {
    let mut argv = argv.to_vec();
    if let Some(program) = argv
        .first_mut()
        .filter(|program| *program == neo_policy::SHELL)
        && !path.iter().any(|folder| folder.join(&program).exists())
    {
        *program = "/bin/sh".into();
    }
    argv
}
