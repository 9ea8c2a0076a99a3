//! A call's deadline, which stands still while the call waits on something that is not its doing.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub(crate) struct Clock(Mutex<Hands>);

struct Hands {
    deadline: Instant,
    stopped_at: Option<Instant>,
}

impl Clock {
    pub fn start(timeout: Duration) -> Self {
        Self(Mutex::new(Hands { deadline: Instant::now() + timeout, stopped_at: None }))
    }

    /// Waits for something without the wait counting.
    pub async fn stopped_for<T>(&self, wait: impl Future<Output = T>) -> T {
        self.0.lock().stopped_at = Some(Instant::now());
        let result = wait.await;
        let mut hands = self.0.lock();
        if let Some(stopped_at) = hands.stopped_at.take() {
            hands.deadline += stopped_at.elapsed();
        }
        result
    }

    pub async fn expired(&self) {
        /// While stopped, the time that is left stays the same, so this sets how often to look.
        const SHORTEST_NAP: Duration = Duration::from_millis(10);
        loop {
            let left = {
                let hands = self.0.lock();
                hands.deadline.saturating_duration_since(hands.stopped_at.unwrap_or_else(Instant::now))
            };
            if left.is_zero() {
                return;
            }
            tokio::time::sleep(left.max(SHORTEST_NAP)).await;
        }
    }
}
