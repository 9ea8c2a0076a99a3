//! The requirements that a folder declares: in `requirements.txt`, in `pyproject.toml`, or in a script's header.

use std::collections::BTreeSet;

use neo_policy::script::FileSet;
use neo_protocol::{limits, text};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dependencies {
    dependencies: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    project: Dependencies,
}

/// What cannot be read is passed on as a requirement, so that it is reported as one that cannot be had.
pub(crate) fn declared(files: &FileSet) -> Vec<String> {
    let mut found = BTreeSet::new();
    for (path, content) in files.iter() {
        let unreadable = |_| vec![format!("{path}, which is not valid TOML")];
        let text = || text::read_loosely(content);
        match path.trim_start_matches("scripts/") {
            "requirements.txt" => found.extend(listed(files, path)),
            "pyproject.toml" => found.extend(
                toml::from_str(&text())
                    .map_or_else(unreadable, |file: Pyproject| file.project.dependencies),
            ),
            _ if path.ends_with(".py") => found.extend(
                toml::from_str(&header(&text()))
                    .map_or_else(unreadable, |header: Dependencies| header.dependencies),
            ),
            _ => {}
        }
    }
    // One too many is enough for them to be refused.
    found
        .into_iter()
        .take(limits::PYTHON_PACKAGES + 1)
        .collect()
}

/// With the lists beside it that it includes, each once.
fn listed(files: &FileSet, path: &str) -> BTreeSet<String> {
    let folder = &path[..path.rfind('/').map_or(0, |end| end + 1)];
    let mut found = BTreeSet::new();
    let mut seen = BTreeSet::from([path.to_owned()]);
    let mut ahead = vec![path.to_owned()];
    while let Some(content) = ahead.pop().and_then(|path| files.get(&path)) {
        for line in text::read_loosely(content)
            .replace("\r\n", "\n")
            .replace("\\\n", " ")
            .lines()
        {
            let line = line
                .split('#')
                .next()
                .and_then(|line| line.split(" --hash").next())
                .unwrap_or_default()
                .trim();
            let included = line
                .strip_prefix("-r")
                .map(|name| format!("{folder}{}", name.trim()));
            match included.filter(|path| files.contains_key(path)) {
                Some(path) => ahead.extend(seen.insert(path.clone()).then_some(path)),
                None if line.is_empty() || found.len() > limits::PYTHON_PACKAGES => {}
                None => _ = found.insert(line.to_owned()),
            }
        }
    }
    found
}

/// The TOML in a PEP 723 block.
fn header(source: &str) -> String {
    let lines = source
        .lines()
        .map(str::trim_end)
        .skip_while(|line| *line != "# /// script");
    let block = lines
        .skip(1)
        .take_while(|line| *line != "# ///")
        .map_while(|line| line.strip_prefix('#'));
    block.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn every_way_of_declaring_is_read_as_people_save_it() {
        let files = [
            (
                "requirements.txt",
                "\u{feff}# tools\r\nsix==1.16 \\\r\n  --hash=sha256:0\r\n-r more.txt\r\n",
            ),
            ("more.txt", "idna  # names\n-r requirements.txt"),
            ("pyproject.toml", "[project]\ndependencies = ['tabulate']"),
            (
                "scripts/a.py",
                "# /// script\r\n# dependencies = [\r\n#   \"pypdf\",\r\n# ]\r\n# ///\r\nimport pypdf",
            ),
            ("scripts/b.py", "print(1)"),
        ];
        let files = Arc::new(
            files
                .map(|(path, text)| (path.to_owned(), text.into()))
                .into(),
        );
        assert_eq!(declared(&files), ["idna", "pypdf", "six==1.16", "tabulate"]);
    }
}
