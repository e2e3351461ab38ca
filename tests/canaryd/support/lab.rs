//! Real programs that tests start, and their processes.

use std::ffi::OsStr;
use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use super::binary::Folder;
use super::programs::source;

/// Go's runtime spends a third less CPU time with these settings, and takes more memory.
pub const FRUGAL_GO: &[(&str, &str)] = &[("GOGC", "400"), ("GOMAXPROCS", "1")];

/// Finds a program in `.lab/bin` or on the PATH, or else reports that the test is skipped.
pub fn program(name: &str) -> Option<PathBuf> {
    let lab = Path::new(env!("CARGO_MANIFEST_DIR")).join(".lab/bin");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = (std::iter::once(lab).chain(std::env::split_paths(&path)))
        .map(|folder| folder.join(name))
        .find(|candidate| candidate.is_file());
    if found.is_none() {
        let advice = source(name).map_or("put it on the PATH".into(), |it| it.to_string());
        skip(name, &advice);
    }
    found
}

/// Says, past the harness's capture of output, why the test returns early. In CI it fails.
pub fn skip(need: &str, advice: &str) {
    let reason = format!("it needs {need}; {advice}");
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let notice = format!("SKIPPED {test}: {reason}\n");
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
}

/// A server that works in `folder`, and writes its output to the file `log` there.
pub fn logged(binary: &Path, folder: &Folder, log: &str) -> Command {
    let log = std::fs::File::create(folder.path(log)).unwrap();
    let mut command = Command::new(binary);
    command
        .current_dir(folder.path(""))
        .env_clear()
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    command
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
        let watchdog = at_exit(r#"kill -s KILL "$1""#, child.id().to_string());
        Process(child, watchdog)
    }

    /// The most memory that it has had resident.
    pub fn peak_mebibytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let mut words = status
            .split_whitespace()
            .skip_while(|word| *word != "VmHWM:");
        words.nth(1).unwrap().parse::<u64>().unwrap() / 1024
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

/// The folder of a pooled server. A pool is never dropped, so a shell removes the folder at exit.
pub struct ServerFolder(Folder, Child);

impl ServerFolder {
    pub fn new() -> ServerFolder {
        let folder = Folder::new();
        // The server is being killed at the same moment, and may still write.
        let remover = at_exit(r#"sleep 1; rm -rf -- "$1""#, folder.path(""));
        ServerFolder(folder, remover)
    }
}

impl std::ops::Deref for ServerFolder {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.0
    }
}

impl Drop for ServerFolder {
    fn drop(&mut self) {
        self.1.kill().ok();
        self.1.wait().ok();
    }
}

/// A shell that runs `script` once this process is gone, which is when its input closes.
fn at_exit(script: &str, argument: impl AsRef<OsStr>) -> Child {
    Command::new("sh")
        .args(["-c", &format!("read -r _; {script}"), "sh"])
        .arg(argument)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}
