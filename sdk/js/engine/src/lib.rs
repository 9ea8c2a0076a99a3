//! The component that runs JavaScript: every script neuro, and `node` in a command.

#![cfg(target_family = "wasm")]
#![expect(clippy::print_stderr, reason = "that is the script's own stderr")]

mod builtins;
mod capabilities;
mod commonjs;
mod errors;
mod events;
mod files;
mod globals;
mod loader;
mod modules;
mod neuro;
mod node;
mod platform;
mod sources;
mod values;

use neo_sdk::bindings::Failure;
use rquickjs::{Context, Ctx, Runtime};

use crate::sources::Sources;

/// For the Rust code between two of QuickJS's checks of its stack.
const STACK_MARGIN_BYTES: usize = 256 << 10;

struct Engine;

impl neo_sdk::bindings::Guest for Engine {
    /// The lines are each module's text by its path, as JSON, and then the script's own params. With no second line
    /// it only checks the script, and none of it runs.
    fn run(lines: String) -> Result<String, Failure> {
        let (script, params) = lines
            .split_once('\n')
            .map_or((&*lines, None), |(a, b)| (a, Some(b)));
        let script = neo_sdk::serde_json::from_str(script).map_err(neo_sdk::Error::from)?;
        let ended = with_context(Sources::Neuro(script), |ctx| {
            neuro::run(&ctx, params).map_err(|error| errors::failure(&ctx, error))
        });
        ended.map_err(neo_sdk::Error::from)?
    }
}

impl neo_bridge::Guest for Engine {
    fn run_process() -> i32 {
        with_context(Sources::Files, |ctx| node::run(&ctx)).unwrap_or(1)
    }
}

neo_sdk::bindings::export!(Engine);
neo_bridge::export!(Engine);

fn with_context<T>(sources: Sources, work: impl FnOnce(Ctx<'_>) -> T) -> rquickjs::Result<T> {
    sources.install();
    let runtime = Runtime::new()?;
    let stack_bytes: usize = env!("STACK_BYTES").parse().unwrap_or_default();
    runtime.set_max_stack_size(stack_bytes - STACK_MARGIN_BYTES);
    runtime.set_loader(modules::Resolver, modules::Loader);
    runtime.set_host_promise_rejection_tracker(Some(Box::new(events::track_rejection)));
    // The instance ends with the call, so freeing anything would only burn fuel.
    let context = Box::leak(Box::new(Context::full(&runtime)?));
    Ok(context.with(work))
}
