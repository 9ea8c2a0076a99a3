//! Lets a bundled neuro wait with no instance, while the sandbox's pool is half full.
//!
//! Its guest is ended as it starts to wait. Once the wait is over it runs again from its start, and is handed what it
//! had waited for. That takes a guest which does the same each time, so no other neuro is paused.

use futures::{StreamExt, stream};
use neo_policy::sandbox::ModelStream;
use neo_protocol::model::{ModelError, Piece};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub(super) struct Pauses(Mutex<State>);

#[derive(Default)]
struct State {
    /// What came of each wait so far. Nothing comes of a sleep.
    ended: Vec<Vec<Result<Piece, ModelError>>>,
    /// How many waits this run of the guest has begun.
    begun: usize,
    /// Of its transaction, each of which is another run of the guest.
    restarts: u32,
    abort: CancellationToken,
    awaited: Option<ModelStream>,
}

impl Pauses {
    /// Call it before each run. `abort` ends the guest.
    pub fn begin(&self, abort: CancellationToken) {
        let mut state = self.0.lock();
        (state.begun, state.abort) = (0, abort);
    }

    /// What the guest gets in place of its own wait, or `None` if it is to wait for itself.
    pub fn take_over(
        &self,
        restarts: u32,
        is_half_full: bool,
        wait: impl FnOnce() -> ModelStream,
    ) -> Option<ModelStream> {
        let mut state = self.0.lock();
        if std::mem::replace(&mut state.restarts, restarts) != restarts {
            state.begun = 0;
        }
        let place = state.begun;
        state.begun += 1;
        if let Some(pieces) = state.ended.get(place) {
            return Some(stream::iter(pieces.clone()).boxed());
        } else if state.awaited.is_none() {
            // One that it has waited for by itself could not be handed to it again.
            if !is_half_full || place > state.ended.len() {
                return None;
            }
            state.awaited = Some(wait());
            state.abort.cancel();
        }
        Some(stream::pending().boxed())
    }

    pub fn is_paused(&self) -> bool {
        self.0.lock().awaited.is_some()
    }

    pub async fn wait(&self) {
        let Some(awaited) = self.0.lock().awaited.take() else {
            return;
        };
        let is_for_the_guest = |piece: &Result<Piece, ModelError>| {
            std::future::ready(!matches!(piece, Ok(Piece::Reasoning(_))))
        };
        let pieces = awaited.filter(is_for_the_guest).collect().await;
        self.0.lock().ended.push(pieces);
    }
}
