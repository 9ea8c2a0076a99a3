//! The globals beyond the language's own. Each is loaded only when a script first touches it.

use rquickjs::function::{Rest, This};
use rquickjs::{Ctx, Function, Object, Result, Symbol, Value};

use crate::values::define_lazily;
use crate::{capabilities, commonjs, files, platform};

/// Each module, and the globals that it exports.
const GLOBALS: [(&str, &[&str]); 9] = [
    ("neo:../fetch.js", &["fetch"]),
    ("neo:node/buffer.cjs", &["Buffer"]),
    ("neo:web/abort.js", &["AbortController", "AbortSignal"]),
    ("neo:web/clone.js", &["structuredClone"]),
    ("neo:web/console.cjs", &["console"]),
    ("neo:web/encoding.js", &["TextEncoder", "TextDecoder"]),
    ("neo:web/messages.js", &["Headers", "Request", "Response"]),
    (
        "neo:web/platform.js",
        &[
            "setTimeout",
            "setInterval",
            "setImmediate",
            "clearTimeout",
            "clearInterval",
            "clearImmediate",
            "crypto",
        ],
    ),
    ("neo:web/url.js", &["URL", "URLSearchParams"]),
];

/// QuickJS's own ignore a locale and its options. Each has its class, its name, and the module with the better one.
const LOCALE_METHODS: [(&str, &str, &str); 5] = [
    ("Number", "toLocaleString", "neo:web/locale.js"),
    ("String", "localeCompare", "neo:web/locale.js"),
    ("Date", "toLocaleString", "neo:web/date.js"),
    ("Date", "toLocaleDateString", "neo:web/date.js"),
    ("Date", "toLocaleTimeString", "neo:web/date.js"),
];

pub fn install<'js>(ctx: &Ctx<'js>) -> Result<()> {
    let natives = [
        ("neo:capabilities", capabilities::FUNCTIONS),
        ("neo:platform", platform::FUNCTIONS),
        ("neo:files", files::FUNCTIONS),
        ("neo:loader", crate::loader::FUNCTIONS),
    ];
    commonjs::install(ctx, &natives)?;
    let globals = ctx.globals();
    globals.set("global", globals.clone())?;
    define_lazily(&globals, "process", |ctx| {
        commonjs::exports(ctx, "neo:node/process.cjs")
    })?;
    for (path, names) in GLOBALS {
        for name in names {
            define_lazily(&globals, name, move |ctx| export(ctx, path, name))?;
        }
    }
    let prototype_of = |class: &str| {
        globals
            .get::<_, Object>(class)?
            .get::<_, Object>("prototype")
    };
    for (class, name, path) in LOCALE_METHODS {
        prototype_of(class)?.set(name, method(ctx, path, name)?)?;
    }
    commonjs::define(platform::OWN_DATE, globals.get("Date")?)?;
    define_lazily(&globals, "Date", |ctx| {
        export(ctx, "neo:web/date.js", "Date")
    })?;
    prototype_of("RegExp")?.set(
        Symbol::split(ctx.clone()),
        method(ctx, "neo:web/split.js", "split")?,
    )
}

/// Passes each call on to a module's function.
fn method<'js>(ctx: &Ctx<'js>, path: &'static str, name: &'static str) -> Result<Function<'js>> {
    Function::new(
        ctx.clone(),
        move |ctx: Ctx<'js>, this: This<Value<'js>>, arguments: Rest<Value<'js>>| {
            export(&ctx, path, name)?
                .get::<Function>()?
                .call::<_, Value>((this, arguments))
        },
    )
}

/// For a neuro, whose modules are all ES modules.
pub fn install_require(ctx: &Ctx<'_>, importer: &'static str) -> Result<()> {
    define_lazily(&ctx.globals(), "require", move |ctx| {
        Ok(commonjs::require_from(ctx, importer)?.into_value())
    })
}

fn export<'js>(ctx: &Ctx<'js>, path: &str, name: &str) -> Result<Value<'js>> {
    commonjs::exports(ctx, path)?.get::<Object>()?.get(name)
}
