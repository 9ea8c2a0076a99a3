//! The MCP servers that a person has named. They run outside the sandbox, so a call is as irreversible as a POST.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use neo_policy::AccessLog;
use neo_policy::sandbox::{Call, Outcome, Program, Report};
use neo_protocol::{Failure, FailureKind, limits, text};
use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

/// Set for a server's program. If that is Neo itself, it must not start its servers in turn.
pub const NESTED: &str = "NEO_IS_A_TOOL_SERVER";
const INHERITED: [&str; 6] = ["PATH", "HOME", "USER", "LANG", "TMPDIR", "TERM"];

/// A table under `[mcp]` in `config.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Names of Neo's own variables that it gets too.
    #[serde(default)]
    variables: Vec<String>,
    url: Option<String>,
    token_variable: Option<String>,
    pub timeout: Option<String>,
    /// The tools that the person knows to change nothing. A server's own word for that does not count.
    #[serde(default)]
    pub read_only: Vec<String>,
}

impl Settings {
    pub fn check(&self) -> Result<(), &'static str> {
        let is_http = |url: &String| {
            url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        };
        match &self.url {
            Some(_)
                if !(self.command.is_empty()
                    && self.env.is_empty()
                    && self.variables.is_empty()) =>
            {
                Err("`url` goes without `command`, `env` and `variables`")
            }
            Some(url) if !is_http(url) => Err("`url` must start with http:// or https://"),
            None if self.command.is_empty() => {
                Err("give it a `command`, as a list of words, or a `url`")
            }
            None if self.token_variable.is_some() => {
                Err("`token_variable` is for a `url`; pass a command its token with `variables`")
            }
            _ => Ok(()),
        }
    }
}

pub struct Server {
    settings: Settings,
    folder: std::path::PathBuf,
    /// Made again if it has closed.
    connection: tokio::sync::Mutex<Option<Connection>>,
    /// The end of its stderr, which says why it stopped.
    last_words: Arc<Mutex<Vec<u8>>>,
}

struct Connection {
    service: RunningService<RoleClient, ()>,
    _process: Option<Child>,
}

impl Server {
    /// A command runs in `folder`.
    pub fn new(settings: Settings, folder: std::path::PathBuf) -> Arc<Self> {
        Arc::new(Self {
            settings,
            folder,
            connection: Default::default(),
            last_words: Arc::default(),
        })
    }

    /// Each as the protocol writes it.
    pub async fn tools(&self) -> Result<Vec<Value>, String> {
        let listing = async {
            self.peer()
                .await?
                .list_all_tools()
                .await
                .map_err(|error| error.to_string())
        };
        let too_slow = format!(
            "it did not answer within {} seconds",
            limits::MCP_START_TIME.as_secs()
        );
        let tools = tokio::time::timeout(limits::MCP_START_TIME, listing)
            .await
            .unwrap_or(Err(too_slow));
        Ok(tools
            .map_err(|why| self.explain(&why))?
            .iter()
            .map(|tool| json!(tool))
            .collect())
    }

    pub fn program(self: &Arc<Self>, tool: String) -> Arc<dyn Program> {
        Arc::new(Tool {
            server: self.clone(),
            name: tool,
        })
    }

    /// Ends its program, if it has one.
    pub async fn close(&self) {
        if let Some(Connection {
            mut service,
            _process,
        }) = self.connection.lock().await.take()
        {
            let _ = tokio::time::timeout(Duration::from_secs(1), service.close()).await;
        }
    }

    fn explain(&self, why: &str) -> String {
        let said = String::from_utf8_lossy(&self.last_words.lock()).into_owned();
        let last = said
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map(|line| format!("; it last said: {line}"))
            .unwrap_or_default();
        text::shorten(&text::one_line(&format!("{why}{last}")), 500).into_owned()
    }

    async fn peer(&self) -> Result<Peer<RoleClient>, String> {
        let mut connection = self.connection.lock().await;
        let open = match connection
            .take()
            .filter(|open| !open.service.is_transport_closed())
        {
            Some(open) => open,
            None => self.connect().await?,
        };
        Ok(connection.insert(open).service.peer().clone())
    }

    async fn connect(&self) -> Result<Connection, String> {
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: None,
        };
        let Settings {
            command,
            env,
            variables,
            url,
            token_variable,
            ..
        } = &self.settings;
        if let Some(url) = url {
            let client = crate::client_builder(url.starts_with("https"))
                .build()
                .map_err(|error| error.to_string())?;
            let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .max_json_response_size(limits::REQUEST_BYTES)
                .max_sse_event_size(limits::REQUEST_BYTES);
            if let Some(name) = token_variable {
                config = config
                    .auth_header(std::env::var(name).map_err(|_| format!("{name} is not set"))?);
            }
            let service = ()
                .serve_with_lifecycle(
                    StreamableHttpClientTransport::with_client(client, config),
                    lifecycle,
                )
                .await;
            return Ok(Connection {
                service: service.map_err(|error| crate::root_cause(&error).to_string())?,
                _process: None,
            });
        }
        let (program, arguments) = command.split_first().ok_or("it has no command")?;
        let inherited = INHERITED
            .into_iter()
            .chain(variables.iter().map(String::as_str))
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut starting = Command::new(program);
        starting
            .args(arguments)
            .current_dir(&self.folder)
            .env_clear()
            .envs(inherited)
            .envs(env)
            .env(NESTED, "1");
        // A group of its own, so that Ctrl-C cancels a turn and leaves the server.
        starting
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true);
        let mut process = starting
            .spawn()
            .map_err(|error| format!("cannot run `{program}`: {error}"))?;
        let ((stdout, stdin), mut stderr) = process
            .stdout
            .take()
            .zip(process.stdin.take())
            .zip(process.stderr.take())
            .ok_or("it has no pipes")?;
        let last_words = self.last_words.clone();
        let listening = tokio::spawn(async move {
            let mut chunk = [0; 1024];
            while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                let mut said = last_words.lock();
                said.extend(&chunk[..length]);
                *said = said[said.len().saturating_sub(2 * chunk.len())..].to_vec();
            }
        });
        match ().serve_with_lifecycle((stdout, stdin), lifecycle).await {
            Ok(service) => Ok(Connection {
                service,
                _process: Some(process),
            }),
            Err(error) => {
                let _ = tokio::time::timeout(Duration::from_secs(1), listening).await;
                Err(error.to_string())
            }
        }
    }
}

struct Tool {
    server: Arc<Server>,
    name: String,
}

#[async_trait]
impl Program for Tool {
    async fn call(&self, call: Call) -> Outcome {
        let (access_log, patience) = (AccessLog::default(), call.grant.limits().timeout);
        let result = match call
            .cancel
            .run_until_cancelled(tokio::time::timeout(
                patience,
                self.send(&call, &access_log),
            ))
            .await
        {
            None => Err(Failure::cancelled()),
            Some(Err(_)) => Err(Failure::new(
                FailureKind::Timeout,
                format!(
                    "it did not answer within {} seconds",
                    patience.as_secs_f64()
                ),
            )
            .remedy("raise its `timeout` in config.toml")),
            Some(Ok(result)) => result,
        };
        Outcome {
            result,
            report: Report {
                touched: access_log.take(),
                ..Report::default()
            },
        }
    }
}

impl Tool {
    async fn send(&self, call: &Call, access_log: &AccessLog) -> Result<String, Failure> {
        let server = call
            .grant
            .check_mcp()
            .map_err(|refusal| access_log.refuse(refusal))?;
        if call.env.mock_io.is_some() {
            return Err(Failure::denied(
                "an MCP server's tool runs outside the sandbox, so it cannot be tried out",
            ));
        }
        call.env.recorder.iter().for_each(|recorder| {
            recorder.with(|recorded| recorded.give_up("it ran on an MCP server".into()))
        });
        let failed =
            |why: String| Failure::failed(format!("{server}: {}", self.server.explain(&why)));
        let (peer, what) = (
            self.server.peer().await.map_err(failed)?,
            format!("the call of `{}` on {server}", text::one_line(&self.name)),
        );
        if !call.grant.calls_a_read_only_tool() {
            if let Some(transaction) = &call.env.transaction {
                transaction.about_to(&what).await?;
            }
            access_log.did_the_irreversible(&what);
        }
        access_log.contacted(&server);
        let request = CallToolRequestParams::new(self.name.clone())
            .with_arguments(serde_json::from_str(&call.params).map_err(Failure::bug)?);
        let CallToolResponse::Complete(result) = peer
            .call_tool_once(request)
            .await
            .map_err(|error| failed(error.to_string()))?
        else {
            return Err(Failure::failed(format!(
                "{server} wants more input, which Neo does not give a server"
            )));
        };
        let (blocks, part) = (json!(result.content), |block: &Value| {
            match block["text"]
                .as_str()
                .or(block["resource"]["text"].as_str())
            {
                Some(words) => words.to_owned(),
                None => format!("[{} left out]", block["type"].as_str().unwrap_or("content")),
            }
        });
        let (pictures, others): (Vec<&Value>, Vec<&Value>) = blocks
            .as_array()
            .into_iter()
            .flatten()
            .partition(|block| block["type"] == "image");
        let words = others.into_iter().map(part).collect::<Vec<_>>().join("\n");
        match result.is_error {
            Some(true) => Err(Failure::failed(words)),
            _ => {
                let mut output = json!({ "text": words, "data": result.structured_content });
                if !pictures.is_empty() {
                    output["images"] = pictures.into_iter().map(|block| json!({ "media_type": block["mimeType"], "data": block["data"] })).collect();
                }
                Ok(output.to_string())
            }
        }
    }
}
