//! Makes a value small enough for a prompt, and keeps its shape.

use neo_protocol::{Ends, json, text};
use serde_json::{Value, json};

/// About `bytes` of it. Long texts and lists lose their ends, and a program's output its middle.
pub(crate) fn of(value: &Value, bytes: usize) -> Value {
    if json::length(value) <= bytes {
        return value.clone();
    }
    match value {
        Value::String(whole) => {
            let escapes = json::length(&text::start_of(whole, bytes).into()).saturating_sub(bytes);
            format!("{}…", text::start_of(whole, bytes - escapes.min(bytes / 2))).into()
        }
        Value::Array(items) => {
            // A few large items are each cut, and of many small ones the last are left out.
            let share = (bytes / items.len().max(1)).max(bytes.min(1_000));
            let mut left = bytes;
            let fitting = |item: &Value| {
                let item = (left > 0).then(|| of(item, share))?;
                left = left.saturating_sub(json::length(&item) + 1);
                Some(item)
            };
            items.iter().map_while(fitting).collect()
        }
        Value::Object(fields) => {
            let share = share(fields.values().map(json::length).collect(), bytes).max(40);
            let mut left = bytes + 200;
            let fitting = |(name, field): (&String, &Value)| {
                let field = (left > 0).then(|| match field {
                    Value::String(output) if fields.contains_key("exit_code") => {
                        ends_of(output, share)
                    }
                    _ => of(field, share),
                })?;
                left = left.saturating_sub(name.len() + json::length(&field));
                Some((text::shorten(name, 200).into_owned(), field))
            };
            fields.iter().map_while(fitting).collect()
        }
        other => other.clone(),
    }
}

fn ends_of(output: &str, bytes: usize) -> Value {
    let escapes = json::length(&Ends::of_text(output, bytes).into()).saturating_sub(bytes);
    Ends::of_text(output, bytes - escapes.min(bytes / 2)).into()
}

/// The most that each of several things may take, where the small ones leave their room to the large.
pub(crate) fn share(mut sizes: Vec<usize>, mut bytes: usize) -> usize {
    sizes.sort_unstable();
    for (position, size) in sizes.iter().enumerate() {
        let even = bytes / (sizes.len() - position);
        if *size > even {
            return even;
        }
        bytes -= size;
    }
    usize::MAX
}

/// A result, with a `cut` that says how much is left of each output that lost something.
pub(crate) fn result(mut entry: Value, bytes: usize) -> Value {
    entry["params"] = of(&entry["params"], bytes / 4);
    let Some(whole) = entry.get("out").filter(|out| json::length(out) > bytes) else {
        return entry;
    };
    let shown = of(whole, bytes);
    let size = |value: &Value| match value {
        Value::String(text) => text.chars().count(),
        Value::Array(items) => items.len(),
        _ => 0,
    };
    let lost = whole
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, field)| shown[name] != **field)
        .take(8);
    let cut = lost.map(|(name, field)| {
        let part = match (&shown[name], field) {
            (Value::String(kept), Value::String(all)) => kept.chars().zip(all.chars()).take_while(|(a, b)| a == b).count(),
            (kept, _) => size(kept),
        };
        json!({ "field": name, "shown": if part < size(field) { part } else { 0 }, "of": size(field) })
    });
    entry["cut"] = cut.collect();
    entry["out"] = shown;
    entry
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_keeps_the_small_parts_and_says_where_to_go_on() {
        let out = json!({ "status": 200, "body": "é".repeat(5_000), "rows": vec![json!({ "n": 1 }); 5_000] });
        let shown = result(json!({ "params": {}, "out": out }), 1_000);
        assert!(json::length(&shown) < 1_200 && shown["out"]["status"] == 200);
        let body = shown["out"]["body"].as_str().unwrap().matches('é').count();
        let rows = shown["out"]["rows"].as_array().unwrap().len();
        assert_eq!(
            shown["cut"],
            json!([{ "field": "body", "shown": body, "of": 5_000 }, { "field": "rows", "shown": rows, "of": 5_000 }])
        );
    }
}
