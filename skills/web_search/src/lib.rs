use neo_sdk::{Error, Result, Value, http, json, model};
use url::Url;

const TEXT_CHARS: usize = 500;

#[derive(serde::Deserialize)]
struct Input {
    query: String,
    count: usize,
}

fn search(input: Input) -> Result<Value> {
    let unset = |_| {
        Error::failed(
            "no search engine is set up; set `search_url` in config.toml to the address of a SearXNG server",
        )
    };
    let mut url = Url::parse(&neo_sdk::prompt().map_err(unset)?)?;
    if !url.path().ends_with("/search") {
        url.set_path(&format!("{}/search", url.path().trim_end_matches('/')));
    }
    url.query_pairs_mut()
        .append_pair("q", &input.query)
        .append_pair("format", "json");
    let response = http::get(url.as_str())?;
    let answer: Value = response.json().unwrap_or_default();
    let Some(found) = answer["results"]
        .as_array()
        .filter(|_| response.status == 200)
    else {
        let fix = if response.status == 403 {
            "add `json` to `search.formats` in its settings.yml"
        } else {
            "check `search_url` in config.toml"
        };
        return Err(Error::failed(format!(
            "the search engine answered {}, with no results in JSON; {fix}",
            response.status
        )));
    };
    let result = |found: &Value| json!({ "title": model::excerpt(&found["title"], TEXT_CHARS), "url": found["url"], "text": model::excerpt(&found["content"], TEXT_CHARS) });
    Ok(json!({ "results": found.iter().take(input.count).map(result).collect::<Value>() }))
}

neo_sdk::neuro!(search);
