//! The event loop: promises, timers and HTTP requests.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use neo_sdk::http::Pending;
use neo_sdk::json;
use rquickjs::{Ctx, Exception, Function, Persistent, Promise, Result, Value};
use wasip2::clocks::monotonic_clock;
use wasip2::io::poll::{Pollable, poll};

use crate::errors;
use crate::values::IntoScript;

type Callback = Persistent<Function<'static>>;
type Kept = Persistent<Value<'static>>;

#[derive(Default)]
struct Waiting {
    last_id: u32,
    /// By when they are due, then by id.
    timers: BTreeMap<(u64, u32), Callback>,
    /// The timers that do not keep a process from ending.
    unreferenced: BTreeSet<u32>,
    requests: BTreeMap<u32, (Pending, Callback)>,
    /// Rejected promises that nothing handles yet, with their reasons.
    unhandled: Vec<(Kept, Kept)>,
}

thread_local! {
    static WAITING: RefCell<Waiting> = RefCell::default();
}

enum Event {
    Timer(Callback),
    Response(Pending, Callback),
}

fn kept(callback: Function<'_>) -> Callback {
    Persistent::save(&callback.ctx().clone(), callback)
}

pub fn start_timer(milliseconds: f64, callback: Function<'_>) -> u32 {
    let due = monotonic_clock::now().saturating_add((milliseconds * 1e6) as u64);
    WAITING.with_borrow_mut(|waiting| {
        waiting.last_id += 1;
        waiting
            .timers
            .insert((due, waiting.last_id), kept(callback));
        waiting.last_id
    })
}

pub fn set_referenced(id: u32, is_referenced: bool) {
    WAITING.with_borrow_mut(|waiting| match is_referenced {
        true => waiting.unreferenced.remove(&id),
        false => waiting.unreferenced.insert(id),
    });
}

/// `callback` gets an error, or else `undefined`, the response's head and its body.
pub fn await_response(request: Pending, callback: Function<'_>) -> u32 {
    WAITING.with_borrow_mut(|waiting| {
        waiting.last_id += 1;
        waiting
            .requests
            .insert(waiting.last_id, (request, kept(callback)));
        waiting.last_id
    })
}

pub fn cancel(id: u32) {
    WAITING.with_borrow_mut(|waiting| {
        waiting.timers.retain(|(_, timer), _| *timer != id);
        waiting.requests.remove(&id);
    });
}

pub fn track_rejection<'js>(
    ctx: Ctx<'js>,
    promise: Value<'js>,
    reason: Value<'js>,
    is_handled: bool,
) {
    let promise = Persistent::save(&ctx, promise);
    WAITING.with_borrow_mut(|waiting| match is_handled {
        true => waiting.unhandled.retain(|(other, _)| *other != promise),
        false => waiting
            .unhandled
            .push((promise, Persistent::save(&ctx, reason))),
    });
}

/// Runs the loop until the promise has settled. Whatever is still waiting then stays so.
pub fn settle<'js>(promise: &Promise<'js>) -> Result<Value<'js>> {
    let ctx = promise.ctx();
    loop {
        if let Some(reason) = run_jobs(ctx)? {
            return Err(ctx.throw(reason));
        }
        if let Some(result) = promise.result() {
            return result;
        }
        let stuck =
            || Exception::throw_message(ctx, "it awaits a promise that nothing will ever settle");
        dispatch(
            ctx,
            WAITING.with_borrow_mut(Waiting::next).ok_or_else(stuck)?,
        )?;
    }
}

/// Also stops at a rejection that nothing handles, and gives its reason.
pub fn run_until_idle<'js>(ctx: &Ctx<'js>) -> Result<Option<Value<'js>>> {
    loop {
        if let Some(reason) = run_jobs(ctx)? {
            return Ok(Some(reason));
        }
        match WAITING
            .with_borrow_mut(|waiting| waiting.has_work().then(|| waiting.next()).flatten())
        {
            Some(event) => dispatch(ctx, event)?,
            None => return Ok(None),
        }
    }
}

/// Gives the reason of a rejection that nothing has handled by their end.
fn run_jobs<'js>(ctx: &Ctx<'js>) -> Result<Option<Value<'js>>> {
    if let Err(failed) = ctx.drain_jobs() {
        return Err(ctx.throw(failed.into_value(ctx)?));
    }
    let first = WAITING.with_borrow_mut(|waiting| {
        (!waiting.unhandled.is_empty()).then(|| waiting.unhandled.remove(0))
    });
    first.map(|(_, reason)| reason.restore(ctx)).transpose()
}

fn dispatch(ctx: &Ctx<'_>, event: Event) -> Result<()> {
    let (request, callback) = match event {
        Event::Timer(callback) => return callback.restore(ctx)?.call(()),
        Event::Response(request, callback) => (request, callback.restore(ctx)?),
    };
    let response = match request.wait() {
        Ok(response) => response,
        Err(error) => {
            errors::thrown(ctx, error);
            return callback.call((ctx.catch(),));
        }
    };
    let latin1 = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let headers: Vec<_> = response
        .headers
        .iter()
        .map(|(name, value)| (name, latin1(value)))
        .collect();
    let head = json!({ "status": response.status, "headers": headers });
    callback.call((
        rquickjs::Undefined,
        head.into_script(ctx)?,
        response.body.into_script(ctx)?,
    ))
}

impl Waiting {
    fn has_work(&self) -> bool {
        !self.requests.is_empty()
            || self
                .timers
                .keys()
                .any(|(_, id)| !self.unreferenced.contains(id))
    }

    fn next(&mut self) -> Option<Event> {
        let mut pollables: Vec<Pollable> = self
            .requests
            .values()
            .map(|(request, _)| request.subscribe())
            .collect();
        pollables.extend(
            self.timers
                .keys()
                .next()
                .map(|(due, _)| monotonic_clock::subscribe_instant(*due)),
        );
        if pollables.is_empty() {
            return None;
        }
        let first = poll(&pollables.iter().collect::<Vec<_>>())
            .into_iter()
            .min()?;
        drop(pollables);
        match self.requests.keys().nth(first as usize).copied() {
            Some(id) => self
                .requests
                .remove(&id)
                .map(|(request, callback)| Event::Response(request, callback)),
            None => self
                .timers
                .pop_first()
                .map(|(_, callback)| Event::Timer(callback)),
        }
    }
}
