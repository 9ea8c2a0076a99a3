//! A call's deadline, which stands still while the call waits on something that is not its doing.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub(crate) struct Clock(Mutex<Deadline>);

struct Deadline {
    deadline: Instant,
    stopped_at: Option<Instant>,
}

impl Clock {
    pub fn start(timeout: Duration) -> Self {
        Self(Mutex::new(Deadline {
            deadline: Instant::now() + timeout,
            stopped_at: None,
        }))
    }

    /// Waits for something without the wait counting.
    pub async fn stopped_for<T>(&self, wait: impl Future<Output = T>) -> T {
        self.0.lock().stopped_at = Some(Instant::now());
        let result = wait.await;
        let mut current = self.0.lock();
        if let Some(stopped_at) = current.stopped_at.take() {
            current.deadline += stopped_at.elapsed();
        }
        result
    }

    pub async fn expired(&self) {
        /// While stopped, the time that is left stays the same, so this sets how often to look.
        const SHORTEST_SLEEP: Duration = Duration::from_millis(10);
        loop {
            let left = {
                let current = self.0.lock();
                current
                    .deadline
                    .saturating_duration_since(current.stopped_at.unwrap_or_else(Instant::now))
            };
            if left.is_zero() {
                return;
            }
            tokio::time::sleep(left.max(SHORTEST_SLEEP)).await;
        }
    }
}
