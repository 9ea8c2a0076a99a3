//! `neo mcp add`, `list`, `remove`, `login` and `accept`.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use neo_protocol::{Failure, text};
use neo_runtime::{NewToolServer, Runtime, ToolServerStatus, read_tool_servers};
use serde_json::json;

use crate::args::{Global, McpCommand, NewServerArgs};
use crate::exit::Exit;
use crate::{approval, keyboard, output};

pub async fn run(global: &Global, runtime: &Runtime, command: McpCommand) -> Result<Exit, Failure> {
    let statuses = match command {
        McpCommand::Add(args) => return add(global, runtime, *args).await,
        McpCommand::List => runtime.tool_servers(None).await?,
        McpCommand::Remove { name } => {
            runtime.remove_tool_server(&name).await?;
            global.report(&json!({ "removed": name }), || format!("Removed {name}"));
            return Ok(Exit::Done);
        }
        McpCommand::Login { name } => {
            runtime.log_in(&name, &open_in_a_browser).await?;
            runtime.tool_servers(Some(&name)).await?
        }
        McpCommand::Accept { name } => {
            let asked = runtime.tool_servers(Some(&name)).await?;
            for changed in asked.into_iter().filter_map(|status| status.changed) {
                approval::confirm(&changed.in_words(), "Use them?", global.yes).await?;
                runtime.accept_tools(changed).await?;
            }
            runtime.tool_servers(Some(&name)).await?
        }
    };
    show(global, &statuses);
    Ok(Exit::Done)
}

async fn add(global: &Global, runtime: &Runtime, args: NewServerArgs) -> Result<Exit, Failure> {
    let servers = match &args.from {
        Some(file) => read_tool_servers(file)?,
        None => vec![server_of(args)],
    };
    let mut added = Vec::new();
    let mut exit = Exit::Done;
    let is_alone = servers.len() == 1;
    for server in servers {
        let adding = async {
            let server = server?;
            let name = server.name.clone();
            runtime.add_tool_server(server).await.map(|()| name)
        };
        match adding.await {
            Ok(name) => added.push(name),
            Err(failure) if is_alone => return Err(failure),
            Err(failure) => {
                output::error(&failure.to_string());
                exit = Exit::Failed;
            }
        }
    }
    let asking = added.iter().map(|name| runtime.tool_servers(Some(name)));
    let mut statuses = Vec::new();
    for status in futures::future::try_join_all(asking)
        .await?
        .into_iter()
        .flatten()
    {
        if status.wants_a_login && keyboard::has_a_person() {
            runtime.log_in(&status.name, &open_in_a_browser).await?;
            statuses.extend(runtime.tool_servers(Some(&status.name)).await?);
        } else {
            statuses.push(status);
        }
    }
    show(global, &statuses);
    Ok(exit)
}

fn server_of(args: NewServerArgs) -> Result<NewToolServer, Failure> {
    let mut server = NewToolServer {
        name: args.name.unwrap_or_default(),
        ..NewToolServer::default()
    };
    let settings = &mut server.settings;
    let credentials = &mut server.credentials;
    match args.target.as_slice() {
        [url] if url.contains("://") => settings.url = Some(url.clone()),
        _ => settings.command = args.target,
    }
    (settings.client_id, settings.callback_port) = (args.client_id, args.callback_port);
    credentials.client_secret = args.client_secret;
    credentials.env = pairs(&args.env, '=', "--env KEY=VALUE")?;
    credentials.headers = pairs(&args.header, ':', "--header \"NAME: VALUE\"")?;
    Ok(server)
}

fn pairs(written: &[String], sign: char, form: &str) -> Result<BTreeMap<String, String>, Failure> {
    let pair = |pair: &String| {
        let (key, value) = pair.split_once(sign).filter(|(key, _)| !key.is_empty())?;
        Some((key.trim().to_owned(), value.trim().to_owned()))
    };
    let pairs: Option<_> = written.iter().map(pair).collect();
    pairs.ok_or_else(|| Failure::invalid_input(format!("write it as {form}")))
}

fn open_in_a_browser(address: &str) {
    output::note(&format!(
        "To log in, open this in a browser on this machine:\n{address}"
    ));
    let usual = if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let browser = std::env::var_os("BROWSER").unwrap_or_else(|| usual.into());
    let mut command = Command::new(browser);
    command
        .arg(address)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // If there is none, the person has the address.
    std::thread::spawn(move || command.status());
}

fn show(global: &Global, statuses: &[ToolServerStatus]) {
    let lines = |status: &ToolServerStatus| {
        let ToolServerStatus { name, target, .. } = status;
        let mut lines = vec![format!("{name}  {}", text::one_line(target))];
        lines.extend((!status.tools.is_empty()).then(|| format!("  {}", status.tools.join(", "))));
        lines.extend(
            status
                .problem
                .iter()
                .map(|problem| format!("  ⚠ {problem}")),
        );
        lines.extend(
            status.changed.iter().map(|_| {
                format!("  It has changed its tools. `neo mcp accept {name}` shows them.")
            }),
        );
        lines.join("\n")
    };
    global.report(&statuses, || match statuses.is_empty() {
        true => "There is no MCP server. `neo mcp add` names one.".into(),
        false => Vec::from_iter(statuses.iter().map(lines)).join("\n"),
    });
}
