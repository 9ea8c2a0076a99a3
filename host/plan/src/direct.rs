//! Messages that need no model: `neuro key=value …`, and pipes such as `a x=1 | b`.

use neo_policy::{Manifest, check_name};
use neo_protocol::{Object, json};
use serde_json::Value;

use crate::Draft;
use crate::draft::{Dialect, DraftNode};
use crate::read::check_size;

/// A message in the shape of a call. Whether its first word is a neuro is for the caller to say.
#[derive(Debug)]
pub struct DirectCall {
    stages: Vec<Stage>,
    /// Why the rest of the message could not be read.
    fault: Option<String>,
}

#[derive(Debug)]
struct Stage {
    neuro: String,
    arguments: Vec<Argument>,
}

#[derive(Debug)]
struct Argument {
    key: String,
    text: String,
    quoted: bool,
}

impl DirectCall {
    /// `None` for prose: anything but a name that is followed by nothing, `key=value` or a pipe.
    pub fn parse(message: &str) -> Option<Self> {
        let mut rest = message.trim();
        let mut call = Self {
            stages: vec![take_stage(&mut rest)?],
            fault: None,
        };
        if !(rest.is_empty() || rest.starts_with('|') || split_key(rest).is_some()) {
            return None;
        }
        call.fault = call.read_on(rest).err();
        Some(call)
    }

    /// The params for `key=value` words that a shell has already split and unquoted.
    pub fn params_from_words(words: &[String], manifest: &Manifest) -> Result<Object, String> {
        let argument = |word: &String| {
            let (key, text) = word
                .split_once('=')
                .ok_or_else(|| format!("`{word}` is not of the form key=value"))?;
            Ok(Argument {
                key: key.to_owned(),
                text: text.to_owned(),
                quoted: false,
            })
        };
        params(
            words.iter().map(argument).collect::<Result<_, String>>()?,
            Some(manifest),
        )
    }

    pub fn neuros(&self) -> impl Iterator<Item = &str> {
        self.stages.iter().map(|stage| stage.neuro.as_str())
    }

    /// Whether it is more than one bare word.
    pub fn has_arguments(&self) -> bool {
        self.stages.iter().any(|stage| !stage.arguments.is_empty())
    }

    /// Gives its first neuro one more input.
    pub fn with(mut self, key: &str, text: &str) -> Self {
        if let Some(first) = self.stages.first_mut() {
            first.arguments.push(Argument {
                key: key.into(),
                text: text.into(),
                quoted: true,
            });
        }
        self
    }

    pub fn into_draft<'a>(self, manifest_of: impl Fn(&str) -> Option<&'a Manifest>) -> Draft {
        if let Some(fault) = self.fault {
            return Draft::faulty(fault);
        }
        let mut draft = Draft {
            dialect: Dialect::Pipe,
            ..Draft::default()
        };
        for (index, Stage { neuro, arguments }) in self.stages.into_iter().enumerate() {
            let id = format!("n{index}");
            match params(arguments, manifest_of(&neuro)) {
                Ok(params) => draft.nodes.push(DraftNode {
                    id,
                    neuro: Some(neuro),
                    params,
                    ..DraftNode::default()
                }),
                Err(fault) => return Draft::faulty(fault),
            }
        }
        draft
    }

    fn read_on(&mut self, mut rest: &str) -> Result<(), String> {
        while !rest.is_empty() {
            if let Some(after_pipe) = rest.strip_prefix('|') {
                rest = after_pipe.trim_start();
                self.stages
                    .push(take_stage(&mut rest).ok_or("a neuro's name must follow `|`")?);
                check_size(self.stages.len())?;
                continue;
            }
            let (key, value) = split_key(rest).ok_or_else(|| {
                let word = neo_protocol::text::shorten(rest.split_whitespace().next().unwrap_or(rest), 40);
                format!(
                    "`{word}` is not of the form key=value; quote a value with spaces, as in text=\"a b\""
                )
            })?;
            let (text, quoted, after) =
                take_value(value).map_err(|why| format!("the value of `{key}` {why}"))?;
            if let Some(stage) = self.stages.last_mut() {
                stage.arguments.push(Argument {
                    key: key.to_owned(),
                    text,
                    quoted,
                });
            }
            rest = after.trim_start();
        }
        Ok(())
    }
}

fn take_stage(rest: &mut &str) -> Option<Stage> {
    let (name, after) = rest.split_at(
        rest.find(|c: char| c.is_whitespace() || c == '|')
            .unwrap_or(rest.len()),
    );
    check_name(name).ok()?;
    *rest = after.trim_start();
    Some(Stage {
        neuro: name.to_owned(),
        arguments: Vec::new(),
    })
}

fn split_key(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')?;
    Some((&text[..end], text[end..].strip_prefix('=')?)).filter(|_| end > 0)
}

/// A value, whether it was quoted, and what follows it.
fn take_value(text: &str) -> Result<(String, bool, &str), &'static str> {
    let mut chars = text.char_indices();
    let closing = match chars.next() {
        Some((_, quote @ ('"' | '\''))) => quote,
        // Phones and word processors curl quotes.
        Some((_, '“')) => '”',
        _ => {
            let (value, rest) = text.split_at(end_of_bare_value(text));
            return Ok((value.to_owned(), false, rest));
        }
    };
    let mut value = String::new();
    while let Some((at, c)) = chars.next() {
        match c {
            _ if c == closing => return Ok((value, true, &text[at + c.len_utf8()..])),
            '\\' if closing == '"' => match chars.next() {
                Some((_, 'n')) => value.push('\n'),
                Some((_, 't')) => value.push('\t'),
                Some((_, escaped @ ('"' | '\\'))) => value.push(escaped),
                Some((_, other)) => value.extend(['\\', other]),
                None => break,
            },
            _ => value.push(c),
        }
    }
    Err("has no closing quote")
}

/// A bare value ends at a space or a pipe, unless it is a JSON list or object.
fn end_of_bare_value(text: &str) -> usize {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let is_json = text.starts_with(['[', '{']) && matches!(values.next(), Some(Ok(_)));
    let from = if is_json { values.byte_offset() } else { 0 };
    text[from..]
        .find(|c: char| c.is_whitespace() || c == '|')
        .map_or(text.len(), |end| from + end)
}

/// Text is left for the manifest's types to coerce. Only where there is no type is bare JSON read as JSON.
fn params(arguments: Vec<Argument>, manifest: Option<&Manifest>) -> Result<Object, String> {
    let mut params = Object::new();
    for Argument { key, text, quoted } in arguments {
        let untyped = manifest
            .and_then(|manifest| manifest.input(&key))
            .is_some_and(|(_, field)| field.types().is_empty());
        let parsed = if untyped && !quoted {
            json::parse(&text).ok()
        } else {
            None
        };
        if params
            .insert(key.clone(), parsed.unwrap_or(Value::String(text)))
            .is_some()
        {
            return Err(format!("`{key}` is given twice; remove one"));
        }
    }
    Ok(params)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(message: &str) -> Draft {
        DirectCall::parse(message).unwrap().into_draft(|_| None)
    }

    #[test]
    fn prose_is_not_a_call() {
        for prose in [
            "echo hello",
            "what is 1=1",
            "wait, what?",
            "",
            "¿qué?",
            "echo =1",
        ] {
            assert!(DirectCall::parse(prose).is_none(), "{prose}");
        }
    }

    #[test]
    fn values_may_be_quoted_bare_or_json() {
        let draft = read(r#"a s="x | \"y\"\n" t='C:\new' u=“ü b” v=[1, "] 2"] e= w=it's|b"#);
        assert_eq!(
            Value::from(draft.nodes[0].params.clone()),
            json!({ "s": "x | \"y\"\n", "t": "C:\\new", "u": "ü b", "v": "[1, \"] 2\"]", "w": "it's", "e": "" })
        );
        assert_eq!(draft.nodes[1].neuro.as_deref(), Some("b"));
    }

    #[test]
    fn a_broken_call_says_how_to_fix_it() {
        for (message, expected) in [
            ("echo text=a b", "quote a value with spaces"),
            ("echo text=\"a", "no closing quote"),
            ("echo text=a |", "must follow `|`"),
            ("echo a=1 a=2", "given twice"),
        ] {
            assert!(
                read(message).faults[0].message.contains(expected),
                "{message}"
            );
        }
    }
}
