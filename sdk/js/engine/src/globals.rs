//! The globals beyond the language's own. Most are written in JavaScript, and each such file is
//! compiled only when a script first touches one of its names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use boa_engine::object::FunctionObjectBuilder;
use boa_engine::property::{Attribute, PropertyDescriptor};
use boa_engine::{
    Context, JsArgs, JsResult, JsString, JsValue, NativeFunction, Source, js_error, js_string,
};
use neo_sdk::{Value, json};

use crate::host;
use crate::values::IntoScript;

/// A module with no imports, whose default export comes last, takes the engine's functions, and returns these globals.
struct Library {
    path: &'static str,
    text: &'static str,
    names: &'static [&'static str],
}

macro_rules! library {
    ($file:literal: $($name:ident)*) => {
        Library {
            path: concat!("neo:", $file),
            text: include_str!(concat!("../", $file)),
            names: &[$(stringify!($name)),*],
        }
    };
}

static LOCALE: Library = library!("web/locale.js": toLocaleString localeCompare);
static LIBRARIES: [Library; 8] = [
    library!("web/console.js": console),
    library!("web/date.js": Date),
    library!("web/abort.js": AbortController AbortSignal),
    library!("web/encoding.js": TextEncoder TextDecoder),
    library!("../fetch.js": fetch),
    library!("web/messages.js": Headers Request Response),
    library!("web/platform.js": setTimeout setInterval clearTimeout clearInterval performance crypto),
    library!("web/url.js": URL URLSearchParams),
];

thread_local! {
    /// The globals stay accessors, since Boa's inline caches go wrong if a getter replaces its own property.
    static VALUES: RefCell<HashMap<&'static str, JsValue>> = RefCell::default();
}

pub fn install(context: &mut Context) -> JsResult<()> {
    boa_wintertc::microtask::register(None, context)?;
    boa_wintertc::clone::register(None, context)?;
    boa_wintertc::base64::register(None, context)?;
    let variables: Value = std::env::vars().collect();
    let process = json!({ "env": variables }).into_script(context)?;
    context.register_global_property(js_string!("process"), process, Attribute::all())?;

    let constructors = context.intrinsics().constructors();
    let (number, string, error) = (
        constructors.number().prototype(),
        constructors.string().prototype(),
        constructors.error().constructor(),
    );
    for (prototype, name) in [(number, "toLocaleString"), (string, "localeCompare")] {
        let method = NativeFunction::from_copy_closure(move |this, arguments, context| {
            LOCALE
                .value(name, context)?
                .to_object(context)?
                .call(this, arguments, context)
        });
        prototype.set(
            JsString::from(name),
            method.to_js_function(context.realm()),
            true,
            context,
        )?;
    }
    // Error classes written for Node call this. The stack is there already.
    let capture = NativeFunction::from_fn_ptr(|_, _, _| Ok(JsValue::undefined()))
        .to_js_function(context.realm());
    error.set(js_string!("captureStackTrace"), capture, true, context)?;

    for library in &LIBRARIES {
        for name in library.names {
            let get = NativeFunction::from_copy_closure(move |_, _, context| {
                library.value(name, context)
            });
            let set = NativeFunction::from_copy_closure(move |_, arguments, _| {
                VALUES.with_borrow_mut(|values| {
                    values.insert(name, arguments.get_or_undefined(0).clone())
                });
                Ok(JsValue::undefined())
            });
            let [get, set] = [get, set]
                .map(|native| FunctionObjectBuilder::new(context.realm(), native).build());
            let lazy = PropertyDescriptor::builder()
                .get(get)
                .set(set)
                .configurable(true);
            context.global_object().define_property_or_throw(
                JsString::from(*name),
                lazy,
                context,
            )?;
        }
    }
    Ok(())
}

impl Library {
    fn value(&self, name: &str, context: &mut Context) -> JsResult<JsValue> {
        let known = || VALUES.with_borrow(|values| values.get(name).cloned());
        if known().is_none() {
            self.load(context)?;
        }
        Ok(known().unwrap_or_default())
    }

    fn load(&self, context: &mut Context) -> JsResult<()> {
        // As a function, since Boa loses its place if a module is evaluated in the middle of an expression.
        let text = format!(
            "(() => {{ 'use strict'; {} }})()",
            self.text.replacen("\nexport default ", "\nreturn ", 1)
        );
        let make = context
            .eval(Source::from_bytes(&text).with_path(Path::new(self.path)))?
            .as_callable();
        let make = make.ok_or_else(|| js_error!("{} did not load", self.path))?;
        let made = make
            .call(
                &JsValue::undefined(),
                &[host::platform(context).into()],
                context,
            )?
            .to_object(context)?;
        for name in self.names {
            let value = made.get(JsString::from(*name), context)?;
            // The script may have put its own in place already.
            VALUES.with_borrow_mut(|values| _ = values.entry(name).or_insert(value));
        }
        Ok(())
    }
}
