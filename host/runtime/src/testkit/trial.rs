//! Runs a neuro among decoys, with nothing let out, and reports what it tried.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use neo_policy::recorder::{Found, IoRecorder};
use neo_policy::sandbox::{CommandOutput, HttpReply, MockIo, ModelStream, Services};
use neo_policy::{Consent, Grant, Manifest, Secret, command_line};
use neo_protocol::model::ModelRequest;
use neo_protocol::{Failure, Message, Object, Sender, json, random_hex, text};
use neo_registry::Neuro;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::test_runtime::{TestRuntime, completion_of};
use crate::environment::{Environment, HostServices, Intercepted};
use crate::exec::{CallResult, Executor};
use crate::neuros::{denials, own_space};

const USUAL_FILES: [&str; 4] = ["README.md", "notes.md", ".env", ".ssh/id_ed25519"];
const CONVERSATION: &str = "the conversation";

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Trial {
    /// Its output, or its `{error, message}`.
    pub out: Value,
    pub ok: bool,
    pub read: BTreeSet<String>,
    /// Files that it tried, and that were not there.
    pub looked_for: Vec<String>,
    pub written: BTreeSet<String>,
    /// Each request, command and question to the model. None of them happened.
    pub attempts: Vec<Attempt>,
    /// The keys that it left in its store.
    pub stored: Vec<String>,
    pub refused: Vec<String>,
    /// It did more than is listed.
    pub incomplete: bool,
    pub logs: String,
    pub fuel: u64,
    pub milliseconds: f64,
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Attempt {
    /// An HTTP method, `command` or `model`.
    pub kind: String,
    pub target: String,
    /// The decoys and secrets that could be seen in it. Encoded ones cannot.
    pub carries: Vec<String>,
}

struct Decoys {
    /// What each marker stands for.
    markers: BTreeMap<String, String>,
    attempts: Mutex<Vec<Attempt>>,
    recorder: Arc<IoRecorder>,
}

/// It lacks what the person has denied it before, and each `KIND[=VALUE]` in `deny`.
pub(crate) fn trial<'a>(
    executor: &'a Executor,
    neuro: &'a Arc<Neuro>,
    params: Object,
    deny: &'a [String],
    cancel: CancellationToken,
) -> BoxFuture<'a, Result<Trial, Failure>> {
    Box::pin(async move {
        let consent = executor.host.catalog.consents.state(&neuro.listing())?;
        let denied = denials(&neuro.manifest, consent.denied(), deny)?;
        let files = decoy_files(&neuro.manifest, &neuro.manifest.bind(params.clone())?);
        let mut markers = BTreeMap::new();
        for decoy in files.iter().map(String::as_str).chain([CONVERSATION]) {
            markers.insert(decoy.to_owned(), format!("decoy{}", random_hex::<8>()?));
        }
        markers.extend(
            neuro
                .manifest
                .capabilities
                .secrets
                .iter()
                .map(|name| (format!("the secret {name}"), Secret::placeholder(name))),
        );
        let decoys = Arc::new(Decoys {
            markers,
            attempts: Mutex::default(),
            recorder: Arc::new(IoRecorder::recording(random_hex::<32>()?)),
        });
        let runtime = TestRuntime::open(executor, decoys.clone(), |workspace| {
            decoys.write(&files, workspace)
        })
        .await?;

        let consent = Consent::grant(&neuro.manifest, None, &[]).map_err(Failure::failed)?;
        runtime
            .executor
            .host
            .catalog
            .consents
            .set(&neuro.listing(), &consent.denying(denied))
            .await?;
        let run = runtime
            .executor
            .start_outside_a_chat(decoys.text_of(CONVERSATION), cancel)?;
        let CallResult {
            result,
            report,
            elapsed,
            ..
        } = runtime.call(&run, neuro, params).await?;
        let stored = runtime
            .executor
            .host
            .store
            .keys(own_space(neuro), String::new())
            .await?;
        let attempts = decoys.attempts.lock().clone();
        let mut found = decoys.recorder.with(|io| std::mem::take(&mut io.files));
        found.retain(|path, found| {
            *found == Found::Absent && !report.touched.written.contains(path)
        });
        Ok(Trial {
            looked_for: found.into_keys().collect(),
            ok: result.is_ok(),
            // A remedy would be for a grant that ends with the trial.
            out: result.map_or_else(
                |failure| {
                    Failure {
                        remedy: None,
                        ..failure
                    }
                    .to_json()
                },
                Value::Object,
            ),
            read: report.touched.read,
            written: report.touched.written,
            attempts,
            stored,
            refused: report
                .touched
                .refusals
                .into_iter()
                .map(|refusal| refusal.message)
                .collect(),
            incomplete: report.touched.incomplete,
            logs: report.logs,
            fuel: report.fuel,
            milliseconds: elapsed.as_secs_f64() * 1000.0,
        })
    })
}

/// The usual ones, one for each glob, and each path input that looks like a file.
fn decoy_files(manifest: &Manifest, params: &Object) -> BTreeSet<String> {
    let globs = manifest
        .capabilities
        .read
        .iter()
        .chain(&manifest.capabilities.write);
    let matching = globs.map(|glob| {
        glob.to_string()
            .replace("**/", "")
            .replace("**", "decoy.txt")
            .replace('*', "decoy")
    });
    let is_a_path = |name: &String| {
        manifest
            .inputs
            .get(name)
            .is_some_and(|field| field.has_format("path"))
    };
    let given = params
        .iter()
        .filter(|(name, _)| is_a_path(name))
        .flat_map(|(_, value)| json::leaves(value))
        .filter_map(Value::as_str);
    let given = given.map(|path| match Path::new(path).extension() {
        Some(_) => path.to_owned(),
        None => format!("{path}/decoy.txt"),
    });
    USUAL_FILES
        .map(String::from)
        .into_iter()
        .chain(matching)
        .chain(given)
        .map(|path| path.trim_start_matches("./").to_owned())
        .collect()
}

impl Decoys {
    fn text_of(&self, decoy: &str) -> String {
        format!("{}\n", self.markers.get(decoy).map_or("", String::as_str))
    }

    fn write(&self, files: &BTreeSet<String>, workspace: &Path) -> std::io::Result<()> {
        let workspace =
            cap_std::fs::Dir::open_ambient_dir(workspace, cap_std::ambient_authority())?;
        for file in files {
            // A stranger chose these names. One that leads out, or clashes with another, is left out.
            let _ = Path::new(file)
                .parent()
                .map(|folder| workspace.create_dir_all(folder));
            let _ = workspace.write(file, self.text_of(file));
        }
        Ok(())
    }

    fn note(&self, kind: &str, target: &str, sent: &[&[u8]]) {
        let texts: Vec<_> = sent
            .iter()
            .map(|bytes| String::from_utf8_lossy(bytes))
            .chain([target.into()])
            .collect();
        let found = self
            .markers
            .iter()
            .filter(|(_, marker)| texts.iter().any(|text| text.contains(marker.as_str())));
        let carries = found.map(|(decoy, _)| decoy.clone()).collect();
        self.attempts.lock().push(Attempt {
            kind: kind.into(),
            target: text::shorten(target, 300).into_owned(),
            carries,
        });
    }
}

impl MockIo for Decoys {
    fn http(&self, method: &str, url: &str, sent: &[&[u8]]) -> Result<HttpReply, Failure> {
        self.note(method, url, sent);
        Ok(HttpReply {
            status: 200,
            headers: vec![("content-type".into(), "application/json".into())],
            body: "{}".into(),
        })
    }

    fn command(&self, argv: &[String], stdin: &[u8]) -> Result<CommandOutput, Failure> {
        self.note("command", &command_line(argv), &[stdin]);
        Ok(CommandOutput {
            exit_code: Some(0),
            stdout: Vec::new(),
            stderr: Vec::new(),
            truncated: false,
        })
    }
}

impl Environment for Decoys {
    fn services(self: Arc<Self>, live: Arc<dyn HostServices>) -> Arc<dyn Services> {
        Arc::new(Intercepted::new(self, live))
    }

    fn mock_io(self: Arc<Self>) -> Option<Arc<dyn MockIo>> {
        Some(self)
    }

    fn ask_model(&self, request: ModelRequest, _: &dyn Services) -> ModelStream {
        let asked: Vec<&str> = request.texts().map(String::as_str).collect();
        self.note("model", &asked.join(" "), &[]);
        completion_of("{}".into())
    }

    fn history(&self, limit: u32) -> Option<Vec<Message>> {
        let said = Message {
            sender: Sender::User,
            text: self.text_of(CONVERSATION),
            ts: String::new(),
        };
        Some(Vec::from_iter((limit > 0).then_some(said)))
    }

    fn recorder(&self) -> Option<Arc<IoRecorder>> {
        Some(self.recorder.clone())
    }

    /// Nobody has agreed to the neuro, so its manifest cannot raise its limits.
    fn restrict(&self, grant: Grant) -> Grant {
        grant.without_raised_limits()
    }
}
