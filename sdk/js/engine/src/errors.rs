//! Errors between Neo and the script.

use boa_engine::{Context, JsError, JsNativeError, JsResult, JsString, js_string};
use neo_sdk::bindings::Failure;
use neo_sdk::{Error, ErrorKind};

use crate::modules::{BUILT_IN, Loader};

const KINDS: [(&str, ErrorKind); 6] = [
    ("invalid-input", ErrorKind::InvalidInput),
    ("denied", ErrorKind::Denied),
    ("quota", ErrorKind::Quota),
    ("timeout", ErrorKind::Timeout),
    ("unsupported", ErrorKind::Unsupported),
    ("failed", ErrorKind::Failed),
];

/// An `Error` with a `kind`.
pub fn thrown(error: Error, context: &mut Context) -> JsError {
    let object = JsNativeError::error()
        .with_message(error.message)
        .into_opaque(context);
    let kind = KINDS
        .iter()
        .find(|(_, kind)| *kind == error.kind)
        .map_or("failed", |(name, _)| name);
    let _ = object.create_data_property(js_string!("kind"), JsString::from(kind), context);
    JsError::from_opaque(object.into())
}

/// What the script threw, with the file and line that threw it. The whole stack goes to the log.
pub fn failure(error: JsError, loader: &Loader, context: &mut Context) -> Failure {
    let (kind, headline, stack) = read(error.clone(), context).unwrap_or_else(|_| {
        let text = error.to_string();
        let (headline, stack) = text.split_once('\n').unwrap_or((&text, ""));
        (ErrorKind::Failed, headline.to_owned(), stack.to_owned())
    });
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
    let unknown = headline
        .strip_prefix("ReferenceError: ")
        .and_then(|rest| rest.strip_suffix(" is not defined"));
    let place = unknown
        .and_then(|name| loader.place_of_name(name, innermost))
        .unwrap_or_else(|| (*innermost).into());
    let stack: Vec<&str> = frames.iter().map(|(line, _)| *line).collect();
    eprintln!(
        "{headline}\n{}",
        stack.join("\n").replacen(innermost, &place, 1)
    );
    Failure {
        kind,
        message: format!("{headline} ({place})"),
    }
}

fn read(error: JsError, context: &mut Context) -> JsResult<(ErrorKind, String, String)> {
    let value = error.clone().into_opaque(context)?;
    if let Some(text) = value.as_string() {
        return Ok((ErrorKind::Failed, text.to_std_string_lossy(), String::new()));
    }
    let object = value.as_object().ok_or_else(|| error.clone())?;
    let mut field = |name: &str| -> JsResult<Option<String>> {
        Ok(object
            .get(JsString::from(name), context)?
            .as_string()
            .map(|text| text.to_std_string_lossy()))
    };
    let message = field("message")?.ok_or(error)?;
    let kind = field("kind")?.and_then(|own| KINDS.into_iter().find(|(name, _)| *name == own));
    let headline = match field("name")? {
        Some(name) if name != "Error" && kind.is_none() => format!("{name}: {message}"),
        _ => message,
    };
    Ok((
        kind.map_or(ErrorKind::Failed, |(_, kind)| kind),
        headline,
        field("stack")?.unwrap_or_default(),
    ))
}

/// The `main.js:3:9` of `at run (main.js:3:9)`, unless the frame is the engine's own.
fn place(frame: &str) -> Option<&str> {
    let (_, place) = frame.strip_suffix(')')?.split_once(" (")?;
    (!place.starts_with(BUILT_IN) && place.contains("js:"))
        .then_some(place.trim_end_matches(":?:?"))
}
