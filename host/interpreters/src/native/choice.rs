//! Which of a skill's commands go to the jail.

use std::collections::HashSet;

use crate::analysis::{ScriptReport, SkillReport, is_a_host_program};

/// A line that starts with one of these, and starts no interpreter, only works on files.
const PLAIN: &str =
    "awk cat cp curl diff echo find grep head jq ls mkdir mv rm sed sort tail test touch wc";
const INTERPRETERS: [&str; 6] = ["python", "python3", "pip", "uv", "node", "bash"];

/// A line goes there if it names a script or a program that needs it. So does the model's own code, which follows the
/// skill's instructions, and so uses the same packages.
pub(crate) fn needs_the_jail(line: &str, analysis: &SkillReport) -> bool {
    let words: HashSet<&str> = line
        .split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))
        .collect();
    let is_named = |script: &&ScriptReport| {
        script
            .path
            .rsplit('/')
            .next()
            .is_some_and(|name| words.contains(name))
    };
    let named: Vec<&ScriptReport> = analysis.scripts.iter().filter(is_named).collect();
    let is_jailed = |script: &ScriptReport| script.is_jailed;
    let is_plain = line
        .split_whitespace()
        .next()
        .is_some_and(|first| PLAIN.split(' ').any(|name| name == first))
        && !INTERPRETERS.iter().any(|name| words.contains(name));
    words.iter().any(|word| is_a_host_program(word))
        || named.iter().copied().any(is_jailed)
        || named.is_empty() && !is_plain && analysis.scripts.iter().any(is_jailed)
}
