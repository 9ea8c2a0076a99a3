//! Reviews that a client has been shown. What it then installs is the very bytes that were reviewed.

use std::collections::VecDeque;
use std::sync::Arc;

use neo_protocol::{Failure, random_hex};
use neo_runtime::Review;
use parking_lot::Mutex;

/// Each holds all of its source's files.
const KEPT_SOURCES: usize = 4;

type Pending = (String, Arc<Review>);

/// Those of each source, oldest first.
#[derive(Default)]
pub(crate) struct PendingReviews(Mutex<VecDeque<Vec<Pending>>>);

impl PendingReviews {
    /// Gives each an id.
    pub fn keep(&self, reviews: Vec<Review>) -> Result<Vec<Pending>, Failure> {
        let with_an_id = |review| Ok((random_hex::<16>()?, Arc::new(review)));
        let kept: Result<Vec<_>, Failure> = reviews.into_iter().map(with_an_id).collect();
        let mut sources = self.0.lock();
        sources.push_back(kept.clone()?);
        if sources.len() > KEPT_SOURCES {
            sources.pop_front();
        }
        kept
    }

    pub fn get(&self, id: &str) -> Result<Arc<Review>, Failure> {
        let sources = self.0.lock();
        let found = sources.iter().flatten().find(|(own, _)| own == id);
        found.map(|(_, review)| review.clone()).ok_or_else(|| {
            Failure::invalid_input("that review has been used, or has lapsed; review it again")
        })
    }

    pub fn forget(&self, id: &str) {
        for reviews in self.0.lock().iter_mut() {
            reviews.retain(|(own, _)| own != id);
        }
    }
}
