mod cases;
mod properties;
mod world;

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

use crate::history::{Backend, Database};
use crate::net::Net;

pub(super) fn database() -> Database {
    // Only a connection to a server would use it.
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().build().unwrap());
    static NET: LazyLock<Net> = LazyLock::new(|| Net::new(Default::default()).unwrap());
    Database::new(Backend::Memory, NET.clone(), RUNTIME.handle().clone())
}
