//! Errors between Neo and the script.

use neo_sdk::ErrorKind;
use neo_sdk::bindings::Failure;
use rquickjs::{Coerced, Ctx, Error, Exception, Result, Value};

use crate::builtins::PREFIX;

const KINDS: [(&str, ErrorKind); 6] = [
    ("invalid-input", ErrorKind::InvalidInput),
    ("denied", ErrorKind::Denied),
    ("quota", ErrorKind::Quota),
    ("timeout", ErrorKind::Timeout),
    ("unsupported", ErrorKind::Unsupported),
    ("failed", ErrorKind::Failed),
];

/// Throws an `Error` with a `kind`.
pub fn thrown(ctx: &Ctx<'_>, error: neo_sdk::Error) -> Error {
    with_fields(ctx, &error.message, &[("kind", name_of(error.kind))])
}

/// Throws an `Error` with one of Node's codes.
pub fn with_code(ctx: &Ctx<'_>, message: &str, code: &str) -> Error {
    with_fields(ctx, message, &[("code", code)])
}

pub fn with_fields(ctx: &Ctx<'_>, message: &str, fields: &[(&str, &str)]) -> Error {
    let error = Exception::from_message(ctx.clone(), message);
    let error = error.and_then(|error| {
        fields
            .iter()
            .try_for_each(|(name, value)| error.set(*name, *value))
            .map(|()| error)
    });
    error.map_or_else(|failure| failure, Exception::throw)
}

fn name_of(kind: ErrorKind) -> &'static str {
    KINDS
        .iter()
        .find(|(_, own)| *own == kind)
        .map_or("failed", |(name, _)| name)
}

/// What the script threw, with the file and line that threw it. The whole stack goes to the log.
pub fn failure(ctx: &Ctx<'_>, error: Error) -> Failure {
    let read = if error.is_exception() {
        read(&ctx.catch())
    } else {
        Err(error)
    };
    let (kind, headline, stack) =
        read.unwrap_or_else(|error| (ErrorKind::Failed, error.to_string(), String::new()));
    let frames: Vec<(&str, &str)> = stack
        .lines()
        .filter_map(|line| Some((line, place(line)?)))
        .collect();
    let Some((_, innermost)) = frames.first() else {
        return Failure {
            kind,
            message: headline,
        };
    };
    let stack: Vec<&str> = frames.iter().map(|(line, _)| *line).collect();
    eprintln!("{headline}\n{}", stack.join("\n"));
    Failure {
        kind,
        message: format!("{headline} ({innermost})"),
    }
}

fn read(thrown: &Value<'_>) -> Result<(ErrorKind, String, String)> {
    let field = |name: &str| {
        let value: Value = thrown.as_object()?.get(name).ok()?;
        value.as_string()?.to_string_lossy().ok()
    };
    let Some(message) = field("message") else {
        let json = crate::values::stringify(thrown)
            .ok()
            .flatten()
            .filter(|_| thrown.is_object());
        let headline =
            json.map_or_else(|| thrown.get::<Coerced<String>>().map(|text| text.0), Ok)?;
        return Ok((ErrorKind::Failed, headline, String::new()));
    };
    let kind = field("kind").and_then(|own| KINDS.into_iter().find(|(name, _)| *name == own));
    let headline = match field("name") {
        Some(name) if name != "Error" && kind.is_none() => format!("{name}: {message}"),
        _ => message,
    };
    Ok((
        kind.map_or(ErrorKind::Failed, |(_, kind)| kind),
        headline,
        field("stack").unwrap_or_default(),
    ))
}

/// The `main.js:3:9` of `at run (main.js:3:9)` or `at main.js:3:9`, unless the frame is the engine's own.
fn place(frame: &str) -> Option<&str> {
    let frame = frame.trim().strip_prefix("at ")?;
    let place = frame
        .strip_suffix(')')
        .and_then(|frame| frame.split_once(" ("))
        .map_or(frame, |(_, place)| place);
    (!place.starts_with(PREFIX) && place.contains("js:")).then_some(place)
}
