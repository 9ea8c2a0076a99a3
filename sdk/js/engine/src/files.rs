//! The native functions of `neo:files`, under Node's `fs` and `neo`'s `files`.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::path::absolute;
use std::time::UNIX_EPOCH;

use neo_sdk::{Value, json};
use rquickjs::Ctx;

use crate::errors;
use crate::values::{IntoScript, Natives, bytes, functions, text, typed};

const CHUNK_BYTES: usize = 1 << 20;

const CODES: [(i32, &str, &str); 12] = [
    (libc::ENOENT, "ENOENT", "no such file or directory"),
    (libc::EEXIST, "EEXIST", "file already exists"),
    (libc::EACCES, "EACCES", "permission denied"),
    (libc::EPERM, "EPERM", "operation not permitted"),
    (libc::EROFS, "EROFS", "read-only file system"),
    (libc::EISDIR, "EISDIR", "illegal operation on a directory"),
    (libc::ENOTDIR, "ENOTDIR", "not a directory"),
    (libc::ENOTEMPTY, "ENOTEMPTY", "directory not empty"),
    (libc::ENOSPC, "ENOSPC", "no space left on device"),
    (libc::EBADF, "EBADF", "bad file descriptor"),
    (libc::EINVAL, "EINVAL", "invalid argument"),
    (libc::ELOOP, "ELOOP", "too many symbolic links encountered"),
];

pub const FUNCTIONS: Natives = functions! { ctx;
    readFile(path: text) { fs::read(path) }
    open(path: text, flags: text) { open(&path, &flags).map(File::into_raw_fd) }
    close(descriptor: typed::<i32>) { drop(ManuallyDrop::into_inner(borrowed(descriptor))) }
    size(descriptor: typed::<i32>) { borrowed(descriptor).metadata().map(|found| found.len() as f64) }
    truncate(descriptor: typed::<i32>, length: typed::<u64>) { borrowed(descriptor).set_len(length) }
    readAt(descriptor: typed::<i32>, length: typed::<usize>, position: typed::<u64>) { read_at(&borrowed(descriptor), length, position) }
    writeAt(descriptor: typed::<i32>, content: bytes, position: typed::<u64>) {
        write_at(&borrowed(descriptor), &content, position).map(|()| content.len() as f64)
    }

    readStdin(length: typed::<usize>) {
        let mut content = vec![0; length];
        io::stdin().read(&mut content).map(|count| content[..count].to_vec())
    }
    writeStdout(content: bytes) { io::stdout().write_all(&content).and_then(|()| io::stdout().flush()) }
    writeStderr(content: bytes) { io::stderr().write_all(&content) }
    stdinIsATerminal() { io::stdin().is_terminal() }

    stat(path: text) { fs::metadata(path).map(described) }
    lstat(path: text) { fs::symlink_metadata(path).map(described) }
    permissions(path: text) { absolute(path).and_then(|path| neo_bridge::permissions(&path)) }
    setPermissions(path: text, permissions: typed::<u32>) { absolute(path).and_then(|path| neo_bridge::set_permissions(&path, permissions)) }
    list(path: text) { list(&path) }
    makeFolder(path: text) { fs::create_dir(path) }
    removeFile(path: text) { fs::remove_file(path) }
    removeFolder(path: text) { fs::remove_dir(path) }
    rename(from: text, to: text) { fs::rename(from, to) }
    realPath(path: text) { fs::canonicalize(path).map(|path| path.display().to_string()) }
    readLink(path: text) { fs::read_link(path).map(|path| path.display().to_string()) }
    currentFolder() { std::env::current_dir().map(|path| path.display().to_string()) }
    changeFolder(path: text) { std::env::set_current_dir(path) }
};

/// A failure is thrown as an `Error` with Node's `code` and Neo's `kind`.
impl<'js, T: IntoScript<'js>> IntoScript<'js> for io::Result<T> {
    fn into_script(self, ctx: &Ctx<'js>) -> rquickjs::Result<rquickjs::Value<'js>> {
        let thrown = |error: io::Error| {
            let is_it = |number| io::Error::from_raw_os_error(number).kind() == error.kind();
            let known = CODES.iter().find(|(number, ..)| {
                error
                    .raw_os_error()
                    .map_or_else(|| is_it(*number), |own| own == *number)
            });
            let (code, message) = known.map_or(("EIO", error.to_string()), |(_, code, message)| {
                (*code, message.to_string())
            });
            let kind = if error.kind() == ErrorKind::PermissionDenied {
                "denied"
            } else {
                "failed"
            };
            errors::with_fields(ctx, &message, &[("code", code), ("kind", kind)])
        };
        self.map_err(thrown)?.into_script(ctx)
    }
}

/// The flags are those of Node's `open`, such as `r+` or `wx`.
fn open(path: &str, flags: &str) -> io::Result<File> {
    let creates = flags.contains(['w', 'a']);
    File::options()
        .read(flags.contains(['r', '+']))
        .write(creates || flags.contains('+'))
        .create(creates)
        .create_new(flags.contains('x'))
        .truncate(flags.contains('w'))
        .open(path)
}

#[expect(unsafe_code, reason = "scripts hold descriptors as numbers")]
fn borrowed(descriptor: i32) -> ManuallyDrop<File> {
    // SAFETY: only the engine's own modules call this, and they pass only what `open` gave and is not yet closed.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) })
}

#[expect(unsafe_code, reason = "std has no stable pread for WASI")]
fn read_at(file: &File, length: usize, position: u64) -> io::Result<Vec<u8>> {
    let mut content = vec![0_u8; length];
    // SAFETY: the descriptor is open, and `content` has room for that many bytes.
    let count = unsafe {
        libc::pread(
            file.as_raw_fd(),
            content.as_mut_ptr().cast(),
            length,
            position as libc::off_t,
        )
    };
    content.truncate(usize::try_from(count).map_err(|_| io::Error::last_os_error())?);
    Ok(content)
}

/// With `pwrite`, since the C library's `write` turns every failure, a full disk included, into "I/O error".
#[expect(unsafe_code, reason = "std has no stable pwrite for WASI")]
fn write_at(file: &File, mut rest: &[u8], mut position: u64) -> io::Result<()> {
    while !rest.is_empty() {
        let length = rest.len().min(CHUNK_BYTES);
        // SAFETY: the descriptor is open, and `rest` holds at least that many bytes.
        let written = unsafe {
            libc::pwrite(
                file.as_raw_fd(),
                rest.as_ptr().cast(),
                length,
                position as libc::off_t,
            )
        };
        let written = usize::try_from(written).map_err(|_| io::Error::last_os_error())?;
        (rest, position) = (&rest[written..], position + written as u64);
    }
    Ok(())
}

fn type_of(kind: fs::FileType) -> &'static str {
    match kind {
        _ if kind.is_dir() => "folder",
        _ if kind.is_symlink() => "link",
        _ => "file",
    }
}

fn described(found: Metadata) -> Value {
    let modified = found
        .modified()
        .ok()
        .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
        .unwrap_or_default();
    json!({ "type": type_of(found.file_type()), "size": found.len(), "modifiedMs": modified.as_secs_f64() * 1e3 })
}

fn list(path: &str) -> io::Result<Value> {
    let entry = |entry: fs::DirEntry| {
        Ok(
            json!({ "name": entry.file_name().to_string_lossy(), "type": type_of(entry.file_type()?) }),
        )
    };
    fs::read_dir(path)?.map(|found| entry(found?)).collect()
}
