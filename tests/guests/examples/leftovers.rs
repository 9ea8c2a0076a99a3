//! Searches its memory for `reversed` spelt backwards, then leaves that text all over it.
use guests::*;

guest!(|params| {
    let reversed = text(&params, "reversed");
    // As far as the earlier call grew it, and without writing to it.
    core::arch::wasm32::memory_grow(0, 16);
    let found = memory_holds(reversed);
    let mark: String = reversed.chars().rev().collect();
    std::hint::black_box(mark.repeat(30_000)).leak();
    Ok(json!({ "found_before": found, "found_after": memory_holds(reversed) }))
});
