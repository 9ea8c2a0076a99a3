//! Package caches, which last from one command in a workspace to the next.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use neo_jail::JailMount;

use super::environment::paths_in;
use super::folders::{RunFolder, remove_tree};

/// The person's own may hold tokens and other data, so these start empty.
const OWN: [&str; 3] = [".cache", ".npm", ".local/share/pnpm/store"];

#[derive(Default)]
pub(super) struct Caches {
    pub mounts: Vec<JailMount>,
    /// Each upper layer, and the folder that it is to go into.
    additions: Vec<(PathBuf, PathBuf)>,
}

impl Caches {
    /// They are kept in `kept`. With `shares`, the packages that the person has fetched show in them too.
    pub fn new(home: &Path, kept: &Path, run: &RunFolder, shares: bool) -> io::Result<Self> {
        let mut caches = Self::default();
        let in_or = |variable, name| {
            paths_in(variable)
                .into_iter()
                .next()
                .unwrap_or_else(|| home.join(name))
        };
        let cargo = in_or("CARGO_HOME", ".cargo");
        let go = in_or("GOPATH", "go");
        // Cargo keeps locks there, and the person's has their tokens.
        if !cargo.starts_with(home) {
            caches.mounts.push(JailMount::Writable {
                source: run.make("cargo")?,
                target: cargo.clone(),
            });
        }
        let config = cargo.join("config.toml");
        let has_no_credentials = |text: String| {
            !["token", "password", "@", "[env]"]
                .iter()
                .any(|sign| text.contains(sign))
        };
        if shares && fs::read_to_string(&config).is_ok_and(has_no_credentials) {
            caches.mounts.push(JailMount::ReadOnly {
                source: config.clone(),
                target: config,
            });
        }
        let shared = [
            ("cargo-registry", cargo.join("registry")),
            ("cargo-git", cargo.join("git")),
            ("go", go.join("pkg/mod")),
            ("maven", home.join(".m2/repository")),
        ];
        let own = OWN.map(|path| (path.replace('/', "-"), home.join(path), false));
        let shared = shared.map(|(name, target)| {
            let is_shared = shares && target.is_dir();
            (name.to_owned(), target, is_shared)
        });
        for (name, target, is_shared) in own.into_iter().chain(shared) {
            let source = kept.join(&name);
            fs::create_dir_all(&source)?;
            if !is_shared {
                caches.mounts.push(JailMount::Writable { source, target });
                continue;
            }
            // Two overlays cannot share an upper layer, so each command has its own.
            let upper = run.make(&name)?;
            let work = run.make(&format!("{name}-work"))?;
            caches.additions.push((upper.clone(), source.clone()));
            caches.mounts.push(JailMount::Overlay {
                lower: vec![source, target.clone()],
                upper,
                work,
                target,
            });
        }
        Ok(caches)
    }

    /// Call it once the command has ended by itself. What cannot be kept is only fetched again.
    pub fn keep_additions(&self) {
        for (upper, kept) in &self.additions {
            let _ = merge(upper, kept);
        }
    }
}

fn merge(from: &Path, into: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let source = entry.path();
        let target = into.join(entry.file_name());
        let is_a_folder = entry.file_type()?.is_dir();
        if is_a_folder {
            // Go makes its folders read-only.
            fs::set_permissions(&source, Permissions::from_mode(0o755))?;
        }
        match target.symlink_metadata().map(|found| found.is_dir()) {
            Ok(true) if is_a_folder => {
                fs::set_permissions(&target, Permissions::from_mode(0o755))?;
                merge(&source, &target)?;
                continue;
            }
            Ok(true) => remove_tree(&target)?,
            Ok(false) => fs::remove_file(&target)?,
            Err(_) => {}
        }
        fs::rename(source, target)?;
    }
    Ok(())
}
