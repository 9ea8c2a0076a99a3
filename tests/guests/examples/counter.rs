//! Counts its calls in its store, and fails until the count reaches `fail_below`.
use guests::*;
use neo_sdk::store;

guest!(|params| {
    let count = store::get::<usize>("count")?.unwrap_or(0) + 1;
    store::set("count", &count)?;
    store::set("scratch", "x")?;
    store::delete("scratch")?;
    if count < number(&params, "fail_below") {
        return Err(Error::failed(format!("not on try {count}")));
    }
    Ok(json!({ "count": count, "keys": store::keys("")? }))
});
