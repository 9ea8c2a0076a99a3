//! A call's time, which stands still while the call waits on something that is not its doing.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub struct Clock(Mutex<Time>);

struct Time {
    /// It moves on by the length of each stop.
    started: Instant,
    /// When it was stopped, and by how many waits.
    stopped: Option<(Instant, u32)>,
}

impl Clock {
    pub fn start() -> Self {
        Self(Mutex::new(Time {
            started: Instant::now(),
            stopped: None,
        }))
    }

    /// Waits for something without the wait counting.
    pub async fn stopped_for<T>(&self, wait: impl Future<Output = T>) -> T {
        self.0.lock().stopped.get_or_insert((Instant::now(), 0)).1 += 1;
        let _stop = Stop(self);
        wait.await
    }

    /// Ends once the clock has run for this long since it was started.
    pub async fn reaches(&self, time: Duration) {
        /// While stopped, the time that is left stays the same, so this sets how often to look.
        const SHORTEST_SLEEP: Duration = Duration::from_millis(10);
        while let Some(left) = time.checked_sub(self.elapsed()) {
            tokio::time::sleep(left.max(SHORTEST_SLEEP)).await;
        }
    }

    /// `None` if the work takes longer than `limit` by this clock.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let deadline = self.elapsed().saturating_add(limit);
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.reaches(deadline) => None,
        }
    }

    fn elapsed(&self) -> Duration {
        let time = self.0.lock();
        time.stopped.map_or_else(Instant::now, |(at, _)| at) - time.started
    }
}

/// A wait can also end by being dropped.
struct Stop<'a>(&'a Clock);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        let mut time = self.0.0.lock();
        match time.stopped.take() {
            Some((at, 1)) => time.started += at.elapsed(),
            more => time.stopped = more.map(|(at, waits)| (at, waits - 1)),
        }
    }
}
