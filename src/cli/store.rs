//! The flags that say where history is kept, and for how long.

use std::path::PathBuf;

use clap::Args;

use crate::history::{Backend, Millis, Retention};
use crate::spec::{Duration, Size};

const DEFAULT_AGE: Duration = Duration::seconds(400 * 86_400);

#[derive(Args, Clone, Default)]
pub(super) struct StoreAddress {
    /// Where history is kept: a SQLite file, or postgres://USER:PASSWORD@HOST/DATABASE. Without it, a daemon keeps it in memory
    #[arg(
        long,
        env = "CANARYD_STORE",
        hide_env_values = true,
        value_name = "PATH|URL"
    )]
    pub(super) store: Option<String>,
    /// A file with the postgres:// URL, in place of --store
    #[arg(
        long,
        env = "CANARYD_STORE_URL_FILE",
        value_name = "FILE",
        conflicts_with = "store"
    )]
    store_url_file: Option<PathBuf>,
}

impl StoreAddress {
    /// Parsed here because clap's errors would quote the URL, and so its password.
    pub(super) fn backend(&self) -> Result<Backend, String> {
        match &self.store_url_file {
            Some(path) => Ok(Backend::UrlFile(path.clone())),
            None => Backend::parse(self.store.as_deref().unwrap_or_default()),
        }
    }
}

#[derive(Args, Clone, Default)]
pub(super) struct StoreOptions {
    #[command(flatten)]
    pub(super) address: StoreAddress,
    /// How long history is kept [default: 400d]
    #[arg(long, env = "CANARYD_RETAIN", value_name = "DURATION", value_parser = age)]
    retain: Option<Duration>,
    /// The oldest history is dropped when the store is larger [default: 1Gi, or 32Mi in memory]
    #[arg(long, env = "CANARYD_STORE_MAX_SIZE", value_name = "SIZE", value_parser = size)]
    store_max_size: Option<Size>,
    /// How many rows may wait while the store cannot be written [default: 400000]
    #[arg(long, env = "CANARYD_STORE_QUEUE_SIZE", value_name = "ROWS")]
    store_queue_size: Option<usize>,
}

impl StoreOptions {
    pub(super) fn retention(&self, backend: &Backend) -> Retention {
        let default_bytes = if backend.is_memory() {
            32 << 20
        } else {
            1 << 30
        };
        Retention {
            queued_rows: self.store_queue_size.unwrap_or(400_000),
            age: self.retain.unwrap_or(DEFAULT_AGE).0.as_millis() as Millis,
            bytes: self
                .store_max_size
                .map_or(default_bytes, |size| size.0.try_into().unwrap_or(i64::MAX)),
        }
    }
}

/// Refuses 0, which people write for "no limit" and which would delete everything.
fn age(text: &str) -> Result<Duration, String> {
    let age: Duration = text.parse()?;
    match age < Duration::seconds(1) {
        true => Err("that would keep nothing: to keep all, give a long time such as 36500d".into()),
        false => Ok(age),
    }
}

/// Refuses a bare `500`, which is unlikely to be meant as bytes.
fn size(text: &str) -> Result<Size, String> {
    let size: Size = text.parse()?;
    match size.0 < 1 << 20 {
        true => Err("the least is 1Mi".into()),
        false => Ok(size),
    }
}
