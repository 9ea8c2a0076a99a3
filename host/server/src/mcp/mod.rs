//! Neo as an MCP server, on stdio and at `/mcp`.

mod call;
mod elicitation;
mod stdio;
mod tasks;

use std::sync::Arc;

use axum::http::request::Parts;
use futures::FutureExt;
use futures::future::BoxFuture;
use neo_protocol::{Failure, Object, TurnStatus, limits, task};
use neo_runtime::{
    AdmissionLimiter, Authority, CancellationToken, Change, Runtime, Tool as Offered,
};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
    ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;

use self::call::{PendingCall, error_result};
use self::elicitation::Elicitor;
use self::tasks::TaskTools;

const RUN_PLAN: &str = "run_plan";
const PLAN_HELP: &str = "Runs several of this server's tools as one graph, in parallel where it can, and returns each node's output. \
    The whole plan is checked first. In params, \"{{a.content}}\" or \"{{a.items[0].url}}\" uses the output of node a, and waits for it. \
    A node may also have `after` (ids), `when` (a reference), `for_each` (a list or a reference, with {{item}}), `retries`, and `on_error` (\"skip\" or \"abort\").";

#[derive(Clone)]
pub(crate) struct Mcp {
    runtime: Runtime,
    /// Whoever started the process has chosen this client, and there is no page on which to answer instead.
    is_on_stdio: bool,
    elicitor: Elicitor,
    runs: AdmissionLimiter,
}

/// Serves one client until it hangs up, or until `stop`.
pub fn serve_stdio(
    runtime: Runtime,
    stop: CancellationToken,
) -> BoxFuture<'static, Result<(), Failure>> {
    Box::pin(async move {
        let serving = Mcp {
            elicitor: Elicitor::new(runtime.clone()),
            runtime,
            is_on_stdio: true,
            runs: AdmissionLimiter::default(),
        }
        .serve_with_ct(stdio::open(), stop)
        .await;
        let serving = serving.map_err(|error| {
            Failure::failed(format!("{error}; `neo mcp` is for an MCP client to start"))
        })?;
        serving.waiting().await.map(drop).map_err(Failure::bug)
    })
}

/// It checks neither `Host` nor `Origin`, since the guard in front of every route has.
pub(crate) fn service(
    runtime: Runtime,
    runs: AdmissionLimiter,
    closing: CancellationToken,
) -> StreamableHttpService<Mcp, LocalSessionManager> {
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_cancellation_token(closing)
        .with_max_request_body_bytes(limits::REQUEST_BYTES);
    let mcp = Mcp {
        elicitor: Elicitor::new(runtime.clone()),
        runtime,
        is_on_stdio: false,
        runs,
    };
    StreamableHttpService::new(move || Ok(mcp.clone()), Arc::default(), config)
}

fn tool(
    Offered {
        name,
        description,
        input_schema,
        output_schema,
        is_read_only,
        is_destructive,
        reaches_out,
    }: Offered,
) -> Tool {
    let object = |schema: Value| {
        Arc::new(if let Value::Object(keys) = schema {
            keys
        } else {
            Object::new()
        })
    };
    let hints = ToolAnnotations::new()
        .read_only(is_read_only)
        .destructive(is_destructive)
        .open_world(reaches_out);
    Tool::new(name, description, object(input_schema))
        .with_raw_output_schema(object(output_schema))
        .with_annotations(hints)
}

fn run_plan() -> Offered {
    let node = json!({ "type": "object", "properties": { "neuro": { "type": "string", "description": "A tool's name" }, "params": { "type": "object" } }, "required": ["neuro"] });
    Offered {
        name: RUN_PLAN.into(),
        description: PLAN_HELP.into(),
        input_schema: json!({ "type": "object", "properties": { "nodes": { "type": "object", "description": "By id", "additionalProperties": node } }, "required": ["nodes"] }),
        output_schema: json!({ "type": "object", "properties": { "status": { "type": "string" }, "outputs": { "type": "object" } } }),
        is_read_only: false,
        is_destructive: true,
        reaches_out: true,
    }
}

impl Mcp {
    async fn call(
        &self,
        name: &str,
        params: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<PendingCall, Failure> {
        let runtime = self.runtime.clone();
        let can_ask = self.can_ask(context);
        let tasks = TaskTools {
            runtime: &self.runtime,
            elicitor: &self.elicitor,
            is_on_stdio: self.is_on_stdio,
        };
        if let Some(call) = tasks.call(name, &params, can_ask).await? {
            return Ok(call);
        } else if name == RUN_PLAN {
            return Ok(PendingCall::new(can_ask, |caller| {
                async move {
                    match runtime
                        .run_plan_of_tools(&params.into(), caller)
                        .await
                        .map(neo_runtime::PlanRun::without_remedies)
                    {
                        Ok(run) if run.status == TurnStatus::Completed => {
                            CallToolResult::structured(json!(run))
                        }
                        Ok(run) => CallToolResult::structured_error(json!(run)),
                        Err(rejected) => CallToolResult::structured_error(json!(rejected)),
                    }
                }
                .boxed()
            }));
        }
        let neuro = runtime.load_tool(name).await?;
        Ok(PendingCall::new(can_ask, |caller| {
            async move {
                let result = runtime.run(&neuro, params, caller).await.result;
                result.map_or_else(
                    |failure| error_result(&failure),
                    |output| CallToolResult::structured(output.into()),
                )
            }
            .boxed()
        }))
    }

    /// Over HTTP a yes needs the token, as it does on any route.
    fn can_ask(&self, context: &RequestContext<RoleServer>) -> bool {
        let has_token = || {
            context
                .extensions
                .get::<Parts>()
                .and_then(|parts| parts.extensions.get())
                == Some(&Authority::Owner)
        };
        let has_forms = || {
            context
                .client_capabilities()
                .and_then(|all| all.elicitation)
                .is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
        };
        (self.is_on_stdio || has_token()) && has_forms()
    }

    /// Calls `tell` after each swap, until that fails.
    fn on_swaps<F: Future<Output = bool>, T: Fn() -> F>(
        &self,
        tell: T,
    ) -> impl Future<Output = ()> + use<F, T> {
        let mut changes = self.runtime.changes();
        async move {
            loop {
                match changes.recv().await {
                    Ok(Change::Broken(_)) => {}
                    Ok(_) | Err(RecvError::Lagged(_)) if tell().await => {}
                    _ => return,
                }
            }
        }
    }
}

impl ServerHandler for Mcp {
    fn get_info(&self) -> ServerConfig {
        let instructions = format!(
            "Neo runs each tool in a sandbox, in the workspace {}. The user can undo its changes to files.",
            self.runtime.workspace().display()
        );
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_tool_list_changed()
                .build(),
        )
        .with_server_info(Implementation::new("neo", env!("CARGO_PKG_VERSION")))
        .with_instructions(instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut neuros = self
            .runtime
            .tools()
            .await
            .map_err(|failure| ErrorData::internal_error(failure.message, None))?;
        let own: Vec<Offered> = [run_plan()].into_iter().chain(tasks::tools()).collect();
        neuros.retain(|neuro| own.iter().all(|own| own.name != neuro.name));
        Ok(ListToolsResult::with_all_items(
            neuros.into_iter().chain(own).map(tool).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _place = match self.runs.admit("runs") {
            Ok(place) => place,
            Err(failure) => return Ok(error_result(&failure).into()),
        };
        let call = match &request.request_state {
            Some(state) => self.elicitor.resume(
                state,
                request.input_responses.as_ref(),
                self.can_ask(&context),
            ),
            None => {
                self.call(
                    &request.name,
                    request.arguments.unwrap_or_default(),
                    &context,
                )
                .await
            }
        };
        Ok(match call {
            Ok(call) => self.elicitor.drive(call, &context).await,
            Err(failure) => error_result(&failure).into(),
        })
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        task::spawn(self.on_swaps(move || {
            let peer = context.peer.clone();
            async move { peer.notify_tool_list_changed().await.is_ok() }
        }));
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let telling =
            self.on_swaps(|| async { context.sink().notify_tool_list_changed().await.is_ok() });
        tokio::select! { () = context.cancelled() => {}, () = telling => {} }
        Ok(())
    }
}
