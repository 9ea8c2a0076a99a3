//! Which workspace paths a call may see, read and change.

use std::sync::Arc;

use neo_protocol::{Failure, text};

use super::{Grant, scope};
use crate::glob::{GlobMatch, fold_case, is_within, names};
use crate::mode::Action;
use crate::{Access, PathGlob};

/// Answers for real paths: the caller has resolved links, `.` and `..`.
pub struct FileRights {
    grant: Arc<Grant>,
    scope: Option<Vec<String>>,
}

impl FileRights {
    /// `follow` gives the real path behind a path input that passes through links. The globs still
    /// apply to where it leads.
    pub fn new(grant: Arc<Grant>, follow: impl Fn(&str) -> Option<String>) -> Self {
        let with_targets = |paths: &Vec<String>| {
            paths
                .iter()
                .flat_map(|path| [Some(path.clone()), follow(path)])
                .flatten()
                .collect()
        };
        Self {
            scope: grant.paths.as_ref().map(with_targets),
            grant,
        }
    }

    /// What its neuro may use with other params.
    pub fn for_any_params(grant: Arc<Grant>) -> Self {
        Self { grant, scope: None }
    }

    /// Whether a listing shows it. A folder shows if something granted could be inside.
    pub fn shows(&self, path: &str, is_folder: bool) -> bool {
        let reach = self.reach(path, Access::Read);
        reach.matches || is_folder && reach.leads_on
    }

    /// Whether the grant has something to write in a folder, whatever the mode says.
    pub fn could_write_in(&self, folder: &str) -> bool {
        let reach = self.reach(folder, Access::Write);
        reach.matches || reach.leads_on
    }

    pub fn params_name_a_path_in(&self, folder: &str) -> bool {
        self.scope
            .iter()
            .flatten()
            .any(|path| is_within(path, folder))
    }

    /// With `is_folder`, it is enough that something granted could be inside.
    pub fn check(&self, path: &str, access: Access, is_folder: bool) -> Result<(), Failure> {
        let what = || refused(path, access);
        if access == Access::Write && names(path).any(|name| fold_case(name) == ".git") {
            return Err(Failure::denied(format!(
                "{}: no neuro may write in .git",
                what()
            )));
        }
        let enough = |reach: GlobMatch| reach.matches || is_folder && reach.leads_on;
        if enough(self.reach(path, access)) {
            return if access == Access::Write {
                self.grant.check_mode(Action::Write, what)
            } else {
                Ok(())
            };
        }
        Err(if self.is_denied(path, access) {
            self.grant.withheld(what())
        } else if !enough(reach_under([self.grant.root()], path)) {
            scope::outside_the_project(path, self.grant.root(), &self.grant.project_manager)
        } else if !enough(self.reach_in_scope(path)) {
            Failure::denied(format!(
                "{}, since the call's params name another path",
                what()
            ))
        } else if enough(reach(self.requested(access), path, None)) {
            self.grant.unnamed(
                format!("{}, which a wildcard does not cover", what()),
                access.key(),
                &globset::escape(path),
            )
        } else {
            self.grant.refuse_file(path, access)
        })
    }

    /// Refuses a write by a guarded name, such as `AGENTS.md`, that is a link to an ordinary one.
    pub fn check_write_by_name(&self, typed: &str) -> Result<(), Failure> {
        let is_guarded = |name| Access::Write.needs_naming(name) || fold_case(name) == ".git";
        if names(typed).any(is_guarded) {
            self.check(typed, Access::Write, true)
        } else {
            Ok(())
        }
    }

    pub fn project(&self) -> &str {
        self.grant.root()
    }

    /// The folder that its commands see. Only a skill's are kept to the project.
    pub fn command_root(&self) -> &str {
        if self.grant.is_an_agent_skill() {
            self.grant.root()
        } else {
            ""
        }
    }

    /// Whether its manifest or the person names a file that a wildcard leaves out.
    pub fn names(&self, path: &str, access: Access) -> bool {
        let named = self
            .requested(access)
            .chain(globs(&self.grant.allowed, access));
        reach(named, path, Some(access)).matches
    }

    pub fn denies_some_reading(&self) -> bool {
        self.grant
            .denied
            .iter()
            .any(crate::Denial::withholds_some_files)
    }

    pub fn denies_reading(&self, path: &str) -> bool {
        self.is_denied(path, Access::Read)
    }

    /// A command may also change `.git`, and make a new file with a secret's name.
    pub fn check_a_commands_change(&self, path: &str) -> Result<(), Failure> {
        let what = || {
            format!(
                "{}, so that change was not kept",
                refused(path, Access::Write)
            )
        };
        let lacks_the_right =
            self.grant.is_an_agent_skill() && self.grant.requested().write.is_empty();
        let is_only_guarded_from_writing =
            |name| Access::Write.needs_naming(name) && !Access::Read.needs_naming(name);
        // Packages bring their own, which no model is given.
        let is_a_packages =
            names(path).any(|name| matches!(name, "node_modules" | "site-packages"));
        let is_named_only_for_reading = Access::is_secret(path) && self.names(path, Access::Read);
        if lacks_the_right || self.is_denied(path, Access::Write) {
            Err(self.grant.withheld(what()))
        } else if (names(path).any(is_only_guarded_from_writing) && !is_a_packages
            || is_named_only_for_reading)
            && !self.names(path, Access::Write)
        {
            Err(self.grant.unnamed(what(), "write", &globset::escape(path)))
        } else {
            Ok(())
        }
    }

    /// Only the person can name a git hook, since a manifest does not know where a repository keeps them.
    pub fn check_a_hooks_change(&self, path: &str) -> Result<(), Failure> {
        let allowed = globs(&self.grant.allowed, Access::Write);
        if reach(allowed, path, Some(Access::Write)).matches {
            return Ok(());
        }
        let what = format!("{}, which git would run", refused(path, Access::Write));
        Err(self.grant.unnamed(what, "write", &globset::escape(path)))
    }

    fn requested(&self, access: Access) -> impl Iterator<Item = &PathGlob> {
        globs(self.grant.requested(), access)
    }

    fn is_denied(&self, path: &str, access: Access) -> bool {
        self.grant
            .denied
            .iter()
            .any(|denial| denial.covers_file(path, access))
    }

    fn reach(&self, path: &str, access: Access) -> GlobMatch {
        if self.is_denied(path, access) {
            return GlobMatch::default();
        }
        let requested = reach(self.requested(access), path, Some(access));
        let mut granted = requested;
        if !requested.matches {
            let named = reach(globs(&self.grant.allowed, access), path, Some(access));
            granted = either(
                requested,
                both(named, reach(self.requested(access), path, None)),
            );
        }
        both(granted, self.reach_in_scope(path))
    }

    fn reach_in_scope(&self, path: &str) -> GlobMatch {
        let in_root = reach_under([self.grant.root()], path);
        let named = |scope: &Vec<String>| reach_under(scope.iter().map(String::as_str), path);
        self.scope
            .as_ref()
            .map_or(in_root, |scope| both(in_root, named(scope)))
    }
}

fn reach_under<'a>(folders: impl IntoIterator<Item = &'a str>, path: &str) -> GlobMatch {
    let under = |folder| {
        let matches = is_within(path, folder);
        GlobMatch {
            matches,
            leads_on: matches || is_within(folder, path),
        }
    };
    folders
        .into_iter()
        .map(under)
        .fold(GlobMatch::default(), either)
}

impl Grant {
    /// The refusal for a path that the manifest does not ask for.
    pub fn refuse_file(&self, path: &str, access: Access) -> Failure {
        let glob = if matches!(path, "" | ".") {
            "**".to_owned()
        } else {
            globset::escape(path)
        };
        self.unrequested(
            refused(path, access),
            &format!("{} = [{:?}]", access.key(), text::shorten(&glob, 200)),
        )
    }
}

fn refused(path: &str, access: Access) -> String {
    let verb = if access == Access::Read {
        "read"
    } else {
        "change"
    };
    format!(
        "it may not {verb} `{}`",
        text::shorten(if path.is_empty() { "." } else { path }, 200)
    )
}

fn globs(capabilities: &crate::Capabilities, access: Access) -> impl Iterator<Item = &PathGlob> {
    capabilities.write.iter().chain(
        capabilities
            .read
            .iter()
            .filter(move |_| access == Access::Read),
    )
}

fn reach<'a>(
    globs: impl Iterator<Item = &'a PathGlob>,
    path: &str,
    guarded: Option<Access>,
) -> GlobMatch {
    globs
        .map(|glob| glob.reach(path, guarded))
        .fold(GlobMatch::default(), either)
}

fn either(a: GlobMatch, b: GlobMatch) -> GlobMatch {
    GlobMatch {
        matches: a.matches || b.matches,
        leads_on: a.leads_on || b.leads_on,
    }
}

fn both(a: GlobMatch, b: GlobMatch) -> GlobMatch {
    GlobMatch {
        matches: a.matches && b.matches,
        leads_on: a.leads_on && b.leads_on,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::grant::tests::{grant, setting};
    use crate::{Mode, PolicyContext};

    const MANIFEST: &str = "[inputs]\np = { format = 'path', optional = true }\n\
        [capabilities]\nread = ['docs/**']\nwrite = ['out/**']";

    fn rights(allow: &[&str], setting: &PolicyContext, params: Value) -> FileRights {
        FileRights::new(grant(MANIFEST, allow, setting, params).unwrap(), |_| None)
    }

    #[test]
    fn write_implies_read_and_git_is_never_written() {
        let rights = rights(&[], &setting(Mode::Balanced), json!({}));
        assert!(rights.check("out/a", Access::Read, false).is_ok());
        assert!(rights.check("docs/a", Access::Write, false).is_err());
        assert!(
            rights
                .check("out/.GIT/config", Access::Write, false)
                .is_err()
        );
        assert!(rights.shows("", true) && !rights.shows("src", true));
    }

    #[test]
    fn a_path_input_narrows_and_never_widens() {
        let narrowed = rights(&[], &setting(Mode::Balanced), json!({ "p": "out/a/b" }));
        assert!(narrowed.check("out/a/b", Access::Write, false).is_ok());
        assert!(
            narrowed.check("out/a", Access::Write, true).is_ok(),
            "its folder can be made"
        );
        assert!(narrowed.check("out/a", Access::Write, false).is_err());
        assert!(narrowed.check("out/c", Access::Read, false).is_err());
        let elsewhere = rights(&[], &setting(Mode::Balanced), json!({ "p": "src" }));
        assert!(elsewhere.check("src", Access::Read, false).is_err());
    }

    #[test]
    fn a_name_added_by_the_person_works_only_under_a_requested_glob() {
        let rights = rights(&["read=**/.env"], &setting(Mode::Balanced), json!({}));
        assert!(rights.check("docs/.env", Access::Read, false).is_ok());
        assert!(rights.check(".env", Access::Read, false).is_err());
        let remedy = rights
            .check("out/.env", Access::Write, false)
            .unwrap_err()
            .remedy
            .unwrap();
        assert_eq!(
            remedy,
            "to allow it, run `neo skill grant n --allow write=out/.env`"
        );
    }

    #[test]
    fn yes_answers_a_question_but_not_a_no() {
        let writes = |mode, assume_yes| {
            let rights = rights(
                &[],
                &PolicyContext {
                    assume_yes,
                    ..setting(mode)
                },
                json!({}),
            );
            rights.check("out/a", Access::Write, false).is_ok()
        };
        assert!(
            !writes(Mode::Strict, false)
                && writes(Mode::Strict, true)
                && !writes(Mode::ReadOnly, true)
        );
    }
}
