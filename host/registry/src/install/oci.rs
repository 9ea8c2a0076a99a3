//! Registries, in the CNCF's layout for wasm: a config that describes the component, and one layer that is it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use neo_protocol::{Failure, limits, text};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    ImageIndexEntry, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageIndex,
    OciImageManifest,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::{RequestBuilder, Url};
use serde_json::json;

use super::artifact::Artifact;
use super::identity_token;
use crate::pin::{Pin, digest};
use crate::sections::Outline;
use neo_outside::download::{self, DownloadProgress, LOG_IN};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

struct Session {
    client: Client,
    auth: RegistryAuth,
    scheme: &'static str,
}

impl Session {
    /// `actions` are `pull`, or `pull,push`.
    async fn open(reference: &Reference, actions: &str) -> Result<Self, String> {
        let registry = reference.resolve_registry();
        let is_local =
            download::is_loopback(registry.rsplit_once(':').map_or(registry, |(host, _)| host));
        // This installs the TLS provider that the library's own client needs.
        drop(neo_outside::client_builder(false));
        let client = Client::try_from(ClientConfig {
            protocol: if is_local {
                ClientProtocol::HttpsExcept(vec![registry.into()])
            } else {
                ClientProtocol::Https
            },
            connect_timeout: Some(limits::DOWNLOAD_SILENCE),
            read_timeout: Some(limits::DOWNLOAD_SILENCE),
            // Google's registry takes no upload in chunks.
            use_monolithic_push: true,
            ..ClientConfig::default()
        });
        let scheme = if is_local { "http" } else { "https" };
        let scope = format!("repository:{}:{actions}", reference.repository());
        Ok(Self {
            client: client.map_err(explain)?,
            auth: credentials(scheme, registry, &scope).await?,
            scheme,
        })
    }

    /// Checked against the reference's digest, if it has one.
    async fn checked_manifest(&self, reference: &Reference) -> Result<Vec<u8>, String> {
        let written = self.manifest(reference).await?;
        let found = digest(&written);
        match reference.digest().filter(|wanted| *wanted != found) {
            Some(_) => Err(format!(
                "the registry sent a manifest with another digest, {found}"
            )),
            None => Ok(written),
        }
    }

    /// The library would read a manifest of any size into memory.
    async fn manifest(&self, reference: &Reference) -> Result<Vec<u8>, String> {
        let logging_in = self
            .client
            .auth(reference, &self.auth, RegistryOperation::Pull);
        let token = tokio::time::timeout(limits::DOWNLOAD_SILENCE, logging_in)
            .await
            .map_err(|_| "the registry does not answer; try again later")?
            .map_err(explain)?;
        let version = reference.digest().or(reference.tag()).unwrap_or("latest");
        let url = format!(
            "{}://{}/v2/{}/manifests/{version}",
            self.scheme,
            reference.resolve_registry(),
            reference.repository()
        );
        let prepare = |request: RequestBuilder| {
            match (token, &self.auth) {
                (Some(token), _) => request.bearer_auth(token),
                (None, RegistryAuth::Basic(user, password)) => {
                    request.basic_auth(user, Some(password))
                }
                _ => request,
            }
            .header(
                "accept",
                format!("{OCI_IMAGE_MEDIA_TYPE}, {OCI_IMAGE_INDEX_MEDIA_TYPE}"),
            )
        };
        download::get(
            &Url::parse(&url).map_err(|error| error.to_string())?,
            prepare,
            limits::TEXT_FILE_BYTES,
            &|_, _| {},
        )
        .await
    }
}

pub(super) async fn pull(
    reference: &Reference,
    progress: DownloadProgress<'_>,
) -> Result<Artifact, String> {
    let session = Session::open(reference, "pull").await?;
    let mut written = session.checked_manifest(reference).await?;
    let found = digest(&written);
    if let Ok(index) = serde_json::from_slice::<OciImageIndex>(&written) {
        let entry = reference.clone_with_digest(for_wasm(index)?);
        written = session.checked_manifest(&entry).await?;
    }
    let manifest = serde_json::from_slice::<OciImageManifest>(&written).ok();
    let layer = match manifest.as_ref().map(|manifest| manifest.layers.as_slice()) {
        // The library would follow `urls` to any host.
        Some([layer])
            if layer.media_type == LAYER_TYPE && layer.urls.as_ref().is_none_or(Vec::is_empty) =>
        {
            layer
        }
        _ => {
            return Err(format!(
                "it is not a wasm artifact, which has one layer of type {LAYER_TYPE}, kept in the registry itself"
            ));
        }
    };
    let blob = session
        .client
        .pull_blob_stream(reference, layer)
        .await
        .map_err(explain)?;
    let wasm = download::collect(
        u64::try_from(layer.size).ok(),
        blob.stream,
        limits::COMPONENT_BYTES,
        progress,
    )
    .await?;
    if digest(&wasm) != layer.digest {
        return Err(format!(
            "its bytes do not have the digest that the registry lists, {}",
            text::shorten(&layer.digest, 80)
        ));
    }
    Ok(Artifact {
        texts_only: None,
        wasm,
        resolved: Some(resolved(reference, &found)),
        notes: Vec::new(),
    })
}

/// The digest of an index's manifest for wasm, or else of its only one that is for no platform.
fn for_wasm(index: OciImageIndex) -> Result<String, String> {
    let system = |entry: &ImageIndexEntry| {
        let platform = json!(entry.platform);
        (platform["architecture"] == "wasm").then(|| platform["os"].to_string())
    };
    let all = &index.manifests;
    // So wasip2 wins over wasip1.
    let latest = all.iter().filter(|entry| system(entry).is_some());
    let plain: Vec<_> = all
        .iter()
        .filter(|entry| entry.platform.is_none())
        .collect();
    let only = (plain.len() == 1).then(|| plain[0]);
    let is_a_digest = |text: &String| {
        text.strip_prefix("sha256:")
            .is_some_and(|digits| hex::decode(digits).is_ok())
    };
    latest
        .max_by_key(|entry| system(entry))
        .or(only)
        .map(|entry| entry.digest.clone())
        .filter(is_a_digest)
        .ok_or_else(|| "its index lists nothing for wasm".into())
}

/// Returns the reference that will always mean these bytes.
pub(super) async fn push(reference: &Reference, wasm: &[u8], pin: &Pin) -> Result<String, Failure> {
    let pushing = async {
        let outline = Outline::read(std::io::Cursor::new(wasm), wasm.len() as u64)?;
        let created = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let mut config = json!({ "created": created, "architecture": "wasm", "os": "wasip1", "layerDigests": [pin.digest] });
        if !outline.is_module {
            config["os"] = "wasip2".into();
            config["component"] = json!({ "exports": outline.exports, "imports": outline.imports });
        }
        let config = Config::new(config.to_string().into_bytes(), CONFIG_TYPE.into(), None);
        let title = BTreeMap::from([(
            "org.opencontainers.image.title".into(),
            format!("{}.wasm", pin.name),
        )]);
        let layers = [ImageLayer::new(
            wasm.to_vec(),
            LAYER_TYPE.into(),
            Some(title),
        )];
        let mut manifest = OciImageManifest::build(&layers, &config, None);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        let session = Session::open(reference, "pull,push").await?;
        session
            .client
            .push(reference, &layers, config, &session.auth, Some(manifest))
            .await
            .map_err(explain)?;
        Ok(resolved(
            reference,
            &digest(&session.manifest(reference).await?),
        ))
    };
    pushing.await.map_err(|why: String| {
        Failure::failed(format!(
            "cannot publish to oci://{}: {why}",
            reference.whole()
        ))
    })
}

fn resolved(reference: &Reference, manifest_digest: &str) -> String {
    format!(
        "oci://{}/{}@{manifest_digest}",
        reference.registry(),
        reference.repository()
    )
}

/// From Docker's `config.json`, or the helper that it names.
async fn credentials(scheme: &str, registry: &str, scope: &str) -> Result<RegistryAuth, String> {
    let server = if registry == "index.docker.io" {
        "https://index.docker.io/v1/"
    } else {
        registry
    };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Err(
            CredentialRetrievalError::CredentialDecodingError
            | CredentialRetrievalError::CredentialMismatchError,
        ) => Err(format!(
            "Docker's stored credentials for {registry} are damaged; {LOG_IN}"
        )),
        Ok(DockerCredential::IdentityToken(token)) => {
            let address = Url::parse(&format!("{scheme}://{registry}/v2/"));
            let address = address.map_err(|error| error.to_string())?;
            let access = identity_token::exchange(&address, &token, scope).await?;
            Ok(access.map_or(RegistryAuth::Anonymous, RegistryAuth::Bearer))
        }
        // A helper fails in the same way when it has nothing stored, and most registries need nothing.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

fn explain(error: OciDistributionError) -> String {
    match &error {
        OciDistributionError::RequestError(cause) if cause.status().is_none() => {
            download::unreachable(cause)
        }
        OciDistributionError::AuthenticationFailure(_)
        | OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::ServerError {
            code: 401 | 403, ..
        } => {
            format!("the registry refused; {LOG_IN}")
        }
        _ => text::shorten(&text::one_line(&error.to_string()), 300).into_owned(),
    }
}
