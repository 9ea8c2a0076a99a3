//! Finds the files in what a model wrote.

use std::collections::BTreeMap;

use neo_sdk::{Value, serde_json};

type Files = BTreeMap<String, String>;

/// From fenced blocks under their names, or from one JSON object of names and texts or lists of lines.
pub fn files(answer: &str) -> Files {
    let answer = answer
        .rsplit_once("</think>")
        .map_or(answer, |(_, after)| after);
    let (mut files, mut lines, mut heading) = (Files::new(), answer.lines(), "");
    while let Some(line) = lines.next() {
        let fence = line.trim_start().len() - line.trim_start().trim_start_matches('`').len();
        if fence < 3 {
            heading = if line.trim().is_empty() {
                heading
            } else {
                line
            };
            continue;
        }
        let closes =
            |line: &str| line.trim().len() >= fence && line.trim().chars().all(|c| c == '`');
        let text: String = lines
            .by_ref()
            .take_while(|line| !closes(line))
            .flat_map(|line| [line, "\n"])
            .collect();
        let comment = text
            .lines()
            .next()
            .filter(|first| first.starts_with(['#', '/']) && first.split_whitespace().count() == 2);
        let named = [line, heading].into_iter().chain(comment).find_map(name_in);
        match named.or_else(|| name_by_content(&text)) {
            Some(name) => drop(files.insert(name, text)),
            None => files.extend(from_json(&text)),
        }
        heading = "";
    }
    if files.is_empty() {
        from_json(answer)
    } else {
        files
    }
}

/// The last word that could be a script's file. Whatever else a model adds, such as a README, is left out.
fn name_in(line: &str) -> Option<String> {
    let words = line.split(|c: char| !c.is_alphanumeric() && !"._-/".contains(c));
    let is_a_file = |word: &&str| {
        let is_module = [".js", ".mjs", ".json"]
            .iter()
            .any(|end| word.len() > end.len() && word.ends_with(end));
        is_module && !["package.json", "Node.js"].contains(word)
            || ["neuro.toml", "tests.toml", "prompt.txt"].contains(word)
    };
    words
        .map(|word| word.trim_start_matches("./").trim_end_matches('.'))
        .rfind(is_a_file)
        .map(str::to_owned)
}

fn name_by_content(text: &str) -> Option<String> {
    let starts_a_line = |start: &str| text.lines().any(|line| line.starts_with(start));
    let name = match serde_json::from_str::<Value>(text) {
        Ok(json) => json.get("case").map(|_| "tests.json")?,
        Err(_) if starts_a_line("export ") && text.contains("function run") => "main.js",
        Err(_) if starts_a_line("[[case]]") => "tests.toml",
        Err(_) if starts_a_line("name =") && starts_a_line("description =") => "neuro.toml",
        Err(_) => return None,
    };
    Some(name.into())
}

fn from_json(text: &str) -> Files {
    let json: Value = serde_json::from_str(text).unwrap_or_default();
    let fields = json
        .get("files")
        .unwrap_or(&json)
        .as_object()
        .into_iter()
        .flatten();
    let text = |content: &Value| match serde_json::from_value::<Vec<String>>(content.clone()) {
        Ok(lines) => lines.join("\n") + "\n",
        Err(_) => content
            .as_str()
            .map_or_else(|| format!("{content:#}\n"), str::to_owned),
    };
    fields
        .filter_map(|(name, content)| Some((name_in(name)?, text(content))))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn files_are_found_however_a_model_labels_them() {
        for answer in [
            "main.js\n```js\nexport function run() {}\n```\nDone.",
            "Here is **`./main.js`**:\r\n\r\n```\r\nexport function run() {}\r\n```\r\nREADME.md\n```\nHi\n```",
            "```js title=\"main.js\"\nexport function run() {}\n```",
            "<think>util.js\n```\n1\n```\n</think>For Node.js:\n```js\nexport function run() {}",
            r#"{"neuro_name": "a", "main.js": "export function run() {}\n", "code.py": ""}"#,
            "```json\n{\"files\": {\"main.js\": \"export function run() {}\\n\"}}\n```",
        ] {
            assert_eq!(
                super::files(answer),
                [("main.js".into(), "export function run() {}\n".into())].into(),
                "{answer}"
            );
        }
        assert_eq!(
            super::files("prompt.txt\n````\n```\nx\n```\n````")["prompt.txt"],
            "```\nx\n```\n"
        );
    }
}
