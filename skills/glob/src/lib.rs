use neo_sdk::{Result, Value};
use skill_files::{Query, Walk};

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    pattern: String,
    ignored: bool,
}

fn find(input: Input) -> Result<Value> {
    Walk::new(&Query {
        path: &input.path,
        glob: &input.pattern,
        ignored: input.ignored,
    })
    .map(Walk::listing)
}

neo_sdk::neuro!(find);
