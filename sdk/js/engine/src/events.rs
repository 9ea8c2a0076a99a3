//! The event loop: promises, timers and HTTP requests.

use std::cell::RefCell;
use std::collections::BTreeMap;

use boa_engine::builtins::promise::{OperationType, Promise, PromiseState};
use boa_engine::context::HostHooks;
use boa_engine::object::builtins::JsPromise;
use boa_engine::{Context, JsError, JsObject, JsResult, JsValue, js_error};
use neo_sdk::http::Pending;
use neo_sdk::json;
use wasip2::clocks::monotonic_clock;
use wasip2::io::poll::{Pollable, poll};

use crate::values::IntoScript;

#[derive(Default)]
struct Waiting {
    last_id: u32,
    /// By when they are due, then by id.
    timers: BTreeMap<(u64, u32), JsObject>,
    requests: BTreeMap<u32, (Pending, JsObject)>,
    /// Rejected promises that nothing handles yet.
    unhandled: Vec<JsObject>,
}

thread_local! {
    static WAITING: RefCell<Waiting> = RefCell::default();
}

enum Event {
    Timer(JsObject),
    Response(Pending, JsObject),
}

pub fn start_timer(milliseconds: f64, callback: JsObject) -> u32 {
    let due = monotonic_clock::now().saturating_add((milliseconds * 1e6) as u64);
    WAITING.with_borrow_mut(|waiting| {
        waiting.last_id += 1;
        waiting.timers.insert((due, waiting.last_id), callback);
        waiting.last_id
    })
}

/// `callback` gets an error, or else `undefined`, the response's head and its body.
pub fn await_response(request: Pending, callback: JsObject) -> u32 {
    WAITING.with_borrow_mut(|waiting| {
        waiting.last_id += 1;
        waiting
            .requests
            .insert(waiting.last_id, (request, callback));
        waiting.last_id
    })
}

pub fn cancel(id: u32) {
    WAITING.with_borrow_mut(|waiting| {
        waiting.timers.retain(|(_, timer), _| *timer != id);
        waiting.requests.remove(&id);
    });
}

/// Runs the loop until the promise has settled. Whatever is still waiting then stays so.
pub fn settle(promise: &JsPromise, context: &mut Context) -> JsResult<JsValue> {
    loop {
        context.run_jobs()?;
        let unhandled = WAITING.with_borrow_mut(|waiting| std::mem::take(&mut waiting.unhandled));
        for rejected in [promise.clone()]
            .into_iter()
            .chain(unhandled.into_iter().flat_map(JsPromise::from_object))
        {
            if let PromiseState::Rejected(reason) = rejected.state() {
                return Err(JsError::from_opaque(reason));
            }
        }
        if let PromiseState::Fulfilled(value) = promise.state() {
            return Ok(value);
        }
        let stuck = || js_error!("it awaits a promise that nothing will ever settle");
        let (callback, arguments) = match WAITING
            .with_borrow_mut(Waiting::next)
            .ok_or_else(stuck)?
        {
            Event::Timer(callback) => (callback, Vec::new()),
            Event::Response(request, callback) => (callback, response_arguments(request, context)?),
        };
        callback.call(&JsValue::undefined(), &arguments, context)?;
    }
}

fn response_arguments(request: Pending, context: &mut Context) -> JsResult<Vec<JsValue>> {
    let response = match request.wait() {
        Ok(response) => response,
        Err(error) => {
            return Ok(vec![
                crate::errors::thrown(error, context).into_opaque(context)?,
            ]);
        }
    };
    let latin1 = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let headers: Vec<_> = response
        .headers
        .iter()
        .map(|(name, value)| (name, latin1(value)))
        .collect();
    let head = json!({ "status": response.status, "headers": headers });
    Ok(vec![
        JsValue::undefined(),
        head.into_script(context)?,
        response.body.into_script(context)?,
    ])
}

impl Waiting {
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

pub struct Hooks;

impl HostHooks for Hooks {
    fn promise_rejection_tracker(
        &self,
        promise: &JsObject<Promise>,
        operation: OperationType,
        _: &mut Context,
    ) {
        let promise = promise.clone().upcast();
        WAITING.with_borrow_mut(|waiting| match operation {
            OperationType::Reject => waiting.unhandled.push(promise),
            OperationType::Handle => waiting.unhandled.retain(|other| *other != promise),
        });
    }
}
