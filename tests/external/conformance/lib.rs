use std::fs;

use neo_sdk::model::{Message, Request};
use neo_sdk::{Error, Result, Value, commands, conversation, http, json, store};

#[derive(serde::Deserialize)]
struct Input {
    step: String,
    text: String,
    count: i64,
    ratio: f64,
    flag: bool,
    items: Vec<i64>,
    anything: Option<Value>,
}

fn run(
    Input {
        step,
        text,
        count,
        ratio,
        flag,
        items,
        anything,
    }: Input,
) -> Result<Value> {
    match step.as_str() {
        "types" => Ok(json!({
            "text": text + "!", "count": count + 1, "ratio": ratio / 2.0, "flag": !flag,
            "sum": items.iter().sum::<i64>(), "anything": anything,
        })),
        "file" | "fail" => {
            let content = fs::read_to_string(&text)?;
            fs::write("out/copy.txt", &content)?;
            eprintln!("copied {text}");
            if step == "fail" {
                Err(Error::failed("it went wröng"))
            } else {
                Ok(json!({ "content": content }))
            }
        }
        "http" => {
            let request = http::Request::new("POST", &text).body("bödy");
            let response = request
                .header(
                    "authorization",
                    &format!("Bearer {}", std::env::var("TOKEN")?),
                )
                .send()?;
            Ok(json!({ "status": response.status, "body": response.text() }))
        }
        "capabilities" => {
            let calls = store::get::<i64>("calls")?.unwrap_or(0) + 1;
            store::set("calls", &calls)?;
            let answer = Request::new(vec![
                Message::system(neo_sdk::prompt()?),
                Message::user(&text),
            ])
            .send()?
            .text;
            let shouted = commands::Command::new(["tr", "a-z", "A-Z"])
                .stdin(text)
                .run()?
                .stdout;
            Ok(
                json!({ "calls": calls, "answer": answer, "goal": conversation::goal()?, "shouted": String::from_utf8(shouted)? }),
            )
        }
        _ => loop {
            std::hint::black_box(());
        },
    }
}

neo_sdk::neuro!(run);
