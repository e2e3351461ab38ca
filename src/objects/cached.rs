//! A value that is fetched once, however many ask for it at a time. They share a failure too,
//! but whoever asks later tries again.

use std::time::Instant;

use parking_lot::Mutex;

use super::Error;

pub(super) struct Cached<T> {
    value: Mutex<Option<T>>,
    last_failure: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

impl<T: Clone> Cached<T> {
    pub(super) fn new() -> Cached<T> {
        Cached {
            value: Mutex::new(None),
            last_failure: tokio::sync::Mutex::new(None),
        }
    }

    pub(super) async fn get(
        &self,
        fetch: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        if let Some(value) = self.peek() {
            return Ok(value);
        }
        let asked = Instant::now();
        let mut last_failure = self.last_failure.lock().await;
        match (self.peek(), &*last_failure) {
            (Some(value), _) => return Ok(value),
            (None, Some((when, error))) if *when > asked => return Err(error.clone()),
            (None, _) => {}
        }
        let fetched = fetch.await;
        match &fetched {
            Ok(value) => self.set(Some(value.clone())),
            Err(error) => *last_failure = Some((Instant::now(), error.clone())),
        }
        fetched
    }

    pub(super) fn peek(&self) -> Option<T> {
        self.value.lock().clone()
    }

    pub(super) fn set(&self, value: Option<T>) {
        *self.value.lock() = value;
    }
}
