//! What each script lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use neo_policy::script::{FileSet, Interpreter};
use neo_protocol::text;
use serde::Serialize;

use super::imports::{Import, imports};
use super::node;
use super::tables::{
    self, HOST_PROGRAMS, NATIVE, ONLY_NATIVE_STANDARD, OTHER_LANGUAGES, WELL_KNOWN,
};
use crate::packages::Packages;

#[derive(Debug, Default, Serialize)]
pub struct SkillReport {
    pub scripts: Vec<ScriptReport>,
    /// The Python packages that it gets, with their versions.
    pub packages: Vec<String>,
    /// Why it does not get others.
    pub lacking: Vec<String>,
    pub needs_python: bool,
    /// What its scripts get in the jail, from wheels.
    pub native_packages: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ScriptReport {
    pub path: String,
    /// Modules and programs that it cannot start without.
    pub lacks: BTreeSet<String>,
    /// Those that only a part of it uses.
    pub may_lack: BTreeSet<String>,
    /// Those of either kind that are modules of no package which Neo knows.
    pub unknown: BTreeSet<String>,
    /// It runs in the jail, for what it lacks in the sandbox.
    pub is_jailed: bool,
}

impl ScriptReport {
    pub fn is_sure_to_run(&self) -> bool {
        self.lacks.is_empty() && self.may_lack.is_empty()
    }

    /// Whether the jail is known to have something that it lacks.
    pub(crate) fn gains_from_the_jail(&self) -> bool {
        self.lacks
            .union(&self.may_lack)
            .any(|name| !self.unknown.contains(name))
    }
}

impl SkillReport {
    /// Which Python packages it gets, and which it does not.
    pub fn packages_in_words(&self) -> Vec<String> {
        let installed =
            (!self.packages.is_empty()).then(|| format!("it gets {}", self.packages.join(", ")));
        let more = match self.native_packages.as_slice() {
            [] => self.lacking.clone(),
            native => vec![format!("in the jail it gets {}", native.join(", "))],
        };
        installed.into_iter().chain(more).collect()
    }
}

impl fmt::Display for ScriptReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed =
            |names: &BTreeSet<String>| text::some_of(&Vec::from_iter(names.iter().cloned()));
        let verdict = match self {
            Self {
                is_jailed: true,
                lacks,
                may_lack,
                ..
            } => {
                format!(
                    "runs in the jail, since it uses {}",
                    listed(&(lacks | may_lack))
                )
            }
            Self { lacks, .. } if !lacks.is_empty() => {
                format!("cannot run: it needs {}", listed(lacks))
            }
            Self { may_lack, .. } if !may_lack.is_empty() => {
                format!("can run, except where it uses {}", listed(may_lack))
            }
            _ => "can run".into(),
        };
        write!(formatter, "{} {verdict}", text::shorten(&self.path, 100))
    }
}

/// For each script. A stranger's source must not be able to make the analysis slow.
const FILES_FOLLOWED: usize = 50;
const MODULES_NAMED: usize = 20;

struct Modules<'a> {
    /// By each Python file's path.
    imports: BTreeMap<&'a str, BTreeSet<Import>>,
    /// The skill's own files that a module's name may mean.
    own: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> Modules<'a> {
    fn of(files: &'a FileSet) -> Self {
        let mut modules = Self {
            imports: BTreeMap::new(),
            own: BTreeMap::new(),
        };
        for (path, content) in files.iter() {
            if Interpreter::of_file(path, content) == Some(Interpreter::Python) {
                modules
                    .imports
                    .insert(path, imports(&text::read_loosely(content)));
                for name in path.trim_end_matches(".py").split('/') {
                    modules.own.entry(name).or_default().push(path);
                }
            }
        }
        modules
    }

    /// What a file and the files that it imports take from outside the skill, and whether each is required.
    fn foreign_imports(&self, path: &'a str) -> BTreeSet<(&str, bool)> {
        let mut found = BTreeSet::new();
        let mut files = vec![(path, true)];
        let mut done = 0;
        while let Some(&(path, is_required)) = files.get(done) {
            done += 1;
            for import in self.imports.get(path).into_iter().flatten() {
                let module = import.module.as_str();
                let is_required = is_required && import.is_required;
                match self.own.get(module) {
                    _ if tables::is_standard(module) => {}
                    None => _ = found.insert((module, is_required)),
                    Some(own) => {
                        // Of a package, it may use only a part.
                        for file in own
                            .iter()
                            .take(FILES_FOLLOWED - files.len())
                            .map(|path| (*path, is_required && own.len() == 1))
                        {
                            files.extend((!files.contains(&file)).then_some(file));
                        }
                    }
                }
            }
        }
        found
    }
}

/// The pure packages that a skill's imports plainly mean.
pub(crate) fn well_known_packages(files: &FileSet) -> Vec<String> {
    imported_among(&WELL_KNOWN, files)
}

pub(crate) fn native_packages(files: &FileSet) -> Vec<String> {
    imported_among(&NATIVE, files)
}

fn imported_among(packages: &[(&str, &str)], files: &FileSet) -> Vec<String> {
    let modules = Modules::of(files);
    let imported: BTreeSet<&str> = modules
        .imports
        .values()
        .flatten()
        .map(|import| import.module.as_str())
        .collect();
    let is_meant = |module: &str| imported.contains(module) && !modules.own.contains_key(module);
    packages
        .iter()
        .filter(|(module, _)| is_meant(module))
        .map(|(_, package)| package.to_string())
        .collect()
}

impl SkillReport {
    pub fn with_no_packages(files: &FileSet) -> Self {
        Self::of(files, &Packages::default())
    }

    pub(crate) fn of(files: &FileSet, packages: &Packages) -> Self {
        let modules = Modules::of(files);
        let installed: BTreeSet<&str> = packages
            .files
            .keys()
            .filter_map(|path| path.split(['/', '.']).next())
            .collect();
        let mut scripts = Vec::new();
        for (path, content) in files.iter().filter(|(path, _)| is_meant_to_run(path)) {
            let mut report = ScriptReport {
                path: path.clone(),
                lacks: BTreeSet::new(),
                may_lack: BTreeSet::new(),
                unknown: BTreeSet::new(),
                is_jailed: false,
            };
            match Interpreter::of_file(path, content) {
                Some(interpreter) => {
                    report.may_lack = programs_in(&text::read_loosely(content), interpreter)
                }
                None => match other_interpreter(path, content) {
                    Some(program) => _ = report.lacks.insert(program),
                    None => continue,
                },
            }
            if Interpreter::of_file(path, content) == Some(Interpreter::Node) {
                report
                    .lacks
                    .extend(node::lacking(&text::read_loosely(content), files).take(MODULES_NAMED));
            }
            for (module, is_required) in modules.foreign_imports(path) {
                let list = if is_required {
                    &mut report.lacks
                } else {
                    &mut report.may_lack
                };
                if installed.contains(module) || list.len() >= MODULES_NAMED {
                    continue;
                }
                list.insert(module.to_owned());
                if !NATIVE.iter().any(|(known, _)| *known == module)
                    && !ONLY_NATIVE_STANDARD.contains(&module)
                {
                    report.unknown.insert(module.to_owned());
                }
            }
            scripts.push(report);
        }
        Self {
            scripts,
            packages: packages.installed.clone(),
            lacking: packages.lacking.clone(),
            needs_python: !modules.imports.is_empty(),
            native_packages: Vec::new(),
        }
    }
}

fn is_meant_to_run(path: &str) -> bool {
    let is_material = |name| {
        matches!(
            name,
            "__init__.py" | "assets" | "node_modules" | "templates" | "tests"
        )
    };
    !path.split('/').any(is_material)
}

fn other_interpreter(path: &str, content: &[u8]) -> Option<String> {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension);
    let by_extension = OTHER_LANGUAGES
        .iter()
        .find(|(own, _)| Some(*own) == extension);
    by_extension
        .map(|(_, program)| program.to_string())
        .or_else(|| {
            let line = content
                .strip_prefix(b"#!")?
                .split(|byte| *byte == b'\n')
                .next()?;
            let program = str::from_utf8(line)
                .ok()?
                .trim()
                .rsplit([' ', '/'])
                .next()?;
            Some(text::shorten(program, 40).into_owned())
        })
}

/// The host programs that it names where it could start them.
fn programs_in(source: &str, interpreter: Interpreter) -> BTreeSet<String> {
    let code = || {
        source
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
    };
    let starts_programs = ["subprocess", "os.system", "child_process"]
        .iter()
        .any(|name| source.contains(name));
    let is_used = |program: &&str| match interpreter {
        Interpreter::Python => {
            starts_programs
                && ['"', '\'']
                    .iter()
                    .any(|quote| source.contains(&format!("{quote}{program}{quote}")))
        }
        Interpreter::Node => {
            starts_programs
                && ['"', '\'', '`'].iter().any(|quote| {
                    [*quote, ' ']
                        .iter()
                        .any(|end| source.contains(&format!("{quote}{program}{end}")))
                })
        }
        Interpreter::Shell => code().any(|line| {
            line.split([' ', '\t', '(', '`', '|', ';'])
                .any(|word| word == *program)
        }),
    };
    HOST_PROGRAMS
        .into_iter()
        .filter(is_used)
        .map(String::from)
        .collect()
}
