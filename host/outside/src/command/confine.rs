//! Keeps a command to the workspace and the system's folders, with Landlock.

use std::path::{Path, PathBuf};

use neo_policy::sandbox::CallEnv;
use neo_protocol::Failure;
use tokio::process::Command;

const SYSTEM_FOLDERS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix/store /sys";
/// The resolver's settings are often a link out of /etc. Not all of /proc, where a command run as root
/// could read Neo's environment.
const SYSTEM_FILES: &str = "/etc/resolv.conf /proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version /proc/filesystems /proc/sys";
const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];

pub(super) struct Confinement<'a> {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    env: &'a CallEnv,
}

impl<'a> Confinement<'a> {
    pub fn new(workspace: &Path, scratch: &Path, env: &'a CallEnv) -> Self {
        let system = SYSTEM_FOLDERS
            .split(' ')
            .chain(SYSTEM_FILES.split(' '))
            .map(PathBuf::from);
        let folders = system
            .chain(env.commands.folders.iter().cloned())
            .filter_map(|folder| folder.canonicalize().ok());
        let readable = folders
            .flat_map(|folder| around(folder, &env.protected))
            .collect();
        let writable = [workspace, scratch]
            .into_iter()
            .chain(DEVICES.map(Path::new))
            .map(PathBuf::from)
            .collect();
        Self {
            readable,
            writable,
            env,
        }
    }

    pub fn can_read(&self, path: &Path) -> bool {
        self.env.commands.unconfined || self.readable.iter().any(|folder| path.starts_with(folder))
    }

    pub fn apply(&self, command: &mut Command) -> Result<(), Failure> {
        if self.env.commands.unconfined {
            return Ok(());
        }
        self.landlock(command).map_err(|why| {
            Failure::denied(format!("commands cannot be confined on this system ({why})")).remedy(
                "to run them with all of your own rights, set `unconfined_commands = true` in config.toml",
            )
        })
    }

    #[cfg(target_os = "linux")]
    #[expect(
        unsafe_code,
        reason = "only the child may be restricted, and only between fork and exec"
    )]
    fn landlock(&self, command: &mut Command) -> Result<(), Box<dyn std::error::Error>> {
        use landlock::{
            ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset,
            RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
        };
        let own_ports = &self.env.own_ports;
        // Before version 3, truncating a file was not covered.
        let mut rules = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(ABI::V3))?;
        if !own_ports.is_empty() {
            rules = rules.handle_access(AccessNet::ConnectTcp)?;
        }
        let rules = rules
            .set_compatibility(CompatLevel::BestEffort)
            .scope(Scope::from_all(ABI::V6))?
            .create()?;
        let changes = AccessFs::from_all(ABI::V3) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        let mut rules = rules.add_rules(path_beneath_rules(
            &self.readable,
            AccessFs::from_read(ABI::V3),
        ))?;
        rules = rules.add_rules(path_beneath_rules(&self.writable, changes))?;
        // Landlock can only allow, so leaving one port out takes a rule for each of the others.
        for port in (1..=u16::MAX).filter(|port| !own_ports.is_empty() && !own_ports.contains(port))
        {
            rules = rules.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
        }
        let mut rules = Some(rules);
        let restrict = move || match rules.take().map(|rules| rules.restrict_self()) {
            Some(Ok(_)) => Ok(()),
            _ => Err(std::io::ErrorKind::Unsupported.into()),
        };
        // SAFETY: the rules are built already, so this makes only system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(restrict) };
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    fn landlock(&self, _: &mut Command) -> Result<(), String> {
        Err(format!(
            "keeping one to {} takes Linux's Landlock",
            self.writable[0].display()
        ))
    }
}

/// The folder, or if it holds something protected, all that lies around that.
fn around(folder: PathBuf, protected: &[PathBuf]) -> Vec<PathBuf> {
    if protected.iter().any(|path| folder.starts_with(path)) {
        return Vec::new();
    }
    if !protected.iter().any(|path| path.starts_with(&folder)) {
        return vec![folder];
    }
    let entries = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    entries
        .filter(|path| !path.is_symlink())
        .flat_map(|path| around(path, protected))
        .collect()
}
