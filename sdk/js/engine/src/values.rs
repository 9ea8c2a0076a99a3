//! Values between Rust and the script.

use boa_engine::object::builtins::{AlignedVec, JsArrayBuffer, JsUint8Array};
use boa_engine::{Context, JsArgs, JsError, JsResult, JsString, JsValue, js_error, js_string};
use neo_sdk::{Value, serde_json};
use serde::de::DeserializeOwned;

pub fn text(arguments: &[JsValue], index: usize, context: &mut Context) -> JsResult<String> {
    Ok(arguments.get_or_undefined(index).to_string(context)?.to_std_string_lossy())
}

/// A string as UTF-8, or a `Uint8Array`.
pub fn bytes(arguments: &[JsValue], index: usize, context: &mut Context) -> JsResult<Vec<u8>> {
    let value = arguments.get_or_undefined(index);
    if let Some(text) = value.as_string() {
        return Ok(text.to_std_string_lossy().into_bytes());
    }
    let array = value.as_object().and_then(|object| JsUint8Array::from_object(object).ok());
    array.ok_or_else(|| js_error!(TypeError: "expected a string or a Uint8Array"))?.to_vec(context)
}

pub fn typed<T: DeserializeOwned>(arguments: &[JsValue], index: usize, context: &mut Context) -> JsResult<T> {
    let json = stringify(arguments.get_or_undefined(index), context)?;
    serde_json::from_str(json.as_deref().unwrap_or("null")).map_err(|error| js_error!(TypeError: "{}", error))
}

/// `None` for `undefined`.
pub fn stringify(value: &JsValue, context: &mut Context) -> JsResult<Option<String>> {
    let stringify = context.intrinsics().objects().json().get(js_string!("stringify"), context)?;
    let stringify = stringify.as_callable().ok_or_else(|| js_error!("JSON.stringify was replaced"))?;
    let json = stringify.call(&JsValue::undefined(), std::slice::from_ref(value), context)?;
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
        self.map_err(|error| crate::errors::thrown(error, context))?.into_script(context)
    }
}
