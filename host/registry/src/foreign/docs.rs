//! WIT doc comments. Compilers drop them, so they come from a `package-docs` section or from `.wit` files.

use std::collections::HashMap;

use neo_protocol::{json, text};
use serde_json::Value;
use wit_parser::{
    Function, TypeDefKind, TypeOwner, UnresolvedPackage, UnresolvedPackageGroup, WorldItem,
    WorldKey,
};

/// Each goes into the planner's prompt.
const LONGEST_CHARS: usize = 1_000;
/// WIT's parser recurses into each `<` and `{`.
const DEEPEST: i32 = 100;

/// By interface, or `""` for a world's own, and then by function, type, or `type.member`.
#[derive(Default)]
pub(crate) struct Docs(HashMap<(String, String), String>);

impl Docs {
    /// They only add descriptions, so what cannot be parsed is left out.
    pub fn gather(section: &[u8], wit_files: &[String]) -> Self {
        let mut docs = Self::default();
        let embedded = section
            .get(1..)
            .and_then(|json| json::parse(std::str::from_utf8(json).ok()?).ok());
        let embedded = embedded.unwrap_or_default();
        docs.add_json("", &embedded);
        entries(&embedded["worlds"]).for_each(|(_, world)| docs.add_json("", world));

        for file in wit_files.iter().filter(|file| is_shallow(file)) {
            // Only one file of a package has to name it.
            let parse =
                |header: &str| UnresolvedPackageGroup::parse("", &format!("{header}{file}")).ok();
            if let Some(group) = parse("").or_else(|| parse("package some:name;\n")) {
                group
                    .nested
                    .iter()
                    .chain([&group.main])
                    .for_each(|package| docs.add_wit(package));
            }
        }
        docs
    }

    pub fn item(&self, interface: &str, name: &str) -> Option<&str> {
        self.0
            .get(&(interface.to_owned(), name.to_owned()))
            .map(String::as_str)
    }

    fn add(&mut self, interface: &str, name: &str, words: Option<&str>) {
        if let Some(words) = words.map(str::trim).filter(|words| !words.is_empty()) {
            self.0.insert(
                (interface.into(), name.into()),
                text::shorten(words, LONGEST_CHARS).into_owned(),
            );
        }
    }

    fn add_json(&mut self, interface: &str, scope: &Value) {
        for (name, item) in ["funcs", "func_exports", "types"]
            .iter()
            .flat_map(|key| entries(&scope[key]))
        {
            self.add(interface, name, item.as_str().or(item["docs"].as_str()));
            for (member, words) in entries(&item["items"]) {
                self.add(interface, &format!("{name}.{member}"), words.as_str());
            }
        }
        for (name, inner) in ["interfaces", "interface_exports"]
            .iter()
            .flat_map(|key| entries(&scope[key]))
        {
            self.add_json(name, inner);
        }
    }

    fn add_wit(&mut self, package: &UnresolvedPackage) {
        let mut names: HashMap<_, &str> = package
            .interfaces
            .iter()
            .filter_map(|(id, interface)| Some((id, interface.name.as_deref()?)))
            .collect();
        let mut add_function = |interface: &str, function: &Function| {
            self.add(interface, &function.name, function.docs.contents.as_deref())
        };
        for (key, export) in package.worlds.iter().flat_map(|(_, world)| &world.exports) {
            match (key, export) {
                (_, WorldItem::Function(function)) => add_function("", function),
                (WorldKey::Name(name), WorldItem::Interface { id, .. }) => {
                    names.insert(*id, name);
                }
                _ => {}
            }
        }
        for (id, name) in &names {
            package.interfaces[*id]
                .functions
                .values()
                .for_each(|function| add_function(name, function));
        }
        for (_, definition) in package.types.iter() {
            let Some(name) = &definition.name else {
                continue;
            };
            let interface = match definition.owner {
                TypeOwner::Interface(id) => names.get(&id).copied().unwrap_or_default(),
                _ => "",
            };
            self.add(interface, name, definition.docs.contents.as_deref());
            let members: Vec<_> = match &definition.kind {
                TypeDefKind::Record(record) => record
                    .fields
                    .iter()
                    .map(|field| (&field.name, &field.docs))
                    .collect(),
                TypeDefKind::Variant(variant) => variant
                    .cases
                    .iter()
                    .map(|case| (&case.name, &case.docs))
                    .collect(),
                TypeDefKind::Enum(choice) => choice
                    .cases
                    .iter()
                    .map(|case| (&case.name, &case.docs))
                    .collect(),
                TypeDefKind::Flags(flags) => flags
                    .flags
                    .iter()
                    .map(|flag| (&flag.name, &flag.docs))
                    .collect(),
                _ => Vec::new(),
            };
            for (member, docs) in members {
                self.add(
                    interface,
                    &format!("{name}.{member}"),
                    docs.contents.as_deref(),
                );
            }
        }
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Counts only tokens, since a comment could close what the code has left open.
fn is_shallow(wit: &str) -> bool {
    let mut depth = 0;
    let mut comments = 0;
    let mut rest = wit.as_bytes();
    while let [first, after @ ..] = rest {
        rest = match (first, after) {
            (b'/', [b'*', after @ ..]) => {
                comments += 1;
                after
            }
            (b'*', [b'/', after @ ..]) if comments > 0 => {
                comments -= 1;
                after
            }
            _ if comments > 0 => after,
            (b'/', [b'/', ..]) => {
                &after[after
                    .iter()
                    .position(|byte| *byte == b'\n')
                    .unwrap_or(after.len())..]
            }
            _ => {
                depth = (depth + i32::from(b"<{".contains(first))
                    - i32::from(b">}".contains(first)))
                .max(0);
                after
            }
        };
        if depth > DEEPEST {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_nesting_is_left_out_even_behind_comments() {
        for step in ["list<", "list< /* > */", "list< // >\n"] {
            let wit = format!(
                "interface i {{ /// Words\n type t = {} }}",
                step.repeat(100_000)
            );
            assert_eq!(Docs::gather(&[], &[wit]).item("i", "t"), None);
        }
    }

    #[test]
    fn a_section_gives_functions_types_and_members() {
        let section = br#"1{"worlds": {"w": {"funcs": {"f": "Old form"}}},
            "interfaces": {"i": {"funcs": {"g": {"docs": "New form"}}, "types": {"t": {"items": {"x": "Across"}}}}}}"#;
        let docs = Docs::gather(section, &[]);
        assert_eq!(
            [
                docs.item("", "f"),
                docs.item("i", "g"),
                docs.item("i", "t.x")
            ],
            [Some("Old form"), Some("New form"), Some("Across")]
        );
    }
}
