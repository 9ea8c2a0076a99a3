//! Holds `count` timers.
use guests::*;

guest!(|params| done(
    (0..number(&params, "count"))
        .map(|_| wasip2::clocks::monotonic_clock::subscribe_duration(1))
        .collect::<Vec<_>>()
));
