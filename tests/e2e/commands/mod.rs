//! Host commands, run by a user who is not root. These need Linux with user namespaces, git, curl and python3.

mod files;
mod git;
mod limits;
mod network;
mod running;
mod skills;
mod tools;
mod unconfined;

use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::harness::*;

fn world() -> World {
    World::new().with_an_ordinary_user()
}

async fn sh(world: &World, line: &str) -> Value {
    world.call("run_command", json!({ "command": line })).await
}

/// Its stdout, having checked that it went well.
async fn stdout(world: &World, line: &str) -> String {
    let out = sh(world, line).await;
    assert_eq!(out["exit_code"], 0, "{line}: {out}");
    out["stdout"].as_str().unwrap().to_owned()
}

/// The person's own shell.
async fn outside(world: &World, line: &str) -> String {
    Run::of(world.prepare("bash").args(["-ec", line]), "")
        .await
        .ok()
        .stdout
}

/// A site, and a command that waits until the test opens that site's gate.
async fn gate(world: &World) -> (Site, String) {
    let site = Site::start().await;
    world.allow_site("run_command", &site).await;
    let waiting = format!("curl -s {}", site.at("/gate"));
    (site, waiting)
}

/// The machine's processes that have this among their arguments.
fn processes_with(argument: &str) -> Vec<OwnedFd> {
    let process = |entry: std::fs::DirEntry| {
        let arguments = std::fs::read_to_string(entry.path().join("cmdline")).ok()?;
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        arguments
            .split('\0')
            .any(|own| own == argument)
            .then(|| pidfd_open(id, PidfdFlags::NONBLOCK).ok())?
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(process)
        .collect()
}

async fn have_ended(processes: Vec<OwnedFd>) {
    assert!(!processes.is_empty());
    for process in processes {
        let waiting = move || poll(&mut [PollFd::new(&process, PollFlags::IN)], None);
        patiently(tokio::task::spawn_blocking(waiting))
            .await
            .unwrap()
            .unwrap();
    }
}
