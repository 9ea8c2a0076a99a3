//! Builds `skills/`, the script engine and the shell for wasm, and writes the tables that embed them with
//! `profiles/`, `wit/` and `sdk/`.

#[path = "build/clang.rs"]
mod clang;
#[path = "build/guests.rs"]
mod guests;
#[path = "src/toolchain.rs"]
mod toolchain;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each table's name, and the files and folders in it.
const KITS: [(&str, &[&str]); 7] = [
    (
        "RUST_SDK",
        &["wit/neuro.wit", "sdk/rust/src", "sdk/rust/Cargo.toml"],
    ),
    (
        "JS_SDK",
        &["sdk/js/neo.js", "sdk/js/fetch.js", "sdk/js/compiled"],
    ),
    ("JS_TYPES", &["sdk/js/neo.d.ts", "sdk/js/process.d.ts"]),
    (
        "PYTHON_SDK",
        &[
            "sdk/python/neo",
            "sdk/python/neo_entry.py",
            "sdk/python/world.wit",
        ],
    ),
    (
        "PYTHON_START",
        &[
            "sdk/python/neo",
            "sdk/python/neo_start.py",
            "sdk/python/stand_ins",
        ],
    ),
    ("GO_SDK", &["sdk/go"]),
    ("C_SDK", &["sdk/c"]),
];

/// Each one's name in the library, and its package.
const INTERPRETERS: [(&str, &str); 2] = [
    ("SCRIPT_ENGINE", "neo-script-engine"),
    ("SHELL", "neo-shell"),
];

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .canonicalize()?;
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    for input in [
        "skills",
        "profiles",
        "wit",
        "sdk",
        "Cargo.toml",
        "Cargo.lock",
    ] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    println!("cargo::rerun-if-env-changed=WASI_SDK");
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. All profiles share one build of the guests.
    let target = out.ancestors().nth(4).unwrap_or(&out).join("guests");
    let mut skills = sorted(&root.join("skills"))?;
    skills.retain(|folder| folder.join("neuro.toml").exists() || folder.join("neuros").exists());
    let packages = skills
        .iter()
        .filter(|folder| folder.join("Cargo.toml").exists())
        .map(|folder| format!("neuro-{}", stem(folder).replace('_', "-")))
        .chain(INTERPRETERS.map(|(_, package)| package.to_owned()));
    let built = guests::build(&root, &target, packages)?;

    let mut tables = neuros(&skills, &built.components)? + &interpreters(&built.components);
    let profiles = sorted(&root.join("profiles"))?
        .into_iter()
        .map(|file| (stem(&file), file));
    tables += &table("PROFILES", profiles);
    for (name, parts) in KITS {
        let files = parts
            .iter()
            .map(|part| files_under(root.join(part)))
            .collect::<io::Result<Vec<_>>>()?;
        let named = |file: PathBuf| {
            (
                file.strip_prefix(&root)
                    .unwrap_or(&file)
                    .display()
                    .to_string(),
                file,
            )
        };
        tables += &table(name, files.concat().into_iter().map(named));
    }
    let wasi = sorted(&built.wasi_wit)?
        .into_iter()
        .map(|file| (stem(&file), file));
    tables += &table(
        "WIT_PACKAGES",
        wasi.chain([("neo".into(), root.join("wit/neuro.wit"))]),
    );
    Ok(fs::write(out.join("bundled.rs"), tables)?)
}

/// A folder holds one neuro's `neuro.toml`, or in `neuros/` the manifests of several that share its code, or both.
fn neuros(skills: &[PathBuf], built: &Path) -> Result<String> {
    let mut statics = String::new();
    let mut rows = String::new();
    for (index, folder) in skills.iter().enumerate() {
        let script = folder.join("main.js");
        let argv = folder.join("argv.txt");
        let wasm = built.join(format!("neuro_{}.wasm", stem(folder)));
        let code = if script.exists() {
            format!("Script(include_str!({script:?}))")
        } else if argv.exists() {
            format!("Command(include_str!({argv:?}))")
        } else {
            format!("Component(include_bytes!({wasm:?}))")
        };
        writeln!(
            statics,
            "static CODE_{index}: BundledCode = BundledCode::{code};"
        )?;
        let files = sorted(&folder.join("neuros"))
            .unwrap_or_default()
            .into_iter()
            .chain([folder.join("neuro.toml")]);
        for file in
            files.filter(|file| file.exists() && file.extension().is_some_and(|end| end == "toml"))
        {
            // A text beside the manifest adds to the prompt that they all share.
            let parts =
                [folder.join("prompt.txt"), file.with_extension("txt")].map(fs::read_to_string);
            let prompt = parts
                .into_iter()
                .flatten()
                .reduce(|shared, own| format!("{shared}\n{own}"));
            let manifest = manifest(folder, &file)?;
            writeln!(
                rows,
                "BundledNeuro {{ manifest: {manifest:?}, prompt: {prompt:?}, code: &CODE_{index} }},"
            )?;
        }
    }
    Ok(format!(
        "{statics}pub static NEUROS: &[BundledNeuro] = &[\n{rows}];\n"
    ))
}

/// An alias ends in `same_as = "NAME"`, which stands for all the tables in that neuro's manifest.
fn manifest(folder: &Path, file: &Path) -> Result<String> {
    let text = fs::read_to_string(file)?;
    let Some((own, target)) = text.split_once("same_as = ") else {
        return Ok(text);
    };
    let target =
        fs::read_to_string(folder.join(format!("neuros/{}.toml", target.trim().trim_matches('"'))))
            .or_else(|_| fs::read_to_string(folder.join("neuro.toml")))?;
    Ok(format!(
        "{own}{}",
        &target[target
            .find("\n[")
            .ok_or("an alias's target has no tables")?..]
    ))
}

fn interpreters(built: &Path) -> String {
    let embed = |(name, package): (&str, &str)| {
        let wasm = built.join(format!("{}.wasm", package.replace('-', "_")));
        format!("pub static {name}: &[u8] = include_bytes!({wasm:?});\n")
    };
    INTERPRETERS.map(embed).concat()
}

fn table(name: &str, files: impl Iterator<Item = (String, PathBuf)>) -> String {
    let rows: String = files
        .map(|(key, file)| format!("({key:?}, include_str!({file:?})),\n"))
        .collect();
    format!("pub const {name}: TextFiles = &[\n{rows}];\n")
}

fn files_under(path: PathBuf) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    Ok(sorted(&path)?
        .into_iter()
        .map(files_under)
        .collect::<io::Result<Vec<_>>>()?
        .concat())
}

fn sorted(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        !stem(path).starts_with('.') && !["__pycache__", "node_modules"].contains(&&*stem(path))
    });
    paths.sort();
    Ok(paths)
}

fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
