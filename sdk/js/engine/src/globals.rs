//! The globals beyond the language's own. Most are written in JavaScript, and each such file is
//! compiled only when a script first touches one of its names.

use boa_engine::object::FunctionObjectBuilder;
use boa_engine::property::PropertyDescriptor;
use boa_engine::{Context, JsArgs, JsResult, JsString, JsValue, NativeFunction, js_error, js_string};
use neo_sdk::{Value, json};

use crate::values::IntoScript;
use crate::{host, modules};

/// A module whose default export takes the engine's functions, and returns these globals.
struct Library {
    path: &'static str,
    text: &'static str,
    names: &'static [&'static str],
}

macro_rules! library {
    ($file:literal: $($name:ident)*) => {
        Library {
            path: concat!("neo:", $file),
            text: include_str!(concat!("../web/", $file)),
            names: &[$(stringify!($name)),*],
        }
    };
}

static LIBRARIES: [Library; 5] = [
    library!("abort.js": AbortController AbortSignal),
    library!("encoding.js": TextEncoder TextDecoder),
    library!("fetch.js": fetch Headers Request Response),
    library!("platform.js": setTimeout setInterval clearTimeout clearInterval performance crypto),
    library!("url.js": URL URLSearchParams),
];

pub fn install(context: &mut Context) -> JsResult<()> {
    boa_wintertc::console::register(None, context)?;
    boa_wintertc::microtask::register(None, context)?;
    boa_wintertc::clone::register(None, context)?;
    boa_wintertc::base64::register(None, context)?;
    let variables: Value = std::env::vars().collect();
    define("process", json!({ "env": variables }).into_script(context)?, context)?;

    for library in &LIBRARIES {
        for name in library.names {
            let get = NativeFunction::from_copy_closure(move |_, _, context| {
                library.load(context)?;
                context.global_object().get(JsString::from(*name), context)
            });
            let set = NativeFunction::from_copy_closure(move |_, arguments, context| {
                define(name, arguments.get_or_undefined(0).clone(), context).map(|()| JsValue::undefined())
            });
            let [get, set] =
                [get, set].map(|native| FunctionObjectBuilder::new(context.realm(), native).build());
            let lazy = PropertyDescriptor::builder().get(get).set(set).configurable(true);
            context.global_object().define_property_or_throw(JsString::from(*name), lazy, context)?;
        }
    }
    Ok(())
}

impl Library {
    fn load(&self, context: &mut Context) -> JsResult<()> {
        // It imports nothing and awaits nothing, so each step is done when it returns.
        let module = modules::parse(self.path, self.text, context)?;
        let _ = module.load(context);
        module.link(context)?;
        module.evaluate(context)?;
        let make = module.get_value(js_string!("default"), context)?.as_callable();
        let make = make.ok_or_else(|| js_error!("{} did not load", self.path))?;
        let made = make
            .call(&JsValue::undefined(), &[host::platform(context).into()], context)?
            .to_object(context)?;
        for name in self.names {
            let key = JsString::from(*name).into();
            // The script may have put its own in place already.
            let own = context.global_object().borrow().properties().get(&key);
            if own.is_some_and(|own| own.is_accessor_descriptor()) {
                define(name, made.get(key, context)?, context)?;
            }
        }
        Ok(())
    }
}

fn define(name: &str, value: JsValue, context: &mut Context) -> JsResult<()> {
    let property = PropertyDescriptor::builder().value(value).writable(true).configurable(true);
    context.global_object().define_property_or_throw(JsString::from(name), property, context).map(drop)
}
