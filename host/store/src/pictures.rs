//! The pictures that came with messages.

use neo_protocol::{ConversationId, Picture};
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::{Result, Store};

impl Store {
    pub async fn add_pictures(&self, cid: &ConversationId, pictures: Vec<Picture>) -> Result<()> {
        if pictures.is_empty() {
            return Ok(());
        }
        let cid = cid.to_string();
        let add = move |db: &Connection| {
            for picture in &pictures {
                db.prepare_cached("INSERT OR IGNORE INTO pictures VALUES (?, ?, ?, ?)")?
                    .execute(params![
                        cid,
                        picture.name(),
                        picture.media_type,
                        picture.data
                    ])?;
            }
            Ok(())
        };
        self.writer.write(add).await
    }

    pub fn picture(&self, cid: &ConversationId, name: &str) -> Result<Option<Picture>> {
        let sql = "SELECT media_type, data FROM pictures WHERE conversation = ? AND name = ?";
        let read = |row: &Row<'_>| {
            Ok(Picture {
                media_type: row.get(0)?,
                data: row.get(1)?,
            })
        };
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_row([cid.as_str(), name], read)
                .optional()
        })
    }
}
