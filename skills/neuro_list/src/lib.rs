use neo_sdk::{Result, Value, conversation, json};

fn list(_: serde::de::IgnoredAny) -> Result<Value> {
    let (neuros, lines): (Vec<Value>, Vec<String>) = conversation::catalogue()?
        .iter()
        .map(|neuro| {
            let mark = match (neuro.untrusted, neuro.signed) {
                (false, _) => "",
                (true, true) => " (installed)",
                (true, false) => " (installed, unsigned)",
            };
            let line = format!("- `{}`{mark}: {}", neuro.name, neuro.description);
            (
                json!({ "name": neuro.name, "desc": format!("{}{mark}", neuro.description) }),
                line,
            )
        })
        .unzip();
    Ok(json!({ "neuros": neuros, "reply": lines.join("\n") }))
}

neo_sdk::neuro!(list);
