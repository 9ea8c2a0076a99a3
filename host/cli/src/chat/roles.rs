//! The bundled neuros that the terminal names.

use std::sync::LazyLock;

use neo_policy::Roles;

#[expect(
    clippy::expect_used,
    reason = "they are built in, and a test reads them"
)]
pub static ROLES: LazyLock<Roles> =
    LazyLock::new(|| neo_runtime::bundled_roles().expect("skills/roles.toml is valid"));
