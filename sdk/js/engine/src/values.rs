//! Values between Rust and the script.

use boa_engine::object::builtins::{AlignedVec, JsArray, JsArrayBuffer, JsUint8Array};
use boa_engine::{
    Context, JsArgs, JsBigInt, JsError, JsObject, JsResult, JsString, JsValue, Source, js_error,
    js_string,
};
use neo_sdk::{Value, serde_json};
use serde::de::DeserializeOwned;

pub fn text(arguments: &[JsValue], index: usize, context: &mut Context) -> JsResult<String> {
    Ok(arguments
        .get_or_undefined(index)
        .to_string(context)?
        .to_std_string_lossy())
}

/// A string as UTF-8, or a `Uint8Array`.
pub fn bytes(arguments: &[JsValue], index: usize, context: &mut Context) -> JsResult<Vec<u8>> {
    let value = arguments.get_or_undefined(index);
    if let Some(text) = value.as_string() {
        return Ok(text.to_std_string_lossy().into_bytes());
    }
    let array = value
        .as_object()
        .and_then(|object| JsUint8Array::from_object(object).ok());
    array
        .ok_or_else(|| js_error!(TypeError: "expected a string or a Uint8Array"))?
        .to_vec(context)
}

pub fn typed<T: DeserializeOwned>(
    arguments: &[JsValue],
    index: usize,
    context: &mut Context,
) -> JsResult<T> {
    let json = stringify(arguments.get_or_undefined(index), context)?;
    serde_json::from_str(json.as_deref().unwrap_or("null"))
        .map_err(|error| js_error!(TypeError: "{}", error))
}

/// An integer that a JavaScript number would round becomes a `BigInt`.
pub fn from_json(json: &Value, context: &mut Context) -> JsResult<JsValue> {
    const LARGEST_SAFE_INTEGER: u128 = (1 << 53) - 1;
    match json {
        Value::Number(number) => match number.as_i128() {
            Some(whole) if whole.unsigned_abs() > LARGEST_SAFE_INTEGER => {
                Ok(JsBigInt::from(whole).into())
            }
            _ => JsValue::from_json(json, context),
        },
        Value::Array(items) => {
            let items: Vec<JsValue> = items
                .iter()
                .map(|item| from_json(item, context))
                .collect::<Result<_, _>>()?;
            Ok(JsArray::from_iter(items, context).into())
        }
        Value::Object(fields) => {
            let object = JsObject::with_object_proto(context.intrinsics());
            for (name, field) in fields {
                let field = from_json(field, context)?;
                object.create_data_property(JsString::from(name.as_str()), field, context)?;
            }
            Ok(object.into())
        }
        _ => JsValue::from_json(json, context),
    }
}

/// `None` for `undefined`. A `BigInt` is written as a number.
pub fn stringify(value: &JsValue, context: &mut Context) -> JsResult<Option<String>> {
    let stringify = context
        .intrinsics()
        .objects()
        .json()
        .get(js_string!("stringify"), context)?;
    let stringify = stringify
        .as_callable()
        .ok_or_else(|| js_error!("JSON.stringify was replaced"))?;
    // A replacer is slow, so it is used only for a value that is refused without one.
    let json = stringify
        .call(&JsValue::undefined(), std::slice::from_ref(value), context)
        .or_else(|_| {
            let replacer =
                "(_, value) => (typeof value === 'bigint' ? JSON.rawJSON(String(value)) : value)";
            let arguments = [value.clone(), context.eval(Source::from_bytes(replacer))?];
            stringify.call(&JsValue::undefined(), &arguments, context)
        })?;
    Ok(json.as_string().map(|json| json.to_std_string_lossy()))
}

/// What a function of the host's may return.
pub trait IntoScript {
    fn into_script(self, context: &mut Context) -> JsResult<JsValue>;
}

impl IntoScript for () {
    fn into_script(self, _: &mut Context) -> JsResult<JsValue> {
        Ok(JsValue::undefined())
    }
}

impl IntoScript for JsValue {
    fn into_script(self, _: &mut Context) -> JsResult<JsValue> {
        Ok(self)
    }
}

impl IntoScript for String {
    fn into_script(self, _: &mut Context) -> JsResult<JsValue> {
        Ok(JsString::from(self).into())
    }
}

impl IntoScript for Vec<u8> {
    fn into_script(self, context: &mut Context) -> JsResult<JsValue> {
        let buffer = JsArrayBuffer::from_byte_block(AlignedVec::from_slice(0, &self), context)?;
        Ok(JsUint8Array::from_array_buffer(buffer, context)?.into())
    }
}

impl IntoScript for Value {
    fn into_script(self, context: &mut Context) -> JsResult<JsValue> {
        JsValue::from_json(&self, context)
    }
}

impl<T: IntoScript> IntoScript for Option<T> {
    fn into_script(self, context: &mut Context) -> JsResult<JsValue> {
        self.map_or(Ok(JsValue::undefined()), |value| value.into_script(context))
    }
}

impl<T: IntoScript> IntoScript for neo_sdk::Result<T> {
    fn into_script(self, context: &mut Context) -> Result<JsValue, JsError> {
        self.map_err(|error| crate::errors::thrown(error, context))?
            .into_script(context)
    }
}
