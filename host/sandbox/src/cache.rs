//! Compiled code on disk. This is the only place where native code is loaded.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use neo_protocol::limits;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

/// Native code from Neo's own compiler.
pub(crate) struct Compiled(pub(crate) Vec<u8>);

#[derive(Clone)]
pub(crate) struct Cache {
    folder: PathBuf,
}

/// The file for one component on one engine: a checksum, then the code.
#[derive(Clone)]
pub(crate) struct CacheEntry {
    cache: Cache,
    pub name: String,
    pub engine: Engine,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn create(&self) -> io::Result<()> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)
    }

    /// Python's bytecode, by a digest of all that it was made from.
    pub fn bytecode(&self, digest: &str) -> Option<Vec<u8>> {
        let stored = fs::read(self.folder.join(format!("{digest}.pyc"))).ok()?;
        let (checksum, bytecode) = stored.split_first_chunk::<32>()?;
        (checksum[..] == Sha256::digest(bytecode)[..]).then(|| bytecode.to_vec())
    }

    pub fn store_bytecode(&self, digest: &str, bytecode: &[u8]) -> io::Result<()> {
        self.write(
            &format!("{digest}.pyc"),
            Sha256::digest(bytecode).into(),
            bytecode,
        )
    }

    fn write(&self, name: &str, checksum: [u8; 32], code: &[u8]) -> io::Result<()> {
        self.create()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&checksum)?;
        file.write_all(code)?;
        file.persist(self.folder.join(name))?;
        Ok(())
    }

    pub fn entry(self, engine: Engine, wasm: &[u8]) -> CacheEntry {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        crate::preview1::recipe(wasm).hash(&mut settings);
        let name = format!(
            "{}-{:016x}.cwasm",
            hex::encode(Sha256::digest(wasm)),
            settings.finish()
        );
        CacheEntry {
            cache: self,
            name,
            engine,
        }
    }
}

/// Shows that this process is compiling a component, until it is dropped.
pub(crate) struct CompileLock(Option<(fs::File, PathBuf)>);

impl Drop for CompileLock {
    fn drop(&mut self) {
        if let Some((_, path)) = &self.0 {
            let _ = fs::remove_file(path);
        }
    }
}

impl CacheEntry {
    /// The code, or else the job of compiling it. If another process has that job, this waits for it.
    pub fn load_or_claim(&self) -> Result<Component, CompileLock> {
        if let Some(component) = self.load() {
            return Ok(component);
        }
        // Without a lock, the work is at worst done twice.
        let claim = CompileLock(self.lock(limits::COMPILE_TIME).ok());
        self.load().ok_or(claim)
    }

    /// `None` if another process has the job of compiling it.
    pub fn try_claim(&self) -> Option<CompileLock> {
        // Long enough for a process that is only looking, in `is_claimed`.
        let lock = self.lock(Duration::from_millis(100)).ok()?;
        Some(CompileLock(Some(lock)))
    }

    pub fn is_claimed(&self) -> bool {
        fs::File::open(self.lock_path()).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// The entry for the same component's baseline code.
    pub fn baseline(&self, engine: Engine) -> Self {
        Self {
            cache: self.cache.clone(),
            name: self.baseline_name(),
            engine,
        }
    }

    /// It stays if this entry could not be written.
    pub fn remove_baseline(&self) {
        if self.cache.folder.join(&self.name).exists() {
            let _ = fs::remove_file(self.cache.folder.join(self.baseline_name()));
        }
    }

    fn baseline_name(&self) -> String {
        format!("{}.baseline", self.name)
    }

    fn lock_path(&self) -> PathBuf {
        self.cache.folder.join(format!("{}.lock", self.name))
    }

    fn lock(&self, patience: Duration) -> io::Result<(fs::File, PathBuf)> {
        self.cache.create()?;
        let path = self.lock_path();
        let file = fs::File::create(&path)?;
        let started = Instant::now();
        // Its holder may have been stopped, so this does not wait for ever.
        while let Err(error) = file.try_lock() {
            if !matches!(error, fs::TryLockError::WouldBlock) || started.elapsed() >= patience {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok((file, path))
    }

    /// `None` if it is missing or damaged, and so must be compiled again.
    pub fn load(&self) -> Option<Component> {
        let stored = fs::read(self.cache.folder.join(&self.name)).ok()?;
        let (checksum, code) = stored.split_first_chunk()?;
        (*checksum == self.checksum(code)).then(|| self.deserialize(code).ok())?
    }

    pub fn store(
        &self,
        Compiled(code): &Compiled,
        source: Option<&Path>,
    ) -> Result<Component, String> {
        let component = self
            .deserialize(code)
            .map_err(|error| format!("it needs more than a neuro may have: {error:#}"))?;
        // A cache that cannot be written costs only time.
        let _ = self
            .cache
            .write(&self.name, self.checksum(code), code)
            .and_then(|()| source.map_or(Ok(()), |source| self.supersede(source)));
        let _ = trim(&self.cache.folder);
        Ok(component)
    }

    /// Adds it to the list of what was compiled from one place, and deletes what drops off that.
    fn supersede(&self, source: &Path) -> io::Result<()> {
        let folder = &self.cache.folder;
        let list = folder.join(format!(
            "{}.versions",
            hex::encode(Sha256::digest(source.as_os_str().as_bytes()))
        ));
        let earlier = fs::read_to_string(&list).unwrap_or_default();
        let others = earlier
            .lines()
            .filter(|name| *name != self.name && name.ends_with(".cwasm") && !name.contains('/'));
        let mut names: Vec<&str> = [self.name.as_str()].into_iter().chain(others).collect();
        for name in names.split_off(names.len().min(limits::CACHED_VERSIONS)) {
            let _ = fs::remove_file(folder.join(name));
        }
        fs::write(list, names.join("\n"))
    }

    /// Covers the name too, so that one component's code cannot stand in for another's.
    fn checksum(&self, code: &[u8]) -> [u8; 32] {
        Sha256::new()
            .chain_update(&self.name)
            .chain_update(code)
            .finalize()
            .into()
    }

    #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
    fn deserialize(&self, code: &[u8]) -> wasmtime::Result<Component> {
        // SAFETY: the bytes come from Neo's own compiler, either just now or through a folder that
        // only this user can write and no guest can reach, and then they match their checksum.
        unsafe { Component::deserialize(&self.engine, code) }
    }
}

fn trim(folder: &Path) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)?.flatten() {
        if let Ok(metadata) = entry.metadata() {
            files.push((metadata.modified()?, metadata.len(), entry.path()));
        }
    }
    files.sort();
    let mut total = 0;
    for (_, size, path) in files.iter().rev() {
        total += size;
        if total > limits::CODE_CACHE_BYTES {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
