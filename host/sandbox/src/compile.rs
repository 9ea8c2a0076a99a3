//! Turns a component into native code. A stranger's is compiled in a child process, because the
//! compiler may hang, panic or exhaust memory on it, and cannot be interrupted. Large bundled code is
//! optimised in one too, so that the work outlives a short command.

use std::ffi::OsString;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use neo_policy::sandbox::Code;
use neo_protocol::task::blocking;
use neo_protocol::{limits, text};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::cache::{Cache, CacheEntry, Compiled};
use crate::engine::{self, Layout};

const LAYOUT_VARIABLE: &str = "NEO_COMPILE_LAYOUT";
const MEMORY_VARIABLE: &str = "NEO_COMPILE_MEMORY";
/// Tells the child to put the code in the cache that is its current folder.
const BACKGROUND_VARIABLE: &str = "NEO_COMPILE_IN_BACKGROUND";
/// Below that of a busy guest, which may be the very call that a person waits for.
const BACKGROUND_NICENESS: i32 = 19;
/// The child's exit status when it has written why the component is not valid.
const REJECTED: u8 = 3;

/// How to start a process that calls [`serve_compile`].
#[derive(Clone)]
pub struct Compiler {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub time: Duration,
    pub memory: u64,
}

impl Compiler {
    /// This same program, started with one argument.
    pub fn this_program(argument: &str) -> io::Result<Self> {
        // That path still works after an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        Ok(Self {
            program,
            arguments: vec![argument.into()],
            time: limits::COMPILE_TIME,
            memory: limits::COMPILE_MEMORY_BYTES,
        })
    }

    pub(crate) async fn compile(
        &self,
        engine: Engine,
        layout: Layout,
        code: Code,
    ) -> Result<Compiled, String> {
        if code.bundled {
            return blocking(move || Ok(precompile(&engine, &code.wasm)))
                .await?
                .map(Compiled);
        }
        let too_slow = |_| format!("compiling it took longer than the limit of {:?}", self.time);
        let output = tokio::time::timeout(self.time, self.run_child(layout, &code.wasm))
            .await
            .map_err(too_slow)?;
        let output = output.map_err(|error| {
            format!(
                "cannot start the compiler {}: {error}",
                self.program.display()
            )
        })?;
        match output.status.code() {
            Some(0) => Ok(Compiled(output.stdout)),
            Some(code) if code == i32::from(REJECTED) => {
                Err(String::from_utf8_lossy(&output.stdout).into_owned())
            }
            _ => Err(format!(
                "the compiler gave up on it ({}); it may need more than the limit of {}",
                output.status,
                limits::size(self.memory)
            )),
        }
    }

    fn command(&self, layout: Layout) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .env_clear()
            .env(LAYOUT_VARIABLE, format!("{layout:?}"))
            .stderr(Stdio::null())
            // Ctrl-C is for the turn. It would otherwise make a good component look broken.
            .process_group(0);
        command
    }

    /// Compiles bundled code into the cache. The child may outlive this process, as most commands end sooner.
    pub(crate) fn start_in_background(
        &self,
        layout: Layout,
        cache: &Cache,
        wasm: &[u8],
    ) -> io::Result<Child> {
        let mut input = tempfile::tempfile_in(cache.folder())?;
        input.write_all(wasm)?;
        input.rewind()?;
        self.command(layout)
            .env(BACKGROUND_VARIABLE, "1")
            .current_dir(cache.folder())
            .stdin(input)
            .stdout(Stdio::null())
            .spawn()
    }

    async fn run_child(&self, layout: Layout, wasm: &[u8]) -> io::Result<std::process::Output> {
        let mut child = tokio::process::Command::from(self.command(layout))
            .env(MEMORY_VARIABLE, self.memory.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // If the child has died, its status says more than a broken pipe does.
            let _ = input.write_all(wasm).await;
        }
        child.wait_with_output().await
    }
}

/// The child's whole work, on the component on stdin. Returns its exit status.
pub fn serve_compile() -> io::Result<u8> {
    // Its parent may have ended, or been killed.
    std::thread::spawn(|| {
        std::thread::sleep(limits::COMPILE_TIME * 2);
        std::process::exit(1);
    });
    if std::env::var_os(BACKGROUND_VARIABLE).is_some() {
        compile_into_cache().map(|()| 0)
    } else {
        compile_to_stdout()
    }
}

fn compile_into_cache() -> io::Result<()> {
    let _ = rustix::process::nice(BACKGROUND_NICENESS);
    let (engine, wasm) = read_job()?;
    let entry = Cache::new(".".into()).entry(engine, &wasm);
    let Some(_claim) = entry.try_claim() else {
        return Ok(());
    };
    // One at a time, since each uses every core and much memory.
    let folder = std::fs::File::open(".")?;
    folder.lock()?;
    optimise(&entry, &wasm).map(drop).map_err(io::Error::other)
}

/// Puts bundled code's optimised form in place of its baseline one. Call it with the entry claimed.
pub(crate) fn optimise(entry: &CacheEntry, wasm: &[u8]) -> Result<Component, String> {
    let component = match entry.load() {
        Some(component) => component,
        None => entry.store(&Compiled(precompile(&entry.engine, wasm)?), None)?,
    };
    entry.remove_baseline();
    Ok(component)
}

fn compile_to_stdout() -> io::Result<u8> {
    let memory = std::env::var(MEMORY_VARIABLE)
        .ok()
        .and_then(|bytes| bytes.parse().ok());
    lower_limit(
        Resource::Data,
        memory.unwrap_or(limits::COMPILE_MEMORY_BYTES),
    )?;
    lower_limit(Resource::Core, 0)?;
    let (engine, wasm) = read_job()?;
    let (output, status) = match precompile(&engine, &wasm) {
        Ok(code) => (code, 0),
        Err(why) => (why.into_bytes(), REJECTED),
    };
    io::stdout().write_all(&output)?;
    io::stdout().flush()?;
    Ok(status)
}

fn read_job() -> io::Result<(Engine, Vec<u8>)> {
    let is_compact = std::env::var(LAYOUT_VARIABLE)
        .is_ok_and(|layout| layout == format!("{:?}", Layout::Compact));
    let engine = Engine::new(&engine::config(if is_compact {
        Layout::Compact
    } else {
        Layout::Roomy
    }));
    let mut wasm = Vec::new();
    io::stdin()
        .take(limits::COMPONENT_BYTES as u64)
        .read_to_end(&mut wasm)?;
    Ok((engine.map_err(io::Error::other)?, wasm))
}

fn lower_limit(resource: Resource, to: u64) -> io::Result<()> {
    let limit = Some(
        getrlimit(resource)
            .current
            .map_or(to, |current| current.min(to)),
    );
    match setrlimit(
        resource,
        Rlimit {
            current: limit,
            maximum: limit,
        },
    ) {
        // macOS has no working limit on data.
        Err(_) if cfg!(target_os = "macos") => Ok(()),
        result => Ok(result?),
    }
}

fn precompile(engine: &Engine, wasm: &[u8]) -> Result<Vec<u8>, String> {
    engine
        .precompile_component(&crate::preview1::as_component(wasm)?)
        .map_err(|error| {
            format!(
                "it is not a valid component ({}); build it again",
                text::shorten(&format!("{error:#}"), 400)
            )
        })
}
