//! Keeps guests from holding up the threads that serve everyone else.
//!
//! A call starts on its caller's thread, since most end within microseconds. Each tick of the epoch
//! makes a running guest yield. One that keeps computing moves to a low-priority thread of its own.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::Duration;

use neo_protocol::task;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::oneshot;
use wasmtime::{Engine, EngineWeak};

const TICK: Duration = Duration::from_millis(2);
/// Ticks with no guest running before the ticker sleeps, so that an idle Neo wakes no core.
const IDLE_TICKS: u32 = 100;
/// A guest is busy once it computes this long in one go, or a hundred times that in all.
const BUSY: Duration = Duration::from_micros(1500);

pub(crate) struct Ticker {
    activity: Arc<Activity>,
    thread: Thread,
}

#[derive(Default)]
struct Activity {
    engines: Mutex<Vec<EngineWeak>>,
    running: AtomicUsize,
    recent: AtomicBool,
    asleep: AtomicBool,
}

impl Activity {
    /// Returns whether any engine is left.
    fn tick(&self) -> bool {
        let mut engines = self.engines.lock();
        engines.retain(|engine| engine.upgrade().inspect(Engine::increment_epoch).is_some());
        !engines.is_empty()
    }
}

impl Ticker {
    /// A plain thread, because a task could be starved by the guests that it is there to stop.
    pub fn start(engine: &Engine) -> io::Result<Self> {
        let activity = Arc::<Activity>::default();
        activity.engines.lock().push(engine.weak());
        let watched = activity.clone();
        let ticking = thread::Builder::new()
            .name("neo-epoch".into())
            .spawn(move || {
                let mut idle = 0;
                while watched.tick() {
                    thread::sleep(TICK);
                    idle = if watched.recent.swap(false, SeqCst) {
                        0
                    } else {
                        idle + 1
                    };
                    if idle >= IDLE_TICKS {
                        watched.asleep.store(true, SeqCst);
                        if watched.running.load(SeqCst) == 0 {
                            // Wakes now and then to see whether the engine is gone.
                            thread::park_timeout(Duration::from_secs(60));
                        }
                        watched.asleep.store(false, SeqCst);
                        idle = IDLE_TICKS - 1;
                    }
                }
            })?;
        Ok(Self {
            activity,
            thread: ticking.thread().clone(),
        })
    }

    pub fn add(&self, engine: &Engine) {
        self.activity.engines.lock().push(engine.weak());
    }

    /// Keeps the epoch ticking whenever `guest` is being polled.
    pub async fn during<T>(&self, mut guest: Pin<&mut impl Future<Output = T>>) -> T {
        poll_fn(|context| {
            self.activity.running.fetch_add(1, SeqCst);
            self.activity.recent.store(true, SeqCst);
            if self.activity.asleep.load(SeqCst) {
                self.thread.unpark();
            }
            let polled = guest.as_mut().poll(context);
            self.activity.running.fetch_sub(1, SeqCst);
            polled
        })
        .await
    }
}

/// Runs a call to its end. One that `blocks`, as file calls do, starts on a pooled thread.
pub(crate) async fn run<T: Send + 'static>(
    mut call: Pin<Box<impl Future<Output = T> + Send + 'static>>,
    blocks: bool,
) -> io::Result<T> {
    if blocks {
        // Its waits for the disk hold up nobody there, so only its computing counts.
        let start = async move {
            until_busy(call.as_mut(), ClockId::ThreadCPUTime)
                .await
                .ok_or(call)
        };
        let (work, ended) = for_another_thread(start);
        task::spawn_blocking(work);
        call = match ended.await.map_err(io::Error::other)? {
            Ok(result) => return Ok(result),
            Err(busy) => busy,
        };
    } else if let Some(result) = until_busy(call.as_mut(), ClockId::Monotonic).await {
        return Ok(result);
    }
    // A thread cannot get its priority back, so this one is not from the pool.
    let (work, ended) = for_another_thread(call);
    thread::Builder::new().name("neo-guest".into()).spawn(|| {
        lower_priority();
        work();
    })?;
    ended.await.map_err(io::Error::other)
}

/// Dropping the receiver ends the work.
fn for_another_thread<T>(work: impl Future<Output = T>) -> (impl FnOnce(), oneshot::Receiver<T>) {
    let (mut answer, answered) = oneshot::channel();
    let runtime = tokio::runtime::Handle::current();
    let run = move || {
        runtime.block_on(async {
            tokio::select! {
                result = work => drop(answer.send(result)),
                () = answer.closed() => {}
            }
        })
    };
    (run, answered)
}

async fn until_busy<T>(mut call: Pin<&mut impl Future<Output = T>>, clock: ClockId) -> Option<T> {
    let now = || Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    let mut total = Duration::ZERO;
    poll_fn(|context| {
        let started = now();
        if let Poll::Ready(result) = call.as_mut().poll(context) {
            return Poll::Ready(Some(result));
        }
        let spent = now().saturating_sub(started);
        total += spent;
        if spent > BUSY || total > BUSY * 100 {
            Poll::Ready(None)
        } else {
            Poll::Pending
        }
    })
    .await
}

/// Only Linux sets priority by thread. Elsewhere this would slow the whole process.
fn lower_priority() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(15);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Does the work, yields as a guest does at a tick, and says whether it was moved to a thread of its own.
    async fn is_moved_after(work: fn()) -> bool {
        let call = async move {
            work();
            tokio::task::yield_now().await;
            thread::current().name() == Some("neo-guest")
        };
        run(Box::pin(call), true).await.unwrap()
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_file_call_loses_priority_by_computing_but_not_by_waiting() {
        let computing = || {
            let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
            let until = used() + BUSY * 2;
            while used() < until {}
        };
        let waiting = || thread::sleep(BUSY * 2);
        let moved = tokio::join!(is_moved_after(computing), is_moved_after(waiting));
        assert_eq!(moved, (true, false));
    }
}
