//! Runs a host program in Linux namespaces: with only the mounts that it is given, no network, and limits.
//!
//! A jail is three processes besides the program. The first makes the namespaces. The second is their init: it
//! mounts, measures, answers Neo, and ends everything when Neo hangs up. The third gives up every privilege, and is
//! the program's parent.

#[cfg(target_os = "linux")]
mod linux;
mod spec;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub use linux::{Jail, Starting, total_memory};
pub use spec::{Ending, JailLimits, JailMount, JailReport, Limit, PROXY_PORT, Spec};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{Jail, Starting, total_memory};
