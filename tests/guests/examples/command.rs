//! Runs the words in `command`, and fails if they do.
use guests::*;

guest!(|params| {
    let argv = params["command"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let output = neo_sdk::commands::Command::new(argv).run()?;
    if output.exit_code != Some(0) {
        return Err(Error::failed("the command failed"));
    }
    Ok(json!({ "stdout": String::from_utf8(output.stdout)? }))
});
