//! The prices and context sizes that providers publish, from `data/models.tsv`.

use url::Url;

use crate::settings::Price;

const TABLE: &str = include_str!("../data/models.tsv");
/// Another server that offers one of their models by its name is taken for a proxy.
const MAKERS: [&str; 3] = [
    "api.openai.com",
    "api.anthropic.com",
    "generativelanguage.googleapis.com",
];

#[derive(Clone, Copy, Default)]
pub(crate) struct Published {
    pub context: Option<u64>,
    price: Option<Price>,
    /// For a prompt of more than this many tokens.
    long_price: Option<(u64, Price)>,
}

impl Published {
    pub fn of(server: &Url, model: &str) -> Self {
        let rows = || TABLE.lines().filter_map(|line| line.split_once('\t'));
        let host = server.host_str().unwrap_or_default();
        let is_listed = rows().any(|(own, _)| own == host);
        let is_its = |own: &str| {
            if is_listed {
                own == host
            } else {
                MAKERS.contains(&own)
            }
        };
        let find = |name: &str| {
            let mut own = rows().filter(|(host, _)| is_its(host));
            own.find_map(|(_, row)| row.strip_prefix(name)?.strip_prefix('\t'))
        };
        let model = model.to_lowercase();
        let Some(row) = find(&model).or_else(|| find(without_a_date(&model))) else {
            return Self::default();
        };
        let numbers: Vec<Option<f64>> = row.split('\t').map(|field| field.parse().ok()).collect();
        let number = |column: usize| numbers.get(column).copied().flatten();
        let price = |at: usize| {
            Some(Price::new(
                number(at)?,
                number(at + 1)?,
                number(at + 2),
                number(at + 3),
            ))
        };
        Self {
            context: number(0).map(|tokens| tokens as u64),
            price: price(1),
            long_price: number(5).map(|tokens| tokens as u64).zip(price(6)),
        }
    }

    pub fn price(&self, input_tokens: u64) -> Option<Price> {
        let long = self.long_price.filter(|(start, _)| input_tokens > *start);
        long.map(|(_, price)| price).or(self.price)
    }
}

/// As in `gpt-4o-2024-08-06` or `claude-haiku-4-5-20251001`.
fn without_a_date(model: &str) -> &str {
    let is_a_date =
        |end: &str| end.starts_with("20") && end.chars().filter(char::is_ascii_digit).count() == 8;
    let found = model
        .match_indices('-')
        .find(|(at, _)| is_a_date(&model[at + 1..]));
    found.map_or(model, |(at, _)| &model[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_found_under_its_own_server_with_or_without_a_date() {
        let has_a_price = |url: &str, model| {
            Published::of(&url.parse().unwrap(), model)
                .price(0)
                .is_some()
        };
        assert!(has_a_price(
            "https://api.anthropic.com",
            "claude-haiku-4-5-20991231"
        ));
        assert!(has_a_price("http://localhost:4000/v1", "gpt-4o-2099-12-31"));
        assert!(has_a_price("https://openrouter.ai/api/v1", "openai/gpt-4o"));
        assert!(!has_a_price("https://api.mistral.ai/v1", "gpt-4o"));
        assert!(!has_a_price("https://api.openai.com/v1", "gpt"));
    }
}
