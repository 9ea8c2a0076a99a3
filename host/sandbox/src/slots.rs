//! The places in the pool. A full pool fails rather than waits, so calls queue here.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use neo_policy::sandbox::Call;
use neo_protocol::{Failure, limits};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A call takes one for each of its memories.
pub(crate) struct Slots {
    free: Arc<Semaphore>,
    total: usize,
    /// What each neuro and each conversation may still take, by the hash of its name.
    shares: Mutex<HashMap<u64, Arc<Semaphore>>>,
    hasher: RandomState,
}

/// They are free again once this is dropped.
pub(crate) type Taken = [Option<OwnedSemaphorePermit>; 3];

impl Slots {
    pub fn new(total: u32) -> Self {
        Self {
            free: Arc::new(Semaphore::new(total as usize)),
            total: total as usize,
            shares: Mutex::default(),
            hasher: RandomState::new(),
        }
    }

    pub fn are_half_full(&self) -> bool {
        self.free.available_permits() < self.total / 2
    }

    pub async fn take(&self, count: u32, call: &Call) -> Result<Taken, Failure> {
        self.take_from(Some(self.free.clone()), count, call).await
    }

    /// For a call that needs no place in this pool.
    pub async fn take_shares(&self, call: &Call) -> Result<Taken, Failure> {
        self.take_from(None, 1, call).await
    }

    async fn take_from(
        &self,
        pool: Option<Arc<Semaphore>>,
        count: u32,
        call: &Call,
    ) -> Result<Taken, Failure> {
        let conversation = call.env.conversation.as_ref();
        let conversation = conversation.map(|cid| self.share("conversation", cid.as_str()));
        let neuro = self.share("neuro", call.grant.name());
        let take = async |from: Option<Arc<Semaphore>>| from?.acquire_many_owned(count).await.ok();
        // Always in this order, so that no two calls wait for each other.
        let mut taking = pin!(async {
            [
                take(conversation).await,
                take(Some(neuro)).await,
                take(pool).await,
            ]
        });
        if call.cancel.is_cancelled() {
            return Err(Failure::cancelled());
        }
        // Most calls find room at once, and then need no timer.
        if let Poll::Ready(taken) = futures::poll!(&mut taking) {
            return Ok(taken);
        }
        let waiting = tokio::time::timeout(limits::SLOT_WAIT, taking);
        let taken = Box::pin(call.cancel.run_until_cancelled(waiting)).await;
        taken.ok_or_else(Failure::cancelled)?.map_err(|_| {
            Failure::quota(format!(
                "other calls have kept Neo full for {} minutes, so it never started",
                limits::SLOT_WAIT.as_secs() / 60
            ))
            .remedy("stop some of those, and try again")
        })
    }

    /// Three quarters of all slots.
    fn share(&self, kind: &str, name: &str) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        if shares.len() == shares.capacity() {
            shares.retain(|_, share| Arc::strong_count(share) > 1);
            let alive = shares.len();
            shares.reserve(alive.max(64));
        }
        shares
            .entry(self.hasher.hash_one((kind, name)))
            .or_insert_with(|| Arc::new(Semaphore::new(self.total * 3 / 4)))
            .clone()
    }
}
