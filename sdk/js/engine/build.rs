//! QuickJS recurses on the stack as a script does, so it needs more than the linker's default.

const STACK_BYTES: usize = 3 << 20;

fn main() {
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family == "wasm") {
        println!("cargo::rustc-link-arg=-zstack-size={STACK_BYTES}");
    }
    println!("cargo::rustc-env=STACK_BYTES={STACK_BYTES}");
}
