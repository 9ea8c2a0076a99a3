//! QuickJS recurses on the stack as a script does, so it needs more than the linker's default.

const STACK_BYTES: usize = 3 << 20;

fn main() {
    println!("cargo::rustc-link-arg=-zstack-size={STACK_BYTES}");
    println!("cargo::rustc-env=STACK_BYTES={STACK_BYTES}");
}
