//! What Tab offers: commands and their arguments, neuros, a neuro's inputs, and files after `@`.

use neo_policy::Mode;
use neo_runtime::Overview;
use rustyline::Context;
use rustyline::completion::Completer;

use super::slash;

pub struct Completion(pub Overview);

impl Completion {
    /// Each `@path` in the folder that has been typed so far.
    fn files(&self, typed: &str) -> Vec<String> {
        let folder = &typed[..typed.rfind('/').map_or(0, |slash| slash + 1)];
        let root = std::path::Path::new(&self.0.workspace)
            .join(self.0.project.as_deref().unwrap_or_default());
        let mention = |entry: std::fs::DirEntry| {
            let end = if entry.path().is_dir() { "/" } else { "" };
            Some(format!(
                "@{folder}{}{end}",
                entry
                    .file_name()
                    .to_str()
                    .filter(|name| !name.contains(' '))?
            ))
        };
        root.join(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(mention)
            .collect()
    }

    /// The words that could come after `before`.
    fn choices(&self, before: &str) -> Vec<String> {
        let Self(overview) = self;
        let stage = before.rsplit('|').next().unwrap_or_default();
        let words: Vec<&str> = stage.split_whitespace().collect();
        let forms = || slash::all().map(|(form, _)| form.split_once(' ').unwrap_or((form, "")));
        match words[..] {
            [] => forms()
                .map(|(name, _)| name.to_owned())
                .chain(overview.neuros.keys().cloned())
                .collect(),
            ["/profile"] => overview.profiles.clone(),
            ["/model"] => overview.models.clone(),
            ["/mode"] => Mode::ALL.map(|mode| mode.name().to_owned()).into(),
            [command] if command.starts_with('/') => {
                let listed = forms().filter(|(name, rest)| *name == command && rest.contains('|'));
                listed
                    .flat_map(|(_, rest)| rest.trim_matches(['[', ']']).split('|'))
                    .map(str::to_owned)
                    .collect()
            }
            [neuro, ..] if overview.neuros.contains_key(neuro) => {
                let keys = overview.neuros[neuro]
                    .iter()
                    .map(|input| format!("{input}="));
                keys.filter(|key| !words.iter().any(|word| word.starts_with(key)))
                    .collect()
            }
            _ => overview.neuros.keys().cloned().collect(),
        }
    }
}

impl Completer for Completion {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..cursor]
            .rfind([' ', '\n', '|', '='])
            .map_or(0, |at| at + 1);
        let mut choices = match line[start..cursor].strip_prefix('@') {
            Some(typed) => self.files(typed),
            None => self.choices(&line[..start]),
        };
        // The editor prints these itself, and they may come from a stranger's manifest.
        choices.retain(|choice| {
            choice.starts_with(&line[start..cursor])
                && !choice.contains(neo_protocol::text::steers_a_terminal)
        });
        if line[..start].ends_with('=') {
            choices.clear();
        } else if let [only] = &mut choices[..]
            && !only.ends_with(['=', '/'])
        {
            only.push(' ');
        }
        choices.sort();
        Ok((start, choices))
    }
}

impl rustyline::hint::Hinter for Completion {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completion {}

impl rustyline::validate::Validator for Completion {}

impl rustyline::Helper for Completion {}
