//! Keeps long outputs and recordings as shared pieces, so that a value which many calls were given is stored once.
//!
//! A text is cut where its content says, and so has the same pieces wherever it turns up inside another. Its column
//! then holds the JSON list of their ids. Any other text in such a column is a JSON object, or `null`.

use std::borrow::Cow;
use std::io::Read;

use fastcdc::v2020::FastCDC;
use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, params};
use sha2::{Digest, Sha256};

/// The shortest, the usual and the longest piece.
const SIZES: (usize, usize, usize) = (1 << 9, 2 << 10, 8 << 10);
/// A shorter text is kept as it is.
pub(crate) const LONG_BYTES: usize = 2 << 10;

/// Returns what goes in its column, and how many bytes it keeps in the database. A shared piece counts for each text
/// that has it, since any of them may be the last.
pub(crate) fn put<'a>(db: &Connection, text: &'a str) -> rusqlite::Result<(Cow<'a, str>, usize)> {
    if text.len() < LONG_BYTES {
        return Ok((text.into(), text.len()));
    }
    let mut ids = Vec::<i64>::new();
    let mut bytes = 0;
    for chunk in FastCDC::new(text.as_bytes(), SIZES.0, SIZES.1, SIZES.2) {
        let (id, length) = put_piece(db, &text.as_bytes()[chunk.offset..][..chunk.length])?;
        ids.push(id);
        bytes += length;
    }
    let list = serde_json::json!(ids).to_string();
    bytes += list.len();
    Ok((list.into(), bytes))
}

/// Its id, and its length as it is stored.
fn put_piece(db: &Connection, piece: &[u8]) -> rusqlite::Result<(i64, usize)> {
    let digest = Sha256::digest(piece);
    let known = db
        .prepare_cached("SELECT id, length(deflated) FROM chunks WHERE digest = ?")?
        .query_row([&digest[..]], |row| row.try_into());
    if let Some(known) = known.optional()? {
        return Ok(known);
    }
    let mut packed = Vec::new();
    let packing = DeflateEncoder::new(piece, Compression::fast()).read_to_end(&mut packed);
    let length = packing.map_err(damaged)?;
    let id = db
        .prepare_cached("INSERT INTO chunks (digest, deflated) VALUES (?, ?)")?
        .insert(params![&digest[..], packed])?;
    Ok((id, length))
}

/// The text that a column stands for. Call it inside the read of that column, while the pieces cannot go.
pub(crate) fn get(db: &Connection, column: Option<String>) -> rusqlite::Result<Option<String>> {
    let Some(list) = column.as_ref().filter(|text| text.starts_with('[')) else {
        return Ok(column);
    };
    let mut bytes = Vec::new();
    for id in serde_json::from_str::<Vec<i64>>(list).map_err(damaged)? {
        let packed: Vec<u8> = db
            .prepare_cached("SELECT deflated FROM chunks WHERE id = ?")?
            .query_row([id], |row| row.get(0))?;
        let unpacking = DeflateDecoder::new(packed.as_slice()).read_to_end(&mut bytes);
        unpacking.map_err(damaged)?;
    }
    String::from_utf8(bytes).map(Some).map_err(damaged)
}

/// Deletes the pieces that no row has any more, and gives all free pages back to the file system.
pub(crate) fn collect(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(
        "WITH own AS (SELECT outcome, tape FROM recordings INDEXED BY recordings_with_chunks
                      WHERE substr(outcome, 1, 1) = '[' OR substr(tape, 1, 1) = '[')
         DELETE FROM chunks WHERE id IN (
            SELECT id FROM chunks
            EXCEPT SELECT value FROM events INDEXED BY events_with_chunks, json_each(output) WHERE output IS NOT NULL
            EXCEPT SELECT value FROM own, json_each(outcome) WHERE substr(outcome, 1, 1) = '['
            EXCEPT SELECT value FROM own, json_each(tape) WHERE substr(tape, 1, 1) = '[')",
    )?;
    // It frees one page at each step.
    let mut vacuum = db.prepare("PRAGMA incremental_vacuum")?;
    let mut steps = vacuum.query([])?;
    while steps.next()?.is_some() {}
    Ok(())
}

pub(crate) fn damaged(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Blob, Box::new(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_inside_other_texts_is_kept_once_and_each_comes_back_whole() {
        let folder = tempfile::tempdir().unwrap();
        let db = crate::schema::open(&folder.path().join("neo.db")).unwrap();
        let line = |number: u32| format!("é {:x?}\\n", &Sha256::digest(number.to_le_bytes())[..]);
        let value: String = (0..5_000).map(line).collect();
        let sql = "SELECT sum(length(deflated)) FROM chunks";
        let mut held = Vec::<usize>::new();
        for before in [0, 1, 777] {
            let text = format!("{{\"{}\": \"{value}\"}}", "x".repeat(before));
            let (column, bytes) = put(&db, &text).unwrap();
            assert_eq!(get(&db, Some(column.into())).unwrap().unwrap(), text);
            held.push(db.query_row(sql, [], |row| row.get(0)).unwrap());
            assert!(bytes > held[0] * 9 / 10, "each may be the last to keep it");
        }
        assert!(held[2] < held[0] * 11 / 10, "{held:?}");
    }
}
