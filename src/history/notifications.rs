//! The rows in which Notifiers keep their state. Only `notify` interprets them.

use std::collections::BTreeMap;

use super::sql::Param;
use super::{Database, Error, Source};

/// A row's Notifier and its name.
pub(crate) type RowName = (String, String);

impl Database {
    /// Returns each row's name and body. It uses the write connection, so that the schema is
    /// migrated first.
    pub(crate) fn notifications(&self, source: &Source) -> Result<Vec<(RowName, String)>, Error> {
        let sql =
            "SELECT notifier, name, body FROM notifications WHERE lease = $1 AND location = $2";
        self.write(|connection| {
            connection.rows(sql, &source.params(), |row| {
                let name = (row.text(0)?.to_owned(), row.text(1)?.to_owned());
                Ok((name, row.text(2)?.to_owned()))
            })
        })
    }

    /// Applies the changes in one transaction. A row with no body is deleted.
    pub(crate) fn change_notifications(
        &self,
        source: &Source,
        changes: &BTreeMap<RowName, Option<String>>,
    ) -> Result<(), Error> {
        const DELETE_CHUNK: usize = 500;
        let deleted = changes.iter().filter(|(_, body)| body.is_none());
        let deleted = Vec::from_iter(deleted.map(|(name, _)| name));
        let kept = changes.iter().filter_map(|((notifier, name), body)| {
            let [lease, location] = source.params();
            let [notifier, name, body] =
                [notifier, name, body.as_ref()?].map(|it| Param::from(&**it));
            Some([lease, location, notifier, name, body])
        });
        self.write(|connection| {
            connection.transaction(|connection| {
                let of_notifiers = deleted.chunk_by(|one, next| one.0 == next.0);
                for rows in of_notifiers.flat_map(|rows| rows.chunks(DELETE_CHUNK)) {
                    let mut params = Vec::from(source.params());
                    params.push(rows[0].0.as_str().into());
                    params.extend(rows.iter().map(|(_, name)| Param::from(name.as_str())));
                    let names = Vec::from_iter((4..=params.len()).map(|it| format!("${it}"))).join(",");
                    let sql = format!(
                        "DELETE FROM notifications WHERE lease = $1 AND location = $2 AND notifier = $3 AND name IN ({names})"
                    );
                    connection.execute(&sql, &params)?;
                }
                let conflict = "(lease, location, notifier, name) DO UPDATE SET body = excluded.body";
                connection.upsert("notifications", conflict, kept)
            })
        })
    }
}
