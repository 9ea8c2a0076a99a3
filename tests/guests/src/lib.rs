//! What the test guests share. Each guest is one file in `examples/`.

pub use neo_sdk::{Error, Result, Value, json};

/// A whole guest: its params as a JSON value, and a body that gives its output.
#[macro_export]
macro_rules! guest {
    (|$params:pat_param| $body:expr) => {
        fn run($params: $crate::Value) -> $crate::Result<$crate::Value> {
            $body
        }
        neo_sdk::neuro!(run);
    };
}

pub fn text<'a>(params: &'a Value, name: &str) -> &'a str {
    params[name].as_str().unwrap_or_default()
}

pub fn number(params: &Value, name: &str) -> usize {
    params[name].as_u64().unwrap_or_default() as usize
}

/// The output of a guest that has nothing to report.
pub fn done<T>(_: T) -> Result<Value> {
    Ok(json!({}))
}

/// WASI's own calls, which do not tidy a path or check a flag as the standard library would.
pub mod raw {
    pub use wasip2::filesystem::types::{
        Descriptor, DescriptorFlags, ErrorCode, NewTimestamp, OpenFlags, PathFlags,
    };

    pub fn root() -> Descriptor {
        wasip2::filesystem::preopens::get_directories().remove(0).0
    }

    pub fn open(
        path: &str,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> Result<Descriptor, ErrorCode> {
        root().open_at(PathFlags::SYMLINK_FOLLOW, path, how, flags)
    }

    pub fn create(path: &str) -> Result<Descriptor, ErrorCode> {
        open(path, OpenFlags::CREATE, DescriptorFlags::WRITE)
    }
}

/// Whether the guest's memory holds the text that `reversed` spells backwards. It is given that way
/// so that the search does not find its own copy.
pub fn memory_holds(reversed: &str) -> bool {
    let size = core::arch::wasm32::memory_size(0) << 16;
    // SAFETY: every address below the memory's size can be read, and a volatile read assumes nothing of it.
    let byte = |address: usize| unsafe {
        std::ptr::with_exposed_provenance::<u8>(address).read_volatile()
    };
    (1..size - reversed.len()).any(|start| {
        reversed
            .bytes()
            .rev()
            .zip(start..)
            .all(|(wanted, at)| byte(at) == wanted)
    })
}
