//! Counts its calls in its store.
use guests::*;
use neo_sdk::store;

guest!(|_| {
    let count = store::get::<usize>("count")?.unwrap_or(0) + 1;
    store::set("count", &count)?;
    store::set("scratch", "x")?;
    store::delete("scratch")?;
    Ok(json!({ "count": count, "keys": store::keys("")? }))
});
