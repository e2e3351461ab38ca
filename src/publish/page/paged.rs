//! One page of a list. Only its rows are ever built, so a view costs the same to draw at any size.

use serde::Serialize;

use super::query::Query;

#[derive(Serialize)]
pub(super) struct Paged<T> {
    /// The name of both its page-number parameter and the section that shows it.
    name: &'static str,
    rows: Vec<T>,
    total: usize,
    /// How many rows come before this page.
    skipped: usize,
    page: usize,
    pages: usize,
}

impl<T> Paged<T> {
    /// A page past the end gives the last one, since a list can shrink while it is being read.
    pub(super) fn new(query: &Query, name: &'static str, size: usize, mut all: Vec<T>) -> Paged<T> {
        let total = all.len();
        let pages = total.div_ceil(size).max(1);
        let asked = query.get(name).and_then(|number| number.parse().ok());
        let page = asked.unwrap_or(1).clamp(1, pages);
        let skipped = (page - 1) * size;
        Paged {
            name,
            rows: all.drain(skipped..).take(size).collect(),
            total,
            skipped,
            page,
            pages,
        }
    }

    pub(super) fn rows(&self) -> &[T] {
        &self.rows
    }

    pub(super) fn as_ref(&self) -> Paged<&T> {
        Paged {
            name: self.name,
            rows: self.rows.iter().collect(),
            total: self.total,
            skipped: self.skipped,
            page: self.page,
            pages: self.pages,
        }
    }

    pub(super) fn map<R>(self, row: impl FnMut(T) -> R) -> Paged<R> {
        Paged {
            name: self.name,
            rows: self.rows.into_iter().map(row).collect(),
            total: self.total,
            skipped: self.skipped,
            page: self.page,
            pages: self.pages,
        }
    }
}
