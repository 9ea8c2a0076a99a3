//! Runs one `node` process. `node/main.cjs` reads its command line, and decides how it ends.

use rquickjs::{Ctx, Error, Function, Object, Result, Value};

use crate::{commonjs, events, globals};

/// As Node does when a handler of uncaught errors throws one itself.
const HANDLER_FAILED: i32 = 7;

pub fn run(ctx: &Ctx<'_>) -> i32 {
    run_to_its_end(ctx).unwrap_or_else(|error| {
        eprintln!("node: {}", rquickjs::CaughtError::from_error(ctx, error));
        HANDLER_FAILED
    })
}

fn run_to_its_end(ctx: &Ctx<'_>) -> Result<i32> {
    globals::install(ctx)?;
    let main: Object = commonjs::exports(ctx, "neo:node/main.cjs")?.get()?;
    let function = |name: &str| main.get::<_, Function>(name);
    let (mut step, mut is_ending) = (function("start")?.call::<_, ()>(()), false);
    loop {
        step = match step.and_then(|()| events::run_until_idle(ctx)) {
            Ok(None) if is_ending => return function("finish")?.call(()),
            Ok(None) => {
                is_ending = true;
                function("beforeExit")?.call(())
            }
            Ok(Some(reason)) => function("unhandled")?.call((reason,)),
            Err(Error::Exception) => {
                Ok(function("uncaught")?.call::<(Value,), ()>((ctx.catch(),))?)
            }
            Err(other) => return Err(other),
        };
    }
}
