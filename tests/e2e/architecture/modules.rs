//! No crate has a cycle between its files, or between its sibling folders.
//!
//! A file depends on the file that defines each item that it names, in a `use` or in a path. A `pub use` that only
//! re-exports is no dependency, but is followed to the definition. Test modules are left out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::{fs, mem};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ItemMod, ItemUse, MetaList, UseTree, Visibility};

use super::{documented_in, names_in};
use crate::harness::guests::repository;

#[test]
fn no_crate_has_a_cycle_between_its_modules() {
    let mut report = String::new();
    for name in names_in("host") {
        let folder = repository().join("host").join(&name).join("src");
        for cycle in cycles(&|file| fs::read_to_string(folder.join(file)).ok()) {
            report += &format!("\nhost/{name}: {cycle}");
        }
    }
    assert!(
        report.is_empty(),
        "move what these modules share into a module of its own:{report}"
    );
}

#[test]
fn each_part_of_the_runtime_is_on_the_map_and_depends_only_on_those_above_it() {
    let order = documented_in("host/runtime/src/");
    let place = |part: &String| {
        let found = order
            .iter()
            .position(|row| row.trim_end_matches(".rs") == part);
        found.unwrap_or_else(|| panic!("{part} is not on the map"))
    };
    let folder = repository().join("host/runtime/src");
    let files = Crate::parse(&|file| fs::read_to_string(folder.join(file)).ok()).dependencies();
    let mut checked = 0;
    for (from, edges) in between_siblings(&files) {
        for (to, why) in edges {
            if let ([from], [to]) = (&from[..], &to[..]) {
                assert!(place(to) < place(from), "{why}");
                checked += 1;
            }
        }
    }
    assert!(checked >= order.len());
}

#[test]
fn a_cycle_through_a_re_export_is_reported() {
    let found = cycles_among(&[
        ("lib.rs", "mod a; mod b; pub use a::A; pub use b::B;"),
        ("a.rs", "use crate::B; pub struct A(B);"),
        (
            "b.rs",
            "pub struct B; fn f() { dbg!(size_of::<super::A>()); }",
        ),
    ]);
    assert_eq!(found, ["a -> b -> a (a uses b::B, b uses a::A)"]);
}

#[test]
fn a_cycle_between_folders_is_reported_and_one_through_tests_is_not() {
    let found = cycles_among(&[
        ("lib.rs", "mod a; mod b;"),
        ("a/mod.rs", "pub mod high; pub mod low;"),
        ("a/high.rs", "use crate::b::B; pub struct High;"),
        (
            "a/low.rs",
            "pub(super) struct Low; #[cfg(test)] mod tests { use crate::a::high::High; }",
        ),
        ("b.rs", "pub struct B(crate::a::low::Low);"),
    ]);
    assert_eq!(
        found,
        ["a -> b -> a (a::high uses b::B, b uses a::low::Low)"]
    );
}

fn cycles_among(files: &[(&str, &str)]) -> Vec<String> {
    cycles(&|wanted| {
        files
            .iter()
            .find(|(file, _)| *file == wanted)
            .map(|(_, text)| text.to_string())
    })
}

/// The segments of a Rust path. A module's is from the root of its crate.
type Path = Vec<String>;
/// Gives the text of a file under a crate's `src`.
type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;
/// What each node depends on, with one example of why.
type Graph = BTreeMap<Path, BTreeMap<Path, String>>;

fn cycles(read: ReadFile) -> Vec<String> {
    let files = Crate::parse(read).dependencies();
    let mut found = describe_cycles(&files);
    found.extend(describe_cycles(&between_siblings(&files)));
    found.into_iter().collect()
}

/// Lifts each edge to the two siblings that hold its ends. One between a parent and its descendant has none.
fn between_siblings(files: &Graph) -> Graph {
    let mut siblings = Graph::new();
    for (from, edges) in files {
        for (to, why) in edges {
            if let Some(fork) = from.iter().zip(to).position(|(one, other)| one != other) {
                let edges = siblings.entry(from[..=fork].to_vec()).or_default();
                edges
                    .entry(to[..=fork].to_vec())
                    .or_insert_with(|| why.clone());
            }
        }
    }
    siblings
}

fn describe_cycles(graph: &Graph) -> BTreeSet<String> {
    let mut described = BTreeSet::new();
    let mut reported = BTreeSet::new();
    for start in graph.keys() {
        if !reported.contains(start)
            && let Some(cycle) = shortest_cycle(graph, start)
        {
            let names: Vec<_> = cycle.iter().map(|module| display(module)).collect();
            let reasons: Vec<_> = cycle
                .windows(2)
                .map(|edge| graph[edge[0]][edge[1]].as_str())
                .collect();
            described.insert(format!("{} ({})", names.join(" -> "), reasons.join(", ")));
            reported.extend(cycle);
        }
    }
    described
}

/// It begins and ends with `start`.
fn shortest_cycle<'a>(graph: &'a Graph, start: &'a Path) -> Option<Vec<&'a Path>> {
    let mut seen = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(route) = routes.pop_front() {
        for next in graph
            .get(*route.last()?)
            .into_iter()
            .flat_map(BTreeMap::keys)
        {
            let longer = [route.as_slice(), &[next]].concat();
            if next == start {
                return Some(longer);
            } else if seen.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}

fn display(module: &[String]) -> String {
    if module.is_empty() {
        "crate".into()
    } else {
        module.join("::")
    }
}

#[derive(Default)]
struct Module {
    /// The module whose file holds it, which is itself unless it is inline.
    file: Path,
    /// By the name that each brings into scope.
    imports: BTreeMap<String, Path>,
    /// The paths in its code and in its private imports, as they are written.
    mentions: BTreeSet<Path>,
}

struct Crate<'a> {
    read: ReadFile<'a>,
    modules: BTreeMap<Path, Module>,
    /// The module that is being parsed.
    current: Path,
}

impl<'a> Crate<'a> {
    fn parse(read: ReadFile<'a>) -> Self {
        let mut parsed = Self {
            read,
            modules: BTreeMap::new(),
            current: Path::new(),
        };
        parsed.parse_file(["lib.rs".into(), "main.rs".into()]);
        parsed
    }

    fn parse_file(&mut self, candidates: [String; 2]) {
        self.module().file = self.current.clone();
        let texts: Vec<_> = candidates
            .iter()
            .filter_map(|file| (self.read)(file))
            .collect();
        assert!(!texts.is_empty(), "found none of {candidates:?}");
        for text in texts {
            let file =
                syn::parse_file(&text).unwrap_or_else(|error| panic!("{candidates:?}: {error}"));
            self.visit_file(&file);
        }
    }

    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.current.clone()).or_default()
    }

    fn dependencies(&self) -> Graph {
        let mut graph = Graph::new();
        for (scope, module) in &self.modules {
            // A re-export counts once the module uses it too.
            let used_imports = module
                .mentions
                .iter()
                .filter_map(|path| module.imports.get(path.first()?));
            let qualified = module.mentions.iter().filter(|path| path.len() > 1);
            for item in qualified
                .chain(used_imports)
                .filter_map(|path| self.absolute(scope, path))
            {
                let (file, item) = self.definition(item);
                if *file != module.file {
                    let why = format!("{} uses {}", display(&module.file), display(&item));
                    graph
                        .entry(module.file.clone())
                        .or_default()
                        .entry(file.clone())
                        .or_insert(why);
                }
            }
        }
        graph
    }

    /// `None` unless it starts with `crate`, `self`, `super` or a child of `scope`.
    fn absolute(&self, scope: &[String], path: &[String]) -> Option<Path> {
        let (first, rest) = path.split_first()?;
        match first.as_str() {
            "crate" => Some(rest.to_vec()),
            "self" => Some([scope, rest].concat()),
            "super" => {
                let levels = path
                    .iter()
                    .take_while(|segment| *segment == "super")
                    .count();
                Some([&scope[..scope.len().checked_sub(levels)?], &path[levels..]].concat())
            }
            _ => {
                let whole = [scope, path].concat();
                self.modules
                    .contains_key(&whole[..=scope.len()])
                    .then_some(whole)
            }
        }
    }

    /// Follows imports to the file that defines an item, and the item's path there.
    fn definition(&self, mut item: Path) -> (&Path, Path) {
        let mut followed = BTreeSet::new();
        loop {
            let depth = (0..=item.len())
                .rfind(|depth| self.modules.contains_key(&item[..*depth]))
                .unwrap();
            let (scope, inside) = item.split_at(depth);
            let module = &self.modules[scope];
            let import = inside.first().and_then(|name| module.imports.get(name));
            match import.and_then(|path| self.absolute(scope, path)) {
                Some(source) if followed.insert(source.clone()) => {
                    item = [&source[..], &inside[1..]].concat()
                }
                _ => return (&module.file, item),
            }
        }
    }

    fn add_imports(&mut self, mut path: Path, tree: &UseTree, is_re_export: bool) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_imports(path, &step.tree, is_re_export);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_imports(path.clone(), tree, is_re_export);
                }
                return;
            }
            UseTree::Name(name) => (name.ident.to_string(), None),
            UseTree::Rename(rename) => (rename.ident.to_string(), Some(rename.rename.to_string())),
            UseTree::Glob(_) => ("*".into(), None),
        };
        if last != "self" {
            path.push(last);
        }
        if !is_re_export {
            self.module().mentions.insert(path.clone());
        }
        if let Some(name) = alias.or_else(|| path.last().cloned()) {
            self.module().imports.insert(name, path);
        }
    }

    /// A macro's input has no syntax tree, so any names that `::` joins count as a path.
    fn add_paths_among(&mut self, tokens: TokenStream) {
        let mut path = Path::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            let continues = mem::take(&mut colons) == 2 && matches!(token, TokenTree::Ident(_));
            if !continues {
                self.module().mentions.insert(mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.add_paths_among(group.stream()),
                _ => {}
            }
        }
        self.module().mentions.insert(path);
    }
}

impl Visit<'_> for Crate<'_> {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if is_for_tests(&item.attrs) {
            return;
        }
        let file = self.module().file.clone();
        self.current.push(item.ident.to_string());
        if item.content.is_some() {
            self.module().file = file;
            visit::visit_item_mod(self, item);
        } else {
            let stem = self.current.join("/");
            self.parse_file([format!("{stem}.rs"), format!("{stem}/mod.rs")]);
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.add_imports(
                Path::new(),
                &item.tree,
                !matches!(item.vis, Visibility::Inherited),
            );
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string())
            .collect();
        self.module().mentions.insert(segments);
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_paths_among(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, attribute: &MetaList) {
        self.add_paths_among(attribute.tokens.clone());
    }

    /// The path in `pub(in path)` is no dependency.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let lists = attributes
        .iter()
        .filter_map(|attribute| attribute.meta.require_list().ok());
    lists.filter(|list| list.path.is_ident("cfg")).any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        condition == "test" || condition.starts_with("all(test,")
    })
}
