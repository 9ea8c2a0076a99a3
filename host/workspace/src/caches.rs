//! Folders whose content a tool makes again by itself, such as `target` and `__pycache__`.

use crate::resolve::{Root, join};

/// See https://bford.info/cachedir/.
pub(crate) const TAG: &str = "CACHEDIR.TAG";

/// `has` tells whether the folder holds a name. A virtual environment may be tagged, but nothing makes it again.
pub(crate) fn is_a_cache(folder: &str, has: impl Fn(&str) -> bool) -> bool {
    folder.rsplit('/').next() == Some("__pycache__")
        || !folder.is_empty() && has(TAG) && !has("pyvenv.cfg")
}

impl Root {
    /// Whether a path is a cache, or lies in one.
    pub(crate) fn is_in_a_cache(&self, path: &str) -> bool {
        let ends = path
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([path.len()]);
        ends.map(|end| &path[..end])
            .any(|folder| is_a_cache(folder, |name| self.has(&join(folder, name))))
    }
}
