//! The status of the history's writer.

use std::io;

use super::exposition::{Exposition, flag};
use crate::history::WriterStatus;

impl Exposition<'_> {
    pub(super) fn history(&mut self, status: &WriterStatus) -> io::Result<()> {
        let flag = |holds| Some(flag(holds));
        for (name, help, value) in [
            (
                "canaryd_store_failing",
                "1 while the history cannot be written.",
                flag(status.error.is_some()),
            ),
            (
                "canaryd_store_queued_rows",
                "Rows of history that wait to be written.",
                Some(status.queued_rows as f64),
            ),
            (
                "canaryd_store_queue_full",
                "1 while no more rows can wait, so that history is lost.",
                flag(status.is_queue_full),
            ),
            (
                "canaryd_store_size_bytes",
                "The size that --store-max-size bounds.",
                status.bytes.map(|it| it as f64),
            ),
        ] {
            value.map_or(Ok(()), |value| self.gauge(name, help, value))?;
        }
        Ok(())
    }
}
