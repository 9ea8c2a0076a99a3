//! The names of WIT interfaces.

/// The `files` of `example:disk/files@1.0.0`.
pub(super) fn short_name(interface: &str) -> &str {
    let unversioned = interface.split('@').next().unwrap_or_default();
    unversioned.rsplit('/').next().unwrap_or_default()
}
