//! Reads what a command changed from its upper layer. Nothing runs any more, so the layer holds still.

use std::collections::HashSet;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use neo_protocol::{Failure, encode_name, limits};

use super::layers::Overlay;
use super::mask::{OPAQUE, is_a_placeholder};
use super::repositories;
use super::step::{OverlayAction, OverlayStep, Place, refuse};
use crate::caches::{self, is_a_cache};
use crate::git::{guard, index, objects};
use crate::resolve::join;
use crate::view::Files;

pub struct CommandChanges {
    /// In the order to take them.
    pub(super) steps: Vec<OverlayStep>,
    /// Why none of them may be kept.
    pub(super) veto: Option<Failure>,
}

impl CommandChanges {
    /// What the command may not change is left out, and noted as refused.
    pub(crate) fn read(files: &Files, overlay: &Overlay) -> io::Result<Self> {
        let mut reader = Reader {
            withheld: None,
            files,
            overlay,
            steps: Vec::new(),
        };
        fs::set_permissions(&overlay.upper, Permissions::from_mode(0o700))?;
        if let Some(place) = reader.enter(&overlay.base, &overlay.upper, Place::default())? {
            reader.read_folder(&overlay.base, &overlay.upper, place)?;
        }
        let steps = repositories::guard(files, overlay, reader.steps)?;
        // Git would otherwise take the file for changed by the person, and the next commit would say so.
        let stages = steps.iter().any(|step| index::is_an_index(&step.path));
        Ok(Self {
            veto: reader.withheld.filter(|_| stages),
            steps,
        })
    }

    /// Whether it changed more than caches.
    pub fn matter(&self) -> bool {
        self.steps.iter().any(|step| !step.place.is_in_a_cache)
    }
}

struct Reader<'a> {
    /// The first change that the grant does not allow.
    withheld: Option<Failure>,
    files: &'a Files,
    overlay: &'a Overlay,
    steps: Vec<OverlayStep>,
}

impl Reader<'_> {
    /// The place inside a folder. `None` if none of its changes may be kept.
    fn enter(&self, path: &str, upper: &Path, above: Place) -> io::Result<Option<Place>> {
        let root = &self.files.root;
        let had = |name: &str| root.has(&join(path, name));
        let has = |name: &str| upper.join(name).symlink_metadata().is_ok() || had(name);
        let mut place = above;
        place.is_replaced |= xattr::get(upper, OPAQUE)?.is_some_and(|value| value == b"y");
        place.is_in_a_cache |= if root.has(path) {
            is_a_cache(path, had)
        } else {
            is_a_cache(path, has)
        };
        let is_a_repository = guard::is_dot_git(path) || guard::looks_like_a_repository(has);
        if let Some(length) = above.repository.filter(|_| is_a_repository) {
            if !guard::may_be_a_repository(path[length..].trim_start_matches('/')) {
                refuse(self.files, path, repositories::COULD_RUN);
                return Ok(None);
            }
        } else if is_a_repository {
            let was_guarded = guard::is_dot_git(path) || guard::looks_like_a_repository(had);
            if !was_guarded && guard::SETTINGS.into_iter().any(had) {
                refuse(self.files, &join(path, "HEAD"), repositories::COULD_RUN);
                return Ok(None);
            }
            place.repository = Some(path.len());
        }
        Ok(Some(place))
    }

    fn read_folder(&mut self, folder: &str, upper: &Path, place: Place) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(upper)?.collect::<Result<_, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        let mut seen = HashSet::new();
        for entry in entries {
            let path = join(folder, &encode_name(&entry.file_name()));
            self.read_entry(&path, entry.path(), entry.metadata()?, place)?;
            seen.insert(path);
        }
        if place.is_replaced {
            for path in self
                .files
                .root
                .children(folder)?
                .iter()
                .filter(|path| !seen.contains(*path))
            {
                self.remove(path, place)?;
            }
        }
        Ok(())
    }

    fn read_entry(
        &mut self,
        path: &str,
        source: PathBuf,
        metadata: Metadata,
        place: Place,
    ) -> io::Result<()> {
        let kind = metadata.file_type();
        if kind.is_char_device() {
            return self.remove(path, place).map(drop);
        } else if kind.is_socket() || kind.is_fifo() || !self.may_change(path) {
            return Ok(());
        } else if path.matches('/').count() >= limits::PATH_DEPTH {
            return Err(io::Error::other(format!(
                "a path may have {} names at most",
                limits::PATH_DEPTH
            )));
        }
        if !kind.is_symlink() {
            // The command may have shut Neo out of it.
            let own = if kind.is_dir() { 0o700 } else { 0o600 };
            if metadata.mode() & own != own {
                fs::set_permissions(&source, Permissions::from_mode(metadata.mode() | own))?;
            }
        }
        let real = self.files.root.metadata(path)?;
        let is_in_the_way = real
            .as_ref()
            .is_some_and(|real| real.is_dir() != kind.is_dir());
        if !kind.is_dir()
            && let Err(refusal) = self.files.check_hooks(path, false)
        {
            // Installing packages writes the same hooks again.
            if !(kind.is_file() && real.is_some_and(|real| self.is_a_copy(path, &source, &real))) {
                self.withhold(refusal);
            }
            return Ok(());
        }
        if kind.is_dir() {
            let Some(inside) = self.enter(path, &source, place)? else {
                return Ok(());
            };
            if is_in_the_way && !self.remove(path, place)? {
                return Ok(());
            }
            let mode = metadata.mode() & 0o3777 | 0o500;
            let real_mode = real.map(|real| cap_std::fs::MetadataExt::mode(&real) & 0o3777 | 0o500);
            if is_in_the_way || real_mode != Some(mode) {
                self.push(path, OverlayAction::Folder { mode }, inside);
            }
            return self.read_folder(path, &source, inside);
        }
        if real.is_none()
            && path.rsplit('/').next() == Some(caches::TAG)
            && self.files.root.has(crate::resolve::parent_of(path))
            && !place.is_in_a_cache
        {
            refuse(self.files, path, "it would mark your files as a cache");
            return Ok(());
        }
        if kind.is_file() && !self.overlay.placeholders.is_empty() && is_a_placeholder(&source)? {
            refuse(
                self.files,
                path,
                "it is a copy of a file that is hidden from commands, and lacks its content",
            );
            return Ok(());
        }
        // Git only touches an object that it has already.
        let is_a_known_object = real.is_some() && objects::is_named_by_its_hash(path);
        if !is_a_known_object
            && (!is_in_the_way || self.remove(path, place)?)
            && !self.is_as_it_was(path, &source, &metadata)?
        {
            self.push(
                path,
                OverlayAction::Put {
                    source,
                    metadata: Box::new(metadata),
                },
                place,
            );
        }
        Ok(())
    }

    /// Opening a file for writing is enough to copy it up.
    fn is_as_it_was(&self, path: &str, source: &Path, new: &Metadata) -> io::Result<bool> {
        use cap_std::fs::MetadataExt;
        let is_alike = self.files.root.metadata(path)?.is_some_and(|real| {
            (real.mode(), real.len(), real.mtime(), real.mtime_nsec())
                == (new.mode(), new.len(), new.mtime(), new.mtime_nsec())
        });
        Ok(is_alike && new.is_file() && self.files.root.has_content_of(path, source)?)
    }

    fn is_a_copy(&self, path: &str, source: &Path, real: &cap_std::fs::Metadata) -> bool {
        real.is_file()
            && self
                .files
                .root
                .has_content_of(path, source)
                .unwrap_or(false)
    }

    /// False if some of it has to stay.
    fn remove(&mut self, path: &str, mut place: Place) -> io::Result<bool> {
        let root = &self.files.root;
        let Some(real) = root.metadata(path)? else {
            return Ok(true);
        };
        if !self.may_change(path) {
            return Ok(false);
        }
        if !real.is_dir()
            && let Err(refusal) = self.files.check_hooks(path, false)
        {
            self.withhold(refusal);
            return Ok(false);
        }
        let mut is_empty = true;
        if real.is_dir() {
            place.is_in_a_cache |= is_a_cache(path, |name| root.has(&join(path, name)));
            for child in root.children(path)? {
                is_empty &= self.remove(&child, place)?;
            }
        } else if !real.is_file() && !real.is_symlink() {
            refuse(
                self.files,
                path,
                "Neo could not put a pipe or a socket back",
            );
            return Ok(false);
        }
        if is_empty {
            self.push(path, OverlayAction::Remove, place);
        }
        Ok(is_empty)
    }

    fn may_change(&mut self, path: &str) -> bool {
        let Overlay {
            hidden,
            skill_files,
            base,
            ..
        } = self.overlay;
        if hidden.contains(path) {
            refuse(self.files, path, "that file is hidden from commands");
        } else if skill_files.contains(&path[join(base, "").len()..]) {
            refuse(self.files, path, "a skill cannot change its own files");
        } else if let Err(refusal) = self.files.rights.check_a_commands_change(path) {
            self.withhold(refusal);
        } else {
            return true;
        }
        false
    }

    fn withhold(&mut self, refusal: Failure) {
        let refusal = self.files.access_log.refuse(refusal);
        self.withheld.get_or_insert(refusal);
    }

    fn push(&mut self, path: &str, action: OverlayAction, place: Place) {
        self.steps.push(OverlayStep {
            path: path.to_owned(),
            action,
            place,
        });
    }
}
