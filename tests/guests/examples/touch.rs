//! Sets the times of the file at `path`.
use guests::*;

guest!(|params| {
    let then = raw::NewTimestamp::Timestamp(wasip2::clocks::wall_clock::Datetime {
        seconds: 1,
        nanoseconds: 0,
    });
    done(raw::root().set_times_at(
        raw::PathFlags::SYMLINK_FOLLOW,
        text(&params, "path"),
        then,
        then,
    )?)
});
