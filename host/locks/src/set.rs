//! What can be locked, in which modes, and which of those conflict.

use std::hash::Hasher;

use fnv::{FnvHashMap, FnvHasher};

/// A node in a tree of names, such as a file or a key. It is known by hash: a collision only makes a caller wait.
#[derive(Debug, Clone, Default)]
pub struct Resource {
    /// From the root down.
    ancestors: Vec<u64>,
    key: u64,
}

impl Resource {
    /// The root of a tree of its own.
    pub fn root(name: &str) -> Self {
        Self {
            ancestors: Vec::new(),
            key: hash(0, name),
        }
    }

    pub fn child(mut self, name: &str) -> Self {
        self.ancestors.push(self.key);
        self.key = hash(self.key, name);
        self
    }

    pub fn join(self, path: &str) -> Self {
        path.split('/')
            .filter(|name| !name.is_empty())
            .fold(self, Self::child)
    }
}

fn hash(parent: u64, name: &str) -> u64 {
    let mut hasher = FnvHasher::default();
    hasher.write(&parent.to_le_bytes());
    hasher.write(name.as_bytes());
    hasher.finish()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LockMode {
    /// Whether it exists, and its content.
    Read,
    /// The names directly under it.
    List,
    /// It, and all that lies under it.
    ReadTree,
    /// Its content, and all that lies under it.
    Write,
    /// The same, and it may also come or go, which its parent's listing shows.
    Replace,
}

/// The bits that one key is held with.
pub(crate) type Modes = u8;

const READ: Modes = 1;
const LIST: Modes = 1 << 1;
const READ_TREE: Modes = 1 << 2;
const WRITE: Modes = 1 << 3;
/// A child comes or goes.
const CHANGE_ENTRIES: Modes = 1 << 4;
/// Something further down is written.
const WRITE_BELOW: Modes = 1 << 5;

pub(crate) fn conflict(a: Modes, b: Modes) -> bool {
    let one_way = |a: Modes, b: Modes| {
        a & WRITE != 0
            || a & CHANGE_ENTRIES != 0 && b & LIST != 0
            || a & WRITE_BELOW != 0 && b & READ_TREE != 0
    };
    one_way(a, b) || one_way(b, a)
}

#[derive(Debug, Clone, Default)]
pub struct LockSet(pub(crate) FnvHashMap<u64, Modes>);

impl LockSet {
    pub fn of(resource: &Resource, mode: LockMode) -> Self {
        let mut set = Self::default();
        set.add(resource, mode);
        set
    }

    /// Every ancestor is marked too, so that a lock on a whole tree meets the locks inside it.
    pub fn add(&mut self, resource: &Resource, mode: LockMode) {
        let (own, above) = match mode {
            LockMode::Read => (READ, READ),
            LockMode::List => (READ | LIST, READ),
            LockMode::ReadTree => (READ | READ_TREE, READ),
            LockMode::Write | LockMode::Replace => (READ | WRITE, READ | WRITE_BELOW),
        };
        self.mark(resource.key, own);
        for ancestor in &resource.ancestors {
            self.mark(*ancestor, above);
        }
        if let (LockMode::Replace, Some(parent)) = (mode, resource.ancestors.last()) {
            self.mark(*parent, CHANGE_ENTRIES);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        for (key, modes) in &other.0 {
            self.mark(*key, *modes);
        }
    }

    /// Whether its holder needs no further lock for this.
    pub fn covers(&self, resource: &Resource, mode: LockMode) -> bool {
        let has = |key: &u64, any_of: Modes| self.0.get(key).is_some_and(|held| held & any_of != 0);
        let above = |any_of: Modes| resource.ancestors.iter().any(|key| has(key, any_of));
        let whole = WRITE | READ_TREE;
        match mode {
            LockMode::Read => has(&resource.key, READ) || above(whole),
            LockMode::List => has(&resource.key, LIST | whole) || above(whole),
            LockMode::ReadTree => has(&resource.key, whole) || above(whole),
            LockMode::Write => has(&resource.key, WRITE) || above(WRITE),
            LockMode::Replace => {
                let may_come_or_go = resource
                    .ancestors
                    .last()
                    .is_none_or(|key| has(key, CHANGE_ENTRIES));
                has(&resource.key, WRITE) && may_come_or_go || above(WRITE)
            }
        }
    }

    /// The resources that it marks, ancestors included.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn mark(&mut self, key: u64, modes: Modes) {
        *self.0.entry(key).or_default() |= modes;
    }
}

#[cfg(test)]
mod tests {
    use super::LockMode::{List, Read, ReadTree, Replace, Write};
    use super::*;

    fn at(path: &str) -> Resource {
        Resource::root("files").join(path)
    }

    #[test]
    fn only_locks_that_could_see_each_other_conflict() {
        for (a, b, expected) in [
            (("d/a", Read), ("d/a", Read), false),
            (("d/a", Read), ("d/a", Write), true),
            (("d/a", Replace), ("d/b", Replace), false),
            (("d", List), ("d/a", Write), false),
            (("d", List), ("d/a", Replace), true),
            (("d", List), ("d/e/a", Replace), false),
            (("d", ReadTree), ("d/e/a", Write), true),
            (("d", ReadTree), ("d/a", Read), false),
            (("d", Write), ("d/e/a", Read), true),
            (("d", Read), ("d/a", Replace), false),
        ] {
            let first = LockSet::of(&at(a.0), a.1);
            let second = LockSet::of(&at(b.0), b.1);
            let meets = |(key, modes): (&u64, &Modes)| {
                second.0.get(key).is_some_and(|b| conflict(*modes, *b))
            };
            assert_eq!(first.0.iter().any(meets), expected, "{a:?} and {b:?}");
        }
    }

    #[test]
    fn a_lock_on_a_tree_covers_what_is_in_it() {
        let reading = LockSet::of(&at("d"), ReadTree);
        assert!(reading.covers(&at("d/e/a"), Read) && reading.covers(&at("d"), List));
        assert!(!reading.covers(&at("d/a"), Write) && !reading.covers(&at("e"), Read));
        let writing = LockSet::of(&at("d"), Write);
        assert!(writing.covers(&at("d/a"), Replace) && !writing.covers(&at("d"), Replace));
    }
}
