//! Reads the columns that hold times and JSON.

/// A column of milliseconds as the Python Neo wrote times: UTC, to the second.
macro_rules! timestamp {
    ($column:literal) => {
        concat!(
            "strftime('%Y-%m-%dT%H:%M:%S+00:00', ",
            $column,
            " / 1000, 'unixepoch')"
        )
    };
}
pub(crate) use timestamp;

/// A column that holds JSON text.
pub(crate) fn json<T: serde::de::DeserializeOwned>(
    row: &rusqlite::Row<'_>,
    column: usize,
) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}
