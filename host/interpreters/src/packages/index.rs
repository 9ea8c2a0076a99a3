//! Chooses a wheel from a package index, through the JSON form of its simple API.

use neo_outside::download;
use neo_protocol::limits;
use pep440_rs::{Version, VersionSpecifiers};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::cpython;

pub(super) const PYPI: &str = "https://pypi.org/simple/";
/// Each has only wheels with native code, and works without that part.
const OPTIONALLY_NATIVE: [&str; 4] = ["markupsafe", "pyyaml", "simplejson", "wrapt"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Wheel {
    pub name: String,
    pub version: String,
    pub url: String,
    pub sha256: String,
}

#[derive(Deserialize)]
struct Listing {
    files: Vec<ListedFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ListedFile {
    filename: String,
    url: String,
    hashes: Hashes,
    requires_python: Option<String>,
    /// `true`, or the reason.
    #[serde(default)]
    yanked: Value,
}

#[derive(Deserialize)]
struct Hashes {
    sha256: Option<String>,
}

/// The inner error says why the index has none that will do. The outer one may pass.
pub(super) async fn choose(
    index: &str,
    name: &str,
    wanted: &[&VersionSpecifiers],
) -> Result<Result<Wheel, String>, String> {
    let page = Url::parse(&format!("{}/{name}/", index.trim_end_matches('/')))
        .ok()
        .filter(download::is_safe);
    let page = page.ok_or("PIP_INDEX_URL must start with https://")?;
    let as_json = |request: download::RequestBuilder| {
        request.header("accept", "application/vnd.pypi.simple.v1+json")
    };
    let listing = match download::get(&page, as_json, limits::PACKAGE_LIST_BYTES, &|_, _| {}).await
    {
        Err(why) if why == download::NOT_FOUND => {
            return Ok(Err("is not in the package index".into()));
        }
        listing => listing?,
    };
    let Listing { files } = serde_json::from_slice(&listing).map_err(
        |_| "the package index does not answer in JSON; set PIP_INDEX_URL to one that does",
    )?;

    let candidates: Vec<(Version, &ListedFile)> = files
        .iter()
        .filter(|file| file.is_usable())
        .filter_map(|file| Some((file.filename.split('-').nth(1)?.parse().ok()?, file)))
        .filter(|(version, _)| wanted.iter().all(|versions| versions.contains(version)))
        .collect();
    let versions = candidates.iter().map(|(version, _)| version);
    // An older version that was still pure would be a surprise, so only the newest counts.
    let Some(newest) = versions.max_by_key(|version| (!version.any_prerelease(), *version)) else {
        return Ok(Err("has no wheel of that version".into()));
    };
    let is_pure = |file: &ListedFile| {
        file.filename.ends_with("-none-any.whl") && file.filename.contains("py3")
    };
    let of_the_newest = || {
        candidates
            .iter()
            .filter(|(version, _)| version == newest)
            .map(|(_, file)| *file)
    };
    let chosen = of_the_newest().find(|file| is_pure(file));
    let Some(file) = chosen.or_else(|| {
        of_the_newest()
            .next()
            .filter(|_| OPTIONALLY_NATIVE.contains(&name))
    }) else {
        return Ok(Err(
            "is native code, which does not run in the sandbox".into()
        ));
    };
    let url = page.join(&file.url).ok().filter(download::is_safe);
    Ok(Ok(Wheel {
        name: name.into(),
        version: newest.to_string(),
        url: url
            .ok_or("the package index gives an address that is not HTTPS")?
            .into(),
        sha256: file
            .hashes
            .sha256
            .clone()
            .unwrap_or_default()
            .to_lowercase(),
    }))
}

impl ListedFile {
    fn is_usable(&self) -> bool {
        let pythons = self
            .requires_python
            .as_ref()
            .and_then(|versions| versions.parse::<VersionSpecifiers>().ok());
        let has_a_digest =
            |digest: &String| digest.len() == 64 && digest.chars().all(|c| c.is_ascii_hexdigit());
        self.filename.ends_with(".whl")
            && matches!(self.yanked, Value::Null | Value::Bool(false))
            && self.hashes.sha256.as_ref().is_some_and(has_a_digest)
            && pythons
                .zip(cpython::VERSION.parse().ok())
                .is_none_or(|(pythons, own)| pythons.contains(&own))
    }
}
