//! What the text of a call's params can tell.

use std::collections::HashSet;

use neo_protocol::json;
use serde_json::Value;

use crate::Manifest;

/// Whether every param is in the person's own message, as whole words. A planner then added nothing to them.
pub fn is_in_the_message(manifest: &Manifest, params: &Value, message: &str) -> bool {
    let is_said = |phrase: &str| {
        let opens = |before: &str| {
            before.is_empty()
                || before.ends_with(|c: char| c.is_whitespace() || "`'\"“‘(<[=".contains(c))
        };
        let closes = |after: &str| {
            let after = after.trim_start_matches(['.', ',', ';', ':', '!', '?', '/']);
            after.is_empty()
                || after.starts_with(|c: char| c.is_whitespace() || "`'\"”’)>]".contains(c))
        };
        !phrase.is_empty()
            && message
                .match_indices(phrase)
                .any(|(at, _)| opens(&message[..at]) && closes(&message[at + phrase.len()..]))
    };
    let is_own = |(name, value): (&String, &Value)| {
        let Some((_, field)) = manifest.input(name) else {
            return false;
        };
        match value {
            // The words must also come in this order.
            Value::Array(words) if field.is_a_command() => is_said(
                &words
                    .iter()
                    .filter_map(Value::as_str)
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
            Value::String(url) if field.has_format("uri") => {
                let url = url.trim_end_matches('/');
                is_said(url) || url.strip_prefix("https://").is_some_and(is_said)
            }
            Value::String(text) => is_said(text),
            Value::Number(number) => is_said(&number.to_string()),
            _ => false,
        }
    };
    let says_nothing = |(name, value): (&String, &Value)| {
        value.is_boolean()
            || value.is_null()
            || manifest
                .input(name)
                .is_some_and(|(_, field)| field.default() == Some(value))
    };
    let calls = params
        .as_array()
        .map_or(std::slice::from_ref(params), Vec::as_slice);
    // With no params there are no words of the person's to show that they asked for it.
    calls.iter().all(|call| {
        call.as_object().is_some_and(|call| {
            call.iter().any(is_own)
                && call
                    .iter()
                    .all(|param| is_own(param) || says_nothing(param))
        })
    })
}

/// Whether they repeat an address, a path or a phrase of `text` that the person's own message does not have.
pub fn echoes(params: &Value, text: &str, message: &str) -> bool {
    let theirs = phrases(text);
    let own = phrases(message);
    let given: Vec<&str> = json::leaves(params).filter_map(Value::as_str).collect();
    phrases(&given.join(" "))
        .iter()
        .any(|phrase| theirs.contains(phrase) && !own.contains(phrase))
}

/// Each word that looks like a name, such as a host's or a file's, and each pair of words that is not too short.
fn phrases(text: &str) -> HashSet<String> {
    const SHORTEST_NAME: usize = 6;
    const SHORTEST_PAIR: usize = 11;
    let text = text.to_lowercase();
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric() && !"._-@".contains(c))
        .map(|word| word.trim_matches('.'))
        .filter(|word| !word.is_empty())
        .collect();
    let names = words
        .iter()
        .filter(|word| word.len() >= SHORTEST_NAME && word.contains(['.', '@']));
    let pairs = words
        .windows(2)
        .map(|pair| pair.join(" "))
        .filter(|pair| pair.len() >= SHORTEST_PAIR);
    names.map(|name| name.to_string()).chain(pairs).collect()
}

/// Whether they hold an address, or name a usual way to reach one. It can only add questions.
pub fn reaches_out(params: &Value) -> bool {
    const WAYS: &str = "curl wget nc ncat netcat socat telnet ftp sftp ssh scp rsync nslookup dig localhost socket urllib \
        urlopen httpx base64 eval";
    let is_a_sign = |word: &str| {
        word.parse::<std::net::Ipv4Addr>().is_ok()
            || WAYS
                .split(' ')
                .any(|way| word.split('.').any(|part| part == way))
    };
    json::leaves(params).filter_map(Value::as_str).any(|text| {
        ["://", "/dev/tcp", "/dev/udp"]
            .iter()
            .any(|sign| text.contains(sign))
            || text
                .split(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c))
                .any(is_a_sign)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::tests::manifest;

    #[test]
    fn only_whole_phrases_of_the_message_are_the_persons() {
        let manifest = manifest(
            "[inputs]\nurl = { format = 'uri' }\nrun = { format = 'command' }\nwhat = { default = 'all' }",
        );
        let is_said = |params| {
            is_in_the_message(
                &manifest,
                &params,
                "Get a.com/x/y?z=1, (b.com). Run `make test`, not rm.",
            )
        };
        for params in [
            json!({ "url": "https://a.com/x/y?z=1" }),
            json!([{ "url": "https://b.com/" }]),
            json!({ "run": ["make", "test"] }),
        ] {
            assert!(is_said(params.clone()), "{params}");
        }
        for url in [
            "https://a.com/x",
            "https://a.com/x/y",
            "https://b.com/?secret",
            "http://b.com",
            "https://com",
        ] {
            assert!(!is_said(json!({ "url": url })), "{url}");
        }
        assert!(
            !is_said(json!({ "run": ["rm", "test"] }))
                && !is_said(json!({}))
                && !is_said(json!({ "what": "all" }))
        );
    }
}
