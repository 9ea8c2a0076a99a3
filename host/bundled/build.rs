//! Builds `skills/` for wasm, and writes the tables that embed it with `profiles/`, `wit/` and `sdk/`.

#[path = "src/toolchain.rs"]
mod toolchain;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    for input in ["skills", "profiles", "wit", "sdk", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    let skills: Vec<PathBuf> =
        sorted(&root.join("skills"))?.into_iter().filter(|path| path.join("neuro.toml").exists()).collect();
    let built = build(&root, &out, &skills)?;

    let mut tables = String::from("pub const NEUROS: &[Neuro] = &[\n");
    for folder in &skills {
        let (name, prompt) = (stem(folder), folder.join("prompt.txt"));
        let prompt = if prompt.exists() { format!("Some(include_str!({prompt:?}))") } else { "None".into() };
        let (manifest, wasm) = (folder.join("neuro.toml"), built.join(format!("neuro_{name}.wasm")));
        writeln!(
            tables,
            "Neuro {{ manifest: include_str!({manifest:?}), prompt: {prompt}, wasm: include_bytes!({wasm:?}) }},"
        )?;
    }
    tables += "];\n/// Each profile's name and JSON.\npub const PROFILES: &[(&str, &str)] = &[\n";
    for profile in sorted(&root.join("profiles"))? {
        writeln!(tables, "({:?}, include_str!({profile:?})),", stem(&profile))?;
    }
    tables += "];\n/// The path and text of each file that a Rust neuro builds against.\npub const RUST_SDK: &[(&str, &str)] = &[\n";
    for file in [
        sorted(&root.join("wit"))?,
        sorted(&root.join("sdk/rust/src"))?,
        vec![root.join("sdk/rust/Cargo.toml")],
    ]
    .concat()
    {
        writeln!(tables, "({:?}, include_str!({file:?})),", file.strip_prefix(&root)?)?;
    }
    Ok(fs::write(out.join("bundled.rs"), tables + "];\n")?)
}

/// Returns the folder with the components.
fn build(root: &Path, out: &Path, skills: &[PathBuf]) -> Result<PathBuf, Box<dyn Error>> {
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. All profiles share one build of the guests.
    let target_dir = out.ancestors().nth(4).unwrap_or(out).join("guests");
    let mut cargo = toolchain::cargo()?;
    cargo.current_dir(root).args(["build", "--locked", "--profile", "guest", "--target", toolchain::TARGET]);
    cargo.arg("--target-dir").arg(&target_dir);
    cargo.args(skills.iter().map(|folder| format!("--package=neuro-{}", stem(folder).replace('_', "-"))));
    if !cargo.stdout(io::stderr()).status()?.success() {
        return Err("the bundled neuros did not build".into());
    }
    Ok(target_dir.join(toolchain::TARGET).join("guest"))
}

fn sorted(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| !stem(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
