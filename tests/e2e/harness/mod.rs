//! A throwaway home and workspace, and the means to run `neo` in them.

mod dice;
pub mod guests;
pub mod javascript;
mod model;
mod server;
mod site;
mod terminal;
mod wires;
#[allow(dead_code, reason = "the external tests use the rest of it")]
pub mod workers;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

pub use dice::Dice;
pub use model::{Model, Scripted};
use neo_runtime::{Home, Options, Runtime};
use neo_sandbox::{Compiler, Wasmtime};
pub use serde_json::{Value, json};
pub use server::{Events, Server, find, status, topics};
pub use site::{Site, listen};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
pub use wires::{End, SIGNATURE, Said, Wire};

/// Only turns a hang into a failure. No test depends on how fast anything is.
const PATIENCE: Duration = Duration::from_secs(600);

pub async fn patiently<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it hung")
}

#[track_caller]
pub fn assert_has(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

pub struct World {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub env: Vec<(&'static str, String)>,
    /// The words that go before `neo` on its command line.
    pub launcher: Vec<&'static str>,
    detour: Option<workers::Detour>,
}

impl Drop for World {
    fn drop(&mut self) {
        if self.detour.is_some() && !std::thread::panicking() {
            workers::Detour::check(self);
        }
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub fn new() -> Self {
        let mut world = Self::on_one_machine();
        world.detour = workers::Detour::if_wanted();
        world
    }

    fn on_one_machine() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("neo tëst ")
            .tempdir()
            .unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, workspace) = (root.join("home"), root.join("work space"));
        std::fs::create_dir_all(&workspace).unwrap();
        std::fs::create_dir_all(home.join("cache")).unwrap();
        // All tests share what has been compiled.
        for cache in ["code", "build", "interpreters"] {
            let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join(cache);
            std::fs::create_dir_all(&shared).unwrap();
            std::os::unix::fs::symlink(shared, home.join("cache").join(cache)).unwrap();
        }
        Self {
            _folder: folder,
            root,
            home,
            workspace,
            env: Vec::new(),
            launcher: Vec::new(),
            detour: None,
        }
    }

    /// Where the tests run as root, Neo runs as another user with no capabilities, who owns root's files.
    pub fn with_an_ordinary_user(mut self) -> Self {
        if rustix::process::geteuid().is_root() {
            self.launcher = vec!["unshare", "--map-user=1000", "--map-group=1000"];
        }
        self
    }

    /// For a test that gives Neo another `HOME`.
    pub fn keep_the_toolchains(&mut self) {
        for (variable, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            let usual = || {
                std::env::home_dir()
                    .unwrap()
                    .join(usual)
                    .display()
                    .to_string()
            };
            self.env.push((
                variable,
                std::env::var(variable).unwrap_or_else(|_| usual()),
            ));
        }
    }

    /// With nothing compiled.
    pub fn with_own_cache() -> Self {
        Self::new().leave_the_shared_cache()
    }

    /// The same, for a test of what only local calls do.
    pub fn with_own_cache_and_no_worker() -> Self {
        Self::on_one_machine().leave_the_shared_cache()
    }

    fn leave_the_shared_cache(self) -> Self {
        std::fs::remove_file(self.home.join("cache/code")).unwrap();
        std::fs::create_dir(self.home.join("cache/code")).unwrap();
        self
    }

    pub fn compiled(&self) -> Vec<PathBuf> {
        self.in_the_code_cache("cwasm")
    }

    /// The code that has not been optimised yet.
    pub fn on_baseline(&self) -> Vec<PathBuf> {
        self.in_the_code_cache("baseline")
    }

    fn in_the_code_cache(&self, extension: &str) -> Vec<PathBuf> {
        let paths = std::fs::read_dir(self.home.join("cache/code"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        paths
            .filter(|path| path.extension().is_some_and(|end| end == extension))
            .collect()
    }

    pub async fn with_model(script: impl IntoIterator<Item = Scripted>) -> (Self, Model) {
        let (mut world, model) = (Self::new(), Model::start(script).await);
        world.env = vec![("NEO_MODEL", "openai/scripted".into())];
        world.env.extend(
            ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"]
                .map(|name| (name, model.url.clone())),
        );
        (world, model)
    }

    /// The same, in the `agent` profile. `config` is the rest of `config.toml`.
    pub async fn with_agent(
        config: &str,
        script: impl IntoIterator<Item = Scripted>,
    ) -> (Self, Model) {
        let (world, model) = Self::with_model(script).await;
        world.configure(&format!("profile = 'agent'\n{config}"));
        (world, model)
    }

    pub fn configure(&self, config: &str) {
        write(&self.home.join("config.toml"), config);
    }

    /// `program`, in the workspace, with nothing of the developer's own Neo.
    pub fn prepare(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for variable in [
            "RUSTC_WORKSPACE_WRAPPER",
            "NEO_MODEL",
            "NEO_TOKEN",
            "NEO_NATS",
            "NEO_REMOTE",
            "OPENAI_API_KEY",
            "OPENAI_BASE_URL",
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_BASE_URL",
            "OLLAMA_HOST",
        ] {
            command.env_remove(variable);
        }
        if let Some(detour) = &self.detour {
            command
                .env("NEO_NATS", &detour.nats.url)
                .env("NEO_REMOTE", "*");
        }
        command
            .current_dir(&self.workspace)
            .env("NEO_HOME", &self.home)
            .envs(self.env.clone());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let program = program();
        let words = [&self.launcher[..], &[&program], args].concat();
        let mut command = self.prepare(words[0]);
        command.args(&words[1..]);
        command
    }

    pub async fn neo(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args), "").await
    }

    /// The runtime as a library, in this process.
    pub async fn embed(&self) -> Runtime {
        let home = Home::new(&self.home);
        let sandbox = std::sync::Arc::new(Wasmtime::new(home.code_cache(), compiler()));
        Runtime::open(Options::new(home, self.workspace.clone()), sandbox)
            .await
            .unwrap()
            .0
    }

    pub async fn say(&self, message: &str) -> Run {
        self.neo(&["chat", "-p", message]).await
    }

    /// One turn of the conversation `c`, in a process of its own.
    pub async fn go_on(&self, message: &str) -> Run {
        self.neo(&["--cid", "c", "-p", message]).await
    }

    /// One turn's events.
    pub async fn turn(&self, message: &str) -> Vec<Value> {
        let run = self.neo(&["--json", "-p", message]).await;
        run.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// A neuro's output or failure.
    pub async fn call(&self, name: &str, params: Value) -> Value {
        self.call_with(&[], name, params).await
    }

    pub async fn call_with(&self, flags: &[&str], name: &str, params: Value) -> Value {
        Run::of(
            self.command(&["skill", "run", name, "--params", "-"])
                .args(flags),
            &params.to_string(),
        )
        .await
        .json()
    }

    pub async fn run_plan(&self, nodes: Value) -> Run {
        Run::of(
            &mut self.command(&["plan", "run", "-"]),
            &json!({ "nodes": nodes }).to_string(),
        )
        .await
    }

    /// Puts a guest in the home's skills. `rest` is its manifest after the name and description.
    pub fn install(&self, name: &str, guest: &str, rest: &str) -> PathBuf {
        let folder = self.home.join("skills").join(name);
        write(&folder.join("neuro.toml"), manifest(name, rest));
        write(&folder.join("neuro.wasm"), guests::wasm(guest));
        folder
    }

    /// Puts a script in the home's skills, as `install` does a guest.
    pub fn script(&self, name: &str, main: &str, rest: &str) -> PathBuf {
        let folder = self.home.join("skills").join(name);
        write(&folder.join("main.js"), main);
        write(&folder.join("neuro.toml"), manifest(name, rest));
        folder
    }

    /// A stranger's script, in a folder outside the home. Returns its path.
    pub fn strangers(&self, name: &str, main: &str, rest: &str) -> String {
        let folder = self.root.join("theirs").join(name);
        write(&folder.join("main.js"), main);
        write(&folder.join("neuro.toml"), manifest(name, rest));
        folder.display().to_string()
    }

    /// Installs a guest under its own name, with these untyped inputs, and agrees to what `rest` asks.
    pub async fn admit(&self, guest: &str, inputs: &str, rest: &str) {
        self.install(guest, guest, &format!("{}\n{rest}", optional(inputs)));
        self.neo(&["skill", "grant", guest]).await.ok();
    }

    /// Saves a plan as a neuro, and agrees to it.
    pub async fn workflow(&self, name: &str, nodes: Value) {
        let folder = self.home.join("skills").join(name);
        write(
            &folder.join("plan.json"),
            json!({ "nodes": nodes }).to_string(),
        );
        write(
            &folder.join("neuro.toml"),
            manifest(
                name,
                &format!("{}[capabilities]\nplan = true", optional("text")),
            ),
        );
        self.neo(&["skill", "grant", name]).await.ok();
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.home.join("neo.db")).unwrap()
    }

    /// The one value of a query, as text.
    pub fn query(&self, sql: &str) -> String {
        self.database()
            .query_row(
                &format!("SELECT coalesce(CAST(({sql}) AS TEXT), '')"),
                [],
                |row| row.get(0),
            )
            .unwrap()
    }

    pub async fn allow_site(&self, name: &str, site: &Site) {
        self.neo(&[
            "skill",
            "grant",
            name,
            "--allow",
            &format!("hosts={}", site.url),
        ])
        .await
        .ok();
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write(&self.workspace.join(path), content);
    }

    pub fn read(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.workspace.join(path)).ok()
    }
}

/// `NEO_UNDER_TEST` names an installed binary, in place of the one that cargo built.
pub fn program() -> String {
    std::env::var("NEO_UNDER_TEST").unwrap_or_else(|_| env!("CARGO_BIN_EXE_neo").into())
}

pub fn compiler() -> Compiler {
    Compiler {
        program: env!("CARGO_BIN_EXE_neo").into(),
        ..Compiler::this_program("__compile").unwrap()
    }
}

pub fn manifest(name: &str, rest: &str) -> String {
    format!("name = '{name}'\ndescription = 'a test guest'\n{rest}")
}

/// An `[inputs]` table for these names, each optional and of any type.
pub fn optional(names: &str) -> String {
    names
        .split_whitespace()
        .fold("[inputs]\n".to_owned(), |table, name| {
            format!("{table}{name} = {{ optional = true }}\n")
        })
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

pub fn node(neuro: &str, params: Value) -> Value {
    json!({ "neuro": neuro, "params": params })
}

impl Run {
    pub async fn of(command: &mut Command, stdin: &str) -> Self {
        let mut child = command.spawn().unwrap();
        // It may exit without reading.
        let _ = child
            .stdin
            .take()
            .unwrap()
            .write_all(stdin.as_bytes())
            .await;
        let output = patiently(child.wait_with_output()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().expect("a signal ended it"),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:#?}"))
    }
}

pub fn signal(process: &tokio::process::Child, signal: rustix::process::Signal) {
    let pid = rustix::process::Pid::from_raw(process.id().unwrap() as i32).unwrap();
    rustix::process::kill_process(pid, signal).unwrap();
}

/// Each path under a folder, with its mode and its content or its link's target.
pub type Tree = std::collections::BTreeMap<String, (u32, String)>;

pub fn tree(root: &Path) -> Tree {
    use std::os::unix::fs::MetadataExt;
    let (mut tree, mut ahead) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = ahead.pop() {
        for path in std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let name = path.strip_prefix(root).unwrap().display().to_string();
            // Neo's own files come and go.
            if name == "home" {
                continue;
            }
            let metadata = path.symlink_metadata().unwrap();
            let content = match metadata.file_type() {
                kind if kind.is_symlink() => path.read_link().unwrap().display().to_string(),
                kind if kind.is_file() && metadata.len() < 1 << 20 => {
                    std::fs::read(&path).unwrap().escape_ascii().to_string()
                }
                kind if kind.is_file() => format!("{} bytes", metadata.len()),
                _ => String::new(),
            };
            ahead.extend(metadata.is_dir().then_some(path));
            tree.insert(name, (metadata.mode(), content));
        }
    }
    tree
}
