//! The neuros that came with the Python Neo.

/// Neo has these too.
const BUNDLED: &str = "intent_classifier planner code_planner dev_planner reply code_reply result_to_reply neuro_list \
    code_project_manager code_file_write code_file_read code_file_list code_file_diff dev_new dev_codegen dev_edit \
    dev_reply dev_diff dev_patch dev_show dev_save dev_reset load_neuro neuro_crafter echo wait prime_checker \
    write_file delete_file";
const DESKTOP: [&str; 4] = [
    "screen_lock_ubuntu",
    "screenshot_windows",
    "open_file_explorer",
    "play_text_audio",
];
/// These always raised, or were empty.
const NEVER_WORKED: [&str; 4] = [
    "install_python_library",
    "move_mouse_to_center",
    "move_mouse_top_right",
    "my_neuro",
];

/// Why an import leaves out the neuro of this name, if it does.
pub fn why_not_imported(name: &str) -> Option<&'static str> {
    if BUNDLED.split(' ').any(|bundled| bundled == name) {
        Some("Neo has its own")
    } else if DESKTOP.contains(&name) {
        Some("examples/desktop in Neo's source takes its place")
    } else if NEVER_WORKED.contains(&name) {
        Some("it did not work in the original")
    } else {
        None
    }
}
