//! The neuros for code projects. Each has its manifest in `neuros/`.

mod files;
mod manager;
mod patches;

use neo_sdk::{Error, Result, Value};
use skill_shared::{call, host, neo};

fn run(params: Value) -> Result<Value> {
    match host(neo::own_name())?.as_str() {
        "code_project_manager" => call(manager::choose, params),
        "code_file_write" => call(files::write, params),
        "code_file_read" => call(files::read, params),
        "code_file_list" => call(files::list, params),
        "code_file_diff" => call(patches::propose, params),
        "code_patch_apply" => patches::apply(),
        "code_patch_discard" => patches::discard(),
        other => Err(Error::failed(format!("there is no code for `{other}`"))),
    }
}

neo_sdk::neuro!(run);
