//! A copy of the home as it is at one moment, made while turns go on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use neo_policy::Access;
use neo_protocol::Failure;
use neo_protocol::task::blocking;
use serde::Serialize;
use utoipa::ToSchema;

use crate::exec::Host;

/// What a build makes again.
const LEFT_OUT: [&str; 3] = ["target", "node_modules", ".venv"];

#[derive(Debug, Serialize, ToSchema)]
pub struct Backup {
    #[schema(value_type = String)]
    pub path: PathBuf,
    /// If not, it is a whole home.
    pub is_the_database: bool,
}

/// To a new folder, or only the database to a new file whose name ends in `.db`. It appears whole or not at all.
pub(crate) async fn backup(host: &Host, path: Option<PathBuf>) -> Result<Backup, Failure> {
    let home = host.home.clone();
    let now = || {
        humantime::format_rfc3339_millis(std::time::SystemTime::now())
            .to_string()
            .replace(':', "-")
    };
    let path = crate::home::absolute(&path.unwrap_or_else(|| home.backups().join(now())));
    let cannot = |error: io::Error| {
        Failure::failed(format!(
            "cannot write a backup to {}: {error}",
            path.display()
        ))
    };
    let Some(folder) = path.parent().filter(|_| path.symlink_metadata().is_err()) else {
        return Err(Failure::invalid_input(format!(
            "{} is there already; give a new name",
            path.display()
        )));
    };
    let undo = host.undo.files().contents();
    let mut sources = vec![
        home.config(),
        home.lock_file(),
        home.memory(),
        home.profiles(),
        home.skills(),
    ];
    fs::create_dir_all(folder).map_err(cannot)?;
    if folder.canonicalize().is_ok_and(|real| {
        sources
            .iter()
            .chain([&undo])
            .flat_map(|source| source.canonicalize())
            .any(|source| real.starts_with(source))
    }) {
        return Err(Failure::invalid_input(
            "that is inside what would be copied; choose another place",
        ));
    }
    let mut builder = tempfile::Builder::new();
    let staged = builder
        .prefix(".neo-backup-")
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir_in(folder)
        .map_err(cannot)?;
    let database = staged.path().join("neo.db");
    let is_the_database = path.extension().is_some_and(|end| end == "db");
    // So that no content which the copy refers to is collected before it is copied.
    let _lock = host.undo.lock().await?;
    host.audit.flush().await?;
    let logged = match host.store.copy_to(database.clone()).await {
        Err(neo_store::Error::Copy(why)) => return Err(cannot(io::Error::other(why))),
        logged => logged?,
    };
    sources.extend(without_secrets(&logged).map(|hash| undo.join(hash)));
    let target = path.clone();
    let finish = move || {
        fs::set_permissions(
            &database,
            std::os::unix::fs::PermissionsExt::from_mode(0o600),
        )?;
        fs::File::open(&database)?.sync_all()?;
        if is_the_database {
            return fs::rename(database, target);
        }
        for source in sources.iter().filter(|source| source.exists()) {
            copy(
                &source.canonicalize()?,
                &staged
                    .path()
                    .join(source.strip_prefix(home.path()).map_err(io::Error::other)?),
            )?;
        }
        fs::rename(staged.path(), target)
    };
    blocking(move || Ok(finish())).await?.map_err(cannot)?;
    Ok(Backup {
        path,
        is_the_database,
    })
}

/// The contents that the undo log needs, but for any that a secret file has had.
fn without_secrets(logged: &[(String, String)]) -> impl Iterator<Item = &String> {
    let hashes = |is_secret| -> HashSet<&String> {
        logged
            .iter()
            .filter(|(path, _)| Access::is_secret(path) == is_secret)
            .map(|(_, hash)| hash)
            .collect()
    };
    let secret = hashes(true);
    hashes(false)
        .into_iter()
        .filter(move |hash| !secret.contains(hash))
}

/// A link stays a link. Secret files are left out, as is what vanishes meanwhile.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let copying = || {
        let kind = from.symlink_metadata()?.file_type();
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        if kind.is_symlink() {
            return std::os::unix::fs::symlink(from.read_link()?, to);
        } else if kind.is_file() {
            return fs::copy(from, to).and_then(|_| fs::File::open(to)?.sync_all());
        } else if !kind.is_dir() {
            return Ok(());
        }
        let is_a_neuro = neo_registry::files::has_manifest(from);
        for entry in from.read_dir()? {
            let name = entry?.file_name();
            let is_built = is_a_neuro && LEFT_OUT.iter().any(|built| name == *built);
            if !is_built && !Access::is_secret(&name.to_string_lossy()) {
                copy(&from.join(&name), &to.join(&name))?;
            }
        }
        Ok(())
    };
    copying().or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound && !from.exists() {
            Ok(())
        } else {
            Err(error)
        }
    })
}

impl fmt::Display for Backup {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, how) = match self.is_the_database {
            true => (
                "the database",
                "stop Neo, delete neo.db-wal if it is there, and put this in place of neo.db",
            ),
            false => (
                "Neo's home, with all that was said in its conversations, but without its stored secrets, files such as .env, the token or your signing key,",
                "stop Neo, and put this in place of the home",
            ),
        };
        write!(
            formatter,
            "Copied {what} to {}. To restore it, {how}.",
            self.path.display()
        )
    }
}
