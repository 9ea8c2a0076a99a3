//! Packs the program's relocations where the C library can read that form. Unpacked they are over 3 MB, which every
//! start reads and then keeps in memory.

use std::env;
use std::process::Command;

/// The first that reads `DT_RELR`.
const GLIBC: [u32; 2] = [2, 36];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").unwrap_or_default();
    let is_for_this_machine = env::var("HOST").is_ok_and(|host| host == target);
    if is_for_this_machine && target.ends_with("-linux-gnu") && glibc() >= Some(GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<[u32; 2]> {
    let getconf = Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let output = String::from_utf8(getconf.ok()?.stdout).ok()?;
    let mut numbers = output.trim().strip_prefix("glibc ")?.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}
