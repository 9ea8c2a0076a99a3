//! The modules that a Node script imports, and would not find.

use std::sync::LazyLock;

use neo_policy::script::FileSet;
use regex::Regex;

pub(super) fn lacking<'a>(
    source: &'a str,
    files: &'a FileSet,
) -> impl Iterator<Item = String> + 'a {
    static IMPORT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r#"(?m)(?:\brequire\(|^(?:import\b[^'"\n]*|\} from ))['"]([\w@][\w@:/.-]{0,100})['"]"#,
        )
        .ok()
    });
    let names = IMPORT
        .iter()
        .flat_map(move |import| import.captures_iter(source))
        .map(|found| found[1].trim_start_matches("node:").to_owned());
    names.filter(|name| {
        let package = format!(
            "node_modules/{}/",
            name.split('/').next().unwrap_or_default()
        );
        !neo_bundled::NODE_MODULES.lines().any(|own| own == name)
            && !files.keys().any(|path| path.contains(&package))
    })
}
