//! The native functions of `neo:loader`, with which `node/main.cjs` starts a script.

use rquickjs::Module;

use crate::values::{Natives, functions, text};
use crate::{commonjs, modules};

pub const FUNCTIONS: Natives = functions! { ctx;
    createRequire(importer: text) { commonjs::require_from(ctx, &importer)?.into_value() }
    runFile(path: text) {
        if modules::is_an_es_module(ctx, &path) {
            Module::import(ctx, path)?.into_value()
        } else {
            commonjs::run(ctx, &path, true)?;
            rquickjs::Value::new_undefined(ctx.clone())
        }
    }
    runModule(path: text, source: text) { Module::evaluate(ctx.clone(), path, source)?.into_value() }
};
