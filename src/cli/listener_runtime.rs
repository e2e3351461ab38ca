//! The runtime on which a listener answers.

use tokio::runtime::{Handle, Runtime};

/// Routes have threads of their own: a scrape then adds nothing to a check's latency, and `/healthz`
/// can still say that the engine has stalled.
pub(super) struct ListenerRuntime {
    pub(super) handle: Handle,
    runtime: Option<Runtime>,
}

impl ListenerRuntime {
    pub(super) fn start(name: &str, blocking_threads: usize) -> std::io::Result<ListenerRuntime> {
        let runtime = super::runtime(name)
            .worker_threads(1)
            .max_blocking_threads(blocking_threads)
            .build()?;
        Ok(ListenerRuntime {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
    }
}

impl Drop for ListenerRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
