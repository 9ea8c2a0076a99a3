//! File contents, each stored once under its SHA-256.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

pub(super) struct Blobs(pub PathBuf);

/// What to do with a file's content while finding its state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    /// Only hash it.
    No,
    /// Store it, where it is safe from a power cut by other means or need not be.
    Copy,
    /// Store it and sync, since the original is about to be destroyed.
    Durably,
}

impl Blobs {
    pub fn path(&self, hash: &str) -> PathBuf {
        self.0.join(hash)
    }

    /// Gives the file's hash and size.
    pub fn put(&self, file: &mut File, keep: Keep) -> io::Result<(String, u64)> {
        let (hash, size) = copy_hashing(file, &mut io::sink())?;
        if keep == Keep::No || self.renew(&hash, size, keep) {
            return Ok((hash, size));
        }
        super::disk::make_folder(&self.0)?;
        let mut copy = tempfile::Builder::new().make_in(&self.0, create_private)?;
        file.rewind()?;
        // Hashed again, in case it has changed in between.
        let (hash, size) = copy_hashing(file, &mut copy)?;
        let copy = copy.persist(self.path(&hash))?;
        if keep == Keep::Durably {
            copy.sync_all()?;
            super::disk::sync_folder(&self.0)?;
        }
        Ok((hash, size))
    }

    /// Makes sure that this content is stored, as a copy that was never synced may not be.
    pub fn repair(&self, content: &[u8]) -> io::Result<()> {
        let path = self.path(&hex::encode(Sha256::digest(content)));
        if fs::read(&path).is_ok_and(|stored| stored == content) {
            return Ok(());
        }
        super::disk::make_folder(&self.0).and_then(|()| fs::write(path, content))
    }

    /// Marks a content as in use, so that it is not collected. False if it is not there, or not whole.
    pub fn renew(&self, hash: &str, size: u64, keep: Keep) -> bool {
        let renew = || {
            let file = File::open(self.path(hash))?;
            file.set_modified(SystemTime::now())?;
            if keep == Keep::Durably {
                file.sync_all()?;
            }
            Ok::<_, io::Error>(file.metadata()?.len() == size)
        };
        renew().unwrap_or(false)
    }

    /// Opens a content, having made sure that it is what was stored.
    pub fn open(&self, hash: &str) -> io::Result<File> {
        let lost =
            || io::Error::other("its earlier content is missing from Neo's home, or damaged");
        let mut file = match File::open(self.path(hash)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(lost()),
            file => file?,
        };
        if hash_of(&mut file)? != hash {
            return Err(lost());
        }
        file.rewind().map(|()| file)
    }

    pub fn collect(&self, wanted: &HashSet<String>, stored_before: SystemTime) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let is_old = entry
                .metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|time| time < stored_before);
            if is_old && !wanted.contains(&*entry.file_name().to_string_lossy()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    // Here, since the temporary file's own error would hide that descriptors have run out.
    super::disk::with_descriptors(|| {
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
    })
}

pub(crate) fn hash_of(file: &mut File) -> io::Result<String> {
    Ok(copy_hashing(file, &mut io::sink())?.0)
}

fn copy_hashing(from: &mut impl Read, to: &mut impl Write) -> io::Result<(String, u64)> {
    let mut hasher = Sha256::new();
    let mut size = 0;
    let mut buffer = [0; 16 << 10];
    loop {
        let read = from.read(&mut buffer)?;
        if read == 0 {
            return Ok((hex::encode(hasher.finalize()), size));
        }
        hasher.update(&buffer[..read]);
        to.write_all(&buffer[..read])?;
        size += read as u64;
    }
}
