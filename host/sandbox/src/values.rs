//! A foreign function's values, to and from JSON. `docs/languages/foreign.md` has the table, and the
//! registry derives the schemas that go with it.

use neo_protocol::{Failure, FailureKind, Object, json, limits, text};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type, Val};

pub(crate) fn arguments(signature: &ComponentFunc, params: &Value) -> Result<Vec<Val>, String> {
    let mut reader = Reader {
        values_left: limits::FOREIGN_VALUES,
    };
    let argument = |(name, kind)| {
        reader
            .read(&params[name], &kind)
            .map_err(|why| format!("`{name}`: {why}"))
    };
    signature.params().map(argument).collect()
}

/// `{"result": …}`, or for an `err` a failure.
pub(crate) fn output(returned: Option<(Val, Type)>) -> Result<String, Failure> {
    let result = match returned {
        None => Value::Null,
        Some((Val::Result(Ok(value)), Type::Result(kind))) => payload(value, kind.ok())?,
        Some((Val::Result(Err(value)), Type::Result(kind))) => {
            let message = match payload(value, kind.err())? {
                Value::Null => "it returned an error".to_owned(),
                Value::String(message) => message,
                other => other.to_string(),
            };
            return Err(Failure::failed(text::shorten(
                &message,
                limits::FAILURE_MESSAGE_CHARS,
            )));
        }
        Some((value, kind)) => write(value, &kind)?,
    };
    Ok(json!({ "result": result }).to_string())
}

struct Reader {
    values_left: usize,
}

impl Reader {
    fn read(&mut self, value: &Value, kind: &Type) -> Result<Val, String> {
        let too_many = || {
            format!(
                "a call's arguments may hold {} values at most",
                limits::FOREIGN_VALUES
            )
        };
        self.values_left = self.values_left.checked_sub(1).ok_or_else(too_many)?;
        let unfit = || format!("{} does not fit its type", json::describe(value));
        let items = || value.as_array().ok_or_else(unfit);
        Ok(match kind {
            Type::Bool => Val::Bool(plain(value)?),
            Type::S8 => Val::S8(plain(value)?),
            Type::U8 => Val::U8(plain(value)?),
            Type::S16 => Val::S16(plain(value)?),
            Type::U16 => Val::U16(plain(value)?),
            Type::S32 => Val::S32(plain(value)?),
            Type::U32 => Val::U32(plain(value)?),
            Type::S64 => Val::S64(plain(value)?),
            Type::U64 => Val::U64(plain(value)?),
            Type::Float32 => Val::Float32(
                Some(plain(value)?)
                    .filter(|n: &f32| n.is_finite())
                    .ok_or_else(unfit)?,
            ),
            Type::Float64 => Val::Float64(plain(value)?),
            Type::Char => Val::Char(plain(value)?),
            Type::String => Val::String(plain(value)?),
            Type::Enum(_) => Val::Enum(plain(value)?),
            Type::Flags(_) => Val::Flags(plain(value)?),
            Type::List(list) => Val::List(self.each(items()?, std::iter::repeat(list.ty()))?),
            Type::FixedLengthList(list) => {
                Val::FixedLengthList(self.each(items()?, std::iter::repeat(list.ty()))?)
            }
            Type::Tuple(tuple) => Val::Tuple(self.each(items()?, tuple.types())?),
            Type::Record(record) => {
                let fields = record.fields().map(|field| {
                    Ok((field.name.into(), self.read(&value[field.name], &field.ty)?))
                });
                Val::Record(fields.collect::<Result<_, String>>()?)
            }
            Type::Map(map) => {
                let entries = value
                    .as_object()
                    .ok_or_else(unfit)?
                    .iter()
                    .map(|(key, entry)| {
                        let key = match map.key() {
                            Type::String | Type::Char => key.as_str().into(),
                            _ => json::parse(key).unwrap_or_else(|_| key.as_str().into()),
                        };
                        Ok((
                            self.read(&key, &map.key())?,
                            self.read(entry, &map.value())?,
                        ))
                    });
                Val::Map(entries.collect::<Result<_, String>>()?)
            }
            Type::Option(_) if value.is_null() => Val::Option(None),
            Type::Option(option) => {
                let inner = if matches!(option.ty(), Type::Option(_)) {
                    &value["some"]
                } else {
                    value
                };
                Val::Option(self.payload(inner, Some(option.ty()))?)
            }
            Type::Variant(variant) => {
                let (name, inner) = tagged(value).ok_or_else(unfit)?;
                let case = variant
                    .cases()
                    .find(|case| case.name == name)
                    .ok_or_else(unfit)?;
                Val::Variant(name.into(), self.payload(inner, case.ty)?)
            }
            Type::Result(result) => Val::Result(match tagged(value) {
                Some(("ok", inner)) => Ok(self.payload(inner, result.ok())?),
                Some(("err", inner)) => Err(self.payload(inner, result.err())?),
                _ => return Err(unfit()),
            }),
            Type::Own(_)
            | Type::Borrow(_)
            | Type::Future(_)
            | Type::Stream(_)
            | Type::ErrorContext => {
                return Err(unfit());
            }
        })
    }

    fn each(
        &mut self,
        items: &[Value],
        kinds: impl Iterator<Item = Type>,
    ) -> Result<Vec<Val>, String> {
        items
            .iter()
            .zip(kinds)
            .map(|(item, kind)| self.read(item, &kind))
            .collect()
    }

    fn payload(&mut self, value: &Value, kind: Option<Type>) -> Result<Option<Box<Val>>, String> {
        kind.map(|kind| self.read(value, &kind).map(Box::new))
            .transpose()
    }
}

fn plain<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    T::deserialize(value).map_err(|error| text::shorten(&error.to_string(), 200).into_owned())
}

/// `"case"`, or `{"case": payload}`.
fn tagged(value: &Value) -> Option<(&str, &Value)> {
    match value {
        Value::String(name) => Some((name, &Value::Null)),
        _ => value
            .as_object()?
            .iter()
            .next()
            .map(|(name, payload)| (name.as_str(), payload)),
    }
}

fn write(value: Val, kind: &Type) -> Result<Value, Failure> {
    let unwritable = |what: String| {
        Failure::new(
            FailureKind::InvalidOutput,
            format!("it returned {what}, which JSON cannot hold"),
        )
    };
    let number = |number: f64| {
        serde_json::Number::from_f64(number).ok_or_else(|| unwritable(number.to_string()))
    };
    let each = |items: Vec<Val>, kind: Type| {
        items
            .into_iter()
            .map(|item| write(item, &kind))
            .collect::<Result<Value, _>>()
    };
    let case = |name: &str, value: Option<Box<Val>>, kind| match value {
        None => Ok::<_, Failure>(name.into()),
        value => Ok(json!({ name: payload(value, kind)? })),
    };
    Ok(match (value, kind) {
        (Val::Bool(value), _) => value.into(),
        (Val::S8(value), _) => value.into(),
        (Val::U8(value), _) => value.into(),
        (Val::S16(value), _) => value.into(),
        (Val::U16(value), _) => value.into(),
        (Val::S32(value), _) => value.into(),
        (Val::U32(value), _) => value.into(),
        (Val::S64(value), _) => value.into(),
        (Val::U64(value), _) => value.into(),
        // By way of its digits, so that 0.1 does not become 0.10000000149011612.
        (Val::Float32(value), _) => {
            number(value.to_string().parse().unwrap_or(value.into()))?.into()
        }
        (Val::Float64(value), _) => number(value)?.into(),
        (Val::Char(value), _) => value.to_string().into(),
        (Val::String(text) | Val::Enum(text), _) => text.into(),
        (Val::Flags(names), _) => names.into(),
        (Val::List(items), Type::List(list)) => each(items, list.ty())?,
        (Val::FixedLengthList(items), Type::FixedLengthList(list)) => each(items, list.ty())?,
        (Val::Tuple(items), Type::Tuple(tuple)) => items
            .into_iter()
            .zip(tuple.types())
            .map(|(item, kind)| write(item, &kind))
            .collect::<Result<_, _>>()?,
        (Val::Record(fields), Type::Record(record)) => {
            let fields = fields.into_iter().zip(record.fields());
            let fields = fields.map(|((name, value), field)| Ok((name, write(value, &field.ty)?)));
            fields.collect::<Result<Object, Failure>>()?.into()
        }
        (Val::Map(entries), Type::Map(map)) => {
            let entry = |(key, value)| {
                let key = write(key, &map.key())?;
                Ok((
                    key.as_str().map_or_else(|| key.to_string(), str::to_owned),
                    write(value, &map.value())?,
                ))
            };
            entries
                .into_iter()
                .map(entry)
                .collect::<Result<Object, Failure>>()?
                .into()
        }
        (Val::Option(value @ Some(_)), Type::Option(option))
            if matches!(option.ty(), Type::Option(_)) =>
        {
            case("some", value, Some(option.ty()))?
        }
        (Val::Option(value), Type::Option(option)) => payload(value, Some(option.ty()))?,
        (Val::Variant(name, value), Type::Variant(variant)) => case(
            &name,
            value,
            variant
                .cases()
                .find(|case| case.name == name)
                .and_then(|case| case.ty),
        )?,
        (Val::Result(Ok(value)), Type::Result(result)) => case("ok", value, result.ok())?,
        (Val::Result(Err(value)), Type::Result(result)) => case("err", value, result.err())?,
        _ => return Err(unwritable("a handle".into())),
    })
}

fn payload(value: Option<Box<Val>>, kind: Option<Type>) -> Result<Value, Failure> {
    value
        .zip(kind)
        .map_or(Ok(Value::Null), |(value, kind)| write(*value, &kind))
}
