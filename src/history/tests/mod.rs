use crate::history::{Backend, Database};
use crate::net::Net;

pub(super) fn database() -> Database {
    // Only a connection to a server would use it.
    static RUNTIME: std::sync::LazyLock<tokio::runtime::Runtime> = std::sync::LazyLock::new(|| {
        tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap()
    });
    Database::new(
        Backend::Memory,
        Net::new(Default::default()).unwrap(),
        RUNTIME.handle().clone(),
    )
}
