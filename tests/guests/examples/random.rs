//! Asks for `count` KiB of random bytes at once, for ever if `endless`.
use guests::*;

guest!(|params| loop {
    let bytes = wasip2::random::random::get_random_bytes((number(&params, "count") as u64) << 10);
    if params["endless"] != true {
        return done(bytes);
    }
});
