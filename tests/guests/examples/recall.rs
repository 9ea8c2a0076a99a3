//! Reports what the conversation shows it, and keeps `note` for its next call.
use guests::*;
use neo_sdk::conversation;

guest!(|params| {
    let history: Vec<String> = conversation::history(10)?
        .into_iter()
        .map(|message| message.text)
        .collect();
    let earlier = conversation::variable::<Value>("note")?;
    conversation::set_variable("note", &params["note"])?;
    Ok(
        json!({ "history": history, "earlier": earlier, "results": conversation::results()?, "reply": "noted" }),
    )
});
