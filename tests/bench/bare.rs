//! The floor: a fresh, fuel-metered instance from an `InstancePre`, with wasmtime's fastest pooling
//! settings and nothing else. It is synchronous, and has no deadline, memory cap or checks.

use std::path::{Path, PathBuf};

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentExportIndex, InstancePre, Linker, ResourceTable, ResourceType,
};
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, Store,
};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

mod bindings {
    wasmtime::component::bindgen!({ path: "../../wit", world: "neuro" });
}

type Returned = (Result<String, bindings::Failure>,);

struct State(WasiCtx, ResourceTable);

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        unreachable!("no benchmark sends a request")
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.0,
            table: &mut self.1,
        }
    }
}

pub struct Bare {
    pre: InstancePre<State>,
    run: ComponentExportIndex,
    folder: Option<PathBuf>,
    /// What goes before the params.
    prefix: String,
}

impl Bare {
    pub fn new(wasm: &[u8], folder: Option<&Path>) -> Self {
        Self::with(wasm, folder, true)
    }

    pub fn unmetered(wasm: &[u8]) -> Self {
        Self::with(wasm, None, false)
    }

    fn with(wasm: &[u8], folder: Option<&Path>, is_metered: bool) -> Self {
        let mut pool = PoolingAllocationConfig::new();
        pool.linear_memory_keep_resident(if PoolingAllocationConfig::is_pagemap_scan_available() {
            4 << 20
        } else {
            256 << 10
        })
        .table_keep_resident(256 << 10)
        .pagemap_scan(Enabled::Auto);
        let mut config = Config::new();
        config
            .consume_fuel(is_metered)
            .allocation_strategy(InstanceAllocationStrategy::Pooling(pool));
        let engine = Engine::new(&config).unwrap();
        let component = Component::new(&engine, wasm).unwrap();
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
        wasmtime_wasi_http::p2::add_only_http_to_linker_sync(&mut linker).unwrap();
        trap_neos_own_imports(&mut linker, &component);
        Self {
            prefix: String::new(),
            folder: folder.map(PathBuf::from),
            pre: linker.instantiate_pre(&component).unwrap(),
            run: component.get_export_index(None, "run").unwrap(),
        }
    }

    /// For the script engine, which takes a script's modules there.
    pub fn with_first_line(self, line: &str) -> Self {
        Self {
            prefix: format!("{line}\n"),
            ..self
        }
    }

    pub fn call(&self, params: &str) -> String {
        let mut wasi = WasiCtx::builder();
        if let Some(folder) = &self.folder {
            // Its fastest setting. By default each file call goes to another thread and back.
            wasi.allow_blocking_current_thread(true)
                .preopened_dir(folder, "/", FsPerms::ReadOnly)
                .unwrap();
        }
        let mut store = Store::new(self.pre.engine(), State(wasi.build(), ResourceTable::new()));
        // Without metering there is none to set.
        let _ = store.set_fuel(u64::MAX);
        let instance = self.pre.instantiate(&mut store).unwrap();
        let run = instance
            .get_typed_func::<(&str,), Returned>(&mut store, self.run)
            .unwrap();
        run.call(&mut store, (&format!("{}{params}", self.prefix),))
            .unwrap()
            .0
            .unwrap()
    }
}

/// An SDK imports them all, and a template calls none.
fn trap_neos_own_imports(linker: &mut Linker<State>, component: &Component) {
    let (engine, kind) = (component.engine(), component.component_type());
    for (name, import) in kind
        .imports(engine)
        .filter(|(name, _)| name.starts_with("neo:"))
    {
        let (ComponentItem::ComponentInstance(interface), mut defined) =
            (import.ty, linker.instance(name).unwrap())
        else {
            continue;
        };
        for (name, item) in interface.exports(engine) {
            match item.ty {
                ComponentItem::ComponentFunc(_) => {
                    defined.func_new(name, |_, _, _, _| unreachable!()).unwrap()
                }
                ComponentItem::Resource(_) => defined
                    .resource(name, ResourceType::host::<()>(), |_, _| Ok(()))
                    .unwrap(),
                _ => {}
            }
        }
    }
}
