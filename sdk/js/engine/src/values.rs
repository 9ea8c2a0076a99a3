//! Values between Rust and the script.

use neo_sdk::{Value as Json, serde_json};
use rquickjs::function::Rest;
use rquickjs::object::{Accessor, Property};
use rquickjs::{
    Array, BigInt, Coerced, Ctx, Exception, Function, IntoJs, Object, Result, TypedArray, Value,
};
use serde::de::DeserializeOwned;

type Native = for<'js> fn(&Ctx<'js>, &[Value<'js>]) -> Result<Value<'js>>;

/// A module of functions that are written in Rust. `host.d.ts` gives their types.
#[derive(Clone, Copy)]
pub struct Natives(pub &'static [(&'static str, Native)]);

/// Makes [`Natives`]. Each argument names the function that reads it.
macro_rules! functions {
    ($ctx:ident; $($name:ident($($argument:ident: $read:expr),*) $body:block)*) => {
        $crate::values::Natives(&[$((stringify!($name), |$ctx, _arguments| {
            let mut _arguments = _arguments.iter().cloned();
            $(let $argument = $read(_arguments.next().unwrap_or_else(|| rquickjs::Value::new_undefined($ctx.clone())))?;)*
            $crate::values::IntoScript::into_script($body, $ctx)
        })),*])
    };
}
pub(crate) use functions;

pub fn text(value: Value<'_>) -> Result<String> {
    value
        .get::<Coerced<rquickjs::String>>()?
        .0
        .to_string_lossy()
}

/// A string as UTF-8, or a `Uint8Array`.
pub fn bytes(value: Value<'_>) -> Result<Vec<u8>> {
    if let Some(text) = value.as_string() {
        return Ok(text.to_string_lossy()?.into_bytes());
    }
    let array = value
        .as_object()
        .and_then(Object::as_typed_array::<u8>)
        .and_then(TypedArray::as_raw);
    let array = array
        .ok_or_else(|| Exception::throw_type(value.ctx(), "expected a string or a Uint8Array"))?;
    #[expect(unsafe_code, reason = "QuickJS lends an array only as a pointer")]
    // SAFETY: no script runs, and so none can change the array, while it is copied.
    Ok(unsafe { array.as_ref() }.to_vec())
}

pub fn function(value: Value<'_>) -> Result<Function<'_>> {
    value.get()
}

pub fn typed<T: DeserializeOwned>(value: Value<'_>) -> Result<T> {
    serde_json::from_str(stringify(&value)?.as_deref().unwrap_or("null"))
        .map_err(|error| Exception::throw_type(value.ctx(), &error.to_string()))
}

/// An integer that a JavaScript number would round becomes a `BigInt`.
pub fn from_json<'js>(ctx: &Ctx<'js>, json: &Json) -> Result<Value<'js>> {
    const LARGEST_SAFE_INTEGER: u64 = (1 << 53) - 1;
    match json {
        Json::Null => Ok(Value::new_null(ctx.clone())),
        Json::Bool(value) => value.into_js(ctx),
        Json::String(text) => text.as_str().into_js(ctx),
        Json::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(whole), _) if whole > LARGEST_SAFE_INTEGER => {
                BigInt::from_u64(ctx.clone(), whole)?.into_js(ctx)
            }
            (_, Some(whole)) if whole.unsigned_abs() > LARGEST_SAFE_INTEGER => {
                BigInt::from_i64(ctx.clone(), whole)?.into_js(ctx)
            }
            _ => Ok(Value::new_number(
                ctx.clone(),
                number.as_f64().unwrap_or_default(),
            )),
        },
        Json::Array(items) => {
            let array = Array::new(ctx.clone())?;
            for (index, item) in items.iter().enumerate() {
                array.set(index, from_json(ctx, item)?)?;
            }
            Ok(array.into_value())
        }
        Json::Object(fields) => {
            let object = Object::new(ctx.clone())?;
            for (name, field) in fields {
                object.prop(
                    name.as_str(),
                    Property::from(from_json(ctx, field)?)
                        .writable()
                        .enumerable()
                        .configurable(),
                )?;
            }
            Ok(object.into_value())
        }
    }
}

/// `None` for `undefined`. A `BigInt` is written as a number.
pub fn stringify(value: &Value<'_>) -> Result<Option<String>> {
    let ctx = value.ctx();
    // A replacer is slow, so it is used only for a value that is refused without one.
    let json = ctx.json_stringify(value).or_else(|_| {
        ctx.catch();
        let replacer: Function = ctx.eval(
            "(_, value) => (typeof value === 'bigint' ? JSON.rawJSON(String(value)) : value)",
        )?;
        ctx.json_stringify_replacer(value, replacer)
    })?;
    json.map(|json| json.to_string_lossy()).transpose()
}

/// The property becomes a plain one when it is first read or written.
pub fn define_lazily<'js>(
    object: &Object<'js>,
    name: &'static str,
    make: impl Fn(&Ctx<'js>) -> Result<Value<'js>> + 'js,
) -> Result<()> {
    let (for_reading, for_writing) = (object.clone(), object.clone());
    let define = move |object: &Object<'js>, value: Value<'js>| {
        object.prop(name, Property::from(value).writable().configurable())
    };
    let read = move |ctx: Ctx<'js>| {
        make(&ctx).and_then(|value| define(&for_reading, value.clone()).map(|()| value))
    };
    object.prop(
        name,
        Accessor::new(read, move |value| define(&for_writing, value)).configurable(),
    )
}

/// What a native function may return.
pub trait IntoScript<'js> {
    fn into_script(self, ctx: &Ctx<'js>) -> Result<Value<'js>>;
}

macro_rules! as_rquickjs_converts {
    ($($kind:ty),*) => {$(
        impl<'js> IntoScript<'js> for $kind {
            fn into_script(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
                self.into_js(ctx)
            }
        }
    )*};
}
as_rquickjs_converts!((), bool, i32, u32, f64, String, Value<'js>);

impl<'js> IntoScript<'js> for Vec<u8> {
    fn into_script(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        Ok(TypedArray::new(ctx.clone(), self)?.into_value())
    }
}

impl<'js> IntoScript<'js> for Json {
    fn into_script(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        ctx.json_parse(self.to_string())
    }
}

impl<'js> IntoScript<'js> for Natives {
    fn into_script(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let object = Object::new(ctx.clone())?;
        for (name, native) in self.0 {
            let call = move |ctx: Ctx<'js>, arguments: Rest<Value<'js>>| native(&ctx, &arguments);
            object.set(*name, Function::new(ctx.clone(), call)?)?;
        }
        Ok(object.into_value())
    }
}

impl<'js, T: IntoScript<'js>> IntoScript<'js> for Option<T> {
    fn into_script(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.map_or_else(|| ().into_script(ctx), |value| value.into_script(ctx))
    }
}
