//! The tools that each MCP server has listed.

use rusqlite::{Connection, OptionalExtension};

use crate::{Result, Store};

impl Store {
    /// With its revision, unless that is `known`. A server with another `identity` has none.
    pub fn tool_list(
        &self,
        server: &str,
        identity: &str,
        known: Option<i64>,
    ) -> Result<Option<(i64, String)>> {
        self.readers.look_up(|db| list(db, server, identity, known))
    }

    /// Makes the new list from the one that is stored, with no other write in between.
    pub async fn change_tool_list(
        &self,
        server: String,
        identity: String,
        change: impl FnOnce(Option<String>) -> String + Send + 'static,
    ) -> Result<()> {
        let work = move |db: &Connection| {
            let earlier = list(db, &server, &identity, None)?.map(|(_, list)| list);
            let changed = change(earlier.clone());
            if Some(&changed) != earlier.as_ref() {
                let sql = "INSERT OR REPLACE INTO tool_lists (server, identity, revision, list) VALUES (?, ?, random(), ?)";
                db.execute(sql, [server, identity, changed])?;
            }
            Ok(())
        };
        self.writer.write(work).await
    }

    /// With the consent and the standing answers of its tools, whose origin is given.
    pub async fn forget_tool_server(&self, server: String, origin: String) -> Result<()> {
        let work = move |db: &Connection| {
            db.execute("DELETE FROM tool_lists WHERE server = ?", [server])?;
            for table in ["consents", "approvals"] {
                db.execute(&format!("DELETE FROM {table} WHERE origin = ?"), [&origin])?;
            }
            Ok(())
        };
        self.writer.write(work).await
    }
}

fn list(
    db: &Connection,
    server: &str,
    identity: &str,
    known: Option<i64>,
) -> rusqlite::Result<Option<(i64, String)>> {
    let sql = "SELECT revision, list FROM tool_lists WHERE server = ? AND identity = ? AND revision IS NOT ?";
    db.prepare_cached(sql)?
        .query_row((server, identity, known), |row| row.try_into())
        .optional()
}
