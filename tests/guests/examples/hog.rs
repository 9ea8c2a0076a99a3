//! Takes `mib` MiB of memory, or else all that it can get.
use guests::*;

guest!(|params| {
    let held: Vec<Vec<u8>> =
        (0..params["mib"].as_u64().unwrap_or(u64::MAX)).fold(Vec::new(), |mut held, _| {
            held.push(vec![1; 1 << 20]);
            held
        });
    Ok(json!({ "mib": std::hint::black_box(held).len() }))
});
