//! Neo inside another program: `cargo run --example embed -- "prime_checker number=97"`.

#![allow(clippy::print_stdout, reason = "an example shows its result")]

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

use futures::TryStreamExt;
use neo_protocol::{ConversationId, topic};
use neo_runtime::{Authority, Home, Options, Runtime};
use neo_sandbox::{Compiler, Wasmtime};

/// The sandbox compiles code in a child process, which is this program with this argument.
const COMPILE: &str = "--compile";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let message = std::env::args().nth(1).ok_or("give it a message")?;
    if message == COMPILE {
        return Ok(neo_sandbox::serve_compile().map_or(ExitCode::FAILURE, ExitCode::from));
    }
    tokio::runtime::Runtime::new()?
        .block_on(chat(&message))
        .map(|()| ExitCode::SUCCESS)
}

async fn chat(message: &str) -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let home = Home::new(folder.path());
    let sandbox = Arc::new(Wasmtime::new(
        home.code_cache(),
        Compiler::this_program(COMPILE)?,
    ));
    let (runtime, _) = Runtime::open(Options::new(home, std::env::current_dir()?), sandbox).await?;

    let cid = ConversationId::generate()?;
    let mut events = std::pin::pin!(runtime.events(cid.clone(), None)?);
    runtime.submit(&cid, message, Authority::Anyone).await?;
    while let Some(event) = events
        .try_next()
        .await?
        .filter(|event| event.topic != topic::TASK_DONE)
    {
        println!("{}: {}", event.topic, event.data);
    }
    runtime.stop().await;
    Ok(())
}
