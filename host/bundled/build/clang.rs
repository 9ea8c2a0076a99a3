//! A C compiler for wasm, which QuickJS needs. It is the Clang in Zig's own package, fetched once.

use std::env;
use std::fs::{self, File};
use std::io::{self, Cursor};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::Result;

const VERSION: &str = "0.15.2";
/// For each system: the wheel's folder at PyPI, the end of its name, and its SHA-256.
const WHEELS: [(&str, &str, &str, &str); 4] = [
    (
        "linux x86_64",
        "db/81/f9f5c7fd68d80b8edff2a641a1c95ac4125356387d298374227040b8e1e8",
        "manylinux_2_12_x86_64.manylinux2010_x86_64.musllinux_1_1_x86_64",
        "806316453d1ede7174ed3fefb8e5348154629089c3bb5fe812dfd0e172fac130",
    ),
    (
        "linux aarch64",
        "53/7d/8c277208250ffa72f12a10f52dfc1d45850f08244093065b40c5f4628260",
        "manylinux_2_17_aarch64.manylinux2014_aarch64.musllinux_1_1_aarch64",
        "edc0aa60ec964a4cf462d40f68d7de242ddf37fd9a80f2afaee6397059463230",
    ),
    (
        "macos x86_64",
        "c4/c7/151df628321266a38da133d481c5e929bd36d9d0424e8c2b7a9c4964c172",
        "macosx_12_0_x86_64",
        "47af4f85e3e59bd672126cc026d3a01b516cad24b9a9ea075abfe8532f4c6bc1",
    ),
    (
        "macos aarch64",
        "d7/2e/42c49a5b539a595ff5f2293de0bd339636875e44b4c69f51470bdf1d599d",
        "macosx_12_0_arm64",
        "acae2a9ce67ed249ad68d42c21bc73b5f9d51a33ba5ea42f609f78683e8d9bb7",
    ),
];
const HEADERS: [&str; 3] = [
    "lib/include",
    "lib/libc/include/wasm-wasi-musl",
    "lib/libc/include/generic-musl",
];
const REMEDY: &str = "to build without it, set WASI_SDK to the folder of a wasi-sdk";

/// Tells a cargo where the compiler is. QuickJS's own build finds the one in `WASI_SDK`.
pub fn provide(cargo: &mut Command, guests: &Path) -> Result<()> {
    if env::var_os("WASI_SDK").is_some() {
        return Ok(());
    }
    let folder = guests.join("clang");
    if fs::read_to_string(folder.join("version")).ok().as_deref() != Some(VERSION) {
        let installed = download().and_then(|wheel| install(&wheel, &folder));
        installed.map_err(|why| format!("cannot fetch Zig's C compiler ({why}); {REMEDY}"))?;
    }
    cargo.env("RQUICKJS_SYS_NO_WASI_SDK", "1");
    cargo
        .env("CC_wasm32_wasip2", folder.join("clang"))
        .env("AR_wasm32_wasip2", folder.join("ar"));
    // They are meant for the host's compiler.
    cargo.env_remove("CFLAGS");
    Ok(())
}

fn download() -> Result<Vec<u8>> {
    let system = format!("{} {}", env::consts::OS, env::consts::ARCH);
    let (_, folder, tag, digest) = WHEELS
        .iter()
        .find(|(own, ..)| *own == system)
        .ok_or("there is none for this system")?;
    let url = format!(
        "https://files.pythonhosted.org/packages/{folder}/ziglang-{VERSION}-py3-none-{tag}.whl"
    );
    let curl = Command::new("curl")
        .args([
            "--silent",
            "--show-error",
            "--fail",
            "--location",
            "--retry",
            "3",
            &url,
        ])
        .output();
    let curl = curl.map_err(|error| format!("curl: {error}"))?;
    if !curl.status.success() {
        return Err(String::from_utf8_lossy(&curl.stderr).trim().into());
    } else if hex::encode(Sha256::digest(&curl.stdout)) != *digest {
        return Err(format!("{url} is not the file that was expected").into());
    }
    Ok(curl.stdout)
}

fn install(wheel: &[u8], folder: &Path) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(wheel))?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry
            .enclosed_name()
            .ok_or("a path leads outside the package")?;
        let Ok(name) = name.strip_prefix("ziglang") else {
            continue;
        };
        if name == Path::new("zig") || HEADERS.iter().any(|headers| name.starts_with(headers)) {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            io::copy(&mut entry, &mut File::create(path)?)?;
        }
    }
    let includes: String = HEADERS
        .iter()
        .map(|headers| format!(r#" -isystem "$here/{headers}""#))
        .collect();
    for (name, arguments) in [
        ("clang", format!("clang -nostdinc{includes}")),
        ("ar", "ar".into()),
    ] {
        let script =
            format!("#!/bin/sh\nhere=$(dirname \"$0\")\nexec \"$here/zig\" {arguments} \"$@\"\n");
        fs::write(folder.join(name), script)?;
    }
    for program in ["zig", "clang", "ar"] {
        fs::set_permissions(folder.join(program), fs::Permissions::from_mode(0o755))?;
    }
    // Last, so that a build that is interrupted starts over.
    Ok(fs::write(folder.join("version"), VERSION)?)
}
