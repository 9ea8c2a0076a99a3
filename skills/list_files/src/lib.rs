use neo_sdk::{Result, Value};
use skill_files::{Query, Walk};

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    glob: String,
    ignored: bool,
}

fn list(input: Input) -> Result<Value> {
    Walk::new(&Query {
        path: &input.path,
        glob: &input.glob,
        ignored: input.ignored,
    })
    .map(Walk::listing)
}

neo_sdk::neuro!(list);
