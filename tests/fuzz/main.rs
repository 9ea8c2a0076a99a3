//! One fuzz target for all the parsers. `PARSER` chooses among them.

#![no_main]

mod properties;

use std::sync::LazyLock;

static CHOSEN: LazyLock<properties::Property> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").expect("tests/fuzz/run sets PARSER");
    properties::ALL
        .into_iter()
        .find(|(name, _)| *name == wanted)
        .expect("no parser has that name")
        .1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
