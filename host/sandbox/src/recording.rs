//! A guest's clocks and random bytes, recorded or replayed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use neo_policy::recorder::{IoRecorder, READING_BYTES, RecordedIo};
use neo_protocol::Failure;
use parking_lot::Mutex;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

/// `instance` counts a call's instances from 0, so that each draws its own random bytes from the one seed.
pub(crate) fn connect(
    wasi: &mut WasiCtxBuilder,
    recorder: &Arc<IoRecorder>,
    instance: u64,
) -> Result<(), Failure> {
    let mut seed = [0; 32];
    recorder
        .with(|io| hex::decode_to_slice(&io.seed, &mut seed))
        .map_err(|_| Failure::invalid_input("`seed` must be 64 hex digits"))?;
    let mut secure = ChaCha20Rng::from_seed(seed);
    secure.set_stream(instance);
    wasi.insecure_random_seed(u128::from(secure.next_u64()) << 64 | u128::from(secure.next_u64()));
    wasi.insecure_random(ChaCha20Rng::from_rng(&mut secure))
        .secure_random(secure);
    let clock = |readings, start| RecordedClock {
        recorder: recorder.clone(),
        readings,
        last: Mutex::new((start, Instant::now())),
    };
    wasi.monotonic_clock(clock(|io| &mut io.monotonic_clock, 0))
        .wall_clock(clock(|io| &mut io.wall_clock, wall_time()));
    Ok(())
}

fn wall_time() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

struct RecordedClock {
    recorder: Arc<IoRecorder>,
    readings: fn(&mut RecordedIo) -> &mut VecDeque<u64>,
    /// A reading, and when it was taken. The clock runs on from there.
    last: Mutex<(u64, Instant)>,
}

impl RecordedClock {
    fn read(&self) -> u64 {
        let mut last = self.last.lock();
        let now = last.0.saturating_add(last.1.elapsed().as_nanos() as u64);
        if !self.recorder.is_playing() {
            self.recorder
                .record(READING_BYTES, |io| (self.readings)(io).push_back(now));
        } else if let Some(recorded) = self.recorder.with(|io| (self.readings)(io).pop_front()) {
            *last = (recorded, Instant::now());
            return recorded;
        }
        now
    }
}

impl HostWallClock for RecordedClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.read())
    }
}

impl HostMonotonicClock for RecordedClock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.read()
    }
}
