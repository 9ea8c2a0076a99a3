//! `neo secret`.

use std::io::{IsTerminal, stdin};

use neo_policy::Secret;
use neo_protocol::{Failure, limits, text};
use neo_runtime::{Runtime, SecretBinding};
use serde_json::json;

use crate::args::{Global, SecretCommand};
use crate::exit::Exit;

pub fn run(global: &Global, runtime: &Runtime, command: SecretCommand) -> Result<Exit, Failure> {
    match command {
        SecretCommand::Set {
            name,
            host,
            in_url,
            from_env,
        } => {
            Secret::check_binding(&name, &host).map_err(Failure::invalid_input)?;
            let value = match from_env {
                Some(variable) => from_variable(variable.as_deref().unwrap_or(&name)),
                None => from_stdin(&name),
            };
            let secret = value.and_then(|value| Secret::new(&name, &value, &host, in_url));
            let set = runtime.set_secret(secret.map_err(Failure::invalid_input)?)?;
            global.report(&set, || format!("Set {}", describe(&set)));
        }
        SecretCommand::List => {
            let secrets = runtime.secrets()?;
            global.report(&secrets, || match secrets.is_empty() {
                true => "There are no secrets. To add one: neo secret set NAME --host HOST".into(),
                false => secrets.iter().map(describe).collect::<Vec<_>>().join("\n"),
            });
        }
        SecretCommand::Remove { name } => {
            runtime.remove_secret(&name)?;
            global.report(&json!({ "removed": name }), || format!("Removed {name}"));
        }
    }
    Ok(Exit::Done)
}

fn describe(secret: &SecretBinding) -> String {
    let hosts: Vec<String> = secret.hosts.iter().map(ToString::to_string).collect();
    format!(
        "{}, for {} to {}",
        secret.name,
        if secret.in_url {
            "headers and URLs"
        } else {
            "headers"
        },
        hosts.join(", ")
    )
}

fn from_variable(variable: &str) -> Result<String, String> {
    std::env::var(variable).map_err(|_| {
        format!(
            "{variable} is not set; set it, or leave out --from-env and give the value on stdin"
        )
    })
}

fn from_stdin(name: &str) -> Result<String, String> {
    let read = match stdin().is_terminal() {
        true => rpassword::prompt_password(format!("The value of {name} (it will not show): ")),
        false => text::read(stdin(), limits::TEXT_FILE_BYTES),
    };
    read.map_err(|error| format!("cannot read the value: {error}"))
}
