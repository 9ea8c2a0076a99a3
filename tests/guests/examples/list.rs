//! Lists the folder at `path`.
use guests::*;

guest!(|params| {
    let entries = std::fs::read_dir(text(&params, "path"))?
        .map(|entry| Ok(entry?.file_name().display().to_string()));
    let mut names = entries.collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(json!({ "names": names }))
});
