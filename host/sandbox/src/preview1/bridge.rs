//! An adapter that gives a core module the `bridge`, as two plain functions:
//!
//! - `send(request, length, timeout_ms: i64, reply_length: *u32) -> code`
//! - `receive(buffer, length) -> 0`, or 1 if that is not the reply's length

use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, EntityType, ExportKind, ExportSection, Function,
    FunctionSection, GlobalSection, GlobalType, ImportSection, MemArg, MemoryType, Module,
    TypeSection, ValType,
};
use wit_component::StringEncoding;
use wit_parser::Resolve;

const WIT: &str = include_str!("../../../../wit/interpreter/interpreter.wit");
const INTERFACE: &str = "neo:interpreter/bridge";

/// The names under which a module imports the two.
pub(super) struct Names {
    pub module: &'static str,
    pub send: &'static str,
    pub receive: &'static str,
    /// For an interpreter, its export that runs a process.
    pub entry: Option<&'static str>,
}

pub(super) const OF_A_COMMAND: Names = Names {
    module: "neo",
    send: "send",
    receive: "receive",
    entry: None,
};

/// As the `bashkit-cpython-wasm` package builds it.
pub(super) const OF_CPYTHON: Names = Names {
    module: "bashkit",
    send: "http_request",
    receive: "http_take",
    entry: Some("bashkit_run"),
};

const ANYWHERE: MemArg = MemArg {
    offset: 0,
    align: 0,
    memory_index: 0,
};

pub(super) fn adapter(names: &Names) -> wasmtime::anyhow::Result<Vec<u8>> {
    use ValType::{I32, I64};
    let mut types = TypeSection::new();
    let mut declare = |parameters: &[ValType], results: &[ValType]| {
        types
            .ty()
            .function(parameters.iter().copied(), results.iter().copied());
        types.len() - 1
    };

    let mut imports = ImportSection::new();
    let [send, length, receive, entry] = [0, 1, 2, 3];
    imports.import(
        INTERFACE,
        "send",
        EntityType::Function(declare(&[I32, I32, I64], &[I32])),
    );
    imports.import(
        INTERFACE,
        "length",
        EntityType::Function(declare(&[], &[I32])),
    );
    imports.import(
        INTERFACE,
        "receive",
        EntityType::Function(declare(&[I32], &[])),
    );
    let mut own = vec![
        (
            names.send,
            declare(&[I32, I32, I64, I32], &[I32]),
            sending(send, length),
        ),
        (
            names.receive,
            declare(&[I32, I32], &[I32]),
            receiving(length, receive),
        ),
        (
            "cabi_import_realloc",
            declare(&[I32; 4], &[I32]),
            allocating(),
        ),
    ];
    if let Some(name) = names.entry {
        let kind = declare(&[], &[I32]);
        imports.import("__main_module__", name, EntityType::Function(kind));
        let mut running = Function::new([]);
        running.instructions().call(entry).end();
        own.push(("run-process", kind, running));
    }
    let first_own = imports.len();
    let memory = MemoryType {
        minimum: 0,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    imports.import("env", "memory", memory);

    // Where the reply is to go.
    let mut globals = GlobalSection::new();
    let buffer = GlobalType {
        val_type: I32,
        mutable: true,
        shared: false,
    };
    globals.global(buffer, &ConstExpr::i32_const(0));

    let mut functions = FunctionSection::new();
    let mut exports = ExportSection::new();
    let mut code = CodeSection::new();
    for (index, (name, kind, body)) in (first_own..).zip(&own) {
        functions.function(*kind);
        exports.export(name, ExportKind::Func, index);
        code.function(body);
    }
    let mut module = Module::new();
    module.section(&types).section(&imports).section(&functions);
    module.section(&globals).section(&exports).section(&code);

    let mut wasm = module.finish();
    let mut resolve = Resolve::default();
    let package = resolve.push_str("interpreter.wit", WIT)?;
    let world = if names.entry.is_some() {
        "interpreter"
    } else {
        "module"
    };
    let world = resolve.select_world(&[package], Some(world))?;
    wit_component::embed_component_metadata(&mut wasm, &resolve, world, StringEncoding::UTF8)?;
    Ok(wasm)
}

fn sending(send: u32, length: u32) -> Function {
    let mut function = Function::new([]);
    let [request, size, timeout, reply_length] = [0, 1, 2, 3];
    let mut code = function.instructions();
    code.local_get(request)
        .local_get(size)
        .local_get(timeout)
        .call(send);
    code.local_get(reply_length)
        .call(length)
        .i32_store(ANYWHERE)
        .end();
    function
}

/// The import writes a list's address and length to memory. An adapter has none of its own, so it borrows the
/// first eight bytes, and puts them back.
fn receiving(length: u32, receive: u32) -> Function {
    let mut function = Function::new([(1, ValType::I64)]);
    let [buffer, size, saved] = [0, 1, 2];
    let mut code = function.instructions();
    code.local_get(size).call(length).i32_ne();
    code.if_(BlockType::Empty).i32_const(1).return_().end();
    code.local_get(buffer).global_set(0);
    code.i32_const(0).i64_load(ANYWHERE).local_set(saved);
    code.i32_const(0).call(receive);
    code.i32_const(0).local_get(saved).i64_store(ANYWHERE);
    code.i32_const(0).end();
    function
}

fn allocating() -> Function {
    let mut function = Function::new([]);
    function.instructions().global_get(0).end();
    function
}
