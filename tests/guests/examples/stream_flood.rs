//! Streams `count` MiB of reply.
use guests::*;

guest!(|params| done(
    (0..number(&params, "count"))
        .try_for_each(|_| neo_sdk::conversation::stream_reply(&"x".repeat(1 << 20)))?
));
