//! Finds out whether a toolchain is installed, and says how to install one that is not.

use std::ffi::OsStr;
use std::process::{Command, Stdio};

use neo_protocol::Failure;

/// What a toolchain is missing.
#[derive(Debug)]
pub struct MissingToolchain {
    pub cause: String,
    /// A shell command.
    pub fix: &'static str,
}

impl From<MissingToolchain> for Failure {
    fn from(MissingToolchain { cause, fix }: MissingToolchain) -> Self {
        Self::failed(format!("{cause}; to install it, run: {fix}"))
    }
}

/// The first line that a program prints, if it runs and succeeds.
pub(super) fn first_output_line(program: impl AsRef<OsStr>, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let line = String::from_utf8_lossy(&output.stdout)
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned();
    output.status.success().then_some(line)
}

/// A program's version line, if the first number in it is at least `oldest`.
pub(super) fn version(
    name: &str,
    program: &str,
    argument: &str,
    oldest: [u32; 2],
    fix: &'static str,
) -> Result<String, MissingToolchain> {
    let wanted = format!("{name} {}.{} or later", oldest[0], oldest[1]);
    let missing = || MissingToolchain {
        cause: format!("`{program}` was not found, and {wanted} is needed"),
        fix,
    };
    let line = first_output_line(program, &[argument]).ok_or_else(missing)?;
    let numbers: Vec<u32> = line
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .take(2)
        .collect();
    if numbers.as_slice() < oldest.as_slice() {
        return Err(MissingToolchain {
            cause: format!("{wanted} is needed, and this is {line}"),
            fix,
        });
    }
    Ok(line)
}

/// The command for this system.
pub(super) const fn install(with_apt: &'static str, with_brew: &'static str) -> &'static str {
    if cfg!(target_os = "macos") {
        with_brew
    } else {
        with_apt
    }
}
