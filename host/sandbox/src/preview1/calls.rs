//! The functions that stand between a relocated module and the adapter, and turn its addresses into real ones.

use wasm_encoder::{BlockType, Function, InstructionSink, MemArg, ValType};

const PAGE: i32 = 1 << 16;
/// One page for the words below, then the adapter's stack and its state.
pub(super) const SHIFT_PAGES: i32 = 3;
pub(super) const SHIFT: i32 = SHIFT_PAGES * PAGE;

/// The addresses of those words.
const ALLOCATED: i32 = 0;
const ARGUMENT_COUNT: i32 = 4;
const VARIABLE_COUNT: i32 = 8;

const WORD: MemArg = MemArg {
    offset: 0,
    align: 2,
    memory_index: 0,
};

/// Marks each parameter that is a pointer with `p`, or with `v` if it points to as many `iovec`s as the next says.
fn parameters_of(function: &str) -> &'static str {
    match function {
        "args_get" | "args_sizes_get" | "environ_get" | "environ_sizes_get" => "pp",
        "clock_res_get"
        | "fd_fdstat_get"
        | "fd_filestat_get"
        | "fd_prestat_get"
        | "fd_prestat_dir_name"
        | "fd_tell" => "-p",
        "path_create_directory" | "path_remove_directory" | "path_unlink_file" => "-p",
        "clock_time_get" | "path_filestat_set_times" | "sock_accept" => "--p",
        "fd_pread" | "fd_pwrite" | "sock_send" => "-v--p",
        "fd_read" | "fd_write" => "-v-p",
        "fd_readdir" | "path_rename" => "-p--p",
        "fd_seek" => "---p",
        "path_filestat_get" => "--p-p",
        "path_link" => "--p--p",
        "path_open" => "--p-----p",
        "path_readlink" => "-p-p-p",
        "path_symlink" => "p--p",
        "poll_oneoff" => "pp-p",
        "random_get" | "receive" => "p",
        "send" => "p--p",
        "sock_recv" => "-v--pp",
        _ => "",
    }
}

/// Calls the import at `index`. `shifter` is the index of [`pointer_shifter`].
pub(super) fn wrapper(name: &str, index: u32, parameters: u32, shifter: u32) -> Function {
    let marks = parameters_of(name);
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    let shift_buffers = |code: &mut InstructionSink, by: i32| {
        if let Some(list) = marks.find('v').map(|position| position as u32) {
            code.local_get(list)
                .local_get(list + 1)
                .i32_const(8)
                .i32_const(by)
                .call(shifter);
        }
    };
    for (parameter, _) in (0..parameters)
        .zip(marks.chars())
        .filter(|(_, mark)| *mark != '-')
    {
        code.local_get(parameter)
            .i32_const(SHIFT)
            .i32_add()
            .local_set(parameter);
    }
    shift_buffers(code, SHIFT);
    (0..parameters).for_each(|parameter| _ = code.local_get(parameter));
    code.call(index);
    shift_buffers(code, -SHIFT);

    // These write a list of pointers, whose length the module has had to ask for first.
    let count = if name.starts_with("args") {
        ARGUMENT_COUNT
    } else {
        VARIABLE_COUNT
    };
    match name {
        "args_sizes_get" | "environ_sizes_get" => code
            .i32_const(count)
            .local_get(0)
            .i32_load(WORD)
            .i32_store(WORD),
        "args_get" | "environ_get" => code
            .local_get(0)
            .i32_const(count)
            .i32_load(WORD)
            .i32_const(4)
            .i32_const(-SHIFT)
            .call(shifter),
        _ => code,
    }
    .end();
    function
}

/// `(list, count, stride, by)` adds `by` to the pointer at the start of each item.
pub(super) fn pointer_shifter() -> Function {
    let mut function = Function::new([]);
    let [item, count, stride, by] = [0, 1, 2, 3];
    let mut code = function.instructions();
    code.loop_(BlockType::Empty)
        .local_get(count)
        .if_(BlockType::Empty);
    code.local_get(item)
        .local_get(item)
        .i32_load(WORD)
        .local_get(by)
        .i32_add()
        .i32_store(WORD);
    code.local_get(item)
        .local_get(stride)
        .i32_add()
        .local_set(item);
    code.local_get(count)
        .i32_const(1)
        .i32_sub()
        .local_set(count);
    code.br(1).end().end().end();
    function
}

/// A `cabi_realloc` that hands out the pages beneath the module, in turn.
pub(super) fn allocator() -> Function {
    let mut function = Function::new([(1, ValType::I32)]);
    let [size, start] = [3, 4];
    let mut code = function.instructions();
    code.i32_const(ALLOCATED)
        .i32_const(ALLOCATED)
        .i32_load(WORD)
        .local_tee(start)
        .local_get(size)
        .i32_add()
        .i32_store(WORD);
    code.i32_const(ALLOCATED)
        .i32_load(WORD)
        .i32_const(SHIFT - PAGE)
        .i32_gt_u()
        .if_(BlockType::Empty)
        .unreachable()
        .end();
    code.local_get(start).i32_const(PAGE).i32_add().end();
    function
}
