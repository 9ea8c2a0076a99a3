//! Streams `count` MiB into `path`.
use guests::*;
use std::io::Write;

guest!(|params| {
    let (mut file, block) = (
        std::fs::File::create(text(&params, "path"))?,
        vec![1; 1 << 20],
    );
    done((0..number(&params, "count")).try_for_each(|_| file.write_all(&block))?)
});
