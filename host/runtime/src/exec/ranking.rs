//! Ranks neuros' signatures, and memories, by how well they suit a text.

use std::borrow::Borrow;
use std::collections::HashSet;

use serde_json::{Value, json};

use crate::home::memories::Memory;

/// Only so much of a message is matched.
const QUERY_BYTES: usize = 4_096;

pub(crate) fn name_of(entry: &Value) -> &str {
    entry["name"].as_str().unwrap_or_default()
}

/// Those that share a word with a query, the best first. A rare word counts for more than a common one,
/// one in the name for more than one in the description, and each query for half of the one before.
pub(crate) fn rank<Entry: Borrow<Value>>(entries: Vec<Entry>, queries: &[&str]) -> Vec<Entry> {
    let words: Vec<[HashSet<String>; 2]> = entries
        .iter()
        .map(Entry::borrow)
        .map(|entry| {
            [
                name_of(entry),
                entry["description"].as_str().unwrap_or_default(),
            ]
            .map(stems)
        })
        .collect();
    let mut scores = vec![0.0; entries.len()];
    for (query, weight) in queries
        .iter()
        .zip(std::iter::successors(Some(1.0), |weight| {
            Some(weight / 2.0)
        }))
    {
        let query = neo_protocol::text::start_of(query, QUERY_BYTES);
        let mut asked = Vec::from_iter(stems(query));
        // Sums must come out the same each time.
        asked.sort();
        for word in &asked {
            let hits = words.iter().map(|[name, description]| {
                2.0 * f64::from(name.contains(word)) + f64::from(description.contains(word))
            });
            let rarity = (1.0
                + entries.len() as f64
                    / hits.clone().filter(|hit| *hit > 0.0).count().max(1) as f64)
                .ln();
            scores
                .iter_mut()
                .zip(hits)
                .for_each(|(score, hit)| *score += weight * rarity * hit);
        }
        let named: HashSet<&str> = query
            .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
            .collect();
        scores
            .iter_mut()
            .zip(entries.iter().map(Entry::borrow))
            .filter(|(_, entry)| named.contains(name_of(entry)))
            .for_each(|(score, _)| *score += weight * 100.0);
    }
    let mut ranked: Vec<(f64, Entry)> = scores
        .into_iter()
        .zip(entries)
        .filter(|(score, _)| *score > 0.0)
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, entry)| entry).collect()
}

pub(crate) fn rank_memories<'a>(memories: &'a [Memory], queries: &[&str]) -> Vec<&'a Memory> {
    let entry = |(place, memory): (usize, &Memory)| json!({ "name": memory.name, "description": memory.text, "place": place });
    let ranked = rank(memories.iter().enumerate().map(entry).collect(), queries);
    let places = ranked.iter().filter_map(|entry| entry["place"].as_u64());
    places
        .filter_map(|place| memories.get(place as usize))
        .collect()
}

/// The starts of its words. Where a script has no spaces, each character is a word.
fn stems(text: &str) -> HashSet<String> {
    let stem = |word: &str| match word.chars().any(|c| c >= '\u{2e80}') {
        true => word.chars().map(String::from).collect(),
        false if word.contains(|c: char| c.is_numeric()) => vec![word.to_owned()],
        false => vec![
            word.strip_suffix('s')
                .filter(|rest| rest.len() > 2)
                .unwrap_or(word)
                .chars()
                .take(6)
                .collect(),
        ],
    };
    text.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .flat_map(stem)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rare_word_or_the_very_name_comes_first() {
        let entries = [
            ("get_time", "Get the time"),
            ("get_news", "Get the headlines"),
            ("tenki", "天気を調べる"),
            ("fx", "Convert currencies"),
        ];
        let entries: Vec<Value> = entries
            .iter()
            .map(|(name, description)| json!({ "name": name, "description": description }))
            .collect();
        for (query, first) in [
            ("Get the headline", "get_news"),
            ("明日の天気は", "tenki"),
            ("currency, please", "fx"),
            ("get the time with fx", "fx"),
        ] {
            assert_eq!(rank(entries.clone(), &[query])[0]["name"], first);
        }
        assert!(rank(entries, &["zebra"]).is_empty());
    }
}
