//! `neo serve` and `neo mcp`.

use neo_protocol::Failure;
use neo_runtime::{Overview, Runtime};
use neo_server::{Server, ServerOptions};
use serde_json::json;

use crate::args::{Global, ServeArgs};
use crate::exit::Exit;
use crate::{output, signals};

pub async fn run(global: &Global, runtime: &Runtime, args: ServeArgs) -> Result<Exit, Failure> {
    let stop = signals::stop_token()?;
    let token = std::env::var("NEO_TOKEN")
        .ok()
        .filter(|token| !token.is_empty());
    // The person knows a token that they set, and this output may go to a log.
    let shows_token = token.is_none();
    let options = ServerOptions {
        listen: args.listen,
        token,
        require_token: args.require_token,
        allowed_hosts: args.allow_host,
    };
    let server = Server::bind(runtime.clone(), options).await?;
    let resumed = runtime.resume_turns(None).await?.len();
    let watching = tokio::spawn(runtime.watch(output::change));

    let fragment = if shows_token {
        format!("#token={}", server.token())
    } else {
        String::new()
    };
    let url = format!("http://{}/{fragment}", server.address());
    if global.json {
        output::json_line(&json!({ "url": url }));
    } else {
        output::line(&format!("Neo is listening on {url}"));
    }
    let Overview {
        model,
        mode,
        workspace,
        ..
    } = runtime.overview(None)?;
    output::note(&format!(
        "{} · {mode} mode · {workspace}",
        model.as_deref().unwrap_or("no model")
    ));
    if resumed > 0 {
        output::note(&format!(
            "Turns that were cut off, and now go on: {resumed}."
        ));
    }
    let own = runtime.clone();
    // Finding them takes a look at every neuro, which no request should wait for.
    tokio::task::spawn_blocking(move || {
        own.problems()
            .iter()
            .for_each(|problem| output::warning(&problem.to_string()))
    });

    server
        .run(stop, args.drain.unwrap_or(neo_protocol::limits::DRAIN_TIME))
        .await;
    watching.abort();
    Ok(Exit::Done)
}

pub async fn on_stdio(runtime: &Runtime) -> Result<Exit, Failure> {
    let watching = tokio::spawn(runtime.watch(output::change));
    let served = neo_server::serve_stdio(runtime.clone(), signals::stop_token()?).await;
    // A client soon kills a server that lingers. Its tasks go on when it next asks for them.
    runtime.drain(std::time::Duration::ZERO).await;
    watching.abort();
    served.map(|()| Exit::Done)
}
