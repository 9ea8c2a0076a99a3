//! Serves file operations outside the workspace, and holds what is open there.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use neo_policy::host_api::{
    FileAnswer, FileKind, GuestPath, OpenId, OpenOp, OpenOptions, PathOp, Stat, Times,
};
use neo_policy::script::{FileSet, Interpreter, Mount, SKILL, TMP, TMPDIR};
use neo_protocol::{Failure, limits, text};
use rustix::io::Errno;

use super::content::{Content, MountEntry};
use super::read_only;
use super::route::{Route, Router, under};
use super::scratch::Scratch;
use crate::error::{Error, Result};
use crate::quota::{OpenPermit, Quota};

/// The workspace's ids are all below this.
const FIRST_ID: OpenId = 1 << 62;
const ENTRIES_AT_ONCE: usize = 256;
const NAME_BYTES: usize = 255;
const NULL: &str = "/dev/null";
/// What a command finds at `/`. The mounts lie over it.
const ROOT: [&str; 5] = [
    "dev/null",
    "home/user/",
    "tmp/",
    "usr/local/lib/",
    "workspace/",
];
/// Programs look in these for what they can do without, which is not worth telling the person.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/dev", "/proc", "/usr"];

pub(crate) struct Mounts {
    router: Router,
    scratch: Scratch,
    quota: Arc<Quota>,
    open: HashMap<OpenId, (OpenEntry, OpenPermit)>,
    last_id: OpenId,
}

enum OpenEntry {
    File {
        path: String,
        content: Content,
        is_writable: bool,
    },
    Listing(std::vec::IntoIter<(String, FileKind)>),
}

fn in_scratch(path: &str) -> Option<&str> {
    under(path, TMP).or_else(|| under(path, TMPDIR))
}

impl Mounts {
    pub fn new(root: Arc<str>, quota: Arc<Quota>) -> Self {
        Self {
            router: Router {
                root,
                is_a_command: false,
                read_only: Vec::new(),
            },
            scratch: Scratch::new(quota.clone()),
            quota,
            open: HashMap::new(),
            last_id: FIRST_ID,
        }
    }

    pub fn lay_out_for_a_command(&mut self) {
        self.router.is_a_command = true;
        let files = ROOT.map(|path| (path.to_owned(), Default::default()));
        self.mount(Mount {
            path: "",
            files: Arc::new(files.into()),
        });
    }

    /// It lies over those that were mounted before it.
    pub fn mount(&mut self, mount: Mount) {
        let mounts = &mut self.router.read_only;
        mounts.retain(|earlier| earlier.path != mount.path);
        mounts.push(mount);
    }

    pub fn route(&self, at: GuestPath, is_the_workspaces: impl Fn(&str) -> bool) -> Result<Route> {
        self.router.route(at, is_the_workspaces)
    }

    /// A read-only file's bytes.
    pub fn fixed_content(&self, path: &str) -> Option<bytes::Bytes> {
        match self.find(path)? {
            MountEntry::File(Content::Fixed(bytes)) => Some(bytes),
            _ => None,
        }
    }

    pub fn holds(id: OpenId) -> bool {
        id > FIRST_ID
    }

    pub fn close(&mut self, id: OpenId) {
        self.open.remove(&id);
    }

    fn read_only<'a>(&'a self, path: &'a str) -> Option<(&'a FileSet, &'a str)> {
        let mut mounts = self.router.read_only.iter().rev();
        mounts.find_map(|mount| Some((&mount.files, under(path, mount.path)?)))
    }

    fn find(&self, path: &str) -> Option<MountEntry> {
        match in_scratch(path) {
            Some(inner) => self.scratch.find(inner),
            None if path == NULL => Some(MountEntry::File(Content::Null)),
            None => self
                .read_only(path)
                .and_then(|(files, inner)| read_only::find(files, inner)),
        }
    }

    fn existing(&self, path: &str) -> Result<MountEntry> {
        Ok(self.find(path).ok_or(Errno::NOENT)?)
    }

    /// Its path in the scratch folder, which is the only one that can change.
    fn writable<'a>(&self, path: &'a str) -> Result<&'a str> {
        if path.split('/').any(|name| name.len() > NAME_BYTES) {
            return Err(Errno::NAMETOOLONG.into());
        }
        in_scratch(path).ok_or_else(|| {
            let why = match under(path, SKILL) {
                Some(_) => "a skill's own files are read-only",
                None => "it is outside the workspace",
            };
            let path = text::shorten(path, 200);
            self.refuse(format!("it may not change `{path}`: {why}"))
        })
    }

    fn refuse(&self, message: String) -> Error {
        self.quota.refuse(Failure::denied(message))
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let from = self.writable(from)?;
        let to = self.writable(to)?;
        self.scratch.rename(from, to)
    }

    pub fn hard_link(&mut self, existing: &str, new: &str) -> Result<()> {
        self.writable(existing)?;
        match self.existing(existing)? {
            MountEntry::Folder => Err(Errno::PERM.into()),
            file => self.scratch.create(self.writable(new)?, file),
        }
    }

    pub fn at(&mut self, path: String, operation: PathOp) -> Result<FileAnswer> {
        match operation {
            PathOp::Open(options) => return self.open(path, options),
            PathOp::List => return self.list(&path),
            PathOp::Stat { .. } => return Ok(stat(&path, &self.existing(&path)?)),
            PathOp::Permissions => {
                return Ok(FileAnswer::Permissions(match self.existing(&path)? {
                    MountEntry::File(Content::Scratch(file)) => file.lock().permissions,
                    // A skill is packed without its files' permissions.
                    MountEntry::File(Content::Fixed(bytes))
                        if !bytes.starts_with(b"#!")
                            && Interpreter::of_file(&path, &bytes).is_none() =>
                    {
                        0o644
                    }
                    _ => 0o755,
                }));
            }
            PathOp::ReadLink => self.existing(&path).and(Err(Errno::INVAL.into())),
            PathOp::SyncFolder => Ok(()),
            PathOp::CreateFolder if self.find(&path).is_some() => Err(Errno::EXIST.into()),
            PathOp::CreateFolder => self
                .scratch
                .create(self.writable(&path)?, MountEntry::Folder),
            PathOp::RemoveFolder => self.scratch.remove_folder(self.writable(&path)?),
            PathOp::RemoveFile => self.scratch.remove_file(self.writable(&path)?),
            PathOp::SymlinkTo(_) => self.writable(&path).and(Err(Errno::NOTSUP.into())),
            PathOp::RenameTo(_) | PathOp::HardLinkAs(_) => Err(Errno::XDEV.into()),
            PathOp::SetTimes { times, .. } => {
                self.writable(&path)?;
                if let MountEntry::File(content) = self.existing(&path)? {
                    set_times(&content, times);
                }
                Ok(())
            }
            // Instructions often begin with `chmod +x` on a skill's script, which is so already.
            PathOp::SetPermissions(permissions) => {
                if let MountEntry::File(Content::Scratch(file)) = self.existing(&path)? {
                    file.lock().permissions = permissions & 0o777;
                }
                Ok(())
            }
        }
        .map(|()| FileAnswer::Done)
    }

    fn open(&mut self, path: String, options: OpenOptions) -> Result<FileAnswer> {
        let found = self.find(&path);
        let changes = options.write || options.truncate || options.create && found.is_none();
        if changes && path != NULL {
            self.writable(&path)?;
        }
        let content = match found {
            Some(_) if options.create && options.exclusive => return Err(Errno::EXIST.into()),
            Some(MountEntry::Folder) if changes => return Err(Errno::ISDIR.into()),
            Some(MountEntry::Folder) => return Ok(FileAnswer::Folder(path.into())),
            Some(MountEntry::File(_)) if options.folder => return Err(Errno::NOTDIR.into()),
            Some(MountEntry::File(content)) => content,
            None if options.create => self.scratch.create_file(self.writable(&path)?)?,
            None => return Err(self.missing(&path)),
        };
        if options.truncate {
            content.set_size(0)?;
        }
        let is_writable = options.write;
        let id = self.hold(OpenEntry::File {
            path,
            content,
            is_writable,
        })?;
        Ok(FileAnswer::Opened {
            id,
            is_writable,
            whole: None,
        })
    }

    /// The machine's own files are not there at all. The person is still told of a try to read one.
    fn missing(&self, path: &str) -> Error {
        let mut expected = SYSTEM_FOLDERS.into_iter().chain([TMP, TMPDIR]);
        if self.read_only(path).is_none() && !expected.any(|folder| under(path, folder).is_some()) {
            let path = text::shorten(path, 200);
            self.refuse(format!(
                "it may not read `{path}`: it is outside the workspace"
            ));
        }
        Errno::NOENT.into()
    }

    fn list(&mut self, path: &str) -> Result<FileAnswer> {
        let MountEntry::Folder = self.existing(path)? else {
            return Err(Errno::NOTDIR.into());
        };
        let entries = match (in_scratch(path), self.read_only(path)) {
            (Some(inner), _) => self.scratch.list(inner),
            (None, Some((files, inner))) => read_only::list(files, inner),
            (None, None) => Vec::new(),
        };
        Ok(FileAnswer::Opened {
            whole: None,
            id: self.hold(OpenEntry::Listing(entries.into_iter()))?,
            is_writable: false,
        })
    }

    fn hold(&mut self, entry: OpenEntry) -> Result<OpenId> {
        self.last_id += 1;
        self.open.insert(self.last_id, (entry, self.quota.open()?));
        Ok(self.last_id)
    }

    pub fn on(&mut self, id: OpenId, operation: OpenOp) -> Result<FileAnswer> {
        let (path, content, is_writable) = match &mut self.open.get_mut(&id).ok_or(Errno::BADF)?.0 {
            OpenEntry::Listing(entries) => {
                return Ok(FileAnswer::Entries(entries.take(ENTRIES_AT_ONCE).collect()));
            }
            OpenEntry::File {
                path,
                content,
                is_writable,
            } => (path, content, *is_writable),
        };
        match operation {
            OpenOp::Stat => return Ok(stat(path, &MountEntry::File(content.clone()))),
            OpenOp::Read { offset, length } => {
                let length = length.min(limits::READ_BYTES);
                return content.read(offset, length).map(FileAnswer::Bytes);
            }
            OpenOp::Write { offset, bytes } if is_writable => content.write(offset, &bytes)?,
            OpenOp::SetSize(size) if is_writable => content.set_size(size)?,
            OpenOp::SetTimes(times) if is_writable => set_times(content, times),
            OpenOp::Sync => {}
            _ => return Err(Errno::BADF.into()),
        }
        Ok(FileAnswer::Done)
    }
}

fn set_times(content: &Content, times: Times) {
    if let (Content::Scratch(file), Some(modified)) = (content, times.modified) {
        file.lock().modified = modified;
    }
}

fn stat(path: &str, node: &MountEntry) -> FileAnswer {
    // A zip archive cannot hold a time before 1980.
    const YEAR_2000: i64 = 946_684_800;
    let mut identity = DefaultHasher::new();
    let mut modified = (YEAR_2000, 0);
    if let MountEntry::File(Content::Scratch(file)) = node {
        Arc::as_ptr(file).hash(&mut identity);
        let since = file
            .lock()
            .modified
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        modified = (since.as_secs() as i64, since.subsec_nanos().into());
    } else {
        path.hash(&mut identity);
    }
    let (kind, size) = match node {
        MountEntry::Folder => (FileKind::Folder, 0),
        MountEntry::File(content) => (FileKind::File, content.size()),
    };
    FileAnswer::Stat(Stat {
        kind,
        links: 1,
        size,
        accessed: modified,
        modified,
        changed: modified,
        identity: identity.finish(),
    })
}
