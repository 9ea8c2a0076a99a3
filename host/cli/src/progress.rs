//! Shows that slow work is going on: at a terminal as a spinner with its time, and elsewhere as a line a step.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use neo_policy::script::Interpreter;
use neo_runtime::{Runtime, Setup};

use crate::output;

const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
pub const FRAME_TIME: Duration = Duration::from_millis(100);
/// A step that ends sooner is never shown.
const QUICK: Duration = Duration::from_millis(400);

/// How many spinners there are. Only the latest draws, as its work is what the others wait for.
static SPINNERS: AtomicU64 = AtomicU64::new(0);

/// Shows Python's download and an interpreter's first compile, whichever call needs them. It never ends.
pub async fn show_setup(runtime: Runtime) {
    let mut setup = runtime.interpreters().setup();
    let mut spinner = None;
    while setup.changed().await.is_ok() {
        let now = *setup.borrow_and_update();
        match now {
            None => spinner = None,
            Some(Setup::Loading(Interpreter::Python)) => {
                spinner = Some(Spinner::if_slow("Setting up Python, once"))
            }
            Some(Setup::Loading(Interpreter::Node)) => {
                spinner = Some(Spinner::if_slow("Compiling the JavaScript engine, once"))
            }
            Some(Setup::Loading(Interpreter::Shell)) => {
                spinner = Some(Spinner::if_slow("Compiling the shell, once"))
            }
            Some(Setup::Installing) => {
                spinner = Some(Spinner::if_slow("Installing its Python packages, once"))
            }
            Some(Setup::Downloading(bytes, total)) => {
                spinner
                    .get_or_insert_with(|| Spinner::if_slow("Fetching Python"))
                    .downloaded(bytes, total);
            }
        }
    }
}

enum Update {
    Step(String),
    /// How far the step has come.
    Bar(String),
    Line(String),
}

/// Dropping it clears the line.
pub struct Spinner(Option<(Sender<Update>, JoinHandle<()>)>);

impl Spinner {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self(
            std::thread::Builder::new()
                .spawn(move || {
                    draw(&receiver, SPINNERS.fetch_add(1, Ordering::Relaxed) + 1);
                    SPINNERS.fetch_sub(1, Ordering::Relaxed);
                })
                .ok()
                .map(|thread| (sender, thread)),
        )
    }

    /// For a command whose stderr a program may read, so only at a terminal.
    pub fn if_slow(what: &str) -> Self {
        let spinner = if output::has_status_line() {
            Self::new()
        } else {
            Self(None)
        };
        spinner.send(Update::Step(what.into()));
        spinner
    }

    /// After the last byte, what is left is to verify and compile it.
    pub fn downloaded(&self, bytes: u64, total: Option<u64>) {
        const WIDTH: u64 = 20;
        let megabytes = |bytes: u64| bytes as f64 / 1e6;
        self.send(match total {
            Some(total) if bytes >= total => Update::Step("Checking and compiling it".into()),
            Some(total) => {
                let done = (bytes * WIDTH / total) as usize;
                let bar = "█".repeat(done) + &"░".repeat(WIDTH as usize - done);
                Update::Bar(format!(
                    "Downloading {bar} {:.1} of {:.1} MB",
                    megabytes(bytes),
                    megabytes(total)
                ))
            }
            None => Update::Bar(format!("Downloading {:.1} MB", megabytes(bytes))),
        });
    }

    fn send(&self, update: Update) {
        match (&self.0, update) {
            (Some((sender, _)), update) => drop(sender.send(update)),
            (None, Update::Line(text)) => output::aside(output::PLAIN, &text),
            (None, Update::Step(_) | Update::Bar(_)) => {}
        }
    }
}

impl neo_builder::Progress for Spinner {
    fn step(&self, what: &str) {
        self.send(Update::Step(what.into()));
    }

    fn line(&self, text: &str) {
        self.send(Update::Line(text.into()));
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

pub fn frame(elapsed: Duration) -> char {
    FRAMES[(elapsed.as_millis() / FRAME_TIME.as_millis()) as usize % FRAMES.len()]
}

fn draw(updates: &mpsc::Receiver<Update>, place: u64) {
    let mut step = None;
    let mut started = Instant::now();
    loop {
        let next = updates.recv_timeout(FRAME_TIME);
        let is_the_latest = SPINNERS.load(Ordering::Relaxed) <= place;
        if is_the_latest {
            output::status("");
        }
        match next {
            Ok(Update::Step(what)) => (step, started) = (Some(what), Instant::now()),
            Ok(Update::Bar(bar)) => step = Some(bar).filter(|_| output::has_status_line()),
            Ok(Update::Line(text)) => output::aside(output::PLAIN, &text),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let elapsed = started.elapsed();
        match step.as_ref().filter(|_| elapsed > QUICK && is_the_latest) {
            Some(what) if output::has_status_line() => {
                output::status(&format!(
                    "{} {what}  {} s",
                    frame(elapsed),
                    elapsed.as_secs()
                ));
            }
            Some(what) => {
                output::note(&format!("{what}…"));
                step = None;
            }
            None => {}
        }
    }
}
