//! Verdicts and `config` values as feature flags.

mod application;
mod installed;
mod operator;
mod provider;
mod sync;
mod webhook;

use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::lab::free_port;

/// `canaryd serve` with its flags on a port that outlives a restart.
struct Served {
    folder: Folder,
    daemon: Daemon,
    port: u16,
}

impl Served {
    fn start(spec: &str) -> Served {
        let (folder, port) = (Folder::with_spec(spec), free_port());
        let daemon = Served::daemon(&folder, port);
        Served {
            folder,
            daemon,
            port,
        }
    }

    fn daemon(folder: &Folder, port: u16) -> Daemon {
        Daemon::serve(folder, &["--flags-listen", &format!("127.0.0.1:{port}")])
    }

    /// Ends it, calls `meanwhile`, and starts it again.
    fn restart(&mut self, meanwhile: impl FnOnce()) {
        self.daemon.process.signal("TERM");
        self.daemon.process.0.wait().unwrap();
        meanwhile();
        self.daemon = Served::daemon(&self.folder, self.port);
    }
}

#[track_caller]
fn await_clients(daemon: &Daemon, count: u32) {
    daemon.await_metrics(&format!("{count} clients"), |metrics| {
        metrics.value("canaryd_flag_clients", "") == Some(count.into())
    });
}
