//! Other programs: talking to one a line at a time, and what it holds.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use crate::harness::guests::repository;

/// A Python environment with the peers, and ACT's `echo.wasm`.
pub static PEERS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
    assert!(
        Command::new(repository().join("tests/bench/install-peers"))
            .arg(&folder)
            .status()
            .unwrap()
            .success()
    );
    folder
});

/// It blocks, so that no scheduler of the benchmark's own is in the times.
pub struct Dialogue {
    pub process: Child,
    lines: BufReader<ChildStdout>,
}

impl Dialogue {
    pub fn start(command: &mut tokio::process::Command) -> Self {
        let mut process = command.as_std_mut().stderr(Stdio::null()).spawn().unwrap();
        Self {
            lines: BufReader::new(process.stdout.take().unwrap()),
            process,
        }
    }

    pub fn tell(&mut self, line: &str) {
        self.process
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    pub fn ask(&mut self, line: &str) -> String {
        self.tell(line);
        let mut answer = String::new();
        assert!(
            self.lines.read_line(&mut answer).unwrap() > 0,
            "it ended at {line}"
        );
        answer
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// In MiB. `VmRSS` is what is resident now, and `VmHWM` the most that has been.
pub fn memory(pid: u32, figure: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with(figure))
        .unwrap();
    line.split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

pub fn allow_many_descriptors() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).unwrap();
}

pub fn descriptors(pid: u32) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/fd"))
        .unwrap()
        .count()
}
