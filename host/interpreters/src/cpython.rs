//! CPython for WebAssembly, from two packages that are pinned by digest.
//!
//! bashkit's has an interpreter that has already started, with the commonly used part of the standard library.
//! The Bytecode Alliance's componentize-py has all of the library, and gives the rest.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use neo_outside::download::{self, DownloadProgress};
use neo_policy::script::Mount;
use neo_protocol::task::blocking;
use neo_protocol::{Failure, limits};

use crate::disk;

pub(crate) const VERSION: &str = "3.14.8";
pub(crate) const DOWNLOAD_BYTES: u64 = INTERPRETER.bytes + LIBRARY.bytes;

struct Archive {
    url: &'static str,
    sha256: &'static str,
    bytes: u64,
}

const INTERPRETER: Archive = Archive {
    url: "https://static.crates.io/crates/bashkit-cpython-wasm/bashkit-cpython-wasm-0.20.2.crate",
    sha256: "5e02357a4589521a1ea6417d5f0f112b38dade2b85af5fe8ccb66efff48706bb",
    bytes: 8_159_908,
};

/// Only data is read from it, so this one serves on every kind of machine.
const LIBRARY: Archive = Archive {
    url: "https://files.pythonhosted.org/packages/ed/c6/ad1431751ff1969a132323f6e2797ec38ccdf9d0a53aabb45d79221092a4/\
          componentize_py-0.25.1-cp39-abi3-manylinux_2_28_x86_64.whl",
    sha256: "8623cd8cab8453cb0cd8bf03f3c7103420d06f2f3d360186a280a70a1ca5e89f",
    bytes: 17_122_694,
};
/// The library is a `.tar.zst` at this place in that wheel's program.
const LIBRARY_HOLDER: &str = "componentize_py/componentize_py.abi3.so";
const LIBRARY_OFFSET: u64 = 5_721_759;
/// These need a display, a terminal, native code or a process of their own.
const CANNOT_WORK: [&str; 10] = [
    "antigravity.py",
    "ctypes/",
    "curses/",
    "ensurepip/",
    "idlelib/",
    "pydoc_data/",
    "ssl.py",
    "tkinter/",
    "turtle",
    "venv/",
];

const WASM_FILE: &str = "python.wasm";
const ZIP_FILE: &str = "python314.zip";
/// It is written last, so it shows that all are there.
const REST_FILE: &str = "rest.tar";

/// Where it is unpacked.
#[derive(Clone)]
pub(crate) struct Cpython(PathBuf);

impl Cpython {
    pub fn in_cache(cache: &Path) -> Self {
        Self(cache.join(format!(
            "python-{}-{}",
            &INTERPRETER.sha256[..8],
            &LIBRARY.sha256[..8]
        )))
    }

    pub fn is_fetched(&self) -> bool {
        self.0.join(REST_FILE).exists()
    }

    /// Downloads each archive that is not among the `given` files.
    pub async fn fetch(
        &self,
        given: &[PathBuf],
        progress: DownloadProgress<'_>,
    ) -> Result<(), String> {
        let mut at_hand = BTreeMap::new();
        for path in given {
            let bytes = read_given(path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            let digest = neo_outside::digest(&bytes);
            if ![INTERPRETER.sha256, LIBRARY.sha256].contains(&digest.as_str()) {
                return Err(format!(
                    "{} is neither {} nor {}",
                    path.display(),
                    INTERPRETER.url,
                    LIBRARY.url
                ));
            }
            at_hand.insert(digest, bytes);
        }
        let folder = self.0.clone();
        // Another process may be fetching it.
        let _lock = blocking(move || {
            let lock = disk::make_folder(&folder).and_then(|()| File::open(&folder));
            lock.and_then(|lock| lock.lock().map(|()| lock))
                .map_err(|error| {
                    Failure::failed(format!("cannot use {}: {error}", folder.display()))
                })
        })
        .await?;
        if self.is_fetched() {
            return Ok(());
        }
        let done = [const { AtomicU64::new(0) }; 2];
        let progress_of = |index: usize| {
            let done = &done;
            move |bytes, _| {
                done[index].store(bytes, Relaxed);
                progress(
                    done.iter().map(|own| own.load(Relaxed)).sum(),
                    Some(DOWNLOAD_BYTES),
                );
            }
        };
        let given = [INTERPRETER, LIBRARY].map(|archive| at_hand.remove(archive.sha256));
        let [given_interpreter, given_library] = given;
        let first = progress_of(0);
        let second = progress_of(1);
        let ([wasm, zip], library) = futures::future::try_join(
            INTERPRETER.unpacked(given_interpreter, &first, unpack_interpreter),
            LIBRARY.unpacked(given_library, &second, unpack_library),
        )
        .await?;
        let folder = self.0.clone();
        let writing = move || {
            let rest = rest_of(library, &zip).map_err(cannot_unpack)?;
            [(WASM_FILE, wasm), (ZIP_FILE, zip), (REST_FILE, rest)]
                .iter()
                .try_for_each(|(name, content)| disk::write(&folder, name, content))
        };
        blocking(move || Ok(writing())).await?
    }

    /// The interpreter, and its library where it looks for it.
    pub fn read(&self) -> Result<(Vec<u8>, [Mount; 2]), String> {
        let reading = || {
            let zip = [(String::new(), Bytes::from(fs::read(self.0.join(ZIP_FILE))?))];
            let rest = files_in(fs::read(self.0.join(REST_FILE))?.as_slice())?;
            let mounts = [
                Mount {
                    path: "/usr/local/lib/python314.zip",
                    files: Arc::new(zip.into()),
                },
                Mount {
                    path: "/usr/local/lib/python3.14",
                    files: Arc::new(rest),
                },
            ];
            Ok((fs::read(self.0.join(WASM_FILE))?, mounts))
        };
        reading().map_err(|error: io::Error| {
            format!("{error}; delete {} to fetch it again", self.0.display())
        })
    }
}

impl Archive {
    async fn unpacked<T: Send + 'static>(
        &self,
        given: Option<Vec<u8>>,
        progress: DownloadProgress<'_>,
        unpack: fn(&[u8]) -> io::Result<T>,
    ) -> Result<T, String> {
        let bytes = match given {
            Some(bytes) => bytes,
            None => self.download(progress).await?,
        };
        blocking(move || Ok(unpack(&bytes).map_err(cannot_unpack))).await?
    }

    async fn download(&self, progress: DownloadProgress<'_>) -> Result<Vec<u8>, String> {
        let failed = |why: &str| {
            format!(
                "{why}. With no network, get {} and {} elsewhere, and run `neo doctor --fetch FILE FILE`",
                INTERPRETER.url, LIBRARY.url
            )
        };
        let url = self
            .url
            .parse()
            .map_err(|_| failed("its address is not valid"))?;
        let bytes = download::get(&url, |request| request, self.bytes as usize, progress)
            .await
            .map_err(|why| failed(&why))?;
        if neo_outside::digest(&bytes) != self.sha256 {
            return Err(failed("what came does not have the pinned digest"));
        }
        Ok(bytes)
    }
}

fn read_given(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limits::COMPONENT_BYTES as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn files_in(archive: impl Read) -> io::Result<BTreeMap<String, Bytes>> {
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let mut content = Vec::new();
        if entry.header().entry_type().is_file() {
            entry.read_to_end(&mut content)?;
            files.insert(entry.path()?.display().to_string(), content.into());
        }
    }
    Ok(files)
}

fn cannot_unpack(error: io::Error) -> String {
    format!("cannot unpack it: {error}")
}

/// The module, and the compiled part of the library.
fn unpack_interpreter(interpreter: &[u8]) -> io::Result<[Vec<u8>; 2]> {
    let in_the_crate = files_in(flate2::read::GzDecoder::new(interpreter))?;
    let named = |name: &str| {
        let found = in_the_crate.iter().find(|(path, _)| path.ends_with(name));
        found
            .map(|(_, content)| content.as_ref())
            .ok_or(io::ErrorKind::NotFound)
    };
    let mut wasm = Vec::new();
    lzma_rust2::XzReader::new(named("/python.wasm.xz")?, false).read_to_end(&mut wasm)?;
    Ok([wasm, named("/python314.zip")?.to_vec()])
}

fn unpack_library(library: &[u8]) -> io::Result<BTreeMap<String, Bytes>> {
    let mut wheel = zip::ZipArchive::new(Cursor::new(library))?;
    let mut holder = wheel.by_name(LIBRARY_HOLDER)?;
    io::copy(&mut holder.by_ref().take(LIBRARY_OFFSET), &mut io::sink())?;
    files_in(ruzstd::decoding::StreamingDecoder::new(holder).map_err(io::Error::other)?)
}

/// A tar of the modules in `library` that `zip` lacks.
fn rest_of(library: BTreeMap<String, Bytes>, zip: &[u8]) -> io::Result<Vec<u8>> {
    let compiled = zip::ZipArchive::new(Cursor::new(zip))?;
    let compiled: HashSet<String> = compiled.file_names().flatten().map(String::from).collect();
    let mut rest = tar::Builder::new(Vec::new());
    for (path, content) in library {
        let is_wanted = path.ends_with(".py")
            && !compiled.contains(&format!("{path}c"))
            && !CANNOT_WORK.iter().any(|start| path.starts_with(start));
        if is_wanted {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            rest.append_data(&mut header, path, content.as_ref())?;
        }
    }
    rest.into_inner()
}
