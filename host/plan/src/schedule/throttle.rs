//! Keeps a wide plan from starting all of its writers at once.
//!
//! Hundreds of short writes at once only contend for the disk, and each needs a journal file and a thread of its own.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::Semaphore;

pub(super) struct Throttle {
    turns: Semaphore,
    longest_turn: Duration,
}

impl Throttle {
    pub fn new(width: usize, longest_turn: Duration) -> Self {
        Self {
            turns: Semaphore::new(width),
            longest_turn,
        }
    }

    /// Work that outlasts its turn goes on beside the rest, so slow nodes still run in parallel.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let turn = self.turns.acquire().await;
        let mut work = pin!(work);
        if let Ok(result) = tokio::time::timeout(self.longest_turn, &mut work).await {
            return result;
        }
        drop(turn);
        work.await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;

    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn quick_work_takes_turns() {
        let throttle = Throttle::new(2, Duration::from_secs(600));
        let running = AtomicUsize::new(0);
        let work = async || {
            let at_once = running.fetch_add(1, SeqCst) + 1;
            tokio::task::yield_now().await;
            running.fetch_sub(1, SeqCst);
            at_once
        };
        let at_once = join_all((0..10).map(|_| throttle.run(work()))).await;
        assert_eq!(at_once.into_iter().max(), Some(2));
    }

    #[tokio::test]
    async fn slow_work_all_runs_at_once() {
        let throttle = Throttle::new(2, Duration::from_millis(1));
        let all_started = tokio::sync::Barrier::new(10);
        let ended = join_all((0..10).map(|_| throttle.run(all_started.wait()))).await;
        assert_eq!(ended.iter().filter(|end| end.is_leader()).count(), 1);
    }
}
