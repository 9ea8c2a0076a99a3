//! Asks the model `times` times, with a question of `bytes` bytes.
use guests::*;

guest!(|params| {
    let question = "?".repeat(number(&params, "bytes").max(1));
    let answers: Result<Vec<_>> = (0..number(&params, "times").max(1))
        .map(|_| neo_sdk::model::ask(&question))
        .collect();
    Ok(json!({ "answers": answers? }))
});
