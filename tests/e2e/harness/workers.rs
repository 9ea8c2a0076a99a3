//! A `nats-server` on loopback, and workers that share no folder with the Neo under test.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use tokio::sync::watch;

use super::{Value, World, patiently};

/// A process that is killed when this is dropped.
pub struct Daemon {
    pub process: Child,
    log: watch::Sender<String>,
}

impl Daemon {
    /// Returns once a line of its output holds `ready`.
    fn start(command: &mut Command, ready: &str) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let process = command
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn();
        // The command holds the pipe's other end, and must let it go.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let daemon = Self {
            process: process.expect("it is not installed"),
            log: Default::default(),
        };
        let (mut lines, log) = (
            BufReader::new(reader.take(u64::MAX))
                .lines()
                .map_while(Result::ok),
            daemon.log.clone(),
        );
        let note = move |line: String| log.send_modify(|log| *log += &format!("{line}\n"));
        while !daemon.log().contains(ready) {
            note(
                lines
                    .next()
                    .unwrap_or_else(|| panic!("it did not start: {}", daemon.log())),
            );
        }
        std::thread::spawn(move || lines.for_each(note));
        daemon
    }

    pub fn log(&self) -> String {
        self.log.borrow().clone()
    }

    pub async fn wait_for_log(&self, text: &str) {
        patiently(self.log.subscribe().wait_for(|log| log.contains(text)))
            .await
            .unwrap();
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Nats {
    pub url: String,
    pub server: Daemon,
    folder: tempfile::TempDir,
}

pub struct Worker {
    pub daemon: Daemon,
    pub world: World,
}

impl Nats {
    pub fn start() -> Self {
        Self::with("")
    }

    pub fn with(config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(
            folder.path().join("nats.conf"),
            format!("{config}\nserver_name: test\n"),
        )
        .unwrap();
        let server = Self::serve(&folder, "-1");
        let log = server.log();
        let address = log
            .split("client connections on ")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap();
        Self {
            url: format!("nats://{address}"),
            server,
            folder,
        }
    }

    fn serve(folder: &tempfile::TempDir, port: &str) -> Daemon {
        let flags = [
            "-c",
            "nats.conf",
            "-js",
            "-sd",
            "store",
            "-a",
            "127.0.0.1",
            "-p",
            port,
        ];
        Daemon::start(
            Command::new("nats-server").args(flags).current_dir(folder),
            "Server is ready",
        )
    }

    /// Kills it, and starts it on the same port.
    pub fn restart(&mut self, keeps_its_store: bool) {
        self.server.kill();
        if !keeps_its_store {
            std::fs::remove_dir_all(self.folder.path().join("store")).unwrap();
        }
        self.server = Self::serve(&self.folder, self.url.rsplit(':').next().unwrap());
    }

    pub fn worker(&self, name: &str, slots: u32) -> Worker {
        Worker::start(&[
            "--nats",
            &self.url,
            "--name",
            name,
            "--slots",
            &slots.to_string(),
        ])
    }
}

impl Worker {
    pub fn start(flags: &[&str]) -> Self {
        let world = World::on_one_machine();
        let mut command = world.command(&["worker", "--log", "info"]);
        Self {
            daemon: Daemon::start(command.args(flags).as_std_mut(), "takes calls from"),
            world,
        }
    }
}

/// With `NEO_THROUGH_A_WORKER` set, each world has one of these, and sends it every call that can be sent.
pub(super) struct Detour {
    _worker: Box<Worker>,
    pub nats: Nats,
}

impl Detour {
    pub fn if_wanted() -> Option<Self> {
        let nats = std::env::var_os("NEO_THROUGH_A_WORKER").map(|_| Nats::start())?;
        Some(Self {
            _worker: Box::new(nats.worker("detour", 256)),
            nats,
        })
    }

    /// Fails if a call that a worker could have run ran at home.
    pub fn check(world: &World) {
        let audit = world
            .command(&["audit", "--json", "-n", "10000"])
            .as_std_mut()
            .output()
            .unwrap();
        for call in serde_json::from_slice::<Vec<Value>>(&audit.stdout).unwrap_or_default() {
            let granted = &call["grant"]["capabilities"];
            let stays = granted["commands"][0].is_array()
                || call["origin"] == "bundled" && granted["conversation"] == true;
            assert!(
                call["fuel"] == 0 || stays || call["workers"][0] == "detour",
                "it ran at home: {call}"
            );
        }
    }
}
