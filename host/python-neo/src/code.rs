//! A neuro's `code.py`: what its source shows that it needs. `sdk/python` runs it.

pub const FILE: &str = "code.py";

const READS: [&str; 6] = [
    "open(",
    "read_text(",
    "read_bytes(",
    "glob(",
    "listdir(",
    "iterdir(",
];
const WRITES: [&str; 7] = [
    "write(",
    "write_text(",
    "write_bytes(",
    "dump(",
    "mkdir(",
    "makedirs(",
    "unlink(",
];
/// Signs in its source of what will not work as it stands, and what to do.
const OBSTACLES: [(&[&str], &str); 3] = [
    (
        &["subprocess", "os.system("],
        "it starts programs; change that to `neo.commands.run`, and add `commands` under `capabilities`",
    ),
    (
        &["urllib.request", "import requests", "httpx", "aiohttp"],
        "it uses the network; name its `hosts` under `capabilities` in its conf.json",
    ),
    (
        &[
            "\"__conv\"",
            "\"__dev\"",
            "\"__factory\"",
            "\"__planner\"",
            "\"__cid\"",
        ],
        "it reads a part of `state` that does not exist here; use `neo.conversation`",
    ),
];

pub struct CodeReview {
    /// What will not work as it stands, each with what to do.
    pub obstacles: Vec<&'static str>,
    /// The capability that its use of files needs, `read` or `write`. The Python Neo gave every neuro every file.
    pub file_access: Option<&'static str>,
}

pub fn review(source: &str) -> CodeReview {
    let code = source.replace('\'', "\"");
    let starts_a_word =
        |(at, _): (usize, &str)| !code[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
    let shows = |signs: &[&str]| {
        signs
            .iter()
            .any(|sign| code.match_indices(sign).any(starts_a_word))
    };
    let obstacles = OBSTACLES.iter().filter(|(signs, _)| shows(signs));
    let accesses = [("write", &WRITES[..]), ("read", &READS)];
    CodeReview {
        obstacles: obstacles.map(|(_, advice)| *advice).collect(),
        file_access: accesses
            .into_iter()
            .find_map(|(access, signs)| shows(signs).then_some(access)),
    }
}

#[cfg(test)]
mod tests {
    use super::review;

    #[test]
    fn a_sign_counts_only_at_the_start_of_a_word() {
        assert_eq!(review("urlopen(x)").file_access, None);
        assert_eq!(review("open(x).read()").file_access, Some("read"));
        assert_eq!(review("open(x).write(y)").file_access, Some("write"));
    }

    #[test]
    fn either_kind_of_quote_shows_an_obstacle() {
        for source in ["state['__conv']", "state[\"__conv\"]"] {
            assert_eq!(review(source).obstacles.len(), 1, "{source}");
        }
    }
}
