//! Real programs that tests start, and their processes.

use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

/// Finds a program in `.lab/bin` or on the PATH. When it is missing, CI fails; elsewhere the test
/// returns early, and this says so past the harness's capture of output.
pub fn program(name: &str) -> Option<PathBuf> {
    let lab = Path::new(env!("CARGO_MANIFEST_DIR")).join(".lab/bin");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = (std::iter::once(lab).chain(std::env::split_paths(&path)))
        .map(|folder| folder.join(name))
        .find(|candidate| candidate.is_file());
    if found.is_none() {
        assert!(std::env::var_os("CI").is_none(), "{name} is not installed");
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        let notice = format!("SKIPPED {test}: it needs {name}; `make lab` installs it\n");
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    found
}

/// A port that is free for TCP and UDP. It lies below the range that the kernel hands out, so no
/// outgoing connection takes it before the server binds it.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset = std::process::id().wrapping_mul(997) % 20_000;
        let port = 10_000 + ((offset + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
        let address = ("127.0.0.1", port);
        if TcpListener::bind(address).is_ok() && UdpSocket::bind(address).is_ok() {
            return port;
        }
    }
}

/// A child process that ends with the test, even when the test's own process is killed.
pub struct Process(pub Child, Child);

impl Process {
    pub fn start(command: &mut Command) -> Process {
        let child = command.spawn().unwrap();
        // Its input closes only when this process is gone.
        let watchdog = Command::new("sh")
            .args(["-c", &format!("read -r _; kill -s KILL {}", child.id())])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Process(child, watchdog.unwrap())
    }

    /// Sends a signal by its name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.0.id());
        let status = Command::new("sh").args(["-c", &script]).status().unwrap();
        assert!(status.success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for process in [&mut self.1, &mut self.0] {
            process.kill().ok();
            process.wait().ok();
        }
    }
}
