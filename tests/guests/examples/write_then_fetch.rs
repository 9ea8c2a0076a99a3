//! Writes each file in `paths`, fetches `url`, and then fails. If `endless`, it rewrites them for ever instead.
use guests::*;

guest!(|params| {
    let paths = || {
        params["paths"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    };
    paths().try_for_each(|path| std::fs::write(path, "written"))?;
    neo_sdk::http::get(text(&params, "url"))?;
    for round in (0..).take_while(|_| params["endless"] == true) {
        for path in paths() {
            std::fs::write(path, vec![b'x'; 20_000 + round % 7])?;
            std::fs::rename(path, format!("{path}.{}", round % 50))?;
        }
    }
    Err(Error::failed("it gave up"))
});
