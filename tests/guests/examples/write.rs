//! Creates or replaces the file at `path`.
use guests::*;

guest!(|params| {
    std::fs::write(text(&params, "path"), "written")?;
    Ok(json!({}))
});
