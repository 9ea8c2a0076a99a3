//! A component that was not written for Neo, as one neuro for each function that it exports.

mod docs;
mod interface;
mod schema;

use std::sync::Arc;

pub(crate) use docs::Docs;
use neo_policy::sandbox::EntryPoint;
use neo_policy::{Manifest, check_name};
use neo_protocol::{limits, text};
use wasmparser::component_types::{ComponentEntityType as Entity, ComponentFuncTypeId};
use wasmparser::types::Types;
use wasmparser::{Parser, ValidPayload, Validator, WasmFeatures};

use self::interface::short_name;
use self::schema::Schemas;
use crate::contents::Contents;
use crate::sections::Outline;

const OFFERED_PACKAGES: &str =
    "neo:skill wasi:cli wasi:clocks wasi:filesystem wasi:http wasi:io wasi:random wasi:sockets";

struct Function<'a> {
    interface: Option<&'a str>,
    name: &'a str,
    signature: ComponentFuncTypeId,
}

pub(crate) fn contents(
    wasm: &[u8],
    outline: &Outline,
    shared: &Manifest,
    docs: &Docs,
) -> Result<Contents, String> {
    let types = types(wasm).map_err(|why| {
        format!(
            "it is not a valid component ({}); copy or build it again",
            text::shorten(&why, 400)
        )
    })?;
    check_imports(&types, outline)?;
    let functions = functions(&types, outline);
    if functions.len() > limits::FOREIGN_FUNCTIONS {
        return Err(format!(
            "it exports more functions than the limit of {}",
            limits::FOREIGN_FUNCTIONS
        ));
    }
    let schemas = Schemas::new(&types, outline, docs);
    let mut contents = Contents {
        name: shared.name.clone(),
        ..Contents::default()
    };
    for function in &functions {
        let name = neuro_name(&shared.name, function, &functions);
        let is_taken = contents.neuros.iter().any(|(other, _)| other.name == name);
        let taken = || Err("another of its functions has that name".to_owned());
        match if is_taken {
            taken()
        } else {
            manifest(name.clone(), function, shared, &schemas, docs)
        } {
            Ok(manifest) => {
                let entry = EntryPoint::Function {
                    interface: function.interface.map(Into::into),
                    name: function.name.into(),
                };
                contents.neuros.push((Arc::new(manifest), entry));
            }
            Err(why) => contents.refused.push((name, why)),
        }
    }
    if contents.neuros.is_empty() {
        let exports: Vec<String> = outline
            .exports
            .iter()
            .map(|name| format!("`{name}`"))
            .collect();
        let none = || {
            format!(
                "it exports only {}, and no function that a plan could call",
                text::some_of(&exports)
            )
        };
        return Err(contents.refusals(|_| true).unwrap_or_else(none));
    }
    Ok(contents)
}

/// Checks everything but the functions' bodies.
fn types(wasm: &[u8]) -> Result<Types, String> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let mut outermost = None;
    for payload in Parser::new(0).parse_all(wasm) {
        let valid = payload.and_then(|payload| validator.payload(&payload));
        if let ValidPayload::End(types) = valid.map_err(|error| error.to_string())? {
            outermost = Some(types);
        }
    }
    outermost.ok_or_else(|| "it has no end".into())
}

fn check_imports(types: &Types, outline: &Outline) -> Result<(), String> {
    let is_offered = |name: &str| {
        name.split_once('/').is_some_and(|(package, _)| {
            OFFERED_PACKAGES
                .split(' ')
                .any(|offered| offered == package)
        })
    };
    // An import that only names types needs nothing behind it.
    let needs_code = |name: &str| match types.component_item_for_import(name).map(|item| item.ty) {
        Some(Entity::Type { .. }) => false,
        Some(Entity::Instance(id)) => types[id]
            .exports
            .values()
            .any(|item| !matches!(item.ty, Entity::Type { .. })),
        _ => true,
    };
    let lacking = outline
        .imports
        .iter()
        .filter(|name| !is_offered(name) && needs_code(name));
    let lacking: Vec<String> = lacking.map(|name| format!("`{name}`")).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(format!(
        "it imports {}, which Neo does not offer; build it without, or compose it with a component that does",
        text::some_of(&lacking)
    ))
}

fn functions<'a>(types: &'a Types, outline: &'a Outline) -> Vec<Function<'a>> {
    let mut functions = Vec::new();
    // WASI's own exports, such as an HTTP handler, are for other hosts to call.
    for name in outline
        .exports
        .iter()
        .filter(|name| !name.starts_with("wasi:"))
    {
        match types.component_item_for_export(name).map(|item| item.ty) {
            Some(Entity::Func(signature)) => functions.push(Function {
                interface: None,
                name,
                signature,
            }),
            Some(Entity::Instance(id)) => functions.extend(types[id].exports.iter().filter_map(
                |(inner, item)| match item.ty {
                    Entity::Func(signature) => Some(Function {
                        interface: Some(name),
                        name: inner,
                        signature,
                    }),
                    _ => None,
                },
            )),
            _ => {}
        }
    }
    functions
}

/// The interface is part of it only where two functions share a name.
fn neuro_name(prefix: &str, function: &Function, all: &[Function]) -> String {
    let is_shared = all
        .iter()
        .filter(|other| other.name == function.name)
        .count()
        > 1;
    // A resource's functions are called like `[method]file.read`.
    let own = function
        .name
        .rsplit(']')
        .next()
        .unwrap_or_default()
        .replace('.', "_");
    match function.interface.filter(|_| is_shared) {
        Some(interface) => format!("{prefix}_{}_{own}", short_name(interface)),
        None => format!("{prefix}_{own}"),
    }
}

fn manifest(
    name: String,
    function: &Function,
    shared: &Manifest,
    schemas: &Schemas,
    docs: &Docs,
) -> Result<Manifest, String> {
    let (inputs, result) = schemas.of_function(function.signature)?;
    check_name(&name)
        .map_err(|_| "its name is over 64 characters; give the component a shorter `name`")?;
    let description = match docs.item(function.interface.map_or("", short_name), function.name) {
        Some(written) => written.to_owned(),
        None if shared.description.is_empty() => {
            format!(
                "Call `{}` of the component `{}`",
                function.name, shared.name
            )
        }
        None => format!("{}: {}", shared.description, function.name),
    };
    Ok(Manifest {
        name,
        version: shared.version.clone(),
        description,
        inputs: inputs.into_iter().collect(),
        outputs: Some([("result".to_owned(), result)].into()),
        capabilities: shared.capabilities.clone(),
        limits: shared.limits,
        ..Manifest::default()
    })
}
