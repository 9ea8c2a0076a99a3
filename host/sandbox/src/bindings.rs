//! The types and traits that are generated from the `neuro` world.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "neuro",
    imports: { default: async | trappable },
    exports: { default: async },
    with: { "neo:skill/model.completion": crate::bindings::OpenCompletion },
});

/// `None` once it has ended.
pub struct OpenCompletion(pub Option<neo_policy::sandbox::ModelStream>);
