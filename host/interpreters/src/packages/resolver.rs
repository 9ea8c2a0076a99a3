//! Turns requirements into files. The choice of versions is kept, so it is made once and then needs no network.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use neo_outside::download;
use neo_policy::script::FileSet;
use neo_protocol::task::blocking;
use neo_protocol::{limits, text};
use serde::{Deserialize, Serialize};

use super::index::{self, Wheel};
use super::requirement::Requirement;
use super::wheel;
use crate::disk;

/// `neo_start.py` shows it after an import has failed.
const LACKING_FILE: &str = "LACKING.txt";

#[derive(Clone, Default)]
pub(crate) struct Packages {
    pub files: FileSet,
    /// Each one's name and version.
    pub installed: Vec<String>,
    /// Why each of the others is not there.
    pub lacking: Vec<String>,
}

impl Packages {
    pub fn none_because(why: String) -> Self {
        Self::new(
            BTreeMap::new(),
            Vec::new(),
            vec![format!("its packages could not be fetched: {why}")],
        )
    }

    fn new(
        mut files: BTreeMap<String, Bytes>,
        installed: Vec<String>,
        lacking: Vec<String>,
    ) -> Self {
        if !lacking.is_empty() {
            files.insert(LACKING_FILE.into(), lacking.join("\n").into());
        }
        Self {
            files: Arc::new(files),
            installed,
            lacking,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Resolution {
    wheels: Vec<Wheel>,
    lacking: Vec<String>,
}

pub(crate) struct PackageResolver {
    folder: PathBuf,
    index: String,
}

impl PackageResolver {
    pub fn new(folder: PathBuf, index: Option<String>) -> Self {
        Self {
            folder,
            index: index.unwrap_or_else(|| index::PYPI.into()),
        }
    }

    pub fn index(&self) -> &str {
        &self.index
    }

    /// An error is one that may pass, such as having no network.
    pub async fn packages(&self, requirements: &[String]) -> Result<Packages, String> {
        if requirements.is_empty() {
            return Ok(Packages::default());
        }
        let asked = format!("{}\n{}", self.index, requirements.join("\n"));
        let name = format!("{}.json", neo_outside::digest(asked.as_bytes()));
        let kept = fs::read(self.folder.join(&name))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        let Resolution { wheels, lacking } = match kept {
            Some(resolution) => resolution,
            None => {
                let resolution = self.resolve(requirements).await?;
                disk::write(
                    &self.folder,
                    &name,
                    serde_json::json!(resolution).to_string().as_bytes(),
                )?;
                resolution
            }
        };
        let mut files = BTreeMap::new();
        let mut room = limits::PYTHON_PACKAGE_BYTES;
        for wheel in &wheels {
            files.append(&mut self.files_of(wheel, &mut room).await?);
        }
        let installed = wheels
            .iter()
            .map(|wheel| format!("{} {}", wheel.name, wheel.version));
        Ok(Packages::new(files, installed.collect(), lacking))
    }

    /// Each requirement comes with all that it needs, or not at all.
    async fn resolve(&self, lines: &[String]) -> Result<Resolution, String> {
        let mut resolution = Resolution::default();
        let mut roots = Vec::new();
        for line in lines {
            match Requirement::parse(line) {
                Some(requirement) => roots.extend(requirement.applies(&[]).then_some(requirement)),
                None => resolution.lacking.push(format!(
                    "`{}` is not a package's name and version, which is all that Neo can install",
                    text::shorten(line, 100)
                )),
            }
        }
        if roots.len() > limits::PYTHON_PACKAGES {
            return Err(format!(
                "a neuro may name {} packages at most",
                limits::PYTHON_PACKAGES
            ));
        }
        for root in &roots {
            match self.with(resolution.wheels.clone(), root, &roots).await? {
                Ok(wheels) => resolution.wheels = wheels,
                Err(why) if resolution.lacking.contains(&why) => {}
                Err(why) => resolution.lacking.push(why),
            }
        }
        Ok(resolution)
    }

    /// Adds a package and what it needs, at the newest versions that `roots` allow. It never goes back on a choice.
    async fn with(
        &self,
        mut chosen: Vec<Wheel>,
        root: &Requirement,
        roots: &[Requirement],
    ) -> Result<Result<Vec<Wheel>, String>, String> {
        let mut ahead = vec![root.clone()];
        let mut seen = BTreeSet::new();
        let mut room = limits::PYTHON_PACKAGE_BYTES;
        while let Some(wanted) = ahead.pop() {
            let lacking = |why: &str| match wanted.name == root.name {
                true => Ok(Err(format!("the package {} {why}", root.name))),
                false => Ok(Err(format!(
                    "the package {} needs {}, which {why}",
                    root.name, wanted.name
                ))),
            };
            let wheel = match chosen.iter().find(|wheel| wheel.name == wanted.name) {
                Some(wheel)
                    if wheel
                        .version
                        .parse()
                        .is_ok_and(|version| wanted.versions.contains(&version)) =>
                {
                    wheel.clone()
                }
                Some(wheel) => {
                    return lacking(&format!(
                        "is already at {}; name a version that suits all",
                        wheel.version
                    ));
                }
                None if chosen.len() >= limits::PYTHON_PACKAGES => {
                    return lacking(&format!(
                        "is past the limit of {} packages",
                        limits::PYTHON_PACKAGES
                    ));
                }
                None => {
                    let same = roots
                        .iter()
                        .chain([&wanted])
                        .filter(|other| other.name == wanted.name);
                    let versions: Vec<_> = same.map(|requirement| &requirement.versions).collect();
                    match index::choose(&self.index, &wanted.name, &versions).await? {
                        Ok(wheel) => chosen.push_mut(wheel).clone(),
                        Err(why) => return lacking(&why),
                    }
                }
            };
            if seen.insert((wanted.name.clone(), wanted.extras.clone())) {
                let needs = wheel::requirements(&self.files_of(&wheel, &mut room).await?);
                let needs = needs.iter().filter_map(|line| Requirement::parse(line));
                ahead.extend(needs.filter(|need| need.applies(&wanted.extras)));
            }
        }
        Ok(Ok(chosen))
    }

    async fn files_of(
        &self,
        wheel: &Wheel,
        room: &mut usize,
    ) -> Result<BTreeMap<String, Bytes>, String> {
        let name = format!("{}.whl", wheel.sha256);
        let in_it = |why| format!("{}: {why}", wheel.name);
        let is_whole = |bytes: &Vec<u8>| neo_outside::digest(bytes) == wheel.sha256;
        let bytes = match fs::read(self.folder.join(&name)).ok().filter(is_whole) {
            Some(bytes) => bytes,
            None => {
                let url = wheel
                    .url
                    .parse()
                    .map_err(|_| in_it("its address is not valid".into()))?;
                let bytes = download::get(&url, |request| request, *room, &|_, _| {})
                    .await
                    .map_err(in_it)?;
                if !is_whole(&bytes) {
                    return Err(in_it(
                        "its wheel does not have the digest that the index gives".into(),
                    ));
                }
                disk::write(&self.folder, &name, &bytes)?;
                bytes
            }
        };
        let mut left = *room;
        let unpacking = move || {
            let files = wheel::unpack(&bytes, &mut left);
            Ok((files, left))
        };
        let (files, left) = blocking(unpacking).await?;
        let files = files.map_err(|error| in_it(error.to_string()))?;
        *room = left;
        Ok(files)
    }
}
