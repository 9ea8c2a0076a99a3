//! Counts to `rounds`, or for ever.
use guests::*;

guest!(|params| {
    let mut count = 0u64;
    let rounds = params["rounds"].as_u64();
    while Some(std::hint::black_box(count)) != rounds {
        count += 1;
    }
    Ok(json!({}))
});
