//! What a jailed command can read outside the workspace: the system, and the tools on the person's `PATH`.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use neo_jail::JailMount;
use neo_policy::Access;
use path_clean::clean;

use super::environment::paths_in;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix/store /gnu/store /snap \
    /sys/devices/system /var/cache/fontconfig /var/lib/texmf";
/// Folders that hold versions of a tool, and nothing of the person's.
const MANAGERS: &str =
    ".pyenv .rustup .nvm .volta .fnm .nodenv .rbenv .rvm .asdf .sdkman .ghcup .opam .linuxbrew";
const MANAGER_VARIABLES: &str =
    "PYENV_ROOT RUSTUP_HOME NVM_DIR VOLTA_HOME RBENV_ROOT ASDF_DIR ASDF_DATA_DIR JAVA_HOME GOROOT";
/// A project may use these though none of them is on the `PATH`.
const IN_THE_HOME: &str = ".pyenv .rustup .local/share/uv/python .local/share/mise .tool-versions";
/// A folder with one of these is a whole installation of conda, Go or Java.
const INSTALLATION_MARKS: [&str; 3] = ["conda-meta", "go.env", "jmods"];
/// What belongs to the programs in a `bin`, beside it.
const BESIDE_A_BIN: [&str; 7] = [
    "bin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "pyvenv.cfg",
];
const USUAL_VENVS: [&str; 4] = [".venv", "venv", "env", ".env"];
const MOST_LINKS: usize = 8;

pub(super) struct Tools<'a> {
    home: &'a Path,
    workspace: &'a Path,
    /// Each is mounted at this path, wherever it really is.
    shown: BTreeSet<PathBuf>,
    links: Vec<JailMount>,
}

impl<'a> Tools<'a> {
    /// `starts` are the folders in the workspace where a command may start.
    pub fn find(home: &'a Path, workspace: &'a Path, path: &[PathBuf], starts: &[&Path]) -> Self {
        let mut tools = Self {
            home,
            workspace,
            shown: BTreeSet::new(),
            links: Vec::new(),
        };
        for folder in SYSTEM.split_whitespace().map(Path::new) {
            match folder.read_link() {
                Ok(to) if folder.parent() == Some(Path::new("/")) && to.is_relative() => {
                    tools.links.push(JailMount::Link {
                        to,
                        target: folder.into(),
                    })
                }
                _ => tools.show_all_of(folder),
            }
        }
        let named = MANAGER_VARIABLES
            .split(' ')
            .chain(["LD_LIBRARY_PATH"])
            .flat_map(paths_in);
        for folder in IN_THE_HOME
            .split(' ')
            .map(|name| home.join(name))
            .chain(named)
        {
            tools.show(&folder);
        }
        let active = paths_in("VIRTUAL_ENV")
            .into_iter()
            .map(|venv| venv.join("bin"));
        for folder in path.iter().cloned().chain(active) {
            tools.show_programs(&folder);
        }
        for start in starts {
            USUAL_VENVS
                .iter()
                .for_each(|name| tools.show_the_python_of(&start.join(name)));
        }
        tools
    }

    /// For a folder that the person has named.
    pub fn show_all_of(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize() {
            self.shown.extend([clean(path), real]);
        }
    }

    /// Everything `protected` is covered where it would show, and so is each secret file at the top of a folder.
    pub fn into_mounts(self, protected: &[PathBuf]) -> Vec<JailMount> {
        let mut mounts = self.links;
        let mut hidden = Vec::new();
        let mut above: Vec<PathBuf> = mounts.iter().map(|link| link.target().to_owned()).collect();
        for target in self.shown {
            let Ok(source) = target.canonicalize() else {
                continue;
            };
            let is_shown_already = above.iter().any(|folder| target.starts_with(folder))
                || target.starts_with(self.workspace);
            if is_shown_already || protected.iter().any(|path| source.starts_with(path)) {
                continue;
            }
            let secrets = entries(&source)
                .map(|entry| entry.file_name())
                .filter(|name| Access::is_secret(&name.to_string_lossy()));
            hidden.extend(secrets.map(|name| target.join(name)));
            hidden.extend(
                protected
                    .iter()
                    .filter_map(|path| Some(target.join(path.strip_prefix(&source).ok()?))),
            );
            above.push(target.clone());
            mounts.push(JailMount::ReadOnly { source, target });
        }
        mounts.extend(
            hidden
                .into_iter()
                .map(|target| JailMount::Hidden { target }),
        );
        mounts
    }

    /// Never a folder that holds the home or the workspace, as `/tmp` or `~` on the `PATH` would be.
    fn show(&mut self, path: &Path) {
        let holds_more = |real: PathBuf| {
            self.home.starts_with(&real)
                || self.workspace.starts_with(&real)
                || real == Path::new("/tmp")
                || real.starts_with(self.workspace)
        };
        if !path.canonicalize().is_ok_and(holds_more) && !path.starts_with(self.workspace) {
            self.show_all_of(path);
        }
    }

    /// A folder on the `PATH`, and all that its programs need.
    fn show_programs(&mut self, folder: &Path) {
        let Ok(real) = folder.canonicalize() else {
            return;
        };
        // A command can make links in the workspace, so those must not decide what the next one sees.
        if folder.starts_with(self.workspace) || real.starts_with(self.workspace) {
            return folder
                .parent()
                .into_iter()
                .for_each(|venv| self.show_the_python_of(venv));
        }
        self.show_with_its_libraries(folder);
        if real.starts_with("/usr") && !real.starts_with("/usr/local") {
            return;
        }
        let links =
            entries(&real).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let programs: Vec<PathBuf> = links
            .flat_map(|link| self.on_the_way(link.path()))
            .collect();
        // Any other folder may be a project of the person's, or their dotfiles.
        let (installed, loose): (Vec<_>, Vec<_>) = programs
            .iter()
            .partition(|program| program.parent().is_some_and(holds_programs));
        let folders: BTreeSet<&Path> = installed
            .iter()
            .filter_map(|program| program.parent())
            .collect();
        folders
            .iter()
            .for_each(|folder| self.show_with_its_libraries(folder));
        loose
            .into_iter()
            .filter(|program| program.is_file())
            .for_each(|program| self.show(program));
    }

    /// Each path that a link leads through.
    fn on_the_way(&self, link: PathBuf) -> Vec<PathBuf> {
        let next = |link: &PathBuf| Some(clean(link.parent()?.join(link.read_link().ok()?)));
        let outside = |path: &PathBuf| !path.starts_with(self.workspace);
        std::iter::successors(Some(link), next)
            .skip(1)
            .take(MOST_LINKS)
            .take_while(outside)
            .collect()
    }

    fn show_with_its_libraries(&mut self, folder: &Path) {
        if self
            .shown
            .iter()
            .any(|shown| folder.starts_with(shown) && folder != shown)
            && folder.canonicalize().is_ok_and(|real| real == folder)
        {
            return;
        }
        self.show(folder);
        if let Some(manager) = folder.ancestors().find(|above| is_named(above, MANAGERS)) {
            return self.show(manager);
        }
        let Some(prefix) = folder.parent().filter(|_| holds_programs(folder)) else {
            return;
        };
        if INSTALLATION_MARKS
            .iter()
            .any(|mark| prefix.join(mark).exists())
        {
            return self.show(prefix);
        }
        // Other programs keep the person's data in `~/.local/share`.
        let is_personal = prefix == self.home || prefix.ends_with(".local");
        for name in BESIDE_A_BIN
            .iter()
            .filter(|name| !is_personal || name.starts_with("lib"))
        {
            self.show(&prefix.join(name));
        }
        self.show_the_python_of(prefix);
    }

    /// The Python that a virtual environment was made from. A command could have written its address, so it must be one.
    fn show_the_python_of(&mut self, venv: &Path) {
        let config = venv.join("pyvenv.cfg");
        let is_small = config
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() < 1 << 16);
        let text = is_small
            .then(|| fs::read_to_string(config).ok())
            .flatten()
            .unwrap_or_default();
        let home = text.lines().find_map(|line| line.strip_prefix("home = "));
        let Some(prefix) = home
            .and_then(|bin| Path::new(bin.trim()).parent())
            .filter(|prefix| prefix.is_absolute())
        else {
            return;
        };
        let is_its_library = |entry: &fs::DirEntry| {
            entry.file_name().as_encoded_bytes().starts_with(b"python")
                && entry.path().join("os.py").is_file()
        };
        let is_ours = prefix
            .canonicalize()
            .is_ok_and(|real| real.starts_with(self.workspace));
        if !is_ours && entries(&prefix.join("lib")).any(|entry| is_its_library(&entry)) {
            ["bin", "lib", "include"]
                .iter()
                .for_each(|name| self.show(&prefix.join(name)));
        }
    }
}

fn is_named(path: &Path, names: &str) -> bool {
    names.split(' ').any(|name| path.ends_with(name))
}

fn holds_programs(folder: &Path) -> bool {
    is_named(folder, "bin sbin shims condabin")
        || folder.ancestors().any(|above| is_named(above, MANAGERS))
}

/// The folder that holds the workspace, if that is in one of the system's, where the projects beside it would show.
pub(super) fn projects_in_the_system(workspace: &Path) -> Option<&Path> {
    let is_inside = |folder: &&Path| {
        SYSTEM
            .split_whitespace()
            .any(|system| folder.starts_with(system) && *folder != Path::new(system))
    };
    workspace
        .parent()
        .filter(is_inside)
        .filter(|folder| !folder.join("bin").exists())
}

/// Root owns these, and so could read them with no capability.
pub(super) fn machines_secrets() -> Vec<PathBuf> {
    let is_ours = |folder: &PathBuf| {
        folder
            .metadata()
            .is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw())
    };
    let mut ahead = Vec::from_iter(Some(PathBuf::from("/etc")).filter(is_ours));
    let mut secrets = Vec::new();
    while let Some(folder) = ahead.pop() {
        for entry in
            entries(&folder).filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        {
            match entry.metadata() {
                Ok(found) if found.mode() & 0o004 == 0 => secrets.push(entry.path()),
                Ok(found) if found.is_dir() => ahead.push(entry.path()),
                _ => {}
            }
        }
    }
    secrets
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
